//! `init`: from a folder with a skill in it to the command that tests it.

use std::{fs, io::Write, path::Path};

use clap::Args;
use serde::Serialize;
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{
        FoundSkill, PROJECT_FILE, find_agent, find_skill, may_set, project_text, workflow_text,
    },
};
use skilltrial_domain::{Problem, format, text::one_line};
use skilltrial_report::{DryRun, Rehearsal};
use skilltrial_studio::{GenerateOptions, Studio};

use crate::{
    defaults::{CHOOSE_KEY, TypedFlag},
    display::Display,
    exit::Exit,
    flags::{
        comparison::ArmArgs,
        run::{
            AgentArgs, JudgeArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs, TrialArgs, options,
        },
        studio::FREE_COUNT,
    },
    printer::{Output, Printer},
};

const WORKFLOW: &str = ".github/workflows/skilltrial.yml";

/// The flags that are `init`'s own, and no part of the run that it prepares.
const OWN_FLAGS: [&str; 2] = ["workflow", "json"];

/// The estimate rests on assumed sizes, so the cap leaves this many times as much.
const CAP_FACTOR: f64 = 3.0;
const LEAST_CAP_USD: f64 = 10.0;

#[derive(Args)]
#[command(after_help = "It costs nothing. A file that exists already is left as it is.")]
pub struct Init {
    /// The skill, as `run` takes it [default: what this folder holds]
    #[arg(value_name = "SKILL")]
    skills: Vec<String>,
    /// Also write a GitHub workflow that tests the skill on each pull request
    #[arg(long)]
    workflow: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    trials: TrialArgs,
    #[command(flatten)]
    arms: ArmArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

/// What `init` found and did.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    format_version: u32,
    /// The command to run next.
    command: String,
    /// What that would do.
    plan: DryRun,
    rehearsal: Rehearsal,
}

/// The run that is being prepared: its options, and the flags that give them.
struct Draft {
    options: RunOptions,
    generation: GenerateOptions,
    flags: Vec<TypedFlag>,
}

impl Init {
    /// `typed` are the flags on the command line.
    pub async fn carry_out(
        self,
        client: &Client,
        display: &Display,
        mut typed: Vec<TypedFlag>,
    ) -> Result<Exit, Error> {
        typed.retain(|(flag, _)| !OWN_FLAGS.contains(&flag.as_str()));
        let mut draft = Draft {
            options: options(&[
                &self.sources,
                &self.tasks,
                &self.trials,
                &self.arms,
                &self.agent,
                &self.model,
                &self.judge,
                &self.sandbox,
            ]),
            generation: GenerateOptions::default(),
            flags: typed,
        };
        let is_new = Path::new(PROJECT_FILE).symlink_metadata().is_err();
        let skill = draft.choose_skill(client, &self.skills)?;
        if is_new {
            draft.choose_agent();
        }
        let tasks = draft.choose_tasks(&skill);
        let options = draft.options.clone();
        let plan = Studio::new(client).dry_run(&options, &draft.generation)?;
        let cap = options
            .max_spend
            .map(|cap| cap.dollars())
            .or(cap_for(&plan));
        if is_new
            && let Some(cap) = cap
            && !draft.has("max-run-usd")
        {
            draft.add("max-run-usd", cap);
        }
        let workflow = self.workflow.then(|| draft.workflow(&skill, cap));
        let workflow = workflow.transpose()?;

        for line in [
            format!("Skill: {}", skill.about),
            format!("Tasks: {tasks}"),
            format!("Agent: {}", describe_agent(&options)),
            format!("Account: {}", describe_account(&options)),
        ] {
            display.say(&one_line(&line));
        }
        let (stored, others) = draft.split(is_new);
        display.say(&write_new(PROJECT_FILE, &project_text(&stored))?);
        if let Some(text) = workflow {
            display.say(&write_new(WORKFLOW, &text)?);
            display.say(
                "In it, replace OWNER with the owner of skilltrial's repository. Then add the key \
                 that it names to your repository's secrets.",
            );
        }

        let outcome = Outcome {
            format_version: format::PRINTED,
            rehearsal: client.rehearse(&draft.for_rehearsal()).await?,
            command: command_with(&others),
            plan,
        };
        Printer::new(self.output, display).print(&outcome, || outcome.terminal());
        Ok(Exit::of_gate(outcome.is_ready()))
    }
}

