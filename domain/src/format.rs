//! The version of each JSON document. A reader refuses a later one than it knows.
//!
//! A new field that an earlier reader can safely ignore needs no new version.

/// A run's spec, in its folder and in a coordinator's store.
pub const RUN_SPEC: u32 = 2;

/// What an attempt leaves.
pub const EVIDENCE: u32 = 1;

/// An agent's steps.
pub const TRANSCRIPT: u32 = 1;

/// A result that waits in a worker's outbox.
pub const PENDING_RESULT: u32 = 1;

/// A line of `results.jsonl`.
pub const ROW: u32 = 1;

/// `meta.json`.
pub const META: u32 = 1;

/// Where a run's skills and tasks were read from.
pub const SOURCES: u32 = 1;

/// `summary.json`.
pub const SUMMARY: u32 = 1;

/// `calibration.json`.
pub const CALIBRATION: u32 = 1;

/// A leaderboard's data.
pub const LEADERBOARD: u32 = 1;

/// The record that says whose a study's folder is.
pub const STUDY: u32 = 2;

/// What a study has found, such as `ablate.json`.
pub const FINDINGS: u32 = 1;

/// The record beside skills that were learned.
pub const LEARNING_RECORD: u32 = 1;

/// A generated suite, and the steps that led to it.
pub const GENERATION: u32 = 1;

/// A model's ratings and key points, for `metrics`.
pub const RATING: u32 = 1;

/// The layout of the user's cache.
pub const CACHE: u32 = 1;

/// A file of prices, or a model's script.
pub const SETTINGS: u32 = 1;

/// How a coordinator's runs and workers stand.
pub const STATUS: u32 = 1;

/// Any other document that `--json` prints. None is read again.
pub const PRINTED: u32 = 1;

/// What a file that names no version is read as.
pub fn first_version() -> u32 {
    1
}
