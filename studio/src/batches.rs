//! Has agents do a feature's work in batches, within one budget, and keeps every batch.
//!
//! Invariant: a batch's folder is named by all that goes into it. So a feature that decides only by
//! its batches' results resumes by starting again from the top, and pays for nothing twice.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use skilltrial_bundle::{BlobStore, Scratch, Tree, entries_of};
use skilltrial_client::{
    Client, Error, Event, StoredRun,
    internal::{
        Prepared, SideResult, SideRun, full_image_name, scratch_store, side_comparison, side_run,
        stored_progress,
    },
};
use skilltrial_domain::{
    AgentKind, Arm, DEFAULT_MARGIN, Digest, Evidence, Limit, Problem, Task, TaskKind, Transcript,
    Usd,
    text::{clip, counted},
};
use skilltrial_report::GenerationCost;
use tracing::debug;

use crate::{
    agent::ConfiguredAgent,
    batch_names::{BatchNames, has_label},
    errors::unfinished,
    prompt::Prompt,
    released,
    stored_batches::runs_of,
    study::drift::RunSetups,
};

/// How often an agent is asked before its answer is given up on.
const TRIES: u32 = 3;

/// In a batch that a finished result has accounted for.
const SETTLED: &str = "settled";

/// A piece of work for the generator.
pub(crate) struct SessionRequest {
    pub id: String,
    pub prompt: Prompt,
    pub workspace: Tree,
    pub image: Option<String>,
}

impl SessionRequest {
    /// One that runs in the usual image.
    pub fn new(id: &str, prompt: Prompt, workspace: Tree) -> Self {
        Self {
            id: id.to_owned(),
            prompt,
            workspace,
            image: None,
        }
    }

    /// The reply in its workspace, or what is wrong with it.
    pub fn read_reply<T: DeserializeOwned>(&self) -> Result<T, String> {
        self.prompt.read_reply(&self.workspace)
    }
}

/// Each batch has a `label`, which is a part of its folder's name, and a `title` for people.
pub(crate) struct BatchRunner {
    pub client: Client,
    pub generator: ConfiguredAgent,
    pub bundles: BlobStore,
    /// Where its batches are kept.
    pub folder: PathBuf,
    /// What was spent elsewhere under the same cap.
    spent_before: GenerationCost,
    /// By each batch's folder.
    spent: BTreeMap<PathBuf, GenerationCost>,
    /// The batches that it has run or read again.
    used: BTreeSet<PathBuf>,
    /// In a study: what those ran under.
    setups: RunSetups,
    _scratch: Scratch,
}

impl BatchRunner {
    pub fn open(
        client: &Client,
        generator: &ConfiguredAgent,
        folder: &Path,
        spent_before: GenerationCost,
    ) -> Result<Self, Problem> {
        let (_scratch, bundles) = scratch_store()?;
        Ok(Self {
            client: client.clone(),
            generator: generator.clone(),
            bundles,
            folder: folder.to_owned(),
            spent_before,
            spent: BTreeMap::new(),
            used: BTreeSet::new(),
            setups: RunSetups::default(),
            _scratch,
        })
    }

    /// What its batches have cost, those that were only read again included.
    pub fn cost(&self) -> GenerationCost {
        self.spent.values().copied().sum()
    }

    /// The folders of the batches that it has run or read again so far.
    pub fn used_batches(&self) -> BTreeSet<PathBuf> {
        self.used.clone()
    }

    /// The cost of the batches that it has used since [`Self::used_batches`] gave `earlier`.
    pub fn cost_since(&self, earlier: &BTreeSet<PathBuf>) -> GenerationCost {
        self.used
            .difference(earlier)
            .map(|batch| self.spent[batch])
            .sum()
    }

    /// Counts every batch in its folder, also those that an edit or another flag has left behind.
    pub fn count_earlier_batches(&mut self) {
        for batch in entries_of(&self.names().runs_folder()) {
            let cost = runs_of(&batch)
                .map(|run| GenerationCost::from(&stored_progress(&run)))
                .sum();
            self.spent.insert(batch, cost);
        }
    }

    /// Keeps its batches out of the cap of any later work that builds on them.
    pub fn settle(&self) -> Result<(), Problem> {
        for batch in &self.used {
            fs::write(batch.join(SETTLED), "")
                .map_err(|error| Problem::unwritable(batch, error))?;
        }
        Ok(())
    }

