//! Has agents do a feature's work in batches, within one budget, and keeps every batch.
//!
//! Invariant: a batch's folder is named by all that goes into it. So a feature that decides only by
//! its batches' results resumes by starting again from the top, and pays for nothing twice.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use skilltrial_bundle::{BlobStore, Scratch, Tree, entries_of};
use skilltrial_client::{
    Client, Error, Event, StoredRun,
    internal::{
        Prepared, SideResult, SideRun, scratch, side_comparison, side_run, stored_progress,
    },
};
use skilltrial_domain::{
    AgentKind, Arm, DEFAULT_MARGIN, Digest, Limit, Problem, Task, TaskKind, Usd,
    text::{clip, counted},
};
use skilltrial_report::GenerationCost;

use crate::{hand::ConfiguredAgent, prompt::Prompt, released, stops::unfinished};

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

pub(crate) struct BatchRunner<'a> {
    pub client: &'a Client,
    pub generator: &'a ConfiguredAgent,
    pub bundles: BlobStore,
    /// Where its batches are kept.
    pub folder: PathBuf,
    /// What was spent elsewhere under the same cap.
    spent_before: GenerationCost,
    spent: BTreeMap<PathBuf, GenerationCost>,
    _scratch: Scratch,
}

impl<'a> BatchRunner<'a> {
    pub fn open(
        client: &'a Client,
        generator: &'a ConfiguredAgent,
        folder: &Path,
        spent_before: GenerationCost,
    ) -> Result<Self, Problem> {
        let (_scratch, bundles) = scratch_store()?;
        let folder = folder.to_owned();
        let spent = BTreeMap::new();
        Ok(Self {
            client,
            generator,
            bundles,
            folder,
            spent_before,
            spent,
            _scratch,
        })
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
        let others = self
            .spent
            .iter()
            .filter(|(folder, _)| !batches.contains(folder));
        others.map(|(_, cost)| *cost).sum()
    }

    /// Counts every batch in its folder, also those that an edit or another flag has left behind.
    pub fn count_earlier_batches(&mut self) {
        for batch in entries_of(&self.folder.join("runs")) {
            // A comparison is one run, and any other batch holds one for each call.
            let runs = [batch.clone()].into_iter().chain(entries_of(&batch));
            let cost = runs
                .map(|run| GenerationCost::from(&stored_progress(&run)))
                .sum();
            self.spent.insert(batch, cost);
        }
    }

    /// Keeps its batches out of the cap of any later work that builds on them.
    pub fn settle(&self) -> Result<(), Problem> {
        let mark = |batch: &PathBuf| {
            fs::write(batch.join(SETTLED), "").map_err(|error| Problem::unwritable(batch, error))
        };
        self.spent.keys().try_for_each(mark)
    }

    fn with_spend(&self, title: &str) -> String {
        match self.cost() {
            cost if cost == GenerationCost::default() => title.to_owned(),
            cost => format!("{title} ({cost} so far)"),
        }
    }

    /// Its client, with one title for all the stages of a batch and no line for each trial.
    pub fn titled(&self, title: &str) -> Client {
        let client = self.client.clone();
        let title = self.with_spend(title);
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
        hand: &ConfiguredAgent,
        names: (&str, &str),
        tasks: &[Task],
    ) -> Result<Vec<SideResult>, Error> {
        self.run_arm(hand, names, &Arm::baseline(), tasks).await
    }

