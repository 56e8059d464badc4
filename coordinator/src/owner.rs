//! Gives the state one owner: a thread that runs calls in batches, each batch one transaction.
//!
//! Invariant: nobody hears of a change before it is on disk.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use skilltrial_bundle::{Ballast, FolderLock, RESERVE_BYTES};
use tokio::sync::{mpsc, oneshot, watch};
use tonic::Status;

use crate::state::State;

/// How often the state looks for lapsed leases and retries that have come due.
const TICK: Duration = Duration::from_millis(100);

/// Time in which the coordinator itself stood still is not held against any worker.
const LONGEST_STEP: Duration = Duration::from_secs(1);

const MAX_BATCH: usize = 1024;

/// Runs against the state, and returns how to answer once the batch is committed.
type Call = Box<dyn FnOnce(&mut State) -> Box<dyn FnOnce()> + Send>;

#[derive(Clone)]
pub(crate) struct Owner {
    /// `None` asks the thread to end.
    calls: mpsc::Sender<Option<Call>>,
    /// Why the thread has ended, once it has.
    ending: watch::Receiver<Option<String>>,
}

impl Owner {
    /// The thread holds `lock` for as long as it has the store in `data_dir` open.
    pub fn spawn(
        state: State,
        data_dir: PathBuf,
        ballast: Arc<Ballast>,
        lock: FolderLock,
    ) -> io::Result<Self> {
        let (calls, mut inbox) = mpsc::channel(MAX_BATCH);
        let (ended, ending) = watch::channel(None);
        std::thread::Builder::new()
            .name("coordinator".to_owned())
            .spawn(move || {
                let reason = match serve(state, &mut inbox, &ballast) {
                    Ok(()) => "the coordinator has stopped".to_owned(),
                    Err(error) => {
                        format!(
                            "the store in {} cannot be written: {error}",
                            data_dir.display()
                        )
                    }
                };
                drop(lock);
                ended.send_replace(Some(reason));
            })?;

        let ticks = calls.downgrade();
        tokio::spawn(async move {
            while let Some(calls) = ticks.upgrade().filter(|calls| !calls.is_closed()) {
                let _ = calls.try_send(Some(Box::new(|state| {
                    state.tick();
                    Box::new(|| ())
                })));
                drop(calls);
                tokio::time::sleep(TICK).await;
            }
        });
        Ok(Self { calls, ending })
    }

    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut State) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let (answer, answered) = oneshot::channel();
        let call: Call = Box::new(|state| {
            let result = call(state);
            Box::new(|| {
                let _ = answer.send(result);
            })
        });
        // If it is not taken, it is dropped, and so is its answer.
        let _ = self.calls.send(Some(call)).await;
        match answered.await {
            Ok(result) => result,
            Err(_) => Err(self.stopped().await),
        }
    }

    /// Waits for the thread's end, and gives the answer to every call after it.
    pub async fn stopped(&self) -> Status {
        let reason = self
            .ending
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone());
        Status::unavailable(reason.unwrap_or_else(|| "the coordinator has crashed".to_owned()))
    }

    pub async fn close(&self) {
        let _ = self.calls.send(None).await;
        self.stopped().await;
    }
}

/// After a failed commit, memory is ahead of the disk, so going on would acknowledge what is not
/// stored.
fn serve(
    mut state: State,
    inbox: &mut mpsc::Receiver<Option<Call>>,
    ballast: &Ballast,
) -> anyhow::Result<()> {
    let mut batch = Vec::new();
    let mut last_batch = Instant::now();
    while inbox.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        let is_last = batch.iter().any(Option::is_none);
        let started = Instant::now();
        state.advance_clock((started - last_batch).min(LONGEST_STEP));
        last_batch = started;
        let answers: Vec<_> = batch
            .drain(..)
            .flatten()
            .map(|call| call(&mut state))
            .collect();
        if !ballast.has_reserve(state.has_paid_run()) {
            let megabytes = RESERVE_BYTES >> 20;
            state.stop_all(&format!(
                "the disk that holds its results has under {megabytes} MiB free"
            ));
        }
        state.commit()?;
        for answer in answers {
            answer();
        }
        if is_last {
            break;
        }
    }
    Ok(())
}
