//! Stage 5: puts stored results where others read them.

pub(crate) mod exports;
pub(crate) mod github;
mod merge;
mod run_copy;
pub(crate) mod site;
