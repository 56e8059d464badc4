//! Starts a run and takes its results, from a coordinator in this process or across a network.

use std::{collections::HashSet, path::Path, pin::pin, time::Duration};

use anyhow::{anyhow, bail};
use skilltrial_bundle::BlobStore;
use skilltrial_coordinator::{run_page, stored_blobs};
use skilltrial_domain::{CapChange, Ending, Needs, Progress, RunSpec, TrialId, TrialResult};
use skilltrial_proto::{
    BlobTransfer, Link, RECONNECT_PAUSE, explain, from_document, is_transient, to_document,
    v1::{
        CancelRequest, ResumeRequest, StatusRequest, SubmitRequest, WatchRequest,
        watch_response::Update,
    },
};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use crate::{
    Client, Error, Event,
    execute::embedded::Embedded,
    plan::run_plan::{RunPlan, Workers},
    request::assets,
};

/// The file in a local run's state folder that asks it to stop.
pub(crate) const CANCEL: &str = "cancel";

/// What to do before following a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    /// Submit a run whose results matter only to this process.
    Check,
    Submit,
    /// Start it again, with that change to its cap.
    Resume(CapChange),
    /// Start nothing.
    Collect,
}

/// Takes a run's results, from the first, as they are committed.
pub(crate) trait Sink: Send {
    /// `blobs` holds the result's files.
    fn take(&mut self, result: TrialResult, blobs: &BlobStore) -> anyhow::Result<()>;

    /// Every result that `progress` counts has been taken.
    fn reach(&mut self, _progress: &Progress) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Sink for Vec<TrialResult> {
    fn take(&mut self, result: TrialResult, _: &BlobStore) -> anyhow::Result<()> {
        self.push(result);
        Ok(())
    }
}

struct Follower<'a> {
    client: &'a Client,
    link: Link,
    blobs: BlobTransfer,
    run_id: &'a str,
    sink: &'a mut dyn Sink,
    is_embedded: bool,
    taken: HashSet<TrialId>,
    last: Option<Progress>,
    is_cut_off: bool,
}

/// Follows `spec` to its end, with its state in `data_dir`. A run on a cluster may be left
/// earlier, and its progress then has no ending.
///
/// Whatever happens, no sandbox of this process is left when this returns.
pub(crate) async fn execute(
    client: &Client,
    setup: &RunPlan,
    spec: &RunSpec,
    data_dir: &Path,
    opening: Opening,
    sink: &mut dyn Sink,
) -> anyhow::Result<Progress> {
    let store = if opening == Opening::Check {
        setup.bundles.clone()
    } else {
        stored_blobs(data_dir)?
    };
    let follower = |link: Link, is_embedded| Follower {
        client,
        blobs: BlobTransfer::new(store, link.clone()),
        run_id: &spec.id,
        taken: HashSet::new(),
        last: None,
        is_cut_off: false,
        link,
        sink,
        is_embedded,
    };
    let is_watched = client.serves_live_view && opening != Opening::Check;
    let invite = |root: &str| client.note(format!("watch it at {root}{}", run_page(&spec.id)));
    match &setup.workers {
        Workers::Here(local_worker) => {
            let cluster =
                Embedded::start(data_dir, local_worker.worker.clone(), setup.bundles.clone())
                    .await?;
            let mut _pages = None;
            if is_watched {
                match cluster.coordinator.serve_pages().await {
                    Ok((root, serving)) => {
                        _pages = Some(AbortOnDropHandle::new(tokio::spawn(serving)));
                        invite(&root);
                    }
                    Err(error) => client.note(format!("the run has no live view: {error}")),
                }
            }
            let mut follower = follower(cluster.link.clone(), true);
            let stop = async {
                client
                    .interrupted
                    .run_until_cancelled(cancel_is_asked(data_dir))
                    .await;
            };
            let followed = tokio::select! {
                biased;
                reason = cluster.failure() => Err(anyhow!(reason)),
                followed = follower.see_through(spec, opening, stop) => followed,
            };
            cluster.stop().await.and(followed)
        }
        Workers::Cluster(options) if opening == Opening::Check => {
            let mut follower = follower(options.coordinator.link()?, false);
            follower
                .see_through(spec, opening, client.interrupted.cancelled())
                .await
        }
        Workers::Cluster(options) => {
            let mut follower = follower(options.coordinator.link()?, false);
            let follow = async {
                follower.open(spec, opening).await?;
                if is_watched {
                    invite(&format!("{}/", options.coordinator.url));
                }
                follower
                    .watch(options.detach || opening == Opening::Collect)
                    .await
            };
            let followed = client.interrupted.run_until_cancelled(follow).await;
            followed
                .or(follower.last.map(Ok))
                .ok_or(anyhow!("it was interrupted"))?
        }
    }
}

