//! What audits, ablations and sharpenings share: one skill, its tasks, a folder and a budget.
//!
//! Invariant: a study decides only by runs that are kept in its folder. So the same command starts
//! again from the top, and pays for nothing twice.

mod document;
pub(crate) mod folder;
mod judge_check;
mod plan;
mod score;
mod subject;

use std::path::{Path, PathBuf};

pub use document::Section;
pub(crate) use document::{DESCRIPTION, Document};
use folder::StudyFolder;
pub use judge_check::JudgeCheck;
pub use plan::StudyPlan;
pub(crate) use plan::Work;
pub use score::Score;
use serde::Serialize;
use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_client::{
    Client, Error, RunOptions, SandboxKind, StoredRun,
    internal::{Prepared, check_ready, read_chosen_tasks, read_task_folder, resolve_models},
};
use skilltrial_domain::{
    AgentKind, Arm, Caveat, Digest, Problem, Task,
    text::{counted, slug},
};
use skilltrial_formats::{SCENARIOS_FOLDER, suite_root};
use skilltrial_report::{
    Block, Dossier, GenerationCost, Headline, Meta, Row, caveats_of_study, no_isolation,
};
pub(crate) use subject::Subject;

use crate::{
    batches::{BatchRunner, scratch_store},
    hand::ConfiguredAgent,
    released::ReleasedKeys,
    scenarios::{MAX_SCENARIOS, TRIGGERS},
    skill_text::check_is_offered,
    stops::stopped,
};

/// What every study takes, beside its [`RunOptions`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StudyOptions {
    /// The end of the path of the Markdown file that has the sections. Unset: the skill's only one.
    pub file: Option<String>,
    /// The deepest heading that begins a section. Unset: the deepest that makes at most twelve.
    pub depth: Option<u8>,
    /// How many scenarios are written, if the run's options name no tasks.
    pub scenarios: u32,
    /// A trigger set, in place of any that lies beside the named tasks.
    pub triggers: Option<PathBuf>,
    /// The agent that writes. Unset: the tested one, if it can ask the generator's model.
    pub generator_agent: Option<AgentKind>,
}

impl Default for StudyOptions {
    fn default() -> Self {
        Self {
            file: None,
            depth: None,
            scenarios: 20,
            triggers: None,
            generator_agent: None,
        }
    }
}

/// A study that has ended. As JSON, its findings are at the top.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Studied<Findings> {
    /// The version of this document.
    pub format_version: u32,
    /// Whether any of its models was the scripted one.
    pub scripted: bool,
    /// What it found.
    #[serde(flatten)]
    pub findings: Findings,
    /// The doubts about that.
    pub caveats: Vec<Caveat>,
    /// All that it spent.
    pub cost: GenerationCost,
    /// Its folder.
    pub folder: PathBuf,
    /// The same for people.
    #[serde(skip)]
    pub dossier: Dossier,
}

impl<Findings> Studied<Findings> {
    /// Whether its trials worked. They may still have been too easy or too hard to show anything.
    pub fn is_sound(&self) -> bool {
        !self.caveats.iter().any(|caveat| caveat.code.invalidates())
    }
}

/// The tasks of a study.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Suite {
    pub scenarios: Vec<Task>,
    pub triggers: Vec<Task>,
}

impl Suite {
    /// The two can't share a run, since a trigger set has no baseline.
    pub fn by_kind(&self) -> [(&'static str, &[Task]); 2] {
        [("scenarios", &self.scenarios), ("triggers", &self.triggers)]
    }
}

/// A study that has read its inputs, and spent nothing.
pub(crate) struct Setting<'a> {
    command: &'static str,
    pub client: &'a Client,
    pub options: &'a RunOptions,
    pub how: &'a StudyOptions,
    pub subject: Subject,
    pub tested: ConfiguredAgent,
    generator: ConfiguredAgent,
    /// The tasks that the user named.
    pub given: Option<Suite>,
    pub folder: PathBuf,
    place: StudyFolder,
    /// Holds the skill and the tasks.
    pub bundles: BlobStore,
    _scratch: Scratch,
}

/// A study under way.
pub(crate) struct Study<'a> {
    pub setting: &'a Setting<'a>,
    pub runner: BatchRunner<'a>,
    /// The folders of its comparisons, from its own.
    runs: Vec<String>,
    /// The rows and the set-up of each.
    results: Vec<(Vec<Row>, Option<Meta>)>,
    pub faults: usize,
}

