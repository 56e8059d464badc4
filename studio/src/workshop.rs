//! Has agents do a feature's work in batches, within one budget, and keeps every batch.
//!
//! Invariant: a batch's folder is named by all that goes into it. So a feature that decides only by
//! its batches' results resumes by starting again from the top, and pays for nothing twice.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use serde::Serialize;
use skilltrial_bundle::{BlobStore, Scratch, Tree, digest_of};
use skilltrial_client::{
    Client, Error, Event, Prepared, RunOptions, SideResult, SideRun, StoredRun, scratch,
};
use skilltrial_domain::{
    AgentKind, AgentSpec, Digest, Ending, Limit, Limits, Problem, Progress, Provider, RunSpec,
    Task, TaskKind, Usd,
    text::{clip, counted},
};
use skilltrial_report::GenerationCost;

use crate::prompt::Prompt;

/// How often an agent is asked before its answer is given up on.
const TRIES: u32 = 3;

const ERRAND_TIMEOUT_SEC: u64 = 1500;

/// An agent with its model.
#[derive(Clone)]
pub(crate) struct Hand {
    pub options: RunOptions,
    /// A run of its own, with the models and prices chosen.
    pub cast: RunSpec,
}

impl Hand {
    /// Refuses options that could not run such a task.
    pub fn new(client: &Client, options: &RunOptions, task: Task) -> Result<Self, Problem> {
        let options = options.for_side_run();
        Ok(Self { cast: client.cast(&options, task)?, options })
    }

    /// The generator. The limits of a trial are not its own, but the run's cap is.
    pub fn for_errands(client: &Client, mut options: RunOptions) -> Result<Self, Problem> {
        let Limits { memory_mb, cpus, processes, .. } = options.limits;
        let timeout_sec = ERRAND_TIMEOUT_SEC;
        options.limits = Limits { timeout_sec, memory_mb, cpus, processes, ..Limits::default() };
        Self::new(client, &options, Task::default())
    }

    /// All that makes it this agent and model.
    pub fn identity(&self) -> Digest {
        let RunSpec { agent, provider, .. } = &self.cast;
        hash_of(&(agent, provider, &self.options.base_url))
    }

    /// Its judge, with an agent that does nothing.
    pub fn only_judging(&self) -> Self {
        let mut idle = self.clone();
        idle.options.agent =
            AgentSpec { kind: AgentKind::Command(":".to_owned()), ..AgentSpec::default() };
        idle.options.judge = self.cast.judge.as_ref().map(|judge| judge.name.clone());
        // The provider is named only so that the judge gets its address.
        idle.options.provider = idle.options.provider.filter(|_| self.options.base_url.is_some());
        idle
    }

    pub fn is_scripted(&self) -> bool {
        matches!(self.cast.provider, Provider::Scripted(_))
    }

    pub fn name(&self) -> String {
        let agent = &self.cast.agent;
        let model =
            if self.is_scripted() { Some("the scripted model") } else { agent.model.as_deref() };
        format!("{} on {}", agent.kind.name(), model.unwrap_or("its usual model"))
    }
}

/// A piece of work for the generator.
pub(crate) struct Errand {
    pub id: String,
    pub prompt: Prompt,
    pub workspace: Tree,
    pub image: Option<String>,
}

pub(crate) struct Workshop<'a> {
    pub client: &'a Client,
    pub generator: &'a Hand,
    pub bundles: BlobStore,
    /// Where its batches are kept.
    pub folder: PathBuf,
    /// What was spent elsewhere under the same cap.
    spent_before: GenerationCost,
    spent: BTreeMap<PathBuf, GenerationCost>,
    _scratch: Scratch,
}

impl<'a> Workshop<'a> {
    pub fn open(
        client: &'a Client,
        generator: &'a Hand,
        folder: &Path,
        spent_before: GenerationCost,
    ) -> Result<Self, Problem> {
        let (_scratch, bundles) = scratch_store()?;
        let (folder, spent) = (folder.to_owned(), BTreeMap::new());
        Ok(Self { client, generator, bundles, folder, spent_before, spent, _scratch })
    }