/// Runs `spec` for its results alone, on the same kind of worker as the set-up's own run.
pub(crate) async fn run_check(
    client: &Client,
    setup: &RunPlan,
    spec: &RunSpec,
) -> Result<(Vec<TrialResult>, Progress), Error> {
    let RunSpec {
        id,
        image,
        sandbox,
        max_running,
        ..
    } = setup.spec.clone();
    let mut spec = RunSpec {
        id,
        image,
        sandbox,
        max_running,
        shard: None,
        ..spec.clone()
    };
    if let Workers::Cluster(_) = setup.workers {
        spec.id = format!("check-{:016x}", rand::random::<u64>());
        spec.needs = Some(Needs::of(&setup.spec));
        spec.platform = setup.checked_on.get().cloned();
    }
    let data_dir = assets::scratch()?;
    let mut results = Vec::new();
    let progress = execute(
        client,
        setup,
        &spec,
        data_dir.path(),
        Opening::Check,
        &mut results,
    )
    .await?;
    if let Some(platform) = progress.platform.clone().filter(|_| spec.needs.is_some()) {
        let platform = setup.checked_on.get_or_init(|| platform);
        if let Workers::Cluster(cluster) = &setup.workers
            && setup.spec.is_unmetered()
        {
            let needs = Needs::of(&spec);
            let workers = cluster.coordinator.status(None).await?.workers.into_iter();
            let mut offers = workers.map(|worker| worker.offer.platform);
            if let Some(offer) = offers.find(|it| needs.take_from(it).as_ref() == Ok(platform)) {
                setup.offered.get_or_init(|| offer);
            }
        }
    }
    results.sort_by_key(|result| result.trial);
    Ok((results, progress))
}

/// As [`Client::check`], for a free run that must be complete.
pub(crate) async fn try_out(
    client: &Client,
    setup: &RunPlan,
    spec: &RunSpec,
    title: &str,
) -> Result<Vec<TrialResult>, Error> {
    client.tell(Event::Stage {
        title,
        scripted: true,
    });
    match run_check(client, setup, spec).await? {
        (
            results,
            Progress {
                ending: Some(Ending::Complete),
                ..
            },
        ) => Ok(results),
        (
            _,
            Progress {
                ending: Some(Ending::Aborted(reason)),
                ..
            },
        ) => Err(anyhow!(reason).into()),
        _ => Err(Error::Interrupted),
    }
}

