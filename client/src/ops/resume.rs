//! Finishes a run that was interrupted, and tries its faults again.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use skilltrial_coordinator::{stored_spec, stored_spec_digest};
use skilltrial_domain::{
    AgentKind, CapChange, Change, Field, PriceTable, Problem, Purpose, RunSpec, Setup, Usd, Use,
};
use skilltrial_formats::STUDY_RECORD;
use skilltrial_llm::default_models;
use skilltrial_proto::{BlobTransfer, explain};
use skilltrial_report::Meta;
use skilltrial_worker::{
    WorkerConfig,
    sandbox::{KubernetesSettings, LocalProcess},
};

use crate::{
    Client, Error,
    backends::SandboxKind,
    execute::follow::Opening,
    image_names::is_a_default_image,
    ops::run::usual_folder,
    plan::{
        local_worker::{LocalWorker, equip_here},
        models::endpoints_of,
        prepare::set_up,
        run_plan::{Draft, RunPlan, Workers},
        task_fit::warn_of_network,
    },
    request::{
        options::{ClusterOptions, RunOptions},
        provider,
        remote::Remote,
    },
    store::{
        changes::{changed_design, changed_source},
        recording::{FinishedRun, record},
        run_folder::{META, RunFolder, STATE, read_spec},
        trust_record::{TrustRecord, coordinator_of},
    },
};

const AFRESH: &str = "give what it had, or start a new run in another --out";

const REPORT_STILL_WORKS: &str =
    "it can go on only with the store that it began with; `skilltrial report` reads it as it is";

/// How to go on with a run. Whatever is unset is as the run had it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// A new cap on all that the run spends, with what it has spent already.
    pub max_spend: Option<Usd>,
    /// Whether it goes on with no cap.
    pub uncapped: bool,
    /// Start nothing, and only bring the folder up to date.
    pub collect_only: bool,
    /// Go on with the skills and tasks as the folder holds them, though their sources have changed.
    pub as_stored: bool,
    /// The coordinator of a run on a cluster.
    pub coordinator: Option<Remote>,
    /// Whether to return as soon as that has taken the run up.
    pub detach: bool,
    /// The folder for a run that is fetched from it by name. Unset: `results/<run id>`.
    pub out: Option<PathBuf>,
    /// Trials at once.
    pub concurrency: Option<usize>,
    /// The run's sandbox, to confirm it.
    pub sandbox: Option<SandboxKind>,
    /// For the Kubernetes sandbox.
    pub kubernetes: KubernetesSettings,
    /// The agent's executable or package folder.
    pub agent_bin: Option<PathBuf>,
    /// The provider's address, to confirm it.
    pub base_url: Option<String>,
    /// The judge's address, to confirm it.
    pub judge_base_url: Option<String>,
    /// The variables that the run allowed its tasks, to confirm them.
    pub allowed_variables: BTreeSet<String>,
}

/// A run folder, taken up again.
pub(crate) struct Earlier {
    folder: RunFolder,
    meta: Meta,
    spec: RunSpec,
}

pub(crate) fn read_meta(folder: &Path) -> Result<Meta, Problem> {
    Meta::read(&folder.join(META)).map_err(|error| {
        if folder.join(STUDY_RECORD).exists() {
            let remedy = "give the command that began it again; it goes on from where it stopped";
            return Problem::at(folder, "holds a study of several runs", remedy);
        }
        let remedy = "name a run's own folder, such as results/<run id>, or give a run's id with --coordinator";
        Problem::at(&folder.join(META), format!("{error:#}"), remedy)
    })
}

