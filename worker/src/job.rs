//! A leased trial, with everything that it needs at hand.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use secrecy::{ExposeSecret, SecretString};
use skilltrial_bundle::{Content, Tree};
use skilltrial_domain::{
    Access, AgentKind, Arm, Digest, Evidence, Grant, JobKind, Judge, Limits, MockServer, Provider,
    Question, RunSpec, SKILLS_FOLDER_VARIABLE, Skill, Task, TrialId, Usd, Variable, Variables,
};
use skilltrial_proto::{BlobTransfer, from_document, parse_digest};
use skilltrial_telemetry::Span;
use tokio::sync::{Notify, OnceCell, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    WorkerConfig,
    gateway::{Allowance, Gateway, SeenMarks, Upstream},
    jobs::Depth,
    lock,
    machine::Session,
    sandbox::{Sandbox, SandboxSpec},
};

/// A shorter value is a setting, such as a region, and masking it would garble other text.
const SHORTEST_SECRET: usize = 16;

/// What the lease's keeper and the attempt share.
pub(crate) struct AttemptControl {
    /// Cancelled when the attempt should end its agent and deliver what it has.
    pub stop: CancellationToken,
    pub span: Span,
    pub started: SystemTime,
    grant: watch::Sender<Grant>,
    heartbeat_trigger: Arc<Notify>,
    gateways: Arc<Mutex<Vec<Gateway>>>,
}

impl AttemptControl {
    pub fn new(
        stop: CancellationToken,
        grant: Grant,
        heartbeat_trigger: Arc<Notify>,
        span: Span,
    ) -> Self {
        let grant = watch::Sender::new(grant);
        let started = SystemTime::now();
        Self {
            stop,
            span,
            started,
            grant,
            heartbeat_trigger,
            gateways: Arc::default(),
        }
    }

    /// A gateway that spends from this attempt's grant.
    pub fn gateway(
        &self,
        upstream: Upstream,
        spec: &RunSpec,
        limits: &Limits,
        seen_marks: SeenMarks,
        span: &Span,
    ) -> Gateway {
        let all = Arc::downgrade(&self.gateways);
        let own = lock(&self.gateways).len();
        let spent_elsewhere = move || {
            let all = all
                .upgrade()
                .map(|all| lock(&all).clone())
                .unwrap_or_default();
            all.iter()
                .enumerate()
                .filter(|(index, _)| *index != own)
                .map(|(_, it)| it.spent())
                .sum()
        };
        let allowance = Allowance {
            grants: self.grant.subscribe(),
            spent_elsewhere: Arc::new(spent_elsewhere),
            heartbeat_trigger: self.heartbeat_trigger.clone(),
            needs_price: spec.max_spend.is_some(),
            outage_wait: spec.outage_wait(),
            stop: self.stop.clone(),
        };
        let gateway = Gateway::new(
            upstream,
            &spec.prices,
            limits,
            allowance,
            seen_marks,
            span.clone(),
        );
        lock(&self.gateways).push(gateway.clone());
        gateway
    }

    pub fn renew(&self, grant: Grant) {
        self.grant
            .send_if_modified(|held| std::mem::replace(held, grant) != grant);
    }

    pub fn spent(&self) -> Usd {
        lock(&self.gateways).iter().map(Gateway::spent).sum()
    }

    pub fn unpriced_tokens(&self) -> u64 {
        lock(&self.gateways)
            .iter()
            .map(Gateway::unpriced_tokens)
            .sum()
    }

    /// What its requests in flight may cost.
    pub fn at_risk(&self) -> Usd {
        lock(&self.gateways).iter().map(Gateway::at_risk).sum()
    }

    pub fn outage(&self) -> Option<String> {
        lock(&self.gateways).iter().find_map(Gateway::outage)
    }
}

/// A skill of the trial's own arm, with its files.
#[derive(Clone)]
pub(crate) struct Installable {
    pub skill: Skill,
    pub files: Arc<Tree>,
}

