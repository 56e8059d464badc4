//! Turns a user's options into a pinned run and a place to run it. Nothing is spent here.

use std::{collections::BTreeMap, path::Path, sync::OnceLock};

use include_dir::Dir;
use serde::Serialize;
use skilltrial_bundle::{BlobStore, Scratch, Tree};
use skilltrial_domain::{
    AgentKind, Arm, Needs, Platform, Problem, Provider, Purpose, RunSpec, Skill, Task, format,
};
use skilltrial_formats::{Intake, suite_root};
use skilltrial_proto::to_document;
use skilltrial_worker::{Endpoint, WorkerConfig};

use crate::{
    Client, ClusterOptions, Error, Prepared, RunOptions, SandboxKind,
    agents::kind_named,
    answers::leave_out_answered_tasks,
    arms::local_sources,
    assets,
    cache::CacheEntry,
    images::full_name,
    judge,
    local_worker::LocalWorker,
    machines::Unfit,
    provider::{self, Keys},
    skill_sets,
    suites::read_tasks,
    task_fit::{check_graders_can_work, lack_of_place},
};

/// A run that is ready to submit.
pub(crate) struct RunPlan {
    pub spec: RunSpec,
    pub workers: Workers,
    /// The run's bundles.
    pub bundles: BlobStore,
    /// On a cluster: what the first check ran on.
    pub checked_on: OnceLock<Platform>,
    /// For an unmetered run: all that such a worker offers, since the run may have named no provider.
    pub offered: OnceLock<Platform>,
    /// In a validation: the tasks that could not even be set up. `spec` is without them.
    pub unfit: Unfit,
    _scratch: Scratch,
}

/// Where a run's trials go.
pub(crate) enum Workers {
    Here(Box<LocalWorker>),
    Cluster(ClusterOptions),
}

impl RunPlan {
    /// Holds the run to the workers that passed its checks.
    pub fn keep_to_checked_platform(&mut self, options: &RunOptions) -> Result<(), Problem> {
        let Some(platform) = self.checked_on.get() else {
            return Ok(());
        };
        let mut platform = platform.clone();
        // The usual judge depends on the workers' providers, and no worker may have been there to ask.
        if is_paid(&self.spec) {
            let offered = self.offered.get().unwrap_or(&platform).clone();
            choose_models(&mut self.spec, options, &Keys::OnWorkers(offered.clone()))?;
            check_graders_can_work(&self.spec)?;
            if self.spec.is_unmetered() {
                platform = Needs::of(&self.spec).take_from(&offered).map_err(|lack| {
                    Problem::new(format!("the worker {lack}"), "name another --judge")
                })?;
            }
        }
        self.spec.platform = Some(platform);
        Ok(())
    }

    /// All that is pinned before the first trial.
    pub fn meta(&self) -> crate::Meta {
        let spec = &self.spec;
        let mut meta = crate::Meta::of(&self.spec);
        match &self.workers {
            Workers::Cluster(options) => meta.coordinator = Some(options.coordinator.url.clone()),
            Workers::Here(local_worker) => {
                let offered = local_worker.worker.platform();
                meta.note_platform(
                    spec,
                    &Needs::of(spec).take_from(&offered).unwrap_or(offered),
                );
                meta.docker_version.clone_from(&local_worker.docker_version);
                meta.images.clone_from(&local_worker.images);
                meta.guest_hash = Some(skilltrial_worker::guest::digest());
                meta.concurrency = local_worker.worker.slots;
            }
        }
        meta
    }

    /// The files of one of its skills.
    pub fn files_of(&self, skill: &Skill) -> Result<Tree, Problem> {
        let tree = skill
            .bundle
            .as_ref()
            .map(|bundle| self.bundles.tree(bundle))
            .transpose();
        Ok(tree
            .map_err(|error| Problem::unreadable(self.bundles.folder(), error))?
            .unwrap_or_default())
    }

    pub fn own_worker(&self) -> Option<&WorkerConfig> {
        match &self.workers {
            Workers::Here(local_worker) => Some(&local_worker.worker),
            Workers::Cluster(_) => None,
        }
    }