impl Draft {
    fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|(flag, _)| flag == name)
    }

    fn add(&mut self, flag: &str, value: impl ToString) {
        self.flags.push((flag.to_owned(), vec![value.to_string()]));
    }

    fn choose_skill(&mut self, client: &Client, named: &[String]) -> Result<FoundSkill, Problem> {
        if !named.is_empty() {
            self.options.skills = named.iter().map(|skill| as_stored(skill)).collect();
            if let Some((_, typed)) = self.flags.iter_mut().find(|(flag, _)| flag == "skills") {
                typed.clone_from(&self.options.skills);
            }
            return find_skill(client, &self.options);
        }
        self.options.skills = vec!["./".to_owned()];
        self.add("skills", "./");
        find_skill(client, &self.options).map_err(|problem| {
            let remedy = format!(
                "{}; or name what to test, as in `skilltrial init ./my-skill`",
                problem.remedy
            );
            Problem::new(problem.cause, remedy)
        })
    }

    fn choose_agent(&mut self) {
        let decided_by = [
            "agent",
            "agent-file",
            "agent-command",
            "agent-bin",
            "provider",
            "model",
        ];
        if !decided_by.iter().any(|flag| self.has(flag)) {
            self.options.agent.kind = find_agent();
            self.add("agent", self.options.agent.kind.name().to_owned());
        }
        if let Some(model) = self.options.first_model() {
            self.options.agent.model = Some(model.to_owned());
            self.add("model", model);
        }
    }

    /// Returns where they come from, for people.
    fn choose_tasks(&mut self, skill: &FoundSkill) -> &'static str {
        let options = &self.options;
        let is_named = options.tasks_dir.is_some()
            || !(options.suites.is_empty() && options.tasks.is_empty() && options.tags.is_empty());
        if is_named {
            return "those that you named";
        }
        if skill.has_evals {
            return "the skill's own evals";
        }
        if !skill.is_of_repository {
            return "a model will write them, since the skill has no evals";
        }
        self.generation.from_repo = Some(".".into());
        self.add("from-repo", ".");
        if self.options.generator_model.is_none() {
            self.options.generator_model = Some("none".to_owned());
            self.generation.count = FREE_COUNT;
            self.add("generator-model", "none");
        }
        "they will be made from this repository's commits and from planted bugs"
    }

    /// The flags for the project's file, and those that must stay on the command line.
    fn split(&self, is_file_new: bool) -> (Vec<TypedFlag>, Vec<TypedFlag>) {
        self.flags.iter().cloned().partition(|(flag, values)| {
            let chooses_key = CHOOSE_KEY
                .iter()
                .any(|(address, choosers)| self.has(address) && choosers.contains(&flag.as_str()));
            // That has no meaning without --from-repo, which the file can't give.
            let needs_repository = flag == "generator-model" && self.has("from-repo");
            let may_store = !values.is_empty() && may_set(flag, values);
            is_file_new && may_store && !chooses_key && !needs_repository
        })
    }

    fn workflow(&self, skill: &FoundSkill, cap: Option<f64>) -> Result<String, Problem> {
        let options = &self.options;
        let [path] = &options.skills[..] else {
            return Err(Problem::new(
                "the workflow tests one skill",
                "name only one",
            ));
        };
        if !Path::new(".git").exists() || !may_set("skills", &options.skills) {
            let cause =
                "the workflow belongs at the top of the git repository that holds the skill";
            return Err(Problem::new(
                cause,
                "run `skilltrial init ./PATH --workflow` there",
            ));
        }
        let mut inputs = vec![("skill", path.clone())];
        match &options.tasks_dir {
            Some(folder) => inputs.push(("tasks-dir", folder.display().to_string())),
            None if !options.suites.is_empty() => inputs.push(("suite", options.suites.join(","))),
            None if skill.has_evals => inputs.push(("tasks-dir", path.clone())),
            None => {
                let cause = "a workflow needs tasks that are in the repository, and there are none";
                let remedy = "write them with `skilltrial generate --out tasks`, and give \
                    --tasks-dir tasks; or choose built-in ones with --suite";
                return Err(Problem::new(cause, remedy));
            }
        }
        if !options.agent.kind.is_program() && options.agent.kind.name() != "builtin" {
            let remedy = "write it for a named agent, and then give yours in its `args`";
            return Err(Problem::new("the workflow cannot name this agent", remedy));
        }
        inputs.push(("agent", options.agent.kind.name().to_owned()));
        for (name, value) in [
            ("provider", &options.provider),
            ("model", &options.agent.model),
            ("effort", &options.agent.effort),
            ("judge", &options.judge),
        ] {
            inputs.extend(value.clone().map(|value| (name, value)));
        }
        inputs.push(("max-run-usd", cap.unwrap_or(LEAST_CAP_USD).to_string()));
        workflow_text(options, &inputs)
    }

    fn for_rehearsal(&self) -> RunOptions {
        let mut options = self.options.clone();
        // These name tasks that only a run makes or finds.
        options
            .suites
            .retain(|suite| !["auto", "evals", "generated"].contains(&suite.as_str()));
        options
    }
}