#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub spec: Arc<RunSpec>,
    /// A question has a blank one.
    pub task: Task,
    pub grading: Depth,
    pub workspace: Arc<Tree>,
    pub scaffold: Arc<Tree>,
    pub hidden: Arc<Tree>,
    /// A workflow's tools and data.
    pub mock: Arc<Tree>,
    /// It enters no sandbox but the oracle's.
    pub solution: Arc<Tree>,
    pub skills: Vec<Installable>,
    /// Whether those were made for this very task and its image.
    pub has_skills_of_task: bool,
    /// The other arms' skills, which must not show up. Their files are not fetched.
    pub rivals: Vec<Skill>,
    pub sandbox: SandboxSpec,
    pub upstream: Upstream,
    pub judge_upstream: Upstream,
    pub customer_upstream: Upstream,
    pub model_client_sandbox: SandboxSpec,
    /// The worker's variables that the run allows.
    pub variables: BTreeMap<String, SecretString>,
    /// On a task's own machine: how commands run just now.
    pub session: Option<Session>,
    /// What points commands at the worker's proxy, in a phase that has one.
    pub proxy_env: Vec<(String, String)>,
    /// In a control: whether the verifier is guarded as if processes had been left running.
    pub assumes_other_processes: bool,
    /// The evidence to grade again, with its blobs at hand.
    pub stored: Option<Evidence>,
    pub blobs: &'a BlobTransfer,
    pub control: &'a AttemptControl,
}

impl Job<'_> {
    pub fn model(&self) -> Option<&str> {
        self.spec
            .agent
            .model
            .as_deref()
            .or(self.task.agent.model.as_deref())
    }

    /// The task's mock servers that this arm has.
    pub fn mocks(&self) -> impl Iterator<Item = &MockServer> {
        let has = |plugin: &Option<String>| {
            plugin.is_none() || self.skills.iter().any(|own| own.skill.plugin == *plugin)
        };
        self.task
            .mocks
            .iter()
            .filter(move |server| has(&server.plugin))
    }

    /// The limits that the gateway enforces. Claude Code counts its own turns, without its subagents'.
    pub fn gateway_limits(&self) -> Limits {
        let own = self
            .task
            .agent
            .max_turns
            .filter(|_| self.spec.agent.kind != AgentKind::ClaudeCode);
        Limits {
            turns: self.spec.limits.turns.into_iter().chain(own).min(),
            ..self.spec.limits.clone()
        }
    }

    /// The variables of the agent's commands.
    pub fn agent_env(&self, sandbox: &Sandbox) -> Vec<(String, String)> {
        let mut env = self.env(sandbox);
        env.extend(self.task.agent.env.clone());
        if self.grading == Depth::Nothing {
            env.push((SKILLS_FOLDER_VARIABLE.to_owned(), sandbox.skills()));
            // With no network, each `npx` would otherwise keep trying for over a minute.
            env.push(("npm_config_fetch_retries".to_owned(), "0".to_owned()));
        }
        env
    }

    /// The variables of any command in the current phase.
    pub fn env(&self, sandbox: &Sandbox) -> Vec<(String, String)> {
        let own = self
            .session
            .as_ref()
            .map_or_else(|| sandbox.agent_env(), |it| it.env.clone());
        [own, self.proxy_env.clone()].concat()
    }

    /// Where commands start.
    pub fn workdir(&self, sandbox: &Sandbox) -> String {
        self.session
            .as_ref()
            .map_or_else(|| sandbox.workspace(), |it| it.workdir.clone())
    }

    /// The agent's home.
    pub fn home(&self, sandbox: &Sandbox) -> String {
        self.session
            .as_ref()
            .map_or_else(|| sandbox.home(), |it| it.home.clone())
    }

    /// For an agent that goes around the gateway: the variable with its key.
    pub fn own_key(&self) -> Option<(String, String)> {
        let (name, value) = self
            .variables
            .get_key_value(self.spec.agent.direct_access()?.0)?;
        Some((name.clone(), value.expose_secret().to_owned()))
    }

    /// A task's variables with their values. The client has refused a task that would lack one.
    pub fn expand(&self, variables: &Variables) -> Vec<(String, String)> {
        let value = |variable: &Variable| match variable {
            Variable::Text(text) => Some(text.clone()),
            Variable::Host { name, default } => self
                .variables
                .get(name)
                .map(|it| it.expose_secret().to_owned())
                .or(default.clone()),
        };
        variables
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), value(it)?)))
            .collect()
    }

    /// The values of allowed variables that must stay out of evidence.
    pub fn secrets(&self) -> Vec<String> {
        let values = self
            .variables
            .values()
            .map(|value| value.expose_secret().to_owned());
        let with_json_form = |value: String| {
            let quoted = serde_json::Value::from(&*value).to_string();
            [quoted[1..quoted.len() - 1].to_owned(), value]
        };
        values
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .flat_map(with_json_form)
            .collect()
    }

    /// `tree` without each file that holds one of [`Self::secrets`].
    pub fn without_secrets(&self, tree: &Tree) -> Tree {
        let secrets = self.secrets();
        let holds_one = |file: &Content| {
            secrets
                .iter()
                .any(|it| file.holds(it.as_bytes()).unwrap_or(true))
        };
        tree.filter(|path| !tree.content(path).is_some_and(holds_one))
    }

    /// `text` without any of [`Self::secrets`].
    pub fn conceal(&self, text: String) -> String {
        self.secrets()
            .iter()
            .fold(text, |text, secret| text.replace(secret, "***"))
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(
            self.task
                .timeout_sec
                .unwrap_or(self.spec.limits.timeout_sec),
        )
    }
}

