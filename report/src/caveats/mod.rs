//! Finds the caveats that go with a run's figures.

mod arms;
mod design;
mod growth;
mod models;
mod set_up;
mod study;
mod trials;

pub(crate) use arms::{of_comparison, of_lone_arm, why_withheld};
pub(crate) use design::of_design;
pub(crate) use growth::{of_late_partners, of_recheck};
pub use set_up::no_isolation;
pub(crate) use set_up::{of_missing_trials, of_set_up};
pub use study::caveats_of_study;
pub(crate) use trials::of_trials;
