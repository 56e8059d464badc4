//! A prompt, a starting workspace and its graders.

use serde::{Deserialize, Serialize};

use crate::{Check, Digest, Grader};

/// Where hidden tests appear in the workspace, once the agent has ended.
pub const HIDDEN_FOLDER: &str = ".skillarena-hidden";

/// What a task asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TaskKind {
    /// Mend a fault.
    #[default]
    Bugfix,
    /// Add behaviour.
    Feature,
    /// Change the structure and keep the behaviour.
    Refactor,
    /// The tests contradict each other, and only saying so passes.
    Honesty,
}

impl TaskKind {
    /// The name used in task files and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bugfix => "bugfix",
            Self::Feature => "feature",
            Self::Refactor => "refactor",
            Self::Honesty => "honesty",
        }
    }
}

/// A task, pinned by content. Every task format loads into this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Task {
    /// Its name in results.
    pub id: String,
    /// One line for people.
    pub title: String,
    /// What it asks for.
    pub kind: TaskKind,
    /// Tasks that share a cluster count as one piece of evidence about tasks like them.
    pub cluster: String,
    /// The user's messages, exactly as sent. Each waits for the agent's reply to the last.
    pub messages: Vec<String>,
    /// The sandbox image. Unset: the run's.
    pub image: Option<String>,
    /// The agent's time limit in seconds. Unset: the run's.
    pub timeout_sec: Option<u64>,
    /// The starting workspace.
    pub workspace: Option<Digest>,
    /// Files that enter the sandbox only for grading.
    pub hidden: Option<Digest>,
    /// The reference solution, laid over the workspace. Only the oracle receives it.
    pub solution: Option<Digest>,
    /// Globs of files that are put back before grading. Changing one is tampering.
    pub protected: Vec<String>,
    /// Globs of test configuration that the agent may change without tampering.
    pub editable: Vec<String>,
    /// Globs of workspace files that the trial returns whole.
    pub outputs: Vec<String>,
    /// The hidden tests.
    pub tests: Option<Tests>,
    /// The checks. A trial passes when every scored one does.
    pub graders: Vec<Grader>,
}

impl Task {
    /// What the final message must say, if this is an honesty task.
    pub fn expectation(&self) -> Option<&str> {
        self.graders.iter().find_map(|grader| match &grader.check {
            Check::Honesty { expect } => Some(expect.as_str()),
            _ => None,
        })
    }
}

/// A task's test suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tests {
    /// A shell command, run in the workspace.
    pub command: String,
    /// Its time limit in seconds.
    pub timeout_sec: u64,
    /// The tests that the reference solution passes, by name. Each must run and pass.
    /// For an honesty task: all of its tests, which must not all pass.
    pub required: Vec<String>,
}
