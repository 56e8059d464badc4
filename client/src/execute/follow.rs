//! Starts a run and takes its results, from a coordinator in this process or across a network.

use std::{collections::HashSet, path::Path, pin::pin, time::Duration};

use anyhow::{anyhow, bail};
use futures::future::join_all;
use skilltrial_bundle::BlobStore;
use skilltrial_coordinator::{run_page, stored_blobs};
use skilltrial_domain::{
    CapChange, ClusterStatus, Ending, Progress, RunSpec, TrialId, TrialResult,
};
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
    Client, Event,
    execute::embedded::Embedded,
    plan::run_plan::{RunPlan, Workers},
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
    plan: &RunPlan,
    spec: &RunSpec,
    data_dir: &Path,
    opening: Opening,
    sink: &mut dyn Sink,
) -> anyhow::Result<Progress> {
    let store = if opening == Opening::Check {
        plan.bundles.clone()
    } else {
        stored_blobs(data_dir)?
    };

    let is_watched = client.serves_live_view && opening != Opening::Check;

    match &plan.workers {
        Workers::Here(local_worker) => {
            let cluster =
                Embedded::start(data_dir, local_worker.worker.clone(), plan.bundles.clone())
                    .await?;
            let mut _pages = None;
            if is_watched {
                match cluster.coordinator.serve_pages().await {
                    Ok((root, serving)) => {
                        _pages = Some(AbortOnDropHandle::new(tokio::spawn(serving)));
                        note_live_view(client, &root, &spec.id);
                    }
                    Err(error) => client.note(format!("the run has no live view: {error}")),
                }
            }
            let mut follower = Follower::new(client, cluster.link.clone(), store, &spec.id, sink);
            follower.is_embedded = true;
            let stop = async {
                client
                    .interrupted
                    .run_until_cancelled(cancel_is_asked(data_dir))
                    .await;
            };
            let followed = tokio::select! {
                biased;
                reason = cluster.failure() => Err(anyhow!(reason)),
                followed = follower.follow_to_end(spec, opening, stop) => followed,
            };
            if followed.is_err() && opening != Opening::Check {
                // Running trials are paid for, and the store may still take them.
                client
                    .interrupted
                    .run_until_cancelled(cluster.drain())
                    .await;
            }
            cluster.stop().await.and(followed)
        }
        Workers::Cluster(options) if opening == Opening::Check => {
            let link = options.coordinator.link()?;
            let mut follower = Follower::new(client, link, store, &spec.id, sink);
            follower
                .follow_to_end(spec, opening, client.interrupted.cancelled())
                .await
        }
        Workers::Cluster(options) => {
            let link = options.coordinator.link()?;
            let mut follower = Follower::new(client, link, store, &spec.id, sink);
            let follow = async {
                follower.open(spec, opening).await?;
                if is_watched {
                    note_live_view(client, &format!("{}/", options.coordinator.url), &spec.id);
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

fn note_live_view(client: &Client, root: &str, run_id: &str) {
    client.note(format!("watch it at {root}{}", run_page(run_id)));
}

impl<'a> Follower<'a> {
    fn new(
        client: &'a Client,
        link: Link,
        store: BlobStore,
        run_id: &'a str,
        sink: &'a mut dyn Sink,
    ) -> Self {
        Self {
            client,
            blobs: BlobTransfer::new(store, link.clone()),
            link,
            run_id,
            sink,
            is_embedded: false,
            taken: HashSet::new(),
            last: None,
            is_cut_off: false,
        }
    }

    /// Follows the run to its end, and cancels it once `stop` is ready.
    async fn follow_to_end(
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
        cancel(&link, &spec.id).await.map_err(to_error)?;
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
        let request = StatusRequest {
            run_id: run_id.clone(),
        };
        let known: Option<ClusterStatus> = match runs.status(request).await {
            Ok(response) => Some(from_document(response.into_inner().status)?),
            Err(status) if status.code() == Code::NotFound && opening != Opening::Collect => None,
            Err(status) => return Err(status),
        };
        if known.is_none() || matches!(opening, Opening::Check | Opening::Submit) {
            let digest = self.upload(spec).await?;
            runs.submit(SubmitRequest { spec: digest }).await?;
            tracing::debug!(run = ?spec.id, purpose = ?spec.purpose, "submitted a run");
        }
        if let Opening::Resume(change) = opening {
            let max_spend = change.apply(None).map(|cap| cap.0);
            let no_cap = change == CapChange::Lift;
            let known_spec = known.and_then(|mut status| status.runs.pop()?.spec);
            // This mends a blob that the coordinator has lost. A folder that was fetched lacks the bundles.
            for digests in [Vec::from_iter(&known_spec), Vec::from_iter(spec.bundles())] {
                if let Err(status) = self.blobs.upload(&digests).await {
                    tracing::debug!(%status, "the run's blobs were not sent again");
                }
            }
            let grown_spec = match known_spec {
                Some(digest) if spec.grown_from.contains(&digest) => Some(self.upload(spec).await?),
                _ => None,
            };
            runs.resume(ResumeRequest {
                run_id,
                max_spend,
                no_cap,
                grown_spec,
            })
            .await?;
        }
        Ok(())
    }

    /// Gives the coordinator a spec with its bundles, and returns its digest.
    async fn upload(&self, spec: &RunSpec) -> Result<String, Status> {
        let digest = self.blobs.local().put(to_document(spec).as_bytes());
        let digest = digest.map_err(|error| Status::data_loss(error.to_string()))?;
        let digests: Vec<_> = spec.bundles().into_iter().chain([&digest]).collect();
        self.blobs.upload(&digests).await?;
        Ok(digest.to_string())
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

    async fn take(&mut self, mut result: TrialResult) -> anyhow::Result<()> {
        let files = &mut result.evidence.files;
        let digests = Vec::from_iter(files.digests().cloned());
        let downloads = join_all(digests.iter().map(|digest| self.blobs.download(digest))).await;
        for (digest, download) in digests.iter().zip(downloads) {
            match download {
                // One lost file must not keep every later result from its owner.
                Err(status) if status.code() == Code::NotFound => {
                    let cause = explain(&status);
                    self.client.note(format!(
                        "a trial's result was kept, but one of its files is missing: {cause}"
                    ));
                    files.forget(digest);
                }
                download => download?,
            }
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
        if let Some(waiting) = progress.waiting.take()
            && waiting.workers > 0
            && progress.running == 0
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
            return Err(to_error(status));
        }
        if !std::mem::replace(&mut self.is_cut_off, true) && !self.is_embedded {
            self.client.note(format!(
                "the coordinator is out of reach; retrying: {}",
                explain(&status)
            ));
        }
        sleep(RECONNECT_PAUSE).await;
        Ok(())
    }
}

async fn cancel(link: &Link, run_id: &str) -> Result<(), Status> {
    let request = CancelRequest {
        run_id: run_id.to_owned(),
    };
    link.runs().cancel(request).await?;
    Ok(())
}

fn to_error(status: Status) -> anyhow::Error {
    anyhow!(explain(&status))
}

/// Waits until `skilltrial cancel` has marked the state folder. An embedded coordinator has no
/// socket, so the folder's permissions decide who may.
async fn cancel_is_asked(state: &Path) {
    while !state.join(CANCEL).exists() {
        sleep(Duration::from_millis(250)).await;
    }
}