impl Earlier {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let mut meta = read_meta(path)?;
        RunFolder::check_has_no_link(path)?;
        let (spec, _) = read_spec(path, &meta).map_err(|error| {
            let remedy = match meta.merged_from.is_empty() {
                true => format!(
                    "only a run that has its {STATE}/ can go on; start a new one in another --out"
                ),
                false => "resume its shards in their own folders, and merge them again".to_owned(),
            };
            Problem::at(path, format!("cannot be resumed: {error:#}"), remedy)
        })?;
        meta.complete_from(&spec);
        Ok(Self {
            folder: RunFolder::reopen(path, &meta)?,
            meta,
            spec,
        })
    }

    /// Refuses a plan whose trials would run under another set-up than the earlier ones did.
    /// `prices` are those that the user has named again.
    fn check_setup(&self, plan: &RunPlan, prices: PriceTable) -> Result<(), Problem> {
        let mut before = self.meta.setup();
        before.prices = self.spec.prices.clone();
        before
            .prices
            .0
            .retain(|model, _| prices.0.contains_key(model));
        let mut now = Setup {
            prices,
            ..self.meta_under(plan).setup()
        };
        // How much of its network a task gets is no matter if none asks for any.
        if self.spec.tasks.iter().all(|task| task.network.is_closed()) {
            now.limits.network = before.limits.network;
        }
        match before.conflict(&now, Use::Resume) {
            Some(change) => Err(change.refusal("run").within(&self.folder.path)),
            None => self.check_default_model(),
        }
    }

    /// What its `meta.json` would be, had it begun with `plan`.
    fn meta_under(&self, plan: &RunPlan) -> Meta {
        let mut meta = plan.meta();
        if let Workers::Cluster(_) = plan.workers {
            meta.take_platform_of(&self.meta);
            // A run that no worker has taken yet has no platform.
            if !meta.sandbox.is_empty() {
                meta.sandbox = plan.spec.sandbox.clone().unwrap_or(meta.sandbox);
                meta.agent_hash = plan.spec.agent_hash.clone().or(meta.agent_hash);
            }
        }
        if self.spec.is_regrade() {
            meta = self.meta.clone().regraded(meta, &self.folder.path);
        }
        meta
    }

    /// Some agents get our default model where none is named, and that changes between releases.
    fn check_default_model(&self) -> Result<(), Problem> {
        let spec = &self.spec;
        let default = match spec.agent.kind {
            AgentKind::Builtin | AgentKind::OpenCode => &default_models().agent,
            AgentKind::GeminiCli => &default_models().gemini_cli,
            _ => return Ok(()),
        };
        let is_named =
            spec.agent.model.is_some() || spec.tasks.iter().any(|task| task.agent.model.is_some());
        match &self.meta.model {
            Some(model) if !is_named && !spec.is_regrade() && model != default => Err(Problem::at(
                &self.folder.path,
                format!(
                    "its run began on `{model}`, which was the default model, and would go on with `{default}`"
                ),
                format!(
                    "finish it with skilltrial {}, or start a new run in another --out",
                    self.meta.skilltrial
                ),
            )),
            _ => Ok(()),
        }
    }

    fn refuse(&self, change: Option<String>, remedy: &str) -> Result<(), Problem> {
        change.map_or(Ok(()), |change| {
            let cause = format!("{change} has changed since its run began");
            Err(Problem::at(&self.folder.path, cause, remedy))
        })
    }
}

impl Client {
    /// Goes on with the run in the folder `run`. With a coordinator, `run` may be a run's id.
    pub async fn resume(&self, run: &Path, options: &ResumeOptions) -> Result<FinishedRun, Error> {
        let folder = match &options.coordinator {
            Some(remote) if !run.join(META).exists() => {
                fetch_run(remote, &run.to_string_lossy(), options).await?
            }
            _ => run.to_owned(),
        };
        let earlier = Earlier::open(&folder)?;
        if !options.as_stored && !options.collect_only {
            let remedy =
                "put it back, start a new run, or finish this one as it was with --as-stored";
            earlier.refuse(changed_source(&folder, &earlier.spec)?, remedy)?;
        }
        if options.max_spend.is_some() {
            for other in earlier
                .spec
                .other_models()
                .filter(|other| !other.through_cli)
            {
                earlier.spec.prices.require(&other.model)?;
            }
        }
        let workers = match coordinator_of(&folder, &earlier.meta, options.coordinator.as_ref())? {
            Some(remote) => {
                provider::refuse_addresses(
                    options
                        .base_url
                        .as_ref()
                        .or(options.judge_base_url.as_ref()),
                )?;
                Workers::Cluster(ClusterOptions {
                    detach: options.detach,
                    ..remote.into()
                })
            }
            None if options.collect_only => Workers::Here(Box::new(no_slots()?)),
            None => Workers::Here(Box::new(equip_as_before(self, &earlier, options).await?)),
        };
        let setup = Draft::new()?.into_setup(earlier.spec.clone(), workers);
        let opening = if options.collect_only {
            Opening::Collect
        } else {
            earlier.check_setup(&setup, PriceTable::default())?;
            Opening::Resume(cap_change(options.max_spend, options.uncapped))
        };
        go_on(self, earlier, &setup, opening).await
    }
}

