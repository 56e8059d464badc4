//! Stage 1: what the user asks for. It reads options, keys, skills and tasks, and starts no sandbox.

pub(crate) mod agents;
pub(crate) mod answers;
pub(crate) mod arms;
pub(crate) mod assets;
pub(crate) mod baseline;
pub(crate) mod cache;
pub(crate) mod command;
pub(crate) mod credentials;
pub(crate) mod environment;
pub(crate) mod generator;
pub(crate) mod intake;
pub(crate) mod judge;
pub(crate) mod known_providers;
pub(crate) mod options;
pub(crate) mod package_access;
pub(crate) mod prices;
pub(crate) mod project_file;
pub(crate) mod provider;
pub(crate) mod remote;
pub(crate) mod saved_keys;
pub(crate) mod secret_names;
pub(crate) mod setups;
pub(crate) mod skill_sets;
pub(crate) mod sources;
pub(crate) mod suites;
pub(crate) mod variables;
