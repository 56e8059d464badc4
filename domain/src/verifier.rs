//! How a task with an [`Environment`] is solved and graded.

use serde::{Deserialize, Serialize};

use crate::{Environment, Resolution, Variables};

/// The script that the oracle runs, among a task's solution files.
pub const SOLVE_SCRIPT: &str = "solve.sh";

/// The script that grades, among a task's hidden files.
pub const TEST_SCRIPT: &str = "test.sh";

/// A task's [`SOLVE_SCRIPT`] and [`TEST_SCRIPT`], and what is made of the latter's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Verifier {
    /// Where the solution's files go, for the oracle.
    pub solution_folder: String,
    /// The oracle's further variables.
    pub solution_env: Variables,
    /// Where the hidden files go. If the task has none, its grading image has them there.
    pub tests_folder: String,
    /// The test script's user. Unset: the image's choice.
    pub user: Option<String>,
    /// The test script's further variables.
    pub env: Variables,
    /// The test script's time limit in seconds.
    pub timeout_sec: u64,
    /// Commands that run in the agent's sandbox once it has ended. Their failures are ignored.
    pub collect: Vec<CollectHook>,
    /// Paths in the agent's sandbox that are saved, and are all that a separate sandbox receives.
    pub artifacts: Vec<Artifact>,
    /// Where the test script runs.
    pub place: GradingPlace,
    /// How its result is read.
    pub scoring: Scoring,
    /// The paths of the system tools that the solution changes, once it has been graded.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub changed_tools: Option<Vec<String>>,
}

/// A Bash command that gathers artifacts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CollectHook {
    /// The command.
    pub command: String,
    /// Its user. Unset: the image's choice.
    pub user: Option<String>,
    /// Its time limit in seconds.
    pub timeout_sec: u64,
}

/// A file or folder that the agent is to leave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Artifact {
    /// Its path, with no `..`. A relative one starts at the working folder.
    pub path: String,
    /// Globs, from inside it, of what to leave out.
    pub exclude: Vec<String>,
}

/// Where a test script runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum GradingPlace {
    /// In the agent's sandbox, beside whatever it left running.
    #[default]
    Shared,
    /// In a new sandbox of the task's image, to which the changes that git would see are applied.
    Patched,
    /// In a new sandbox that receives only the artifacts.
    Separate {
        /// Its image, unless `environment` builds one.
        image: Option<String>,
        /// Its machine.
        environment: Box<Environment>,
    },
}

/// How a test script's result is read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Scoring {
    /// From Harbor's reward files.
    #[default]
    Reward,
    /// From its output, by SWE-bench's rule.
    Resolution(Resolution),
}

/// How well a grading was kept from the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// It ran in a sandbox that the agent had never been in.
    Separate,
    /// It ran in the agent's sandbox with no process left. The agent could write only its own files.
    Restored,
    /// It ran in the sandbox as the agent had left it, with nothing new running.
    Shared,
    /// It ran beside processes that had started since the agent did.
    SharedLive,
}