    /// What its batches have cost, those that were only read again included.
    pub fn cost(&self) -> GenerationCost {
        self.cost_without(&[])
    }

    /// The folders of its batches so far.
    pub fn batches(&self) -> Vec<PathBuf> {
        self.spent.keys().cloned().collect()
    }

    pub fn cost_without(&self, batches: &[PathBuf]) -> GenerationCost {
        let others = self.spent.iter().filter(|(folder, _)| !batches.contains(folder));
        others.map(|(_, cost)| *cost).sum()
    }

    /// Counts batches that need not be read again, since `folder` has what came of them.
    pub fn count(&mut self, folder: &Path, cost: GenerationCost) {
        self.spent.insert(folder.to_owned(), cost);
    }

    fn with_spend(&self, title: &str) -> String {
        match self.cost() {
            cost if cost == GenerationCost::default() => title.to_owned(),
            cost => format!("{title} ({cost} so far)"),
        }
    }

    /// Its client, with one title for all the stages of a batch and no line for each trial.
    pub fn titled(&self, title: &str) -> Client {
        let (client, title) = (self.client.clone(), self.with_spend(title));
        self.client.with_listener(move |event| match event {
            Event::Stage { scripted, .. } => client.tell(Event::Stage { title: &title, scripted }),
            Event::Trial(_) => {}
            other => client.tell(other),
        })
    }

    /// One graded trial of each task, in their order. `label` tells batches of the same tasks apart.
    pub async fn run(
        &mut self,
        hand: &Hand,
        (label, title): (&str, &str),
        tasks: &[Task],
    ) -> Result<Vec<SideResult>, Error> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let key = hash_of(&(hand.identity(), &hand.cast.judge, tasks));
        let folder = self.folder.join("runs").join(format!("{label}-{}", key.short()));
        let mut options = hand.options.clone();
        options.max_spend = self.cap_of(&folder, hand);
        let run = SideRun { tasks, bundles: &self.bundles, folder: &folder };
        let mut results = self.titled(title).side_run(run, &options).await?;
        self.spent.insert(folder, GenerationCost::from(&results.progress));
        let graded = tasks.iter().map(|task| results.graded.remove(&task.id));
        let graded = graded.collect::<Option<_>>();
        graded.ok_or_else(|| unfinished(results.progress, results.fault, title))
    }

    /// A whole run of those arms, with `trials` of each on each task.
    pub async fn compare(
        &mut self,
        hand: &Hand,
        (label, title): (&str, &str),
        prepared: Prepared,
        trials: u32,
    ) -> Result<StoredRun, Error> {
        let key = hash_of(&(hand.identity(), &prepared.arms, &prepared.tasks, trials));
        let folder = self.folder.join("runs").join(format!("{label}-{}", key.short()));
        let mut options = hand.options.clone();
        (options.trials, options.max_spend) = (trials, self.cap_of(&folder, hand));
        let (user, heading) = (self.client.clone(), self.with_spend(title));
        let client = self.client.with_listener(move |event| match event {
            Event::Stage { title, scripted } => {
                user.tell(Event::Stage { title: &format!("{heading}: {title}"), scripted })
            }
            other => user.tell(other),
        });
        let found = client.side_comparison(prepared, &folder, &options).await?;
        let fault = found.fault.map(|fault| match fault.contains("ungraded") {
            true => format!("{fault} (`skilltrial regrade {}` grades those)", folder.display()),
            false => format!("over a fifth of an arm's trials met faults, such as {fault}"),
        });
        self.spent.insert(folder, GenerationCost::from(&found.progress));
        found.run.ok_or_else(|| unfinished(found.progress, fault, title))
    }

    /// What all other batches leave of the cap.
    fn cap_of(&self, batch: &Path, hand: &Hand) -> Option<Usd> {
        let others = self.cost_without(&[batch.to_owned()]);
        hand.options.max_spend.map(|cap| others.left_of(self.spent_before.left_of(cap)))
    }

    /// What `read` makes of each errand's workspace afterwards. Where it objects, an agent is told
    /// why and takes over, until the tries are used up.
    pub async fn ask<T>(
        &mut self,
        (label, title): (&str, &str),
        mut errands: Vec<Errand>,
        read: impl Fn(&Self, usize, &Errand) -> Result<T, String>,
    ) -> Result<Vec<Result<T, String>>, Error> {
        let mut answers = Vec::from_iter(errands.iter().map(|_| Err(String::new())));
        for attempt in 1..=TRIES {
            let (mut places, mut tasks) = (Vec::new(), Vec::new());
            for (place, (errand, answer)) in errands.iter().zip(&answers).enumerate() {
                if let Err(problem) = answer {
                    places.push(place);
                    tasks.push(self.task_of(errand, (attempt > 1).then_some(problem))?);
                }
            }
            let title = match attempt {
                1 => title.to_owned(),
                _ => format!("{title}: asking again for {}", counted(tasks.len(), "answer")),
            };
            let results =
                self.run(self.generator, (&format!("{label}-{attempt}"), &title), &tasks).await?;
            for (place, SideResult { evidence, blobs, .. }) in places.into_iter().zip(results) {
                if let Some(changes) = &evidence.files.changes {
                    errands[place]
                        .workspace
                        .overlay(&blobs.tree(changes).map_err(anyhow::Error::from)?);
                }
                let ending = match (evidence.agent.limit, &evidence.agent.error) {
                    (Some(Limit::Time), _) => " (the agent ran out of time)".to_owned(),
                    (_, Some(error)) => format!(" (the agent failed: {})", clip(error, 300)),
                    _ => String::new(),
                };
                answers[place] =
                    read(self, place, &errands[place]).map_err(|problem| problem + &ending);
            }
        }
        let given_up = |problem| format!("no usable answer in {TRIES} tries: {problem}");
        Ok(answers.into_iter().map(|answer| answer.map_err(given_up)).collect())
    }

    fn task_of(&self, errand: &Errand, problem: Option<&String>) -> anyhow::Result<Task> {
        let prompt = problem.map_or(errand.prompt.clone(), |problem| errand.prompt.again(problem));
        Ok(Task {
            id: errand.id.clone(),
            cluster: errand.id.clone(),
            kind: TaskKind::Case,
            messages: vec![prompt.text()],
            image: errand.image.as_deref().map(skilltrial_client::full_image_name),
            workspace: Some(self.bundles.put_tree(&errand.workspace)?),
            ..Task::default()
        })
    }
}

