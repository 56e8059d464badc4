//! Stage 2: pins a request's models, images and agent in a run that is ready to submit. It spends nothing.

mod arm_agents;
mod arm_models;
pub(crate) mod builder;
pub(crate) mod default_cap;
mod dependencies;
mod dockerfile;
mod files_taken_out;
pub(crate) mod forecast;
pub(crate) mod growth;
pub(crate) mod images;
pub(crate) mod local_worker;
pub(crate) mod machines;
pub(crate) mod models;
pub(crate) mod prepare;
pub(crate) mod reuse;
pub(crate) mod run_plan;
pub(crate) mod session_size;
pub(crate) mod setup;
mod shadowed_scripts;
mod skill_packages;
pub(crate) mod task_fit;
pub(crate) mod unfit_evals;