impl<'a> Setting<'a> {
    /// `own` is all else that its scenarios depend on. What only chooses runs is not in its key.
    pub fn new(
        (client, command): (&'a Client, &'static str),
        options: &'a RunOptions,
        how: &'a StudyOptions,
        own: &impl Serialize,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let (_scratch, bundles) = scratch_store()?;
        let subject = Subject::read(client, options, how, &bundles)?;
        let given = read_given(client, options, how, &subject, &bundles)?;
        given
            .is_none()
            .then(|| check_is_offered(&subject.arm))
            .transpose()?;
        let tested = ConfiguredAgent::new(options, Task::default())?;
        for task in given.iter().flat_map(|suite| &suite.scenarios) {
            resolve_models(&tested.options, task.clone())?;
        }
        let generator = match given.is_none() || command == "sharpen" {
            true => {
                ConfiguredAgent::for_errands(options.of_generator(how.generator_agent.as_ref())?)?
            }
            false => tested.clone(),
        };
        let inputs = (command, own, &subject.arm, &given);
        let flags = (&how.file, how.depth, how.scenarios);
        let released = ReleasedKeys::new(options, |limits| {
            let agents = (tested.identity(), &tested.cast.judge, generator.identity());
            Digest::of_json(&(
                inputs,
                flags,
                agents,
                (options.seed, limits, &options.image),
            ))
        });
        let place = StudyFolder::choose(
            command,
            &format!("{command}-{}", slug(&subject.arm.id)),
            Digest::of_json(&(inputs, flags, options.seed)),
            &[("tested", &tested), ("writer", &generator)],
            released,
            options,
        )?;
        let folder = place.path.clone();
        Ok(Self {
            command,
            client,
            options,
            how,
            subject,
            tested,
            generator,
            given,
            folder,
            place,
            bundles,
            _scratch,
        })
    }

    /// Has `work` find what there is to find, and writes the reports.
    pub async fn carry_out<Findings: Serialize>(
        &self,
        plan: &StudyPlan,
        work: impl AsyncFnOnce(&mut Study) -> Result<(Findings, Headline, Vec<Block>), Error>,
    ) -> Result<Studied<Findings>, Error> {
        self.client.note(plan.sentence());
        if self.folder.join("runs").exists() {
            let folder = self.folder.display();
            self.client.note(format!(
                "the steps that {folder} has are not paid for again; another --out starts afresh"
            ));
        } else {
            self.check_ready(plan).await?;
        }
        let _lock = self.place.take()?;
        let cost = GenerationCost::default();
        let mut runner = BatchRunner::open(self.client, &self.generator, &self.folder, cost)?;
        runner.count_earlier_batches();
        let mut study = Study {
            setting: self,
            runner,
            runs: Vec::new(),
            results: Vec::new(),
            faults: 0,
        };
        let found = work(&mut study).await;
        let cost = study.runner.cost();
        let name = format!("`{}`", self.command);
        let studied = found.and_then(|found| study.report(found));
        studied.map_err(|error| stopped(&name, error, cost))
    }

    /// Either agent may get its first work only after the other has been paid.
    async fn check_ready(&self, plan: &StudyPlan) -> Result<(), Error> {
        if plan.trials[1] > 0 {
            let mut options = self.options.clone();
            options.out = None;
            options.run_id = None;
            check_ready(self.client, &options).await?;
        }
        if plan.sessions[1] > 0 {
            self.generator.check_ready(self.client).await?;
        }
        Ok(())
    }

    /// The scenarios that it has written, with any edits.
    pub fn read_written(&self) -> Result<Suite, Problem> {
        let folder = self.folder.join(SCENARIOS_FOLDER);
        let scenarios = read_task_folder(self.client, &folder, &self.bundles)?;
        let triggers = read_triggers(self.client, self.how, Some(&folder), &self.bundles)?;
        Ok(Suite {
            scenarios,
            triggers,
        })
    }
}

