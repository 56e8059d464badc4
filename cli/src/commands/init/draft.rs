//! The run that `init` prepares: it fills in what the user left open, and keeps each choice as a flag.

use std::path::Path;

use skilltrial_client::{
    RunOptions,
    internal::{FoundSkill, PROJECT_FILE, find_agent, find_skill, may_set, project_text},
};
use skilltrial_domain::Problem;
use skilltrial_report::DryRun;
use skilltrial_studio::GenerateOptions;

use crate::{
    defaults::{CHOOSE_KEY, GivenFlag},
    flags::studio::FREE_COUNT,
};

/// The estimate rests on assumed sizes, so the cap leaves this many times as much for the trials.
const CAP_FACTOR: f64 = 3.0;
pub const LEAST_CAP_USD: f64 = 10.0;

/// With any of these, the user has chosen the agent or implied it.
const CHOOSE_AGENT: [&str; 6] = [
    "agent",
    "agent-file",
    "agent-command",
    "agent-bin",
    "provider",
    "model",
];

pub struct Draft {
    pub options: RunOptions,
    pub generation: GenerateOptions,
    /// The flags that give those options.
    pub flags: Vec<GivenFlag>,
    /// Unset if the arms differ in something else.
    pub skill: Option<FoundSkill>,
    /// Whether there is no project file yet. One that is there has made its choices.
    is_new: bool,
}

