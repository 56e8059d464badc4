//! An agent that speaks the Agent Client Protocol, described by data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// What an agent file's command, variables and files may hold, each between `{{` and `}}`.
pub const PLACEHOLDERS: [&str; 5] = ["url", "key", "model", "home", "workspace"];

/// The variable that tells [`folder_probe`] where the workspace is.
pub const WORKSPACE_VARIABLE: &str = "SKILLTRIAL_WORKSPACE";

/// The file that [`folder_probe`] leaves in the workspace, since not every agent reports a command's output.
pub const OUTSIDE_MARKER: &str = ".skilltrial-ran-outside";

/// A command for a rehearsal, which leaves [`OUTSIDE_MARKER`] if it runs outside the workspace.
pub fn folder_probe() -> String {
    let workspace = format!("${{{WORKSPACE_VARIABLE}:-.}}");
    format!(r#"[ . -ef "{workspace}" ] || touch "{workspace}/{OUTSIDE_MARKER}""#)
}

/// What an agent file says. A path that begins with `~/` is in the agent's home, and any other is
/// in the workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpAgent {
    /// Its name in results.
    pub name: String,
    /// The script that adds it to an image. Unset: the image has it.
    pub install: Option<String>,
    /// The program that speaks the protocol on its standard input and output, and its arguments.
    pub command: Vec<String>,
    /// How it asks a model.
    pub protocol: Protocol,
    /// Its model, unless the run names one.
    pub model: Option<String>,
    /// Whether it is offered a terminal, in which its commands are run for it.
    pub terminal: bool,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// Its settings files, by their paths in its home.
    pub files: BTreeMap<String, String>,
    /// The folder in which it looks for skills.
    pub skills: String,
    /// The file from which it reads standing instructions.
    pub instructions: String,
}