/// For a run that is given the folder of an earlier one: they must be the same run.
pub(crate) async fn run_again(
    client: &Client,
    earlier: Earlier,
    options: &RunOptions,
) -> Result<FinishedRun, Error> {
    // The default image changes between releases, and a run goes on in the one that it began in.
    let earlier_default = earlier
        .meta
        .images
        .keys()
        .find(|name| is_a_default_image(name))
        .cloned();
    let options = &RunOptions {
        image: options.image.clone().or(earlier_default),
        ..options.clone()
    };
    let mut setup = set_up(client, options, None, Purpose::Measure).await?;
    let stored = &earlier.spec;
    let is_local = earlier.meta.coordinator.is_none();
    let asked = [
        ("--coordinator", is_local != options.cluster.is_none()),
        (
            "--run-id",
            options.run_id.as_ref().is_some_and(|id| *id != stored.id),
        ),
        (
            "--seed",
            options.seed.is_some_and(|seed| seed != stored.seed),
        ),
    ];
    earlier.refuse(crate::store::changes::first(asked), AFRESH)?;
    let mut prices = PriceTable::default();
    if options.prices.is_some() {
        prices = provider::own_prices(options)?;
    }
    earlier.check_setup(&setup, prices)?;
    earlier.refuse(changed_design(stored, &setup.spec), AFRESH)?;
    let change = match cap_change(options.max_spend, options.uncapped) {
        // A study's run may have had a share of a cap that the study no longer has.
        CapChange::Keep if options.prepared.is_some() => setup
            .spec
            .default_cap
            .map_or(CapChange::Lift, CapChange::Set),
        change => change,
    };
    setup.spec = stored.clone();
    go_on(client, earlier, &setup, Opening::Resume(change)).await
}

async fn go_on(
    client: &Client,
    earlier: Earlier,
    setup: &RunPlan,
    opening: Opening,
) -> Result<FinishedRun, Error> {
    let spec = &earlier.spec;
    let path = &earlier.folder.path;
    let (known, keeper) = match &setup.workers {
        Workers::Here(_) => {
            let known = stored_spec_digest(&earlier.folder.state(), &spec.id);
            let damaged = |error| {
                Problem::at(
                    path,
                    format!("its store cannot be read: {error:#}"),
                    REPORT_STILL_WORKS,
                )
            };
            (known.map_err(damaged)?, format!("its {STATE}/store.sqlite"))
        }
        Workers::Cluster(ClusterOptions { coordinator, .. }) => {
            let known = coordinator.run(&spec.id).await?.and_then(|run| run.spec);
            (known, format!("the coordinator at {}", coordinator.url))
        }
    };
    // Submitting it again would pay for every trial again.
    let is_new = known.is_none() && !earlier.folder.was_submitted() && opening != Opening::Collect;
    if known != earlier.meta.spec_hash && !is_new {
        return Err(Problem::at(
            path,
            format!("{keeper} does not have its run"),
            REPORT_STILL_WORKS,
        )
        .into());
    }
    let Earlier {
        folder, mut meta, ..
    } = earlier;
    let opening = match (opening, meta.generation) {
        (Opening::Resume(CapChange::Set(cap)), Some(cost)) => {
            Opening::Resume(CapChange::Set(cost.left_of(cap)))
        }
        _ => opening,
    };
    meta.resumes += u32::from(opening != Opening::Collect);
    record(client, setup, meta, folder, opening).await
}