/// What has not been asked for in this long is dropped from memory.
const REMEMBERED: Duration = Duration::from_secs(600);

/// Each entry has the time that it was last asked for.
type Cache<T> = Mutex<HashMap<Digest, (Instant, Arc<OnceCell<Arc<T>>>)>>;

/// Fetches each spec and bundle once, however many slots want it at the same moment.
pub(crate) struct JobCache {
    pub blobs: BlobTransfer,
    specs: Cache<RunSpec>,
    trees: Cache<Tree>,
}

impl JobCache {
    pub fn new(blobs: BlobTransfer) -> Self {
        Self {
            blobs,
            specs: Cache::default(),
            trees: Cache::default(),
        }
    }

    pub fn forget_unused(&self) {
        lock(&self.specs).retain(|_, (used, _)| used.elapsed() < REMEMBERED);
        lock(&self.trees).retain(|_, (used, _)| used.elapsed() < REMEMBERED);
    }

    pub async fn job<'a>(
        &'a self,
        spec: String,
        trial: TrialId,
        config: &WorkerConfig,
        control: &'a AttemptControl,
    ) -> anyhow::Result<Job<'a>> {
        let digest = parse_digest(spec)?;
        let read_spec = || {
            let spec: RunSpec = from_document(self.blobs.local().read(&digest)?)?;
            spec.check()?;
            Ok(spec)
        };
        let spec: Arc<RunSpec> = self.fetch(&self.specs, &digest, read_spec).await?;
        let kind = spec.job(trial).context("the trial is not in its run")?;
        let blank = (Arm::baseline(), Task::default());
        let (arm, task) = spec.locate(trial).unwrap_or((&blank.0, &blank.1));
        let (stored, provider) = match kind {
            JobKind::Regrade(stored) => (Some(stored.clone()), &Provider::None),
            JobKind::Ask(Question::Ready { provider, .. }) => (None, provider),
            _ => (None, &spec.provider),
        };

        let mut skills = Vec::new();
        for skill in arm.skills_for(&task.id) {
            skills.push(Installable {
                skill: skill.clone(),
                files: self.tree(&skill.bundle).await?,
            });
        }

        for digest in stored.iter().flat_map(|evidence| evidence.files.digests()) {
            self.blobs.download(digest).await?;
        }
        let upstream_of = |model: &Option<Judge>| {
            upstream(
                model
                    .as_ref()
                    .map_or(&Provider::None, |model| &model.provider),
                config,
            )
        };
        // The coordinator sees to these too, but it is the worker's network and the worker's secrets.
        let network = spec.network_of(task);
        let has_network = config.grants_network || network.is_closed();
        anyhow::ensure!(
            has_network,
            "this worker was started without --allow-network"
        );
        let allowed = |name: &String| {
            let value = config
                .variables
                .get(name)
                .with_context(|| format!("this worker does not allow {name}"))?;
            anyhow::Ok((name.clone(), value.clone()))
        };
        let sandbox_with = |agent: &AgentKind| SandboxSpec {
            run_id: spec.id.clone(),
            image: task
                .image
                .clone()
                .or(spec.image.clone())
                .or(config.default_image.clone()),
            owner: config.owner.clone(),
            unwanted: control.stop.clone(),
            limits: spec.limits.clone(),
            agent: config.agents.get(agent.name()).cloned(),
            agent_name: (*agent != AgentKind::ClaudeCode).then(|| agent.name()),
            stays_offline: !network.phases().contains(&&Access::Public),
            ..SandboxSpec::default()
        };
        let mut workspace = self.tree(&task.workspace).await?;
        for path in &task.without {
            Arc::make_mut(&mut workspace).remove(path);
        }
        Ok(Job {
            workspace,
            has_skills_of_task: arm.per_task.contains_key(&task.id),
            scaffold: self
                .tree(&task.scaffold.as_ref().map(|it| it.files.clone()))
                .await?,
            hidden: self.tree(&task.hidden).await?,
            mock: self
                .tree(&task.workflow.as_ref().map(|it| it.mock.clone()))
                .await?,
            solution: self.tree(&task.solution).await?,
            rivals: spec.rivals(arm, task).into_iter().cloned().collect(),
            sandbox: sandbox_with(&spec.agent.kind),
            model_client_sandbox: sandbox_with(&AgentKind::ClaudeCode),
            upstream: upstream(provider, config)?,
            grading: Depth::of(kind),
            judge_upstream: upstream_of(&spec.judge)?,
            customer_upstream: upstream_of(&spec.customer)?,
            variables: spec
                .variables()
                .iter()
                .map(allowed)
                .collect::<Result<_, _>>()?,
            session: None,
            assumes_other_processes: false,
            proxy_env: Vec::new(),
            task: task.clone(),
            blobs: &self.blobs,
            skills,
            stored,
            control,
            spec,
        })
    }

    async fn tree(&self, digest: &Option<Digest>) -> anyhow::Result<Arc<Tree>> {
        let Some(digest) = digest else {
            return Ok(Arc::default());
        };
        self.fetch(&self.trees, digest, || {
            Ok(self.blobs.local().tree(digest)?)
        })
        .await
    }

    async fn fetch<T>(
        &self,
        cache: &Cache<T>,
        digest: &Digest,
        read: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<Arc<T>> {
        let cell = {
            let mut cache = lock(cache);
            let (used, cell) = cache
                .entry(digest.clone())
                .or_insert((Instant::now(), Arc::default()));
            *used = Instant::now();
            cell.clone()
        };
        let fetch = async {
            self.blobs.download(digest).await?;
            read().map(Arc::new)
        };
        let fetched = cell.get_or_try_init(|| fetch).await?.clone();
        // A tree reads from its file, which may have been trimmed from the cache since.
        self.blobs.download(digest).await?;
        Ok(fetched)
    }
}

fn upstream(provider: &Provider, config: &WorkerConfig) -> anyhow::Result<Upstream> {
    Ok(match provider {
        Provider::None => Upstream::Absent,
        Provider::Scripted(script) => Upstream::Scripted(Arc::new(script.clone())),
        Provider::Named(name) => Upstream::Provider(
            config
                .providers
                .get(name)
                .with_context(|| format!("no key for {name}"))?
                .clone(),
        ),
    })
}
