//! The commands. Each takes a request through the stages that it needs.

pub(crate) mod audit;
pub(crate) mod catalogue;
pub(crate) mod comment;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod dry_run;
pub(crate) mod export;
pub(crate) mod gc;
pub(crate) mod leaderboard;
pub(crate) mod login;
pub(crate) mod new_task;
pub(crate) mod probe;
pub(crate) mod regrade;
pub(crate) mod rehearse;
pub(crate) mod resume;
pub(crate) mod reuse;
pub(crate) mod run;
pub(crate) mod run_names;
mod same_setup;
pub(crate) mod score_judge;
pub(crate) mod services;
pub(crate) mod side_comparison;
pub(crate) mod side_inputs;
pub(crate) mod side_run;
pub(crate) mod status;
pub(crate) mod test_runs;
pub(crate) mod validate;