impl Draft {
    pub fn new(
        options: RunOptions,
        generation: GenerateOptions,
        flags: Vec<GivenFlag>,
    ) -> Result<Self, Problem> {
        let mut draft = Self {
            options,
            generation,
            flags,
            skill: None,
            is_new: Path::new(PROJECT_FILE).symlink_metadata().is_err(),
        };
        draft.choose_skill()?;
        if draft.is_new {
            draft.choose_models();
            draft.choose_tasks();
        }
        Ok(draft)
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    fn add(&mut self, name: &str, value: &str) {
        self.flags.push(GivenFlag {
            name: name.to_owned(),
            values: vec![value.to_owned()],
            is_from_file: false,
        });
    }

    fn choose_skill(&mut self) -> Result<(), Problem> {
        let is_named = !self.options.skills.is_empty();
        if is_named {
            self.options.skills = self
                .options
                .skills
                .iter()
                .map(|skill| as_stored(skill))
                .collect();
            for flag in self.flags.iter_mut().filter(|flag| flag.name == "skills") {
                flag.values.clone_from(&self.options.skills);
            }
        } else if self.has("arm") || self.has("vary") {
            return Ok(());
        } else {
            self.options.skills = vec!["./".to_owned()];
            self.add("skills", "./");
        }
        let found = find_skill(&self.options).map_err(|mut problem| {
            if !is_named {
                problem.remedy += "; or name what to test, as in `skilltrial init ./my-skill`";
            }
            problem
        });
        self.skill = Some(found?);
        Ok(())
    }

    fn choose_models(&mut self) {
        let arms = self.options.arms.iter().chain(&self.options.variations);
        let keys = arms.cloned().collect::<String>();
        if ["agent=", "provider=", "model="]
            .iter()
            .any(|key| keys.contains(key))
        {
            return;
        }
        if !CHOOSE_AGENT.iter().any(|flag| self.has(flag)) {
            let agent = find_agent();
            self.add("agent", agent.name());
            self.options.agent.kind = agent;
        }
        if let Some(model) = self.options.first_model() {
            self.options.agent.model = Some(model.to_owned());
            self.add("model", model);
        }
        if let Some(judge) = self.options.first_judge() {
            self.add("judge", &judge);
            self.options.judge = Some(judge);
        }
    }

    fn names_tasks(&self) -> bool {
        ["tasks-dir", "suite", "tasks", "tags"]
            .iter()
            .any(|flag| self.has(flag))
    }

    fn choose_tasks(&mut self) {
        let skill = self.skill.as_ref();
        let needs_repository =
            skill.is_some_and(|skill| skill.is_of_repository && !skill.has_evals);
        if !needs_repository || self.names_tasks() || self.has("from-repo") {
            return;
        }
        self.generation.from_repo = Some(".".into());
        self.add("from-repo", ".");
        if !self.has("generator-model") {
            self.options.generator_model = Some("none".to_owned());
            self.add("generator-model", "none");
            if !self.has("generate-count") {
                self.generation.count = FREE_COUNT;
            }
        }
    }

    /// Gives a new project a cap that fits its plan, and the plan that cap.
    pub fn choose_cap(&mut self, plan: &mut DryRun) {
        if self.is_new
            && !self.has("max-run-usd")
            && let Some(trials) = plan.estimate_usd
        {
            let writing = plan.generation.iter().filter_map(|plan| plan.estimate_usd);
            let writing: f64 = writing.map(|[_, most]| most).sum();
            let cap = (trials * CAP_FACTOR + writing).ceil().max(LEAST_CAP_USD);
            self.add("max-run-usd", &cap.to_string());
            plan.max_run_usd = Some(cap);
        }
    }

    /// What was found, a line each.
    pub fn findings(&self) -> [String; 4] {
        let skill = self.skill.as_ref();
        let tasks = match skill {
            _ if self.generation.from_repo.is_some() => {
                "they will be made from the repository's commits and from planted bugs"
            }
            _ if self.names_tasks() => "those that you named",
            Some(skill) if skill.has_evals && skill.has_several => {
                "each skill's own evals. The run installs one skill at a time, though the rehearsal \
                 loads them all. To run fewer, add --suite evals --tags SKILL"
            }
            Some(skill) if skill.has_evals => "the skill's own evals",
            Some(_) => "a model will write them, since the skill has no evals",
            None => "the built-in ones; --tasks-dir or --from-repo chooses others",
        };
        let mut agent = self.options.agent.kind.name().to_owned();
        if let Some(model) = &self.options.agent.model {
            agent += &format!(", on the model {model}");
        }
        let account = match self.options.payer() {
            Ok(Some(payer)) => format!("the trials will be paid by {payer}"),
            Ok(None) => "none is needed on this machine".to_owned(),
            Err(problem) => format!("none was found yet, since {}", problem.with_remedy()),
        };
        [
            format!(
                "Skill: {}",
                skill.map_or("none; only set-ups are compared", |skill| &skill.about)
            ),
            format!("Tasks: {tasks}"),
            format!("Agent: {agent}"),
            format!("Account: {account}"),
        ]
    }

    fn is_stored(&self, flag: &GivenFlag) -> bool {
        let chooses_key = CHOOSE_KEY
            .iter()
            .any(|(address, choosers)| self.has(address) && choosers.contains(&flag.name.as_str()));
        flag.is_from_file || (self.is_new && may_set(&flag.name, &flag.values) && !chooses_key)
    }

    pub fn project_text(&self) -> String {
        let stored = self.flags.iter().filter(|flag| self.is_stored(flag));
        project_text(stored.map(|flag| (flag.name.as_str(), &flag.values[..])))
    }

    /// The run's command, with the flags that the project's file does not give.
    pub fn command(&self) -> String {
        let mut words = vec!["skilltrial".to_owned(), "run".to_owned()];
        let others = self.flags.iter().filter(|flag| !self.is_stored(flag));
        words.extend(others.flat_map(GivenFlag::words));
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// The options that rehearse the skill by itself. The run rehearses each of its arms and tasks.
    pub fn for_rehearsal(&self) -> Option<RunOptions> {
        self.skill.as_ref()?;
        let mut options = self.options.clone();
        options.arms.clear();
        options.variations.clear();
        options.baseline = None;
        options.placebo = false;
        options.tasks.clear();
        options.tags.clear();
        // These name tasks that only a run makes or finds.
        options
            .suites
            .retain(|suite| !["auto", "evals", "generated"].contains(&suite.as_str()));
        Some(options)
    }
}

/// A path as the project's file takes it.
fn as_stored(skill: &str) -> String {
    let is_bare_path = Path::new(skill).is_relative() && Path::new(skill).exists();
    match skill {
        "." => "./".to_owned(),
        _ if is_bare_path && !skill.starts_with("./") && skill.contains(['/', '.']) => {
            format!("./{skill}")
        }
        _ => skill.to_owned(),
    }
}
