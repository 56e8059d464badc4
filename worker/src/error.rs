//! What cuts an attempt short.

use std::io;

use skilltrial_domain::Fault;

use crate::guest::GuestError;

/// Why an attempt did not reach its graders.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AttemptError {
    #[error(transparent)]
    Guest(#[from] GuestError),
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("the run no longer wants it")]
    Stopped,
}

impl From<io::Error> for AttemptError {
    fn from(error: io::Error) -> Self {
        Self::Guest(error.into())
    }
}
