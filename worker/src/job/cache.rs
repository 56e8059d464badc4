//! Fetches what a leased trial needs, and makes a [`Job`] of it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context;
use secrecy::SecretString;
use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{
    Access, AgentKind, Arm, Digest, JobKind, Judge, Provider, Question, RunSpec,
    SETUP_OUTPUT_FOLDER, Task, TrialId,
};
use skilltrial_proto::{BlobTransfer, from_document, parse_digest};
use tokio::sync::OnceCell;

use super::{AttemptControl, Installable, Job};
use crate::{WorkerConfig, gateway::Upstream, job::Depth, lock, sandbox::SandboxSpec};

/// What has not been asked for in this long is dropped from memory.
const MAX_IDLE: Duration = Duration::from_secs(600);

type Cache<T> = Mutex<HashMap<Digest, CacheEntry<T>>>;

struct CacheEntry<T> {
    last_used: Instant,
    value: Arc<OnceCell<Arc<T>>>,
}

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
        lock(&self.specs).retain(|_, entry| entry.last_used.elapsed() < MAX_IDLE);
        lock(&self.trees).retain(|_, entry| entry.last_used.elapsed() < MAX_IDLE);
    }

    pub async fn job<'a>(
        &'a self,
        spec: String,
        trial: TrialId,
        config: &WorkerConfig,
        control: &'a AttemptControl,
    ) -> anyhow::Result<Job<'a>> {
        let spec = self.spec(&parse_digest(spec)?).await?;
        let kind = spec.job(trial).context("the trial is not in its run")?;
        // A question has neither an arm nor a task.
        let blank_arm = Arm::baseline();
        let blank_task = Task::default();
        let (arm, task) = spec.locate(trial).unwrap_or((&blank_arm, &blank_task));
        let stored = match kind {
            JobKind::Regrade(stored) => Some(stored.clone()),
            _ => None,
        };
        let provider = match kind {
            JobKind::Regrade(_) => &Provider::None,
            JobKind::Ask(Question::Ready { provider, .. }) => provider,
            _ => spec.provider_of(arm),
        };

        let mut skills = Vec::new();
        for skill in arm.skills_for(&task.id) {
            skills.push(Installable {
                skill: skill.clone(),
                files: self.tree(skill.bundle.as_ref()).await?,
            });
        }

        for digest in stored.iter().flat_map(|evidence| evidence.files.digests()) {
            self.blobs.download(digest).await?;
        }
        // The coordinator sees to these too, but it is the worker's network and the worker's secrets.
        let network = spec.network_of(task);
        let has_network = config.grants_network || network.is_closed();
        anyhow::ensure!(
            has_network,
            "this worker was started without --allow-network"
        );
        let sandbox = SandboxSpec {
            run_id: spec.id.clone(),
            image: task
                .image
                .clone()
                .or(spec.image.clone())
                .or(config.default_image.clone()),
            owner: config.owner.clone(),
            unwanted: control.stop.clone(),
            limits: spec.limits.clone(),
            stays_offline: !network.phases().contains(&&Access::Public),
            ..SandboxSpec::default()
        };
        let mut workspace = self.tree(task.workspace.as_ref()).await?;
        for path in &task.without {
            Arc::make_mut(&mut workspace).remove(path);
        }
        for path in task.setup_output.iter().flatten() {
            if is_inside(path) && !workspace.has(path) {
                let link = Node::Link(format!("{SETUP_OUTPUT_FOLDER}/{path}"));
                Arc::make_mut(&mut workspace).insert(path, link);
            }
        }
        let scaffold = task.scaffold.as_ref().map(|scaffold| &scaffold.files);
        let mock = task.workflow.as_ref().map(|workflow| &workflow.mock);
        Ok(Job {
            agent: spec.agent_of(arm).clone(),
            provider: provider.name().map(str::to_owned),
            setup: arm.setup.clone(),
            workspace,
            has_skills_of_task: arm.per_task.contains_key(&task.id) && task.eval_of.is_none(),
            scaffold: self.tree(scaffold).await?,
            hidden: self.tree(task.hidden.as_ref()).await?,
            mock: self.tree(mock).await?,
            solution: self.tree(task.solution.as_ref()).await?,
            rivals: spec.rivals(arm, task).into_iter().cloned().collect(),
            sandbox: with_agent(&sandbox, &spec.agent_of(arm).kind, config),
            model_client_sandbox: with_agent(&sandbox, &AgentKind::ClaudeCode, config),
            upstream: upstream(provider, config)?,
            grading: Depth::of(kind),
            judge_upstream: upstream_of(spec.judge.as_ref(), config)?,
            customer_upstream: upstream_of(spec.customer.as_ref(), config)?,
            variables: allowed_variables(&spec, config)?,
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

    async fn spec(&self, digest: &Digest) -> anyhow::Result<Arc<RunSpec>> {
        self.fetch(&self.specs, digest, || {
            let spec: RunSpec = from_document(self.blobs.local().read(digest)?)?;
            spec.check()?;
            Ok(spec)
        })
        .await
    }

    async fn tree(&self, digest: Option<&Digest>) -> anyhow::Result<Arc<Tree>> {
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
            let entry = cache.entry(digest.clone()).or_insert_with(|| CacheEntry {
                last_used: Instant::now(),
                value: Arc::default(),
            });
            entry.last_used = Instant::now();
            entry.value.clone()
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

fn with_agent(sandbox: &SandboxSpec, agent: &AgentKind, config: &WorkerConfig) -> SandboxSpec {
    SandboxSpec {
        agent: config.agents.get(agent.name()).cloned(),
        agent_name: (*agent != AgentKind::ClaudeCode).then(|| agent.descriptor().name),
        ..sandbox.clone()
    }
}

fn allowed_variables(
    spec: &RunSpec,
    config: &WorkerConfig,
) -> anyhow::Result<BTreeMap<String, SecretString>> {
    let mut variables = BTreeMap::new();
    for name in spec.variables() {
        let value = config
            .variables
            .get(&name)
            .with_context(|| format!("this worker does not allow {name}"))?;
        variables.insert(name, value.clone());
    }
    Ok(variables)
}

fn upstream_of(model: Option<&Judge>, config: &WorkerConfig) -> anyhow::Result<Upstream> {
    match model {
        Some(model) => upstream(&model.provider, config),
        None => Ok(Upstream::Absent),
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