    /// The place of a free check's finding. It has none where images and agents can change unseen.
    pub fn cache_entry(&self, kind: &str, inputs: &impl Serialize) -> CacheEntry {
        match self.own_worker().map(|worker| worker.backend.name()) {
            Some(sandbox) if sandbox != SandboxKind::Kubernetes.name() => {
                CacheEntry::new(kind, &(sandbox, inputs))
            }
            _ => CacheEntry::default(),
        }
    }
}

/// Where a run's bundles gather while it is being read.
pub(crate) struct Draft {
    pub bundles: BlobStore,
    scratch: Scratch,
}

impl Draft {
    pub fn new() -> Result<Self, Problem> {
        let scratch = assets::scratch()?;
        let folder = scratch.path().join("bundles");
        let bundles =
            BlobStore::scratch(&folder).map_err(|error| Problem::unwritable(&folder, error))?;
        Ok(Self { bundles, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn into_setup(self, spec: RunSpec, workers: Workers) -> RunPlan {
        RunPlan {
            spec,
            workers,
            bundles: self.bundles,
            checked_on: OnceLock::new(),
            offered: OnceLock::new(),
            unfit: Unfit::new(),
            _scratch: self.scratch,
        }
    }
}

impl Client {
    /// Checks files first, then keys, then programs, so that the quickest checks speak first.
    pub(crate) async fn set_up(
        &self,
        options: &RunOptions,
        usual_tasks: Option<&Dir<'_>>,
        purpose: Purpose,
    ) -> Result<RunPlan, Error> {
        let draft = Draft::new()?;
        let spec = self.read_run(&draft, options, usual_tasks, purpose);
        if self.interrupted.is_cancelled() {
            return Err(Error::Interrupted);
        }
        self.equip(draft, spec?, options).await
    }

    /// The run as its files and flags describe it, with no model or image chosen yet.
    pub(crate) fn read_run(
        &self,
        draft: &Draft,
        options: &RunOptions,
        usual_tasks: Option<&Dir<'_>>,
        purpose: Purpose,
    ) -> Result<RunSpec, Problem> {
        let mut spec = self.read_arms_and_tasks(draft, options, usual_tasks, purpose)?;
        let known = spec.caveats.len();
        if purpose == Purpose::Measure {
            leave_out_answered_tasks(&mut spec, &draft.bundles)?;
        }
        self.clean_workspaces(&mut spec, &draft.bundles, &local_sources(options))?;
        spec.caveats[known..]
            .iter()
            .for_each(|caveat| self.note(&caveat.message));
        Ok(spec)
    }

    fn read_arms_and_tasks(
        &self,
        draft: &Draft,
        options: &RunOptions,
        usual_tasks: Option<&Dir<'_>>,
        purpose: Purpose,
    ) -> Result<RunSpec, Problem> {
        if let Some(Prepared {
            arms,
            tasks,
            bundles,
        }) = options.prepared.clone()
        {
            let spec = spec_of(options, purpose, arms, tasks)?;
            for digest in spec.bundles() {
                let copied = draft.bundles.copy_from(&bundles, digest);
                copied.map_err(|error| Problem::unwritable(draft.scratch(), error))?;
            }
            return Ok(spec);
        }
        let (arms, tasks, caveats) = self.read_with(&draft.bundles, options, |intake| {
            let mut tasks = read_tasks(options, usual_tasks, draft.scratch(), intake)?;
            let mut arms = self.read_arms(options, &tasks, intake)?;
            arms.extend(skill_sets::read_arms(
                &options.skill_sets,
                &mut tasks,
                intake,
            )?);
            Ok((arms, tasks, intake.caveats.clone()))
        })?;
        // With no skill, nothing can trigger, so those trials would only cost.
        let is_trigger_set =
            purpose == Purpose::Measure && tasks.iter().any(|task| task.should_trigger().is_some());
        if is_trigger_set && arms.is_empty() {
            return Err(Problem::new(
                "a trigger set measures a skill, and none is named",
                "use `skilltrial run SKILL`",
            ));
        }
        let baseline = (!is_trigger_set).then(Arm::baseline);
        let mut spec = spec_of(
            options,
            purpose,
            baseline.into_iter().chain(arms).collect(),
            tasks,
        )?;
        spec.caveats.extend(caveats);
        Ok(spec)
    }

    /// Reads users' files, keeping out of them what no agent may see, and passes on any notes.
    pub(crate) fn read_with<T>(
        &self,
        bundles: &BlobStore,
        options: &RunOptions,
        read: impl FnOnce(&mut Intake) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        crate::check_key_files()?;
        let keys = provider::keys();
        let mut intake = Intake::new(bundles);
        intake.secrets = keys.iter().map(String::as_str).collect();
        // A script holds the answers too.
        let script = options
            .provider
            .as_ref()
            .and_then(|name| Some(Path::new(name.split_once(':')?.1)));
        let tasks = options.tasks_dir.as_deref().map(suite_root);
        let private = [tasks.as_deref(), options.out.as_deref(), script]
            .into_iter()
            .flatten();
        intake.private_paths = private
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let read = read(&mut intake)?;
        intake.notes.iter().for_each(|note| self.note(note));
        intake
            .caveats
            .iter()
            .for_each(|caveat| self.note(&caveat.message));
        Ok(read)
    }

    /// Gives `spec` its provider, judge and images, and makes its worker unless a cluster has them.
    pub(crate) async fn equip(
        &self,
        draft: Draft,
        mut spec: RunSpec,
        options: &RunOptions,
    ) -> Result<RunPlan, Error> {
        spec.check()?;
        let keys = match &options.cluster {
            Some(cluster) => Keys::of_workers(options, &cluster.coordinator).await?,
            None => Keys::Here,
        };
        let endpoints = choose_models(&mut spec, options, &keys)?;
        if !matches!(spec.purpose, Purpose::Rehearse | Purpose::Validate) {
            check_graders_can_work(&spec)?;
        }
        check_holds_no_key(&spec)?;
        let unfit = self.find_places(&mut spec, &draft, options).await?;

        // A regraded run has its own place, whatever the first one's was.
        spec.platform = None;
        spec.max_running = None;
        spec.agent_hash = None;
        let workers = match &options.cluster {
            Some(cluster) => {
                spec.sandbox = cluster.sandbox.map(|kind| kind.name().to_owned());
                spec.max_running = cluster.max_running;
                let named = options.agent_bin.as_deref();
                let version = spec.agent.version.as_deref();
                if let Some(name) = Needs::of(&spec)
                    .agent()
                    .filter(|_| named.is_some() || version.is_some())
                {
                    let program = self
                        .get_agent(&kind_named(name), named, version, SandboxKind::Process)
                        .await?;
                    spec.agent_hash = Some(program.digest);
                }
                Workers::Cluster(cluster.clone())
            }
            None => Workers::Here(Box::new(
                self.equip_here(&mut spec, endpoints, options).await?,
            )),
        };
        Ok(RunPlan {
            unfit,
            ..draft.into_setup(spec, workers)
        })
    }

    /// Sees that each task can have the machine that it needs. A validation goes on without the rest.
    async fn find_places(
        &self,
        spec: &mut RunSpec,
        draft: &Draft,
        options: &RunOptions,
    ) -> Result<Unfit, Error> {
        let mut unfit = Unfit::new();
        for task in &spec.tasks {
            match lack_of_place(task, spec, options) {
                Some(problem) if spec.purpose != Purpose::Validate => return Err(problem.into()),
                lack => unfit.extend(lack.map(|it| (task.id.clone(), it.with_remedy()))),
            }
        }
        spec.tasks.retain(|task| !unfit.contains_key(&task.id));
        self.warn_of_network(spec);
        unfit.extend(self.prepare_machines(spec, &draft.bundles, options).await?);
        spec.tasks.retain(|task| !unfit.contains_key(&task.id));
        Ok(unfit)
    }
}

/// A run of those arms and tasks with these options, with no model or image chosen yet.
pub(crate) fn spec_of(
    options: &RunOptions,
    purpose: Purpose,
    arms: Vec<Arm>,
    tasks: Vec<Task>,
) -> Result<RunSpec, Problem> {
    let generation = options
        .generated
        .as_ref()
        .map(|it| it.cost)
        .unwrap_or_default();
    let spec = RunSpec {
        format_version: format::RUN_SPEC,
        id: options
            .run_id
            .clone()
            .unwrap_or_else(|| "checks".to_owned()),
        rounds: options.trials,
        until_decided: options.until_decided,
        shard: options.shard,
        margin: options.margin,
        seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        agent: options.agent.clone(),
        prices: provider::prices(options)?,
        image: options.image.as_deref().map(full_name),
        limits: options.limits.clone(),
        max_spend: options.max_spend.map(|cap| generation.left_of(cap)),
        outage_wait_sec: options.outage_wait_sec,
        allow_broken: options.allow_broken.clone(),
        caveats: options.caveats.clone(),
        purpose,
        arms,
        tasks,
        ..RunSpec::default()
    };
    spec.check().map(|()| spec)
}

/// Which of a run's models are to be chosen.
struct ModelRoles {
    agent: bool,
    judge: bool,
    customer: bool,
}

/// Gives `spec` the models that its purpose calls for, and returns their endpoints by provider.
pub(crate) fn choose_models(
    spec: &mut RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let seats = ModelRoles {
        agent: matches!(spec.purpose, Purpose::Measure | Purpose::Rehearse),
        judge: !matches!(spec.purpose, Purpose::Rehearse | Purpose::Validate),
        customer: spec.purpose == Purpose::Measure
            && spec.agent.kind != AgentKind::Oracle
            && spec.tasks.iter().any(Task::has_customer),
    };
    let endpoints = fill(seats, spec, options, keys)?;
    let has_paid_judge = spec
        .other_models()
        .any(|other| matches!(other.provider, Provider::Named(_)));
    let is_metered = (is_paid(spec) || has_paid_judge) && !spec.is_unmetered();
    let wants_cap = is_metered && spec.max_spend.is_none() && !options.uncapped;
    spec.default_cap = wants_cap.then(|| crate::default_cap::of(spec));
    Ok(endpoints)
}

/// The endpoints of a stored run's models, which `options` names again. A script is in the spec.
pub(crate) fn endpoints_of(
    spec: &RunSpec,
    options: &RunOptions,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let is_named = |provider: &Provider| matches!(provider, Provider::Named(_));
    let [judge, customer] = [&spec.judge, &spec.customer].map(|model| {
        model
            .as_ref()
            .is_some_and(|model| is_named(&model.provider))
    });
    let agent = spec.purpose == Purpose::Measure && is_named(&spec.provider);
    fill(
        ModelRoles {
            agent,
            judge,
            customer,
        },
        &mut spec.clone(),
        options,
        &Keys::Here,
    )
}

fn fill(
    seats: ModelRoles,
    spec: &mut RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let mut endpoints = BTreeMap::new();
    let mut serve = |provider: &Provider, endpoint: Option<Endpoint>| {
        endpoints.extend(provider.name().map(str::to_owned).zip(endpoint));
    };
    if seats.agent {
        let endpoint;
        (spec.provider, endpoint) = provider::choose(options, keys)?;
        serve(&spec.provider, endpoint);
    }
    let judge = match spec.purpose {
        _ if !seats.judge => None,
        Purpose::Audit => Some(crate::audit::auditor(options, keys)?),
        _ => judge::choose(options, wants_usual_judge(spec), keys)?,
    };
    let customer = seats.customer.then(|| {
        judge::choose_generator(
            options,
            ("customer", judge::CUSTOMER_PROVIDER),
            &spec.provider,
            keys,
        )
    });
    [spec.judge, spec.customer] = [judge, customer.transpose()?].map(|chosen| {
        let (model, endpoint) = chosen?;
        serve(&model.provider, endpoint);
        Some(model)
    });
    Ok(endpoints)
}

/// A shell puts the real key into `--agent-command "… $ANTHROPIC_API_KEY"`, and a spec is both
/// stored and sent into sandboxes.
fn check_holds_no_key(spec: &RunSpec) -> Result<(), Problem> {
    let document = to_document(spec);
    match provider::keys().iter().any(|key| document.contains(key)) {
        true => Err(Problem::new(
            "the agent's command or arguments, a prompt or a script holds your provider's key or your token",
            "take it out; in single quotes, $ANTHROPIC_API_KEY is the sandbox's own token",
        )),
        false => Ok(()),
    }
}

/// Whether its agent asks a real model.
fn is_paid(spec: &RunSpec) -> bool {
    spec.purpose == Purpose::Measure
        && (matches!(spec.provider, Provider::Named(_)) || spec.is_unmetered())
}

/// A free run stays free, and a trigger set's final messages are not worth reading.
fn wants_usual_judge(spec: &RunSpec) -> bool {
    is_paid(spec)
        && spec
            .tasks
            .iter()
            .any(|task| task.should_trigger().is_none())
}