fn unfinished(progress: Progress, fault: Option<String>, title: &str) -> Error {
    let cause = match progress.ending {
        Some(Ending::BudgetSpent) => "--max-run-usd was reached".to_owned(),
        Some(Ending::Aborted(reason)) => reason,
        Some(Ending::Complete) => fault.unwrap_or_default(),
        _ => "it was interrupted".to_owned(),
    };
    anyhow!("{cause}, while {title}").into()
}

/// Once anything is paid for, no error may say that nothing was spent.
pub(crate) fn stopped(work: &str, error: Error, cost: GenerationCost) -> Error {
    let cause = match error {
        Error::Input(_) | Error::Interrupted if cost.counted_usd == 0.0 && !cost.partial => {
            return error;
        }
        Error::Input(problem) => problem.with_remedy(),
        Error::Interrupted => "it was interrupted".to_owned(),
        other => other.to_string(),
    };
    let advice = "the same command goes on from there; a cap counts what has been spent";
    anyhow!("{work} stopped after {cost}: {cause}\n\nhint: {advice}").into()
}

/// A store that lasts as long as its folder.
pub(crate) fn scratch_store() -> Result<(Scratch, BlobStore), Problem> {
    let scratch = scratch()?;
    let store = BlobStore::scratch(&scratch.path().join("bundles"));
    let store = store.map_err(|error| Problem::unwritable(scratch.path(), error))?;
    Ok((scratch, store))
}

pub(crate) fn hash_of(value: &impl Serialize) -> Digest {
    digest_of(&serde_json::to_vec(value).expect("our documents have string keys"))
}
