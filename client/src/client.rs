//! What every stage shares: a listener to tell, and the user's wish to stop.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use skilltrial_domain::{Progress, Usd};
use skilltrial_report::Row;
use tokio_util::sync::CancellationToken;

/// Something that happened on the way to a result.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Something that the user should know.
    Note(&'a str),
    /// A step of an image's build, or of its way to or from a registry.
    Building(&'a str),
    /// What became of one part of the work, such as a task that is being written.
    Step(&'a str),
    /// A stage of the work has begun.
    Stage {
        /// What it does.
        title: &'a str,
        /// Whether its spend is the scripted model's.
        scripted: bool,
    },
    /// Where the current stage stands.
    Progress(&'a Progress),
    /// A trial of the run itself has its result.
    Trial(&'a Row),
}

/// Runs commands, tells a listener how they go, and can be interrupted.
#[derive(Clone)]
pub struct Client {
    listener: Arc<dyn Fn(Event) + Send + Sync>,
    pub(crate) interrupted: CancellationToken,
    pub(crate) interrupted_again: CancellationToken,
    pub(crate) serves_live_view: bool,
    questions: Arc<Mutex<Questions>>,
}

impl Default for Client {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Client {
    /// A client that calls `listener` with each event.
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            interrupted: CancellationToken::new(),
            interrupted_again: CancellationToken::new(),
            serves_live_view: false,
            questions: Arc::default(),
        }
    }

    /// The same client, which also says where a browser can watch each run.
    ///
    /// A run in this process is then served on a loopback port, under a path that can't be guessed.
    #[must_use]
    pub fn with_live_view(&self, wanted: bool) -> Self {
        Self {
            serves_live_view: wanted,
            ..self.clone()
        }
    }

    /// Stops the current command. It returns once its sandboxes are gone and its results saved.
    ///
    /// A run on a cluster is only left, and goes on. A worker drains, and stops at the second call.
    pub fn interrupt(&self) {
        if self.interrupted.is_cancelled() {
            self.interrupted_again.cancel();
        }
        self.interrupted.cancel();
    }

    /// Whether [`Self::interrupt`] has been called.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    /// The same client, whose events go to `listener` instead.
    #[must_use]
    pub fn with_listener(&self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            ..self.clone()
        }
    }

    /// The same client, for work too small to be a stage of its own.
    pub(crate) fn without_progress(&self) -> Self {
        let listener = self.listener.clone();
        self.with_listener(move |event| match event {
            Event::Progress(progress) if progress.waiting.is_none() => {}
            other => listener(other),
        })
    }

    /// What the first questions to models have cost since this was last called. A run that
    /// begins takes this onto its own bill.
    pub fn take_cost_of_questions(&self) -> Usd {
        std::mem::take(&mut self.questions().unbilled)
    }

    pub(crate) fn questions(&self) -> MutexGuard<'_, Questions> {
        self.questions
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Passes an event to the listener.
    pub fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// Tells the listener something that the user should know.
    pub fn note(&self, note: impl AsRef<str>) {
        self.tell(Event::Note(note.as_ref()));
    }
}

/// What a client has asked so far.
#[derive(Default)]
pub(crate) struct Questions {
    /// Addresses, and their models.
    pub answered: BTreeSet<(String, String)>,
    /// The cost that no run has on its bill yet.
    pub unbilled: Usd,
}