impl Study<'_> {
    /// Interleaved trials of those arms.
    pub async fn compare(
        &mut self,
        (label, title): (&str, &str),
        arms: Vec<Arm>,
        tasks: &[Task],
    ) -> Result<Trials, Error> {
        let Setting {
            tested,
            bundles,
            options,
            folder,
            ..
        } = self.setting;
        if tasks.is_empty() {
            return Ok(Trials(None));
        }
        let mut hand = tested.clone();
        if tasks.iter().all(|task| task.should_trigger().is_some()) {
            hand.options.judge = Some("none".to_owned());
        }
        let prepared = Prepared {
            arms,
            tasks: tasks.to_vec(),
            bundles: bundles.clone(),
        };
        let run = self
            .runner
            .compare(&hand, (label, title), prepared, options.trials)
            .await?;
        let place = run.folder().strip_prefix(folder).unwrap_or(run.folder());
        self.runs.push(place.display().to_string());
        self.results
            .push((run.rows().to_vec(), run.meta().cloned()));
        self.faults += run.rows().iter().filter(|row| row.is_fault()).count();
        Ok(Trials(Some(run)))
    }

    /// Why the trials so far can show nothing, if they can't.
    pub fn grave_caveat(&self) -> Option<Caveat> {
        caveats_of_study(&self.results)
            .into_iter()
            .find(|caveat| caveat.voids)
    }

    fn report<Findings: Serialize>(
        self,
        (findings, headline, mut blocks): (Findings, Headline, Vec<Block>),
    ) -> Result<Studied<Findings>, Error> {
        let Setting {
            command,
            subject,
            tested,
            folder,
            ..
        } = self.setting;
        let cost = self.runner.cost();
        let mut facts = vec![cost.to_string()];
        let trials: usize = self.results.iter().map(|(rows, _)| rows.len()).sum();
        if trials > 0 {
            facts.splice(..0, [tested.name(), counted(trials, "trial")]);
        }
        let mut caveats = caveats_of_study(&self.results);
        caveats.extend(subject.caveats.iter().cloned());
        if self.results.is_empty() && cost != GenerationCost::default() {
            caveats.extend(caveat_of_sandbox(self.setting.options));
        }
        blocks.push(Block::runs("Every trial, with its transcript", self.runs));
        let title = format!("{command} {}", subject.arm.id);
        let dossier = Dossier {
            title,
            facts,
            cost,
            headline,
            caveats: Vec::new(),
            blocks,
        };
        Ok(Studied::write(
            command,
            findings,
            dossier.with_caveats(caveats),
            folder,
        )?)
    }
}

/// The trials of one comparison. It has none if it had no tasks.
pub(crate) struct Trials(pub Option<StoredRun>);

impl Trials {
    /// One arm's trials, faults included, in a fixed order.
    pub fn of(&self, arm: &str) -> Vec<&Row> {
        let rows = self.0.iter().flat_map(StoredRun::rows);
        let mut rows = Vec::from_iter(rows.filter(|row| row.skill == arm));
        rows.sort_by_key(|row| (&row.task, row.trial));
        rows
    }
}

/// For a study whose agents ran outside any comparison.
pub(crate) fn caveat_of_sandbox(options: &RunOptions) -> Option<Caveat> {
    (options.sandbox == SandboxKind::Process).then(no_isolation)
}

fn check(options: &RunOptions, how: &StudyOptions) -> Result<(), Problem> {
    let (cause, remedy) = if options.skills.len() != 1 || !options.names_a_skill() {
        (
            "a study is of one skill",
            "name one, or join several as A+B".to_owned(),
        )
    } else if !(1..=MAX_SCENARIOS).contains(&how.scenarios) {
        (
            "the number of scenarios is out of range",
            format!("ask for 1 to {MAX_SCENARIOS}"),
        )
    } else if options.agent.kind == AgentKind::Oracle {
        (
            "the oracle reads no skill",
            "choose another --agent".to_owned(),
        )
    } else {
        return Ok(());
    };
    Err(Problem::new(cause, remedy))
}

fn read_given(
    client: &Client,
    options: &RunOptions,
    how: &StudyOptions,
    subject: &Subject,
    bundles: &BlobStore,
) -> Result<Option<Suite>, Problem> {
    let RunOptions {
        tasks_dir,
        tasks,
        tags,
        suites,
        ..
    } = options;
    if tasks_dir.is_none() && [tasks, tags, suites].iter().all(|list| list.is_empty()) {
        return match how.triggers {
            Some(_) => Err(Problem::new(
                "--triggers goes with your own tasks",
                "give --tasks-dir too",
            )),
            None => Ok(None),
        };
    }
    let chosen = read_chosen_tasks(client, options, bundles)?;
    let (mut triggers, scenarios): (Vec<_>, Vec<_>) = chosen
        .into_iter()
        .partition(|task| task.should_trigger().is_some());
    if triggers.is_empty() {
        let beside = tasks_dir
            .as_deref()
            .map(suite_root)
            .filter(|_| subject.can_trigger());
        triggers = read_triggers(client, how, beside.as_deref(), bundles)?;
    }
    if !triggers.is_empty() && !subject.can_trigger() {
        let cause = format!(
            "`{}` is always loaded or never offered, so it can't trigger",
            subject.arm.id
        );
        return Err(Problem::new(cause, "leave the trigger set out"));
    }
    Ok(Some(Suite {
        scenarios,
        triggers,
    }))
}

fn read_triggers(
    client: &Client,
    how: &StudyOptions,
    suite: Option<&Path>,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    let beside = suite
        .map(|folder| folder.join(TRIGGERS))
        .filter(|file| file.is_file());
    let Some(file) = how.triggers.clone().or(beside) else {
        return Ok(Vec::new());
    };
    let tasks = read_task_folder(client, &file, bundles)?;
    match tasks.iter().all(|task| task.should_trigger().is_some()) {
        true => Ok(tasks),
        false => Err(Problem::at(
            &file,
            "is not a trigger set",
            "docs/formats.md shows one",
        )),
    }
}
