//! Gives the state one owner: a thread that runs calls in batches, each batch one transaction.
//!
//! Invariant: nobody hears of a change before it is on disk.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use crate::state::State;

/// How often the state looks for expired leases and retries that have come due.
const TICK: Duration = Duration::from_millis(100);

const MAX_BATCH: usize = 1024;

/// Runs against the state, and returns how to answer once the batch is committed.
type Call = Box<dyn FnOnce(&mut State) -> Box<dyn FnOnce()> + Send>;

#[derive(Clone)]
pub(crate) struct Owner {
    calls: mpsc::Sender<Call>,
    failure: Arc<OnceLock<String>>,
}

impl Owner {
    pub fn spawn(mut state: State) -> io::Result<Self> {
        let (calls, mut inbox) = mpsc::channel::<Call>(MAX_BATCH);
        let failure = Arc::new(OnceLock::new());
        let owner = Self { calls, failure: failure.clone() };
        std::thread::Builder::new().name("coordinator".to_owned()).spawn(move || {
            let mut batch = Vec::new();
            while inbox.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
                state.read_clock();
                let answers: Vec<_> = batch.drain(..).map(|call| call(&mut state)).collect();
                // Memory is now ahead of the disk, so going on would acknowledge what is not stored.
                if let Err(error) = state.commit() {
                    failure.get_or_init(|| format!("the store cannot be written: {error}"));
                    return;
                }
                answers.into_iter().for_each(|answer| answer());
            }
        })?;

        let ticks = owner.calls.downgrade();
        tokio::spawn(async move {
            while let Some(calls) = ticks.upgrade() {
                let _ = calls.try_send(Box::new(|state| {
                    state.expire_leases();
                    Box::new(|| ())
                }));
                drop(calls);
                tokio::time::sleep(TICK).await;
            }
        });
        Ok(owner)
    }

    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut State) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let (answer, answered) = oneshot::channel();
        let call: Call = Box::new(|state| {
            let result = call(state);
            Box::new(|| drop(answer.send(result)))
        });
        self.calls.send(call).await.map_err(|_| self.stopped())?;
        answered.await.map_err(|_| self.stopped())?
    }

    /// The answer to every call once the thread has ended.
    pub fn stopped(&self) -> Status {
        Status::internal(self.failure.get().map_or("the coordinator has stopped", String::as_str))
    }
}
