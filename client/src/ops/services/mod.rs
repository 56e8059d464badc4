//! The coordinator and the worker as processes of their own.

pub(crate) mod coordinator;
mod host;
pub(crate) mod worker;
pub(crate) mod worker_folder;
