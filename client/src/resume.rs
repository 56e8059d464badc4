//! Finishes a run that was interrupted, and tries its faults again.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf, absolute},
};

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use skilltrial_coordinator::stored_spec;
use skilltrial_domain::{Problem, Provider, Purpose, RunSpec, Usd};
use skilltrial_proto::{BlobTransfer, explain};
use skilltrial_worker::{WorkerConfig, sandbox::LocalProcess};

use crate::{
    Client, ClusterOptions, Error, FinishedRun, KubernetesSettings, Remote, RunOptions,
    SandboxKind, assets,
    cache::{CacheEntry, OWN_RUNS},
    changes::{changed_equipment, changed_request, changed_source},
    equipment::Equipment,
    follow::Opening,
    judge,
    meta::Meta,
    provider::{self, Keys},
    run::{usual_folder, write_calibration},
    run_folder::{META, RunFolder, STATE, read_spec},
    setup::{Draft, Setup, Venue},
};

/// How to go on with a run. Whatever is unset is as the run had it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// A new cap on all that the run spends, with what it has spent already.
    pub max_spend: Option<Usd>,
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
}

/// A run folder, taken up again.
pub(crate) struct Earlier {
    folder: RunFolder,
    meta: Meta,
    spec: RunSpec,
}

/// Kept in the user's own cache for each run that they start. A folder may be a stranger's, and
/// without this it decides neither where a key goes nor whether its agent is isolated.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Voucher {
    agent_bin: Option<PathBuf>,
    ca_cert: Option<PathBuf>,
}

fn voucher_entry(meta: &Meta) -> CacheEntry {
    let local =
        meta.coordinator.is_none().then_some((&meta.sandbox, &meta.base_url, &meta.judge_base_url));
    CacheEntry::new(OWN_RUNS, &(&meta.spec_hash, &meta.coordinator, local))
}

pub(crate) fn vouch_for(meta: &Meta, options: &RunOptions) {
    let from_anywhere = |path: Option<&PathBuf>| absolute(path?).ok();
    let ca_cert = options.cluster.as_ref().and_then(|cluster| cluster.coordinator.ca_cert.as_ref());
    let voucher = Voucher {
        agent_bin: from_anywhere(options.agent_bin.as_ref()),
        ca_cert: from_anywhere(ca_cert),
    };
    voucher_entry(meta).put(&voucher);
}

/// The coordinator of the run in `folder`, or `None` if it is a local one.
pub(crate) fn coordinator_of(
    folder: &Path,
    meta: &Meta,
    named: Option<&Remote>,
) -> Result<Option<Remote>, Problem> {
    let Some(url) = &meta.coordinator else { return Ok(None) };
    let vouched = || {
        voucher_entry(meta)
            .get()
            .map(|Voucher { ca_cert, .. }| Remote { ca_cert, ..Remote::new(url) })
    };
    let remote = named.cloned().or_else(vouched).ok_or_else(|| {
        Problem::at(
            folder,
            format!("its run is on {url}"),
            "to send your token there, give that URL with --coordinator",
        )
    })?;
    Ok(Some(remote))
}

pub(crate) fn read_meta(folder: &Path) -> Result<Meta, Problem> {
    Meta::read(&folder.join(META)).map_err(|error| {
        let remedy = "name a run's own folder, such as results/<run id>, or give a run's id with --coordinator";
        Problem::at(&folder.join(META), format!("{error:#}"), remedy)
    })
}

