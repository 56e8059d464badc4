//! Finishes a run that was interrupted, and tries its faults again.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use skilltrial_coordinator::{stored_spec, stored_spec_digest};
use skilltrial_domain::{CapChange, Problem, Purpose, RunSpec, Usd};
use skilltrial_formats::STUDY_RECORD;
use skilltrial_proto::{BlobTransfer, explain};
use skilltrial_worker::{WorkerConfig, sandbox::LocalProcess};

use crate::{
    Client, ClusterOptions, Error, FinishedRun, KubernetesSettings, Meta, Remote, RunOptions,
    SandboxKind,
    changes::{changed_equipment, changed_request, changed_source},
    follow::Opening,
    images::is_a_default_image,
    local_worker::LocalWorker,
    provider,
    run::usual_folder,
    run_folder::{META, RunFolder, STATE, read_spec},
    setup::{Draft, RunPlan, Workers, endpoints_of},
    trust_record::{TrustRecord, coordinator_of},
};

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
        let meta = read_meta(path)?;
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
        Ok(Self {
            folder: RunFolder::reopen(path, &meta)?,
            meta,
            spec,
        })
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
                self.fetch_run(remote, &run.to_string_lossy(), options)
                    .await?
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
            None => Workers::Here(Box::new(self.equip_as_before(&earlier, options).await?)),
        };
        let setup = Draft::new()?.into_setup(earlier.spec.clone(), workers);
        let opening = if options.collect_only {
            Opening::Collect
        } else {
            Opening::Resume(cap_change(options.max_spend, options.uncapped))
        };
        self.go_on(earlier, &setup, opening).await
    }

    /// For a run that is given the folder of an earlier one: they must be the same run.
    pub(crate) async fn run_again(
        &self,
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
        let mut setup = self.set_up(options, None, Purpose::Measure).await?;
        let stored = &earlier.spec;
        let is_local = earlier.meta.coordinator.is_none();
        let asked = [
            ("--coordinator", is_local != options.cluster.is_none()),
            (
                "--run-id",
                options.run_id.as_ref().is_some_and(|id| *id != stored.id),
            ),
            (
                "--prices",
                options.prices.is_some() && stored.prices != setup.spec.prices,
            ),
            (
                "the sandbox",
                !is_local
                    && differs(
                        setup.spec.sandbox.as_ref(),
                        Some(&earlier.meta.sandbox).filter(|it| !it.is_empty()),
                    ),
            ),
            (
                "the agent's executable",
                differs(
                    setup.spec.agent_hash.as_ref(),
                    earlier.meta.agent_hash.as_ref(),
                ),
            ),
            (
                "--seed",
                options.seed.is_some_and(|seed| seed != stored.seed),
            ),
        ];
        let change = crate::changes::first(asked).or_else(|| changed_request(stored, &setup.spec));
        earlier.refuse(
            change,
            "give what it had, or start a new run in another --out",
        )?;
        let change = match cap_change(options.max_spend, options.uncapped) {
            // A study's run may have had a share of a cap that the study no longer has.
            CapChange::Keep if options.prepared.is_some() => setup
                .spec
                .default_cap
                .map_or(CapChange::Lift, CapChange::Set),
            change => change,
        };
        setup.spec = stored.clone();
        self.go_on(earlier, &setup, Opening::Resume(change)).await
    }

    async fn go_on(
        &self,
        earlier: Earlier,
        setup: &RunPlan,
        opening: Opening,
    ) -> Result<FinishedRun, Error> {
        let spec = &earlier.spec;
        let path = &earlier.folder.path;
        if setup.own_worker().is_some() && opening != Opening::Collect {
            let runs_agent = spec.purpose == Purpose::Measure;
            let remedy = "name what it had with --agent-bin, --sandbox, --base-url or --judge-base-url \
                (its meta.json says), or start a new run";
            earlier.refuse(
                changed_equipment(&earlier.meta, &setup.meta(), runs_agent),
                remedy,
            )?;
        }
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
        let is_new =
            known.is_none() && !earlier.folder.was_submitted() && opening != Opening::Collect;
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
        self.record(setup, meta, folder, opening).await
    }

    async fn equip_as_before(
        &self,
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
            let remedy =
                "if you trust the folder, give its first command again with the same --out";
            return Err(Problem::at(&earlier.folder.path, grant, remedy).into());
        }
        self.warn_of_network(spec);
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
            earlier.refuse(
                Some("the sandbox".to_owned()),
                "leave out --sandbox, or start a new run",
            )?;
        }
        self.equip_here(&mut spec.clone(), endpoints, &options)
            .await
    }

    /// Makes the folder of a run that was started elsewhere, unless it is here already.
    async fn fetch_run(
        &self,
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
}

fn cap_change(cap: Option<Usd>, is_lifted: bool) -> CapChange {
    match cap {
        Some(cap) => CapChange::Set(cap),
        None if is_lifted => CapChange::Lift,
        None => CapChange::Keep,
    }
}

/// Whether both are known, and they are not the same.
fn differs<T: PartialEq>(asked: Option<T>, stored: Option<T>) -> bool {
    asked
        .zip(stored)
        .is_some_and(|(asked, stored)| asked != stored)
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