    /// Its client, with one title for all the stages of a batch and no line for each trial.
    pub fn client_with_title(&self, title: &str) -> Client {
        let client = self.client.clone();
        let title = self.title_with_spend(title);
        self.client.with_listener(move |event| match event {
            Event::Stage { scripted, .. } => client.tell(Event::Stage {
                title: &title,
                scripted,
            }),
            Event::Trial(_) => {}
            other => client.tell(other),
        })
    }

    /// One graded trial of each task, in their order. `label` tells batches of the same tasks apart.
    pub async fn run(
        &mut self,
        agent: &ConfiguredAgent,
        label: &str,
        title: &str,
        tasks: &[Task],
    ) -> Result<Vec<SideResult>, Error> {
        self.run_arm(agent, label, title, &Arm::baseline(), tasks)
            .await
    }

    /// The same, with an arm's skills.
    pub async fn run_arm(
        &mut self,
        agent: &ConfiguredAgent,
        label: &str,
        title: &str,
        arm: &Arm,
        tasks: &[Task],
    ) -> Result<Vec<SideResult>, Error> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let mut folder = self.names().find_batch(label, agent, |who| {
            Digest::of_json(&(who, &agent.spec.judge, arm, tasks))
        });
        if agent.options.agent.kind == AgentKind::Absent && !folder.exists() {
            folder = released::grading_batch(&self.names().runs_folder(), &agent.spec, tasks)
                .unwrap_or(folder);
        }
        debug!(?folder, is_stored = folder.exists(), "a batch starts");
        let mut options = agent.options.clone();
        options.max_spend = self.cap_of(&folder, agent);
        let run = SideRun {
            arm,
            tasks,
            bundles: &self.bundles,
            folder: &folder,
        };
        let mut results = side_run(&self.client_with_title(title), run, &options).await?;

