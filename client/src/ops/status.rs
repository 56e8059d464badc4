//! `status` and `cancel`, for a run's folder or a coordinator.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use skilltrial_bundle::entries_of;
use skilltrial_domain::{ClusterStatus, Digest, Ending, Problem, Progress, RunStatus, Usd, format};
use skilltrial_proto::v1::CancelRequest;

use crate::{
    Client, Error, Event,
    execute::follow::CANCEL,
    ops::resume::read_meta,
    request::remote::{CLIENT_TOKEN, Remote},
    store::{
        run_folder::{META, PROGRESS, RunFolder, STATE},
        trust_record::coordinator_of,
    },
};

const POLL: Duration = Duration::from_millis(250);

/// Who knows how a run stands.
enum Keeper {
    Folder(PathBuf),
    /// With the run's id, and its spec if a folder names one.
    Coordinator(Remote, String, Option<Digest>),
}

impl Keeper {
    /// `run` is a folder, or a run's id.
    fn of(run: &Path, named: Option<&Remote>) -> Result<Self, Problem> {
        let in_results = Path::new("results").join(run);
        let folder = match named {
            _ if run.join(META).exists() => run,
            Some(remote) => {
                return Ok(Self::Coordinator(
                    remote.clone(),
                    run.to_string_lossy().into_owned(),
                    None,
                ));
            }
            None if in_results.join(META).exists() => &in_results,
            None => run,
        };
        let meta = read_meta(folder)?;
        Ok(match coordinator_of(folder, &meta, named)? {
            Some(remote) => Self::Coordinator(remote, meta.run_id, meta.spec_hash),
            None => Self::Folder(folder.to_owned()),
        })
    }

    async fn status(&self) -> Result<ClusterStatus, Problem> {
        match self {
            Self::Folder(folder) => Ok(listing(vec![folder_status(folder)?])),
            Self::Coordinator(remote, run_id, spec) => Some(remote.status(Some(run_id)).await?)
                .filter(|it| {
                    it.runs
                        .first()
                        .is_some_and(|run| spec.is_none() || run.spec == *spec)
                })
                .ok_or_else(|| remote.lacks(run_id)),
        }
    }
}

impl Client {
    /// How one run stands. With none named: every run of the coordinator, or else those in `results/`.
    pub async fn status(
        &self,
        run: Option<&Path>,
        coordinator: Option<&Remote>,
    ) -> Result<ClusterStatus, Error> {
        Ok(match (run, coordinator) {
            (Some(run), _) => Keeper::of(run, coordinator)?.status().await?,
            (None, Some(remote)) => remote.status(None).await?,
            (None, None) => {
                let mut folders: Vec<_> = entries_of(Path::new("results")).collect();
                folders.sort();
                listing(
                    folders
                        .iter()
                        .filter_map(|folder| folder_status(folder).ok())
                        .collect(),
                )
            }
        })
    }

    /// Tells the listener of a run's progress until it ends, or this client is interrupted.
    pub async fn watch(
        &self,
        run: &Path,
        coordinator: Option<&Remote>,
    ) -> Result<ClusterStatus, Error> {
        wait_for_end(self, &Keeper::of(run, coordinator)?, "watching").await
    }

    /// Stops a run, and returns once its workers have reported what they spent.
    pub async fn cancel(
        &self,
        run: &Path,
        coordinator: Option<&Remote>,
    ) -> Result<ClusterStatus, Error> {
        let keeper = Keeper::of(run, coordinator)?;
        if keeper.status().await?.runs[0].progress.ending.is_none() {
            match &keeper {
                Keeper::Folder(folder) => {
                    let mark = folder.join(STATE).join(CANCEL);
                    let marked = fs::File::create_new(&mark)
                        .map(drop)
                        .or_else(|error| mark.exists().then_some(()).ok_or(error));
                    marked.map_err(|error| Problem::unwritable(&mark, error))?;
                }
                Keeper::Coordinator(remote, run_id, _) => {
                    let cancelled = remote
                        .link()?
                        .runs()
                        .cancel(CancelRequest {
                            run_id: run_id.clone(),
                        })
                        .await;
                    cancelled.map_err(|status| remote.problem(&status, CLIENT_TOKEN))?;
                }
            }
        }
        wait_for_end(self, &keeper, "cancelling").await
    }
}

async fn wait_for_end(
    client: &Client,
    keeper: &Keeper,
    title: &str,
) -> Result<ClusterStatus, Error> {
    let mut status = keeper.status().await?;
    if status.runs[0].progress.ending.is_none() {
        client.tell(Event::Stage {
            title,
            scripted: false,
        });
    }
    while status.runs[0].progress.ending.is_none() {
        client.tell(Event::Progress(&status.runs[0].progress));
        let next = async {
            tokio::time::sleep(POLL).await;
            keeper.status().await
        };
        match client.interrupted.run_until_cancelled(next).await {
            Some(Ok(next)) => status = next,
            Some(Err(problem)) => client.note(problem.cause),
            None => break,
        }
    }
    Ok(status)
}

fn listing(runs: Vec<RunStatus>) -> ClusterStatus {
    ClusterStatus {
        format_version: format::STATUS,
        runs,
        workers: Vec::new(),
    }
}

/// As the last client to write to the folder saw it.
fn folder_status(folder: &Path) -> Result<RunStatus, Problem> {
    let is_in_use = RunFolder::is_in_use(folder);
    let meta = read_meta(folder)?;
    let last = fs::read(folder.join(PROGRESS))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut progress: Progress = last.unwrap_or_else(|| Progress {
        total: meta.trials_planned,
        finished: meta.trials_finished,
        spent: Usd::from_dollars(meta.spent_usd.unwrap_or(0.0)),
        unpriced: meta.spent_usd.is_none() && meta.ending.is_some(),
        scripted: meta.scripted,
        notional: meta.subscription,
        ending: meta.ending.clone(),
        ..Progress::default()
    });
    if is_in_use {
        progress.ending = None;
    } else if progress.ending.is_none() && meta.coordinator.is_none() {
        progress.running = 0;
        progress.ending = Some(Ending::Aborted("its process ended early".to_owned()));
    }
    let stale = meta.coordinator.is_some() && !is_in_use && progress.ending.is_none();
    Ok(RunStatus {
        stale,
        id: meta.run_id,
        spec: meta.spec_hash,
        progress,
    })
}
