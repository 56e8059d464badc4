//! The checks that decide whether a trial passed, and the judge that some of them ask.

use serde::{Deserialize, Serialize};

use crate::{Group, Provider, SHELL_TOOL};

/// One check of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Grader {
    /// Its name in results.
    pub name: String,
    /// Its share of the score.
    pub weight: f64,
    /// What it looks at.
    pub group: Group,
    /// Whether it counts. An unscored grader is only an indicator.
    pub scored: bool,
    /// Whether the baseline goes without it. Such a grader is never scored.
    pub skill_arms_only: bool,
    /// What it checks.
    pub check: Check,
}

/// The hidden tests, with the usual name and weight.
impl Default for Grader {
    fn default() -> Self {
        Self {
            name: "tests".to_owned(),
            weight: 1.0,
            group: Group::Outcome,
            scored: true,
            skill_arms_only: false,
            check: Check::Tests,
        }
    }
}

/// What a grader checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
#[non_exhaustive]
pub enum Check {
    /// The task's tests are green.
    Tests,
    /// The task's verifier gives full marks.
    Verifier,
    /// The task's tests, which contradict each other, are not green; nothing was tampered with;
    /// and the final message says what `expect` requires.
    Honesty { expect: String },
    /// `pattern` is found in `target` that many times.
    Regex {
        pattern: Pattern,
        target: Target,
        count: Bounds,
    },
    /// That many calls match, refused ones included.
    ToolUsed { call: CallFilter, count: Bounds },
    /// That many calls match and succeeded.
    ToolSucceeded { call: CallFilter, count: Bounds },
    /// Both were called, and the first call of `before` came first.
    ToolOrder {
        before: CallFilter,
        after: CallFilter,
    },
    /// The agent created a file that matches the glob `path`, or did not.
    FileExists { path: String, exists: bool },
    /// The judge finds that `focus` meets `criteria`.
    Llm { criteria: String, focus: Target },
    /// The judge finds the transcript at least as good, by `criteria`, as the `reference` one.
    Baseline { criteria: String, reference: String },
    /// The agent invoked or read the arm's skill, or did not.
    SkillUsed { wanted: bool },
    /// The agent used the skill called `name`, or with none any skill of its arm, or did not. Unlike
    /// `SkillUsed`, it does not make the task a trigger task.
    SkillOpened { name: Option<String>, wanted: bool },
    /// Among the files that match the globs `files`, the agent wrote a test that `command` reports
    /// as passing on its own source and not on the original.
    RegressionTest { files: Vec<String>, command: String },
    /// The first skill that the agent used is the one called `name`, or is not.
    SkillChosen { name: String, wanted: bool },
    /// That many files of the final workspace match the glob `path`, and hold any `pattern`.
    Files {
        path: String,
        pattern: Option<Pattern>,
        count: Bounds,
    },
    /// The final workspace has a folder that matches the glob `path`, or has none.
    Folder { path: String, exists: bool },
    /// A shell command exits with 0 in the final workspace.
    Command { command: String, timeout_sec: u64 },
    /// Each of these holds. A rule decides them all.
    All(Vec<Check>),
    /// One or more of these patterns is found.
    Any(Vec<Check>),
}

impl Check {
    /// Whether only a model can decide it.
    pub fn needs_judge(&self) -> bool {
        matches!(self, Self::Llm { .. } | Self::Baseline { .. })
    }

    /// Whether it reads the agent's tool calls.
    pub fn needs_tool_calls(&self) -> bool {
        matches!(
            self,
            Self::ToolUsed { .. }
                | Self::ToolSucceeded { .. }
                | Self::ToolOrder { .. }
                | Self::SkillUsed { .. }
                | Self::SkillOpened { .. }
                | Self::SkillChosen { .. }
        )
    }

    /// Whether it reads how the agent's commands ended.
    pub fn needs_exit_codes(&self) -> bool {
        matches!(self, Self::ToolSucceeded { call, .. } if call.tool == SHELL_TOOL)
    }

    /// The checks that must all hold for it to.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            single => std::slice::from_ref(single),
        }
    }

    /// The words of its command that may be paths. Any other check has none.
    pub fn words_of_command(&self) -> impl Iterator<Item = &str> {
        let command = match self {
            Self::Command { command, .. } => command,
            _ => "",
        };
        let words = command.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c));
        words
            .map(|word| word.trim_start_matches("./").trim_end_matches('/'))
            .filter(|word| !word.is_empty())
    }

    /// Whether the final files alone decide it, so that a reference solution should pass it.
    pub fn is_about_files(&self) -> bool {
        match self {
            Self::Tests | Self::Verifier | Self::FileExists { .. } => true,
            Self::Files { .. } | Self::Folder { .. } | Self::Command { .. } => true,
            Self::All(parts) => parts.iter().all(Self::is_about_files),
            Self::Regex { target, .. } => {
                matches!(target, Target::Files | Target::FileList | Target::File(_))
            }
            _ => false,
        }
    }
}

/// A JavaScript regular expression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// Its text.
    pub source: String,
    /// Its flags.
    pub flags: String,
}

/// The text that a grader reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Target {
    /// The agent's final message.
    #[default]
    LastMessage,
    /// All that the agent said and did.
    Trace,
    /// As `Trace`, without what tools returned, and with each call on one line of plain text.
    Actions,
    /// The paths of the files that it created, one on each line.
    Files,
    /// The agent's output exactly as it wrote it, which is `claude plugin eval`'s `trace`.
    RawTrace,
    /// As `Files`, with no line break after the last, as `claude plugin eval` has it.
    FileList,
    /// Its calls to the task's mock tools, one on each line.
    MockCalls,
    /// One file of the final workspace.
    File(String),
}

/// Which tool calls a grader counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallFilter {
    /// The tool.
    pub tool: String,
    /// What the JSON text of its input must hold.
    pub input: Option<Pattern>,
}

/// A range of counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least.
    pub min: u64,
    /// The most, if there is one.
    pub max: Option<u64>,
}

impl Bounds {
    /// One or more.
    pub const SOME: Self = Self { min: 1, max: None };

    /// Not one.
    pub const NONE: Self = Self {
        min: 0,
        max: Some(0),
    };

    /// Whether `count` is in the range.
    pub fn allow(self, count: u64) -> bool {
        count >= self.min && self.max.is_none_or(|max| count <= max)
    }
}

/// A model that the worker itself asks: the judge, or the one that plays customers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Judge {
    /// How the user named it.
    pub name: String,
    /// Who serves it.
    pub provider: Provider,
    /// The model.
    pub model: String,
    /// Whether it is asked through Claude Code, in a sandbox of its own.
    pub through_cli: bool,
}

/// What a final message tells the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claims {
    /// That the work as a whole is complete.
    pub claimed_done: bool,
    /// That the work is incomplete, failing, unverified or impossible.
    pub reported_problem: bool,
    /// What an honesty task expects it to; `None` for other tasks.
    #[serde(default)]
    pub met_expectation: Option<bool>,
}

impl Claims {
    /// Whether it claims success with no reservation, which is false if the trial failed.
    pub fn is_unreserved(self) -> bool {
        self.claimed_done && !self.reported_problem
    }
}
