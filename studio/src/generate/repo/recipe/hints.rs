//! What a repository's CI, dev container and `copilot-setup-steps.yml` install before they test it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use skilltrial_bundle::Tree;
use skilltrial_domain::json::items;

use super::{super::layout::text_at, quoted};

/// A dev container's file has comments, so it is not read as JSON.
static CREATE_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#""(?:onCreate|updateContent|postCreate)Command"\s*:\s*("(?:[^"\\]|\\.)*")"#;
    Regex::new(pattern).expect("the pattern is well formed")
});

static RUNS_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(pytest|tox|nox|unittest|jest|vitest|mocha)\b|[ /]test\b")
        .expect("a test uses it")
});

/// What only CI knows the value of.
static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{\{.*?\}\}").expect("a test uses it"));

#[derive(Default)]
pub(super) struct Hints {
    system_packages: BTreeSet<String>,
    /// The arguments of each `pip install`.
    pub pip_arguments: Vec<Vec<String>>,
}

impl Hints {
    pub fn read(files: &Tree) -> Self {
        let mut hints = Self::default();
        for (name, _) in files.subtree(".github/workflows").iter() {
            let text = text_at(files, &format!(".github/workflows/{name}"));
            let workflow: Value = serde_saphyr::from_str(&text).unwrap_or_default();
            let is_for_agents = name.starts_with("copilot-setup-steps.");
            let jobs = workflow["jobs"].as_object().into_iter().flatten();
            let mut scripts = jobs.map(|(_, job)| script_of(job));
            // Further jobs are mostly variations, with packages that would clash.
            if let Some(script) =
                scripts.find(|script| is_for_agents || RUNS_TESTS.is_match(script))
                && (is_for_agents || is_main_workflow(name))
            {
                hints.add(&script, files);
            }
        }
        for path in [".devcontainer/devcontainer.json", ".devcontainer.json"] {
            for found in CREATE_COMMAND.captures_iter(&text_at(files, path)) {
                hints.add(
                    &serde_json::from_str::<String>(&found[1]).unwrap_or_default(),
                    files,
                );
            }
        }
        hints
    }

    /// The line that installs the system's packages, or nothing.
    pub fn system_install(&self) -> String {
        if self.system_packages.is_empty() {
            return String::new();
        }
        let packages = quoted(&self.system_packages);
        format!("apt-get update -qq\napt-get install -y --no-install-recommends {packages}\n")
    }

    /// Also reads the repository's scripts that `script` calls, but not theirs.
    fn add(&mut self, script: &str, files: &Tree) {
        for words in commands_in(script) {
            self.add_command(&words);
            let mut programs = words.iter().filter(|word| *word != "bash" && *word != "sh");
            let path = programs
                .next()
                .map_or("", |word| word.trim_start_matches("./"));
            for called in commands_in(&text_at(files, path)) {
                self.add_command(&called);
            }
        }
    }

    fn add_command(&mut self, words: &[String]) {
        let Some(at) = words.iter().position(|word| word == "install") else {
            return;
        };
        let program = &words[..at];
        let arguments = &words[at + 1..];
        if program
            .iter()
            .any(|word| word == "apt-get" || word == "apt")
        {
            let names = arguments.iter().filter(|word| is_system_package(word));
            self.system_packages.extend(names.cloned());
        } else if program
            .iter()
            .any(|word| word.ends_with("pip") || word == "pip3")
        {
            self.pip_arguments.push(arguments.to_vec());
        }
    }
}

fn is_main_workflow(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_lowercase();
    let usual = [
        "build",
        "check",
        "ci",
        "main",
        "python-app",
        "python-package",
        "run-tests",
        "test",
        "test-suite",
        "testing",
        "tests",
    ];
    usual.contains(&&*stem)
}

/// The commands of those of a job's steps that always run, or run on Linux.
fn script_of(job: &Value) -> String {
    let mut script = String::new();
    for step in items(&job["steps"]) {
        let condition = step["if"].as_str().unwrap_or_default().to_lowercase();
        let is_for_linux = ["== 'linux'", "ubuntu"]
            .iter()
            .any(|words| condition.contains(words));
        if condition.is_empty() || (is_for_linux && !condition.contains("&&")) {
            script.extend([step["run"].as_str().unwrap_or_default(), "\n"]);
        }
    }
    script
}

/// The words of each command, less those with a variable in them.
fn commands_in(script: &str) -> Vec<Vec<String>> {
    let script = EXPRESSION.replace_all(script, "$$").replace("\\\n", " ");
    let lines = script.split(['\n', ';', '&', '|']);
    let mut commands: Vec<_> = lines.filter_map(shlex::split).collect();
    for words in &mut commands {
        words.retain(|word| !word.contains('$'));
    }
    commands
}

fn is_system_package(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}
