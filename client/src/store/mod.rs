//! Stage 4: writes a run's folder as its results come, and reads it again.

pub(crate) mod changes;
pub(crate) mod kept;
pub(crate) mod layout;
pub(crate) mod reading;
pub(crate) mod recording;
pub(crate) mod reports;
pub(crate) mod run_folder;
pub(crate) mod stored_run;
pub(crate) mod trial_files;
pub(crate) mod trust_record;