    /// The same, with an arm's skills.
    pub async fn run_arm(
        &mut self,
        hand: &ConfiguredAgent,
        (label, title): (&str, &str),
        arm: &Arm,
        tasks: &[Task],
    ) -> Result<Vec<SideResult>, Error> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let key = Digest::of_json(&(hand.identity(), &hand.cast.judge, arm, tasks));
        let mut folder = self
            .folder
            .join("runs")
            .join(format!("{label}-{}", key.short()));
        if hand.options.agent.kind == AgentKind::Absent && !folder.exists() {
            let runs = self.folder.join("runs");
            folder = released::grading_batch(&runs, &hand.cast, tasks).unwrap_or(folder);
        }
        let mut options = hand.options.clone();
        options.max_spend = self.cap_of(&folder, hand);
        let run = SideRun {
            arm,
            tasks,
            bundles: &self.bundles,
            folder: &folder,
        };
        let mut results = side_run(&self.titled(title), run, &options).await?;
        let cost = GenerationCost::from(&results.progress);
        let cost = if folder.join(SETTLED).exists() {
            cost.paid_earlier()
        } else {
            cost
        };
        self.spent.insert(folder, cost);
        let graded = tasks.iter().map(|task| results.graded.remove(&task.id));
        let graded = graded.collect::<Option<_>>();
        graded.ok_or_else(|| unfinished(results.progress, results.fault, title))
    }

    /// A whole run of those arms, with `trials` of each on each task.
    pub async fn compare(
        &mut self,
        hand: &ConfiguredAgent,
        (label, title): (&str, &str),
        prepared: Prepared,
        trials: u32,
    ) -> Result<StoredRun, Error> {
        let key = Digest::of_json(&(hand.identity(), &prepared.arms, &prepared.tasks, trials));
        let folder = self
            .folder
            .join("runs")
            .join(format!("{label}-{}", key.short()));
        let is_like_it = |other: &&PathBuf| {
            other
                .to_string_lossy()
                .rsplit_once('-')
                .is_some_and(|(start, _)| start.ends_with(&format!("/{label}")))
        };
        if let Some(other) = self
            .spent
            .keys()
            .find(is_like_it)
            .filter(|_| !folder.exists())
        {
            self.client.note(format!(
                "{} has other tasks, arms or trials, so this step is paid for again",
                other.display()
            ));
        }
        let mut options = hand.options.clone();
        // The margin is for the study to apply, so that another costs nothing.
        options.margin = DEFAULT_MARGIN;
        options.trials = trials;
        options.max_spend = self.cap_of(&folder, hand);
        let user = self.client.clone();
        let heading = self.with_spend(title);
        let client = self.client.with_listener(move |event| match event {
            Event::Stage { title, scripted } => user.tell(Event::Stage {
                title: &format!("{heading}: {title}"),
                scripted,
            }),
            other => user.tell(other),
        });
        let found = side_comparison(&client, prepared, &folder, &options).await?;
        let fault = found.fault.map(|fault| match fault.contains("ungraded") {
            true => format!(
                "{fault} (`skilltrial regrade {}` grades those)",
                folder.display()
            ),
            false => format!("over a fifth of an arm's trials met faults, such as {fault}"),
        });
        self.spent
            .insert(folder, GenerationCost::from(&found.progress));
        found
            .run
            .ok_or_else(|| unfinished(found.progress, fault, title))
    }

    /// What all other batches leave of the cap.
    fn cap_of(&self, batch: &Path, hand: &ConfiguredAgent) -> Option<Usd> {
        let others = self.cost_without(&[batch.to_owned()]);
        hand.options
            .max_spend
            .map(|cap| others.left_of(self.spent_before.left_of(cap)))
    }

    /// What `read` makes of each errand's workspace afterwards. Where it objects, an agent is told
    /// why and takes over, until the tries are used up.
    pub async fn ask<T>(
        &mut self,
        (label, title): (&str, &str),
        mut errands: Vec<SessionRequest>,
        read: impl Fn(&Self, usize, &SessionRequest) -> Result<T, String>,
    ) -> Result<Vec<Result<T, String>>, Error> {
        let mut answers = Vec::from_iter(errands.iter().map(|_| Err(String::new())));
        for attempt in 1..=TRIES {
            let mut places = Vec::new();
            let mut tasks = Vec::new();
            for (place, (errand, answer)) in errands.iter().zip(&answers).enumerate() {
                if let Err(problem) = answer {
                    places.push(place);
                    tasks.push(self.task_of(errand, (attempt > 1).then_some(problem))?);
                }
            }
            let title = match attempt {
                1 => title.to_owned(),
                _ => format!(
                    "{title}: asking again for {}",
                    counted(tasks.len(), "answer")
                ),
            };
            let results = self
                .run(
                    self.generator,
                    (&format!("{label}-{attempt}"), &title),
                    &tasks,
                )
                .await?;
            for (
                place,
                SideResult {
                    evidence, blobs, ..
                },
            ) in places.into_iter().zip(results)
            {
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
        Ok(answers
            .into_iter()
            .map(|answer| answer.map_err(given_up))
            .collect())
    }

    fn task_of(&self, errand: &SessionRequest, problem: Option<&String>) -> anyhow::Result<Task> {
        let prompt = problem.map_or(errand.prompt.clone(), |problem| {
            errand.prompt.again(problem)
        });
        Ok(Task {
            id: errand.id.clone(),
            cluster: errand.id.clone(),
            kind: TaskKind::Case,
            messages: vec![prompt.text()],
            image: errand
                .image
                .as_deref()
                .map(skilltrial_client::internal::full_image_name),
            workspace: Some(self.bundles.put_tree(&errand.workspace)?),
            ..Task::default()
        })
    }
}

/// A store that lasts as long as its folder.
pub(crate) fn scratch_store() -> Result<(Scratch, BlobStore), Problem> {
    let scratch = scratch()?;
    let store = BlobStore::scratch(&scratch.path().join("bundles"));
    let store = store.map_err(|error| Problem::unwritable(scratch.path(), error))?;
    Ok((scratch, store))
}
