//! Turns what a user calls a skill into its files: from this machine, the cache or a repository.

mod address;
mod fetcher;
mod git;
mod grammar;
mod history;
mod registry;
mod snapshot;
mod wanted;

pub(crate) use fetcher::Fetcher;
pub(crate) use grammar::parse;
pub use history::{FileChange, History, open_history};
pub(crate) use registry::{Registry, registry_entries};
pub(crate) use wanted::{Member, Place, Wanted, expand_home};
