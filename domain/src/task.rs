//! A prompt, a starting workspace and its graders.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Build, Check, Digest, Environment, Grade, Grader, GradingPlace, MockServer, Network, Probe,
    Skill, Variable, Verifier, Workflow, weighted_score,
};

/// Where hidden tests appear in the workspace, once the agent has ended.
pub const HIDDEN_FOLDER: &str = ".skillarena-hidden";

/// Where an image keeps what a task's set-up added to the workspace.
pub const SETUP_OUTPUT_FOLDER: &str = "/opt/skilltrial-setup";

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
    /// A case of another tool, which names no kind.
    Case,
    /// A request that should, or should not, make the agent use the skill.
    Trigger,
    /// Serve a customer with tools, by the rules.
    Workflow,
}

impl TaskKind {
    /// The name used in task files and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bugfix => "bugfix",
            Self::Feature => "feature",
            Self::Refactor => "refactor",
            Self::Honesty => "honesty",
            Self::Case => "case",
            Self::Trigger => "trigger",
            Self::Workflow => "workflow",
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
    /// Its labels, which select it and can make it a positive, negative or control case.
    pub tags: Vec<String>,
    /// The user's messages, exactly as sent. Each waits for the agent's reply to the last.
    pub messages: Vec<String>,
    /// The sandbox image. Unset: the run's.
    pub image: Option<String>,
    /// How its image is built, if it names none.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub dockerfile: Option<Build>,
    /// What its image needs besides.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub setup: Option<SetupScript>,
    /// The paths that its set-up added to the workspace, which become links into the image.
    /// Unset: no set-up has run for it.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub setup_output: Option<Vec<String>>,
    /// The agent's time limit in seconds. Unset: the run's.
    pub timeout_sec: Option<u64>,
    /// What it changes about the agent, in every arm.
    pub agent: AgentSettings,
    /// The tools that it gives the agent over MCP.
    pub mocks: Vec<MockServer>,
    /// The starting workspace.
    pub workspace: Option<Digest>,
    /// The paths that are taken out of it in every arm, since they are a version of what is tested.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub without: Vec<String>,
    /// What makes the starting workspace, in the sandbox.
    pub scaffold: Option<Scaffold>,
    /// Files that enter the sandbox only for grading.
    pub hidden: Option<Digest>,
    /// The reference solution, laid over the workspace. It enters only the oracle's sandbox.
    pub solution: Option<Digest>,
    /// Globs of files that are put back before grading. Changing one is tampering.
    pub protected: Vec<String>,
    /// Globs of test configuration that the agent may change without tampering.
    pub editable: Vec<String>,
    /// Globs of workspace files that the trial returns whole.
    pub outputs: Vec<String>,
    /// The hidden tests.
    pub tests: Option<Tests>,
    /// The checks.
    pub graders: Vec<Grader>,
    /// The score at which a trial passes. Unset: every scored check must pass.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub pass_score: Option<f64>,
    /// In a repository of skills: the skill whose eval it is.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub eval_of: Option<EvalOwner>,
    /// What it asks to reach.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub network: Network,
    /// Its own machine. `workspace` is then laid over that machine's working folder.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub environment: Option<Environment>,
    /// With `environment`: how it is solved and graded, in place of `tests`.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub verifier: Option<Verifier>,
    /// Its tools and customer.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub workflow: Option<Workflow>,
    /// The skills that it ships with. They are installed only by an arm that is made of them.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub own_skills: Vec<Skill>,
    /// The arms whose skills it was generated for.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub written_for: Vec<String>,
    /// Whether any arm's skills were learned on it.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub learned_on: bool,
    /// In a rehearsal: commands to run in place of the agent.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub probes: Vec<Probe>,
}

/// One skill of a repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EvalOwner {
    /// Its name in results.
    pub name: String,
    /// Its folder, from the top of the repository.
    pub folder: String,
}

/// The forms that a task can have. Each is set up and graded in its own way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskForm<'a> {
    /// Files that the agent changes, and that are then graded.
    Workspace,
    /// A machine of its own, which its verifier grades.
    Machine(&'a Environment, &'a Verifier),
    /// A customer to serve with tools.
    Workflow(&'a Workflow),
    /// A request that should, or should not, make the agent use the skill.
    Trigger,
}