        let mut cost = GenerationCost::from(&results.progress);
        if folder.join(SETTLED).exists() {
            cost = cost.paid_earlier();
        }
        self.record_batch(folder, cost)?;
        let graded: Option<Vec<_>> = tasks
            .iter()
            .map(|task| results.graded.remove(&task.id))
            .collect();
        graded.ok_or_else(|| unfinished(results.progress, results.fault, title))
    }

    /// A whole run of those arms, with `trials` of each on each task. One with fewer grows.
    pub async fn compare(
        &mut self,
        agent: &ConfiguredAgent,
        label: &str,
        title: &str,
        prepared: Prepared,
        trials: u32,
    ) -> Result<StoredRun, Error> {
        let folder = self
            .names()
            .find_comparison(label, agent, &prepared, trials);
        debug!(?folder, is_stored = folder.exists(), "a comparison starts");
        if !folder.exists()
            && let Some(other) = self.spent.keys().find(|batch| has_label(batch, label))
        {
            self.client.note(format!(
                "{} has other tasks, arms or trials, so this step is paid for again",
                other.display()
            ));
        }
        let mut options = agent.options.clone();
        // The margin is for the study to apply, so that another costs nothing.
        if !options.until_decided {
            options.margin = DEFAULT_MARGIN;
        }
        options.trials = trials;
        options.max_spend = self.cap_of(&folder, agent);
        let client = self.client_with_heading(title);
        let found = side_comparison(&client, prepared, &folder, &options).await?;

        let fault = found
            .fault
            .map(|fault| explain_fault(&fault, found.has_ungraded, &folder));
        self.record_batch(folder, GenerationCost::from(&found.progress))?;
        found
            .run
            .ok_or_else(|| unfinished(found.progress, fault, title))
    }

    /// What `read` makes of each request, given its index and the workspace that the generator
    /// left. Where it objects, an agent is told why and takes over, until the tries are used up.
    pub async fn ask<T>(
        &mut self,
        label: &str,
        title: &str,
        mut requests: Vec<SessionRequest>,
        mut read: impl FnMut(&Self, usize, &SessionRequest) -> Result<T, String>,
    ) -> Result<Vec<Result<T, String>>, Error> {
        let generator = self.generator.clone();
        let mut answers: Vec<_> = requests.iter().map(|_| Err(String::new())).collect();
        for attempt in 1..=TRIES {
            let mut unanswered = Vec::new();
            let mut tasks = Vec::new();
            for (index, request) in requests.iter().enumerate() {
                let Err(problem) = &answers[index] else {
                    continue;
                };
                let prompt = if attempt == 1 {
                    request.prompt.text()
                } else {
                    request.prompt.again(problem).text()
                };
                unanswered.push(index);
                tasks.push(self.task_of(request, prompt)?);
            }
            let label = format!("{label}-{attempt}");
            let title = if attempt == 1 {
                title.to_owned()
            } else {
                format!(
                    "{title}: asking again for {}",
                    counted(tasks.len(), "answer")
                )
            };
            let results = self.run(&generator, &label, &title, &tasks).await?;
            for (index, result) in unanswered.into_iter().zip(results) {
                let request = &mut requests[index];
                if let Some(changes) = &result.evidence.files.changes {
                    let changes = result.blobs.tree(changes).map_err(anyhow::Error::from)?;
                    request.workspace.overlay(&changes);
                }
                answers[index] = read(self, index, request)
                    .map_err(|problem| problem + &note_on_ending(&result.evidence));
            }
        }
        for answer in &mut answers {
            if let Err(problem) = answer {
                *problem = format!("no usable answer in {TRIES} tries: {problem}");
            }
        }
        Ok(answers)
    }

    /// The same for one request.
    pub async fn ask_one<T>(
        &mut self,
        label: &str,
        title: &str,
        request: SessionRequest,
        read: impl Fn(&SessionRequest) -> Result<T, String>,
    ) -> Result<Result<T, String>, Error> {
        let mut answers = self
            .ask(label, title, vec![request], |_, _, request| read(request))
            .await?;
        Ok(answers.remove(0))
    }

    fn task_of(&self, request: &SessionRequest, prompt: String) -> anyhow::Result<Task> {
        Ok(Task {
            id: request.id.clone(),
            cluster: request.id.clone(),
            kind: TaskKind::Case,
            messages: vec![prompt],
            image: request.image.as_deref().map(full_image_name),
            workspace: Some(self.bundles.put_tree(&request.workspace)?),
            ..Task::default()
        })
    }

    fn names(&self) -> BatchNames<'_> {
        BatchNames(&self.folder)
    }

    /// Stops a study whose agent or workers have changed since it was started.
    fn record_batch(&mut self, batch: PathBuf, cost: GenerationCost) -> Result<(), Problem> {
        debug!(folder = ?batch, %cost, "a batch has ended");
        self.used.insert(batch.clone());
        self.spent.insert(batch.clone(), cost);
        if self.names().is_study() {
            let setups = RunSetups::read(runs_of(&batch));
            self.setups.admit(setups, &self.folder)?;
        }
        Ok(())
    }

    /// What all other batches leave of the cap.
    fn cap_of(&self, batch: &Path, agent: &ConfiguredAgent) -> Option<Usd> {
        let cap = agent.options.max_spend?;
        let others: GenerationCost = self
            .spent
            .iter()
            .filter(|(other, _)| *other != batch)
            .map(|(_, cost)| *cost)
            .sum();
        Some(others.left_of(self.spent_before.left_of(cap)))
    }

    fn title_with_spend(&self, title: &str) -> String {
        let cost = self.cost();
        if cost == GenerationCost::default() {
            title.to_owned()
        } else {
            format!("{title} ({cost} so far)")
        }
    }

    /// Its client, with `heading` before the title of each stage.
    fn client_with_heading(&self, heading: &str) -> Client {
        let client = self.client.clone();
        let heading = self.title_with_spend(heading);
        self.client.with_listener(move |event| match event {
            Event::Stage { title, scripted } => client.tell(Event::Stage {
                title: &format!("{heading}: {title}"),
                scripted,
            }),
            other => client.tell(other),
        })
    }
}

/// All that the agent did in a trial, as text.
pub(crate) fn trace_of(result: &SideResult) -> io::Result<String> {
    let steps = result.text_of(&result.evidence.files.steps)?;
    let transcript: Transcript = serde_json::from_str(&steps).unwrap_or_default();
    Ok(transcript.trace(|_| true))
}

fn explain_fault(fault: &str, has_ungraded: bool, run: &Path) -> String {
    if has_ungraded {
        format!(
            "{fault} (`skilltrial regrade {}` grades those, if you name no other judge or tasks)",
            run.display()
        )
    } else {
        format!("over a fifth of an arm's trials met faults, such as {fault}")
    }
}

/// Empty for an agent that ended normally.
fn note_on_ending(evidence: &Evidence) -> String {
    if evidence.agent.limit == Some(Limit::Time) {
        " (the agent ran out of time)".to_owned()
    } else if let Some(error) = &evidence.agent.error {
        format!(" (the agent failed: {})", clip(error, 300))
    } else {
        String::new()
    }
}
