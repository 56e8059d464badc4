//! Reads skills, tasks and settings files into domain types.
//!
//! Each reader puts the files that it pins into a [`BlobStore`](skilltrial_bundle::BlobStore),
//! and refuses bad input with a [`Problem`](skilltrial_domain::Problem) that names the file and
//! the remedy.

mod agent_file;
mod document;
mod evals;
pub mod front_matter;
mod graders;
mod harbor;
mod intake;
mod keys;
mod layout;
mod paths;
mod plugin_eval;
mod registry;
mod repository_files;
mod samples;
mod settings;
mod skill;
mod skill_use;
mod skillarena;
mod suite;
mod swebench;

pub use agent_file::read_agent_file;
pub use document::{read_text, read_yaml};
pub use evals::{RoutedPrompt, read_prompts};
pub use harbor::without_heredocs;
pub use intake::Intake;
pub use layout::{SCENARIOS_FOLDER, SCENARIOS_RECORD, STUDY_RECORD};
pub use registry::{RegistryEntry, parse_registry, read_registry};
pub use samples::{LabelledMessage, read_labelled_messages};
pub use settings::{read_prices, read_script};
pub use skill::{
    Found, Hook, Install, ListedPlugin, Need, Packages, Part, Server, Strength, Tool, hooks_of,
    needs_of, parts_of, programs_in, read_skill, read_skill_set, read_source, read_source_for,
    revised, servers_of, simple_commands, with_variables, without_part,
};
pub use skillarena::{SHARED_SETUP_FOLDER, TASK_SCHEMA};
pub use suite::{has_evals, read_suite, suite_root};