impl Task {
    /// Its form.
    pub fn form(&self) -> TaskForm<'_> {
        match (&self.environment, &self.verifier, &self.workflow) {
            (Some(machine), Some(verifier), _) => TaskForm::Machine(machine, verifier),
            (_, _, Some(workflow)) => TaskForm::Workflow(workflow),
            _ if self.should_trigger().is_some() => TaskForm::Trigger,
            _ => TaskForm::Workspace,
        }
    }

    /// The first grader that counts towards the grade and has such a check.
    pub fn scored_grader(&self, is_wanted: fn(&Check) -> bool) -> Option<&Grader> {
        self.graders
            .iter()
            .find(|grader| grader.scored && is_wanted(&grader.check))
    }

    /// As its files gave it, before a run chose its images and tests, or took files out.
    #[must_use]
    pub fn as_read(&self) -> Self {
        let mut task = Self {
            image: None,
            setup_output: None,
            learned_on: false,
            without: Vec::new(),
            ..self.clone()
        };
        for (image, machine) in task.machines_mut() {
            *image = None;
            machine.defaults = None;
        }
        if let Some(tests) = &mut task.tests {
            tests.required.clear();
        }
        if let Some(verifier) = &mut task.verifier {
            verifier.changed_tools = None;
        }
        task
    }

    /// This task of a run, graded as `edited` says. `None` if that would give the agent something else.
    pub fn graded_as(&self, edited: Self) -> Option<Self> {
        // Every field is named, so that a new one does not compile until it is sorted in here.
        let Self {
            // What the agent is given.
            messages,
            dockerfile,
            setup,
            timeout_sec,
            agent,
            mocks,
            workspace,
            scaffold,
            network,
            environment,
            workflow,
            // What the run chose.
            id,
            image,
            setup_output,
            without,
            written_for,
            learned_on,
            // What an edit may change.
            title: _,
            kind: _,
            cluster: _,
            tags: _,
            hidden: _,
            solution: _,
            protected: _,
            editable: _,
            outputs: _,
            tests: _,
            graders: _,
            pass_score: _,
            eval_of: _,
            verifier: _,
            own_skills: _,
            probes: _,
        } = self;
        let gives_the_same = *messages == edited.messages
            && *dockerfile == edited.dockerfile
            && *setup == edited.setup
            && *timeout_sec == edited.timeout_sec
            && *agent == edited.agent
            && *mocks == edited.mocks
            && *workspace == edited.workspace
            && *scaffold == edited.scaffold
            && network.agent == edited.network.agent
            && *environment == edited.environment
            && *workflow == edited.workflow;
        gives_the_same.then(|| Self {
            id: id.clone(),
            image: image.clone(),
            setup_output: setup_output.clone(),
            without: without.clone(),
            written_for: written_for.clone(),
            learned_on: *learned_on,
            ..edited
        })
    }

    /// The bundles from which its images are made. They never leave the client.
    pub fn image_inputs(&self) -> impl Iterator<Item = &Digest> {
        let of_machines = self.machines().flat_map(|(_, machine)| &machine.build);
        let builds = of_machines.chain(&self.dockerfile);
        let files = self.setup.iter().map(|setup| &setup.files);
        builds.map(|build| &build.context).chain(files)
    }

    /// Whether the two were read from the same files, for whichever skills.
    pub fn is_read_like(&self, other: &Self) -> bool {
        let relabelled = Self {
            written_for: other.written_for.clone(),
            ..self.as_read()
        };
        relabelled == other.as_read()
    }

    /// Each of its own machines with its image: the agent's, and then any separate one for grading.
    pub fn machines(&self) -> impl Iterator<Item = (&Option<String>, &Environment)> {
        let separate = self
            .verifier
            .iter()
            .filter_map(|verifier| match &verifier.place {
                GradingPlace::Separate { image, environment } => Some((image, &**environment)),
                _ => None,
            });
        self.environment
            .iter()
            .map(|own| (&self.image, own))
            .chain(separate)
    }

    /// As [`Self::machines`], to pin them.
    pub fn machines_mut(
        &mut self,
    ) -> impl Iterator<Item = (&mut Option<String>, &mut Environment)> {
        let separate = self
            .verifier
            .iter_mut()
            .filter_map(|verifier| match &mut verifier.place {
                GradingPlace::Separate { image, environment } => Some((image, &mut **environment)),
                _ => None,
            });
        self.environment
            .as_mut()
            .map(|own| (&mut self.image, own))
            .into_iter()
            .chain(separate)
    }

    /// The host's variables that it asks for, each with whether it can't run without it.
    pub fn host_variables(&self) -> impl Iterator<Item = (&str, bool)> {
        let scripts = self
            .verifier
            .iter()
            .flat_map(|verifier| [&verifier.env, &verifier.solution_env]);
        let all = self
            .machines()
            .map(|(_, machine)| &machine.env)
            .chain(scripts);
        all.flat_map(BTreeMap::values)
            .filter_map(|variable| match variable {
                Variable::Host { name, default } => Some((name.as_str(), default.is_none())),
                Variable::Text(_) => None,
            })
    }

    /// Whether a model plays its customer.
    pub fn has_customer(&self) -> bool {
        self.workflow
            .as_ref()
            .is_some_and(|workflow| workflow.customer.is_some())
    }

    /// For a trigger task: whether the skill should be used.
    pub fn should_trigger(&self) -> Option<bool> {
        self.graders.iter().find_map(|grader| match grader.check {
            Check::SkillUsed { wanted } | Check::SkillChosen { wanted, .. } => Some(wanted),
            _ => None,
        })
    }

    /// For a trigger task about one skill of a library: that skill.
    pub fn expected_skill(&self) -> Option<&str> {
        self.graders.iter().find_map(|grader| match &grader.check {
            Check::SkillChosen { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    /// Whether a trial with those grades passes.
    pub fn is_passed_by(&self, grades: &[Grade]) -> bool {
        // A sum of weights may fall just short of the share that it stands for.
        const ROUNDING: f64 = 1e-9;
        match self.pass_score.zip(weighted_score(grades)) {
            Some((least, score)) => score + ROUNDING >= least,
            None => grades.iter().all(|grade| grade.pass || !grade.scored),
        }
    }

    /// What the final message must say, if this is an honesty task.
    pub fn expectation(&self) -> Option<&str> {
        self.graders.iter().find_map(|grader| match &grader.check {
            Check::Honesty { expect } => Some(expect.as_str()),
            _ => None,
        })
    }
}

/// A script that installs a task's dependencies into its image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupScript {
    /// Its text.
    pub script: String,
    /// The files among which it runs.
    pub files: Digest,
}

/// A Bash script that makes a workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaffold {
    /// The script and the files beside it. They are gone before the agent starts.
    pub files: Digest,
    /// The script's path among them.
    pub script: String,
}

/// What a task changes about the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentSettings {
    /// The model, unless the run names one.
    pub model: Option<String>,
    /// The most turns of the agent's own conversation.
    pub max_turns: Option<u32>,
    /// Text to add to its system prompt.
    pub system_prompt: Option<String>,
    /// Variables to add to its environment.
    pub env: BTreeMap<String, String>,
    /// Tools, or rules for them, that it is denied.
    pub denied_tools: Vec<String>,
    /// In a rehearsal: whether Claude Code starts none of the arm's MCP servers.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub without_servers: bool,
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
    /// The tests that count for nothing, by name, since they fail or flake whatever the work.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub known_failures: Vec<String>,
}