async fn equip_as_before(
    client: &Client,
    earlier: &Earlier,
    asked: &ResumeOptions,
) -> Result<LocalWorker, Error> {
    let Earlier { meta, spec, .. } = earlier;
    let trust_record = TrustRecord::of(meta);
    let is_whole = |url: &String| !skilltrial_worker::Endpoint::is_partly_hidden(url);
    let vouched = |stored: &Option<String>| {
        stored.clone().filter(|_| {
            trust_record
                .as_ref()
                .is_some_and(TrustRecord::has_same_keys)
        })
    };
    let sandbox = SandboxKind::named(&meta.sandbox)
        .filter(|it| *it != SandboxKind::Process || trust_record.is_some());
    let sandbox = asked.sandbox.or(sandbox).ok_or_else(|| {
        let cause = "its agent ran with no isolation, and would run on your files";
        Problem::at(
            &earlier.folder.path,
            cause,
            "if you trust the folder, give --sandbox process",
        )
    })?;
    // A folder may be a stranger's, so it never decides which of the user's variables go in.
    if let Some(name) = spec
        .limits
        .allowed_variables
        .difference(&asked.allowed_variables)
        .next()
    {
        let remedy = format!("if you trust its tasks with that, give --allow-env {name} again");
        return Err(Problem::at(
            &earlier.folder.path,
            format!("its run had your variable {name}"),
            remedy,
        )
        .into());
    }
    let host = spec
        .limits
        .allowed_hosts
        .iter()
        .find(|host| host.is_private());
    let key = spec.direct_access();
    let grant = host
        .map(|host| format!("its agent may reach {host}"))
        .or(key.map(|(key, _)| format!("its agent would get your {key}")));
    if let (None, Some(grant)) = (&trust_record, grant) {
        let remedy = "if you trust the folder, give its first command again with the same --out";
        return Err(Problem::at(&earlier.folder.path, grant, remedy).into());
    }
    warn_of_network(client, spec);
    let options = RunOptions {
        generator_model: spec.customer.as_ref().map(|customer| customer.name.clone()),
        limits: spec.limits.clone(),
        agent: spec.agent.clone(),
        provider: spec.provider.name().map(str::to_owned),
        base_url: asked
            .base_url
            .clone()
            .or(vouched(&meta.base_url).filter(is_whole)),
        judge_base_url: asked
            .judge_base_url
            .clone()
            .or(vouched(&meta.judge_base_url).filter(is_whole)),
        judge: spec.judge.as_ref().map(|judge| judge.name.clone()),
        agent_bin: asked
            .agent_bin
            .clone()
            .or(trust_record.and_then(|trust_record| trust_record.agent_bin)),
        concurrency: asked.concurrency.unwrap_or(meta.concurrency.min(1024)),
        kubernetes: asked.kubernetes.clone(),
        sandbox,
        ..RunOptions::default()
    };
    let endpoints = endpoints_of(spec, &options)?;
    if sandbox.name() != meta.sandbox {
        let change = Change {
            field: Field::Sandbox,
            before: Some(meta.sandbox.clone()),
            after: Some(sandbox.name().to_owned()),
        };
        return Err(change.refusal("run").within(&earlier.folder.path).into());
    }
    equip_here(client, &mut spec.clone(), endpoints, &options).await
}

/// Makes the folder of a run that was started elsewhere, unless it is here already.
async fn fetch_run(
    remote: &Remote,
    run_id: &str,
    options: &ResumeOptions,
) -> Result<PathBuf, Error> {
    let digest = remote
        .run(run_id)
        .await?
        .and_then(|run| run.spec)
        .ok_or_else(|| remote.lacks(run_id))?;
    let usual = [Path::new("results").join(run_id), usual_folder(run_id)];
    let is_its_own = |folder: &PathBuf| {
        read_meta(folder).is_ok_and(|meta| meta.spec_hash.as_ref() == Some(&digest))
    };
    let folder = options
        .out
        .clone()
        .or(usual.into_iter().find(is_its_own))
        .unwrap_or_else(|| usual_folder(run_id));
    if is_its_own(&folder) {
        return Ok(folder);
    }
    RunFolder::check_free(&folder)?;
    let draft = Draft::new()?;
    let blobs = BlobTransfer::new(draft.bundles.clone(), remote.link()?);
    let failed = |status| anyhow!("the run cannot be fetched: {}", explain(&status));
    blobs.download(&digest).await.map_err(failed)?;
    let spec = stored_spec(&draft.bundles, &digest)?;
    for bundle in spec.bundles() {
        blobs.download(bundle).await.map_err(failed)?;
    }
    let cluster = ClusterOptions::from(remote.clone());
    let setup = draft.into_setup(spec, Workers::Cluster(cluster.clone()));
    // Another release may have written the spec, and would not write it in the same bytes.
    let mut meta = setup.meta();
    meta.spec_hash = Some(digest.clone());
    let created = RunFolder::create(&folder, &meta, &setup)?;
    let copied = skilltrial_coordinator::stored_blobs(&created.state())
        .and_then(|it| it.copy_from(&setup.bundles, &digest));
    copied.map_err(|error| Problem::unwritable(&folder, error))?;
    TrustRecord::write(
        &meta,
        &RunOptions {
            cluster: Some(cluster),
            ..RunOptions::default()
        },
    );
    Ok(folder)
}

fn cap_change(cap: Option<Usd>, is_lifted: bool) -> CapChange {
    match cap {
        Some(cap) => CapChange::Set(cap),
        None if is_lifted => CapChange::Lift,
        None => CapChange::Keep,
    }
}

/// A worker that takes no job, for reading a local store.
fn no_slots() -> anyhow::Result<LocalWorker> {
    let worker = WorkerConfig::new("local", 0, std::sync::Arc::new(LocalProcess::new()?));
    Ok(LocalWorker {
        worker,
        images: BTreeMap::new(),
        docker_version: None,
    })
}