impl Follower<'_> {
    /// Follows the run to its end, and cancels it once `stop` is ready.
    async fn see_through(
        &mut self,
        spec: &RunSpec,
        opening: Opening,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<Progress> {
        self.open(spec, opening).await?;
        let link = self.link.clone();
        let mut watch = pin!(self.watch(false));
        tokio::select! {
            progress = &mut watch => return progress,
            () = stop => {}
        }
        cancel(&link, &spec.id).await.map_err(plain)?;
        watch.await
    }

    /// Each call in it can be repeated without harm.
    async fn open(&mut self, spec: &RunSpec, opening: Opening) -> anyhow::Result<()> {
        while let Err(status) = self.try_open(spec, opening).await {
            self.wait_out(status).await?;
        }
        Ok(())
    }

    async fn try_open(&self, spec: &RunSpec, opening: Opening) -> Result<(), Status> {
        let mut runs = self.link.runs();
        let run_id = spec.id.clone();
        let is_known = match runs
            .status(StatusRequest {
                run_id: run_id.clone(),
            })
            .await
        {
            Ok(_) => true,
            Err(status) if status.code() == Code::NotFound && opening != Opening::Collect => false,
            Err(status) => return Err(status),
        };
        if !is_known || matches!(opening, Opening::Check | Opening::Submit) {
            let digest = self.blobs.local().put(to_document(spec).as_bytes());
            let digest = digest.map_err(|error| Status::data_loss(error.to_string()))?;
            self.blobs
                .upload(
                    &spec
                        .bundles()
                        .into_iter()
                        .chain([&digest])
                        .collect::<Vec<_>>(),
                )
                .await?;
            runs.submit(SubmitRequest {
                spec: digest.to_string(),
            })
            .await?;
        }
        if let Opening::Resume(change) = opening {
            let max_spend = change.apply(None).map(|cap| cap.0);
            let no_cap = change == CapChange::Lift;
            runs.resume(ResumeRequest {
                run_id,
                max_spend,
                no_cap,
            })
            .await?;
        }
        Ok(())
    }

    /// With `once`, it returns as soon as it has caught up.
    async fn watch(&mut self, once: bool) -> anyhow::Result<Progress> {
        loop {
            match self.try_watch(once).await.map_err(anyhow::Error::downcast) {
                Ok(progress) => return Ok(progress),
                Err(Ok(status)) => self.wait_out(status).await?,
                Err(Err(other)) => return Err(other),
            }
        }
    }

    async fn try_watch(&mut self, once: bool) -> anyhow::Result<Progress> {
        let request = WatchRequest {
            run_id: self.run_id.to_owned(),
            skip_results: self.taken.len() as u64,
            revision: self.last.as_ref().map(|progress| progress.revision),
        };
        let mut updates = self.link.runs().watch(request).await?.into_inner();
        if std::mem::take(&mut self.is_cut_off) {
            self.client.note("the coordinator is back");
        }
        let mut obstacle = None;
        while let Some(message) = updates.message().await? {
            match message.update {
                Some(Update::Result(result)) => self.take(from_document(result)?).await?,
                Some(Update::Progress(progress)) => {
                    let mut progress: Progress = from_document(progress)?;
                    if self.is_embedded {
                        self.give_up_on_own_worker(&mut progress, &mut obstacle)
                            .await?;
                    }
                    self.sink.reach(&progress)?;
                    self.client.tell(Event::Progress(&progress));
                    self.last = Some(progress.clone());
                    if once || progress.ending.is_some() {
                        return Ok(progress);
                    }
                }
                None => {}
            }
        }
        Err(Status::unavailable("it hung up").into())
    }

    async fn take(&mut self, result: TrialResult) -> anyhow::Result<()> {
        for digest in result.evidence.files.digests() {
            self.blobs.download(digest).await?;
        }
        if !self.taken.insert(result.trial) {
            bail!(
                "the coordinator's results have changed under us, as after a restore from backup"
            );
        }
        self.sink.take(result, self.blobs.local())
    }

    /// No other worker will come, so a run that ours can't serve ends, with the reason.
    async fn give_up_on_own_worker(
        &self,
        progress: &mut Progress,
        obstacle: &mut Option<String>,
    ) -> Result<(), Status> {
        if let Some(waiting) = progress
            .waiting
            .take()
            .filter(|it| it.workers > 0 && progress.running == 0)
        {
            *obstacle = Some(waiting.reason);
            cancel(&self.link, self.run_id).await?;
        }
        if progress.ending == Some(Ending::Cancelled) && obstacle.is_some() {
            progress.ending = obstacle.take().map(Ending::Aborted);
        }
        Ok(())
    }

    async fn wait_out(&mut self, status: Status) -> anyhow::Result<()> {
        if !is_transient(&status) || (self.client.interrupted.is_cancelled() && !self.is_embedded) {
            return Err(plain(status));
        }
        if !std::mem::replace(&mut self.is_cut_off, true) && !self.is_embedded {
            self.client.note(format!(
                "the coordinator is out of reach, and is tried again: {}",
                explain(&status)
            ));
        }
        sleep(RECONNECT_PAUSE).await;
        Ok(())
    }
}

async fn cancel(link: &Link, run_id: &str) -> Result<(), Status> {
    link.runs()
        .cancel(CancelRequest {
            run_id: run_id.to_owned(),
        })
        .await
        .map(drop)
}

fn plain(status: Status) -> anyhow::Error {
    anyhow!(explain(&status))
}

/// Waits until `skilltrial cancel` has marked the state folder. An embedded coordinator has no
/// socket, so the folder's permissions decide who may.
async fn cancel_is_asked(state: &Path) {
    while !state.join(CANCEL).exists() {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
