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
    request::{remote::Remote, secret_names::CLIENT_TOKEN},
    store::{
        layout::{META, PROGRESS, STATE},
        reading::read_meta,
        run_folder::RunFolder,
        trust_record::coordinator_of,
    },
};

const POLL: Duration = Duration::from_millis(250);

/// Where to ask how a run stands.
enum RunLocation {
    Folder(PathBuf),
    Coordinator {
        remote: Remote,
        run_id: String,
        /// The spec that the run must have, if a folder names one.
        spec: Option<Digest>,
    },
}

impl RunLocation {
    /// `run` is a folder, or a run's id.
    fn of(run: &Path, named: Option<&Remote>) -> Result<Self, Problem> {
        let in_results = Path::new("results").join(run);
        let folder = match named {
            _ if run.join(META).exists() => run,
            Some(remote) => {
                return Ok(Self::Coordinator {
                    remote: remote.clone(),
                    run_id: run.to_string_lossy().into_owned(),
                    spec: None,
                });
            }
            None if in_results.join(META).exists() => &in_results,
            None => run,
        };
        let meta = read_meta(folder)?;
        Ok(match coordinator_of(folder, &meta, named)? {
            Some(remote) => Self::Coordinator {
                remote,
                run_id: meta.run_id,
                spec: meta.spec_hash,
            },
            None => Self::Folder(folder.to_owned()),
        })
    }

    async fn status(&self) -> Result<ClusterStatus, Problem> {
        match self {
            Self::Folder(folder) => Ok(listing(vec![folder_status(folder)?])),
            Self::Coordinator {
                remote,
                run_id,
                spec,
            } => {
                let status = remote.status(Some(run_id)).await?;
                match status.runs.first() {
                    Some(run) if spec.is_none() || run.spec == *spec => Ok(status),
                    _ => Err(remote.lacks(run_id)),
                }
            }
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
            (Some(run), _) => RunLocation::of(run, coordinator)?.status().await?,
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
        wait_for_end(self, &RunLocation::of(run, coordinator)?, "watching").await
    }

    /// Stops a run, and returns once its workers have reported what they spent.
    pub async fn cancel(
        &self,
        run: &Path,
        coordinator: Option<&Remote>,
    ) -> Result<ClusterStatus, Error> {
        let location = RunLocation::of(run, coordinator)?;
        if location.status().await?.runs[0].progress.ending.is_none() {
            match &location {
                RunLocation::Folder(folder) => {
                    let mark = folder.join(STATE).join(CANCEL);
                    if let Err(error) = fs::File::create_new(&mark)
                        && !mark.exists()
                    {
                        return Err(Problem::unwritable(&mark, error).into());
                    }
                }
                RunLocation::Coordinator { remote, run_id, .. } => {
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
        wait_for_end(self, &location, "cancelling").await
    }
}

async fn wait_for_end(
    client: &Client,
    location: &RunLocation,
    title: &str,
) -> Result<ClusterStatus, Error> {
    let mut status = location.status().await?;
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
            location.status().await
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