impl Outcome {
    fn is_ready(&self) -> bool {
        self.rehearsal.succeeded() && self.plan.tasks.iter().all(|task| task.refusal.is_none())
    }

    fn terminal(&self) -> String {
        let next = if self.is_ready() {
            "To get a verdict, run:"
        } else {
            "Mend what is named above. Then, to get a verdict, run:"
        };
        format!(
            "{}\n{}\n{next}\n\n    {}\n",
            self.rehearsal.terminal(),
            self.plan.sentences(),
            one_line(&self.command)
        )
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

/// `None` if the run is free, or its price is not known.
fn cap_for(plan: &DryRun) -> Option<f64> {
    let writing = plan.generation.iter().filter_map(|plan| plan.estimate_usd);
    let estimate = plan.estimate_usd? + writing.map(|[least, _]| least).sum::<f64>();
    Some((estimate * CAP_FACTOR).ceil().max(LEAST_CAP_USD))
}

fn describe_agent(options: &RunOptions) -> String {
    let name = options.agent.kind.name();
    match &options.agent.model {
        Some(model) => format!("{name}, on the model {model}"),
        None => format!("{name}, on its usual model"),
    }
}

fn describe_account(options: &RunOptions) -> String {
    match options.payer() {
        Ok(Some(payer)) => format!("the trials will be paid by {payer}"),
        Ok(None) => "none is needed on this machine".to_owned(),
        Err(problem) => format!("none was found yet, since {}", problem.with_remedy()),
    }
}

/// Returns what it did, for people.
fn write_new(name: &str, text: &str) -> Result<String, Problem> {
    let path = Path::new(name);
    if path.symlink_metadata().is_ok() {
        return Ok(format!("{name} exists already, and is left as it is."));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::File::create_new(path))
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Problem::unwritable(path, error))?;
    Ok(format!("Wrote {name}."))
}

fn command_with(flags: &[TypedFlag]) -> String {
    let mut words = vec!["skilltrial".to_owned(), "run".to_owned()];
    for (flag, values) in flags {
        if values.is_empty() {
            words.push(format!("--{flag}"));
        }
        for value in values {
            match flag.as_str() {
                "skills" => words.push(value.clone()),
                _ if value.starts_with('-') => words.push(format!("--{flag}={value}")),
                _ => words.extend([format!("--{flag}"), value.clone()]),
            }
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
