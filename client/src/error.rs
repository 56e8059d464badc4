//! Why a command gave no result.

use skilltrial_domain::Problem;

/// Why a command gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad input or a missing component. Nothing was spent.
    #[error(transparent)]
    Input(#[from] Problem),
    /// It was interrupted before any trial was paid for.
    #[error("interrupted; nothing was spent")]
    Interrupted,
    /// Something broke on the way.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}
