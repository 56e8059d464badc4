//! What every trial of a worker has learned of one provider.

use std::{collections::BTreeSet, sync::Mutex};

use tokio::time::Instant;

use crate::lock;

#[derive(Debug, Default)]
pub(super) struct Health {
    last_answer: Mutex<Option<Instant>>,
    /// The models that have refused Chat Completions, and asked for Responses.
    wants_responses: Mutex<BTreeSet<String>>,
}

impl Health {
    pub fn note_answer(&self) {
        *lock(&self.last_answer) = Some(Instant::now());
    }

    pub fn last_answer(&self) -> Option<Instant> {
        *lock(&self.last_answer)
    }

    pub fn note_wants_responses(&self, model: &str) {
        lock(&self.wants_responses).insert(model.to_owned());
    }

    pub fn wants_responses(&self, model: &str) -> bool {
        lock(&self.wants_responses).contains(model)
    }
}