impl Earlier {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let meta = read_meta(path)?;
        let (spec, _) = read_spec(path, &meta).map_err(|error| {
            let remedy = format!(
                "only a run that has its {STATE}/ can go on; start a new one in another --out"
            );
            Problem::at(path, format!("cannot be resumed: {error:#}"), remedy)
        })?;
        Ok(Self { folder: RunFolder::reopen(path, &meta)?, meta, spec })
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
                self.fetch_run(remote, &run.to_string_lossy(), options).await?
            }
            _ => run.to_owned(),
        };
        let earlier = Earlier::open(&folder)?;
        if !options.as_stored && !options.collect_only {
            let remedy =
                "put it back, start a new run, or finish this one as it was with --as-stored";
            earlier.refuse(changed_source(&folder, &earlier.spec)?, remedy)?;
        }
        let venue = match coordinator_of(&folder, &earlier.meta, options.coordinator.as_ref())? {
            Some(remote) => {
                provider::refuse_addresses(
                    options.base_url.as_ref().or(options.judge_base_url.as_ref()),
                )?;
                Venue::Cluster(ClusterOptions { detach: options.detach, ..remote.into() })
            }
            None if options.collect_only => Venue::Here(Box::new(no_slots()?)),
            None => Venue::Here(Box::new(self.equip_as_before(&earlier, options).await?)),
        };
        let setup = Draft::new()?.into_setup(earlier.spec.clone(), venue);
        let opening = if options.collect_only {
            Opening::Collect
        } else {
            Opening::Resume(options.max_spend)
        };
        self.go_on(earlier, &setup, opening).await
    }

    /// For a run that is given the folder of an earlier one: they must be the same run.
    pub(crate) async fn run_again(
        &self,
        earlier: Earlier,
        options: &RunOptions,
    ) -> Result<FinishedRun, Error> {
        let mut setup = self.set_up(options, &assets::BUILTIN_TASKS, Purpose::Measure).await?;
        let (stored, is_local) = (&earlier.spec, earlier.meta.coordinator.is_none());
        let asked = [
            ("--coordinator", is_local != options.cluster.is_none()),
            ("--run-id", options.run_id.as_ref().is_some_and(|id| *id != stored.id)),
            ("--seed", options.seed.is_some_and(|seed| seed != stored.seed)),
        ];
        let change = crate::changes::first(asked).or_else(|| changed_request(stored, &setup.spec));
        earlier.refuse(change, "give what it had, or start a new run in another --out")?;
        setup.spec = stored.clone();
        self.go_on(earlier, &setup, Opening::Resume(options.max_spend)).await
    }

    async fn go_on(
        &self,
        earlier: Earlier,
        setup: &Setup,
        opening: Opening,
    ) -> Result<FinishedRun, Error> {
        let (spec, path) = (&earlier.spec, &earlier.folder.path);
        match &setup.venue {
            Venue::Here(_) if opening == Opening::Collect => {}
            Venue::Here(_) => {
                let change = changed_equipment(
                    &earlier.meta,
                    &Meta::new(setup),
                    spec.purpose == Purpose::Measure,
                );
                let remedy = "name what it had with --agent-bin, --sandbox, --base-url or --judge-base-url \
                    (its meta.json says), or start a new run";
                earlier.refuse(change, remedy)?;
            }
            Venue::Cluster(ClusterOptions { coordinator, .. }) => {
                match coordinator.run(&spec.id).await? {
                    Some(run) if run.spec == earlier.meta.spec_hash => {}
                    // It was interrupted before it was submitted.
                    None if earlier.meta.sandbox.is_empty() && opening != Opening::Collect => {}
                    _ => {
                        let cause =
                            format!("its run is not on the coordinator at {}", coordinator.url);
                        return Err(Problem::at(path, cause, "name the right --coordinator; `skilltrial report` reads the folder as it is").into());
                    }
                }
            }
        }
        if let Opening::Resume(Some(_)) = opening {
            let judge = spec.judge.as_ref().filter(|judge| !judge.through_cli);
            judge.map(|judge| spec.prices.require(&judge.model)).transpose()?;
        }
        let is_calibration = spec.purpose == Purpose::Measure && spec.arms.len() == 1;
        let Earlier { folder, mut meta, .. } = earlier;
        meta.resumes += u32::from(opening != Opening::Collect);
        let run = self.record(setup, meta, folder, opening).await?;
        if is_calibration {
            write_calibration(&run)?;
        }
        Ok(run)
    }

    async fn equip_as_before(
        &self,
        earlier: &Earlier,
        asked: &ResumeOptions,
    ) -> Result<Equipment, Error> {
        let Earlier { meta, spec, .. } = earlier;
        let voucher: Option<Voucher> = voucher_entry(meta).get();
        let vouched = |stored: &Option<String>| stored.clone().filter(|_| voucher.is_some());
        let sandbox = SandboxKind::named(&meta.sandbox)
            .filter(|it| *it != SandboxKind::Process || voucher.is_some());
        let sandbox = asked.sandbox.or(sandbox).ok_or_else(|| {
            let cause = "its agent ran with no isolation, and would run on your files";
            Problem::at(
                &earlier.folder.path,
                cause,
                "if you trust the folder, give --sandbox process",
            )
        })?;
        let options = RunOptions {
            base_url: asked.base_url.clone().or(vouched(&meta.base_url)),
            judge_base_url: asked.judge_base_url.clone().or(vouched(&meta.judge_base_url)),
            judge: spec.judge.as_ref().map(|judge| judge.name.clone()),
            agent_bin: asked.agent_bin.clone().or(voucher.and_then(|voucher| voucher.agent_bin)),
            concurrency: asked.concurrency.unwrap_or(meta.concurrency.min(1024)),
            kubernetes: asked.kubernetes.clone(),
            sandbox,
            ..RunOptions::default()
        };
        let mut endpoints = BTreeMap::new();
        if let (Provider::Named(name), Purpose::Measure) = (&spec.provider, spec.purpose) {
            endpoints.insert(
                name.clone(),
                provider::anthropic(options.base_url.as_deref())?.ok_or_else(provider::no_key)?,
            );
        }
        if let Some(Provider::Named(name)) = spec.judge.as_ref().map(|judge| &judge.provider) {
            let endpoint =
                judge::choose(&options, false, &Keys::Here)?.and_then(|(_, endpoint)| endpoint);
            endpoints.extend(endpoint.map(|endpoint| (name.clone(), endpoint)));
        }
        if sandbox.name() != meta.sandbox {
            earlier.refuse(
                Some("the sandbox".to_owned()),
                "leave out --sandbox, or start a new run",
            )?;
        }
        self.equip_here(&mut spec.clone(), endpoints, &options).await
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
        let setup = draft.into_setup(spec, Venue::Cluster(cluster.clone()));
        // Another release may have written the spec, and would not write it in the same bytes.
        let mut meta = Meta::new(&setup);
        meta.spec_hash = Some(digest.clone());
        let created = RunFolder::create(&folder, &meta, &setup)?;
        let copied = skilltrial_coordinator::stored_blobs(&created.state())
            .and_then(|it| it.copy_from(&setup.bundles, &digest));
        copied.map_err(|error| Problem::unwritable(&folder, error))?;
        vouch_for(&meta, &RunOptions { cluster: Some(cluster), ..RunOptions::default() });
        Ok(folder)
    }
}

/// A worker that takes no job, for reading a local store.
fn no_slots() -> anyhow::Result<Equipment> {
    let worker = WorkerConfig::new("local", 0, std::sync::Arc::new(LocalProcess::new()?));
    Ok(Equipment { worker, images: BTreeMap::new(), docker_version: None })
}