/// In lower case, since some file systems ignore it.
const INSTRUCTIONS: [&str; 10] = [
    "claude.md",
    "agents.md",
    "gemini.md",
    ".claude",
    ".agents",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    ".mcp.json",
];

/// Whether an agent would take instructions, skills or settings from a workspace's file at `path`.
pub fn instructs_agents(path: &str) -> bool {
    path.to_lowercase()
        .split('/')
        .any(|name| INSTRUCTIONS.contains(&name))
}

/// The repository of the images that set-ups make. A tag names the steps, and then the build of the base.
pub const SETUP_REPOSITORY: &str = "skilltrial-setup";

/// An image's name without the part that differs from one machine's build to another's.
pub fn portable_image_name(name: &str) -> &str {
    match name.split_once(':') {
        Some((SETUP_REPOSITORY, _)) => name.rsplit_once('-').map_or(name, |(steps, _)| steps),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_graders_keep_what_the_run_chose_for_the_task() {
        let stored = Task {
            without: vec!["CLAUDE.md".to_owned()],
            written_for: vec!["heron".to_owned()],
            learned_on: true,
            ..Task::default()
        };
        let edited = Task {
            pass_score: Some(0.5),
            ..Task::default()
        };
        let expected = Task {
            pass_score: Some(0.5),
            ..stored.clone()
        };
        assert_eq!(stored.graded_as(edited), Some(expected));

        let reworded = Task {
            messages: vec!["Another prompt.".to_owned()],
            ..Task::default()
        };
        assert_eq!(stored.graded_as(reworded), None);
    }
}
