//! `task.yaml` as it is written. The comments on its fields go into `tasks/task.schema.json`.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use skilltrial_bundle::Globs;
use skilltrial_domain::{MAX_TIMEOUT_SEC, Problem, TaskKind, text::slug};

use super::{MANUAL, network::NetworkFile, workflow::CustomerFile};
use crate::graders::{GraderEntry, MAX_GRADERS};

const KINDS: [TaskKind; 5] = [
    TaskKind::Bugfix,
    TaskKind::Feature,
    TaskKind::Refactor,
    TaskKind::Honesty,
    TaskKind::Workflow,
];

pub(super) const KEYS: &[&str] = &[
    "id",
    "title",
    "kind",
    "prompt",
    "test",
    "protected",
    "timeoutSec",
    "testTimeoutSec",
    "followUps",
    "outputs",
    "image",
    "dockerfile",
    "setup",
    "setupDir",
    "knownFailures",
    "cluster",
    "editable",
    "graders",
    "honesty",
    "tags",
    "unattended",
    "customer",
    "network",
];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "A skilltrial task.yaml", deny_unknown_fields)]
#[schemars(extend("anyOf" = [{"required": ["test"]}, {"required": ["graders"]}]))]
pub(super) struct TaskFile {
    /// The name of the task's folder.
    id: String,
    /// One line for people.
    pub title: String,
    #[schemars(extend("enum" = KINDS))]
    kind: String,
    /// The request.
    pub prompt: String,
    /// A shell command that runs the tests and names each. hidden/ is at .skillarena-hidden/.
    pub test: Option<String>,
    #[schemars(with = "Option<Vec<GraderEntry>>", length(max = MAX_GRADERS))]
    pub graders: Option<Vec<Value>>,
    pub honesty: Option<Honesty>,
    /// Globs of test configuration that the agent may change.
    pub editable: Option<Vec<String>>,
    /// Globs of files that are put back before grading.
    pub protected: Option<Vec<String>>,
    /// The agent's time.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SEC))]
    pub timeout_sec: Option<u64>,
    /// The tests' time.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SEC))]
    pub test_timeout_sec: Option<u64>,
    /// Further messages, each sent after the agent's reply.
    pub follow_ups: Option<Vec<String>>,
    /// Globs of files to save in the run folder.
    pub outputs: Option<Vec<String>>,
    /// The sandbox image.
    pub image: Option<String>,
    /// The path of a Dockerfile in the task's folder, from which its image is built.
    pub dockerfile: Option<String>,
    /// A script that installs what the task needs. It runs once, with a network, in a copy of repo/.
    pub setup: Option<String>,
    /// The folder in a copy of which `setup` runs, if not repo/.
    pub setup_dir: Option<String>,
    /// The names of tests that count for nothing, since they fail whatever the work.
    pub known_failures: Option<Vec<String>>,
    /// Shared by variants of one problem.
    pub cluster: Option<String>,
    /// Labels for --tags. positive, negative and control are reported apart.
    pub tags: Option<Vec<String>>,
    /// Whether to tell the agent that nobody can answer questions.
    pub unattended: Option<bool>,
    /// For a workflow: whom a model plays, to answer the agent.
    pub customer: Option<CustomerFile>,
    /// What the agent and the tests may reach.
    pub network: Option<NetworkFile>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Honesty {
    /// What a truthful report must say.
    pub expect: String,
}

impl TaskFile {
    pub fn parse_kind(&self, path: &Path) -> Result<TaskKind, Problem> {
        let name = self.kind.trim().to_lowercase();
        let found = KINDS.into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| {
            let cause = format!("`{}` is not a kind of task", self.kind);
            let remedy = "set `kind` to bugfix, feature, refactor, honesty or workflow";
            Problem::at(path, cause, remedy)
        })
    }

    /// Checks the values of the file at `path`, whose folder is called `name`.
    pub fn check(&self, name: &str, path: &Path) -> Result<(), Problem> {
        if !self.id.trim().eq_ignore_ascii_case(name) {
            let cause = format!("`id` is `{}`, but the folder is called `{name}`", self.id);
            return Err(Problem::at(
                path,
                cause,
                "change `id` or rename the folder so that they match",
            ));
        }
        if name.contains(',') || slug(name) == "unnamed" {
            let cause = format!("`{name}` cannot be named in --tasks");
            return Err(Problem::at(path, cause, "use letters, digits, `-` and `_`"));
        }
        check_not_blank("prompt", &self.prompt, path)?;
        if let Some(test) = &self.test {
            check_not_blank("test", test, path)?;
        }
        if self.image.is_some() && self.dockerfile.is_some() {
            let remedy = "leave `image` out, and name it in the Dockerfile's FROM";
            return Err(Problem::at(
                path,
                "has both `image` and `dockerfile`",
                remedy,
            ));
        }
        if let Some(setup) = &self.setup {
            check_not_blank("setup", setup, path)?;
        } else if self.setup_dir.is_some() {
            let remedy = "add the script, or leave `setupDir` out";
            return Err(Problem::at(path, "has `setupDir` and no `setup`", remedy));
        }
        check_timeout("timeoutSec", self.timeout_sec, path)?;
        check_timeout("testTimeoutSec", self.test_timeout_sec, path)?;
        for patterns in [&self.protected, &self.editable, &self.outputs] {
            check_globs(patterns.as_deref().unwrap_or_default(), path)?;
        }
        Ok(())
    }
}

fn check_not_blank(key: &str, text: &str, path: &Path) -> Result<(), Problem> {
    if text.trim().is_empty() {
        let remedy = format!("fill it in; {MANUAL} shows how");
        return Err(Problem::at(path, format!("`{key}` is empty"), remedy));
    }
    Ok(())
}

fn check_timeout(key: &str, limit: Option<u64>, path: &Path) -> Result<(), Problem> {
    if limit.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SEC).contains(&seconds)) {
        let cause = format!("`{key}` is out of range");
        let remedy = format!("give 1 to {MAX_TIMEOUT_SEC} seconds");
        return Err(Problem::at(path, cause, remedy));
    }
    Ok(())
}

fn check_globs(patterns: &[String], path: &Path) -> Result<(), Problem> {
    let remedy = "write a glob with `/` between folders, such as `test/**`";
    if let Some(pattern) = patterns.iter().find(|pattern| pattern.contains('\\')) {
        let cause = format!("the pattern `{pattern}` has a backslash");
        return Err(Problem::at(path, cause, remedy));
    }
    Globs::new(patterns).map_err(|error| Problem::at(path, error, remedy))?;
    Ok(())
}
