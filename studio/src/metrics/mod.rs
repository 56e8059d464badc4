//! Scores a finished run's skills and trajectories as SkillLearnBench does, from its stored evidence.

mod columns;
mod key_points;
mod outputs;
mod rating;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

pub use columns::Mean;
use columns::{Ledger, counts};
use key_points::KeyPoints;
use rating::{KINDS, Questions, answers};
use serde::Serialize;
use serde_json::json;
use skilltrial_bundle::BlobStore;
use skilltrial_client::{Error, FinishedRun, RunOptions, StoredRun, internal::arm_id};
use skilltrial_domain::{AgentKind, Arm, Problem, RunSpec, Task, Usd, format};
use skilltrial_report::{GenerationCost, Row};

use crate::{
    Studied, Studio, StudyPlan,
    batches::{BatchRunner, SessionRequest},
    hand::ConfiguredAgent,
    prompt::abridged,
    sessions::{ASSUMED, RATING, cents},
    skill_text::SkillText,
    stops::stopped,
    study::folder,
};

/// In the run's folder.
const FOLDER: &str = "metrics";

/// In that, a folder for each rater with its sessions, its answers and the key points that it drew.
const RATERS: &str = "raters";

/// Where SkillLearnBench keeps its key points, beside its tasks.
const USUAL_KEY_POINTS: &str = "eval_keypoints";

/// Where a run's key points come from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MetricsOptions {
    /// A folder of them. Unset: SkillLearnBench's, if that is beside the run's tasks.
    pub key_points: Option<PathBuf>,
    /// The arm whose skills and passed trials give them, for tasks that have none.
    pub draw_from: Option<String>,
}

/// A run in SkillLearnBench's terms.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metrics {
    /// Each arm, in the run's order.
    pub arms: Vec<ArmMetrics>,
    /// The agent and model that labelled and rated, if any did.
    pub rater: Option<String>,
    /// The arm from which key points were drawn.
    pub drawn_from: Option<String>,
    /// How many tasks have no key points.
    pub without_key_points: usize,
    /// How many questions got no usable answer. They are in no figure.
    pub unrated: usize,
    /// Whether the run lacks trials, or lost too many to faults.
    pub incomplete: bool,
}

/// One row of `report.csv`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ArmMetrics {
    /// The arm.
    pub arm: String,
    /// What learning its skills cost, where that is known.
    pub learning_usd: Option<f64>,
    /// The columns that have a figure.
    pub columns: BTreeMap<&'static str, Mean>,
}

/// A run with all that it stored.
struct Evidence {
    run: StoredRun,
    spec: RunSpec,
    bundles: BlobStore,
    /// By task id.
    points: BTreeMap<String, KeyPoints>,
}

impl Studio {
    /// Writes `report.csv` and `metrics/` into the run's folder. No trial runs again. The rater is
    /// [`RunOptions::judge`]; with `none`, only the counts are given, for free.
    pub async fn metrics(
        &self,
        run: &Path,
        options: &RunOptions,
        how: &MetricsOptions,
    ) -> Result<Studied<Metrics>, Error> {
        let mut evidence = Evidence::read(run, how)?;
        let rater = self.rater(options, how)?;
        let place = evidence.run.folder().join(FOLDER);
        let mut ledgers = evidence.counts();
        let mut cost = GenerationCost::default();
        let mut unrated = 0;
        let _lock = folder::lock(&place)?;
        let lacked = evidence.lacking().count();
        if let Some(rater) = &rater {
            self.backstage.note(evidence.plan(rater, how)?.sentence());
            let own = place.join(RATERS).join(rater.identity().short());
            let mut runner = BatchRunner::open(&self.backstage, rater, &own, cost)?;
            runner.count_earlier_batches();
            let rated = evidence.rate(&mut runner, how, &mut ledgers).await;
            cost = runner.cost();
            unrated = rated.map_err(|error| stopped("`metrics`", error, cost))?;
        }
        let arm = |(arm, ledger): (&Arm, Ledger)| ArmMetrics {
            arm: arm.id.clone(),
            learning_usd: arm.learning_cost.map(Usd::dollars),
            columns: ledger.means(),
        };
        let summary = evidence.run.summary(None);
        let metrics = Metrics {
            arms: evidence.spec.arms.iter().zip(ledgers).map(arm).collect(),
            rater: rater.as_ref().map(ConfiguredAgent::name),
            drawn_from: how
                .draw_from
                .clone()
                .filter(|_| evidence.lacking().count() < lacked),
            without_key_points: evidence.lacking().count(),
            unrated,
            incomplete: !summary.is_sound(),
        };
        let dossier = metrics.dossier(&summary, cost);
        metrics.write_csv(evidence.run.folder(), &place, dossier.cost.scripted)?;
        Ok(Studied::write("metrics", metrics, dossier, &place)?)
    }

    /// Gives a run of skill sets the free part of its metrics, and keeps any run's from going stale.
    pub async fn update_counts(&self, run: &FinishedRun) {
        let place = run.folder.join(FOLDER);
        if place.join(RATERS).exists() {
            return self.client.note(
                "`skilltrial metrics` brings report.csv up to date, and pays only for new ratings",
            );
        }
        if place.exists() || (run.is_sound && run.has_skill_sets) {
            let mut options = RunOptions::default();
            options.judge = Some("none".to_owned());
            self.client.note(match self.metrics(&run.folder, &options, &MetricsOptions::default()).await {
                Ok(_) => "report.csv and metrics/index.html have the counts; `skilltrial metrics` adds a model's ratings".to_owned(),
                Err(error) => format!("report.csv was not written: {error}"),
            });
        }
    }

    /// What [`Self::metrics`] would take. It needs no key.
    pub fn plan_metrics(
        &self,
        run: &Path,
        options: &RunOptions,
        how: &MetricsOptions,
    ) -> Result<StudyPlan, Problem> {
        let evidence = Evidence::read(run, how)?;
        let rater = self
            .rater(options, how)?
            .ok_or_else(|| Problem::new("with no judge it is free", "leave out --dry-run"))?;
        evidence.plan(&rater, how)
    }

    /// The judge, in the lightest agent that can ask it.
    fn rater(
        &self,
        options: &RunOptions,
        how: &MetricsOptions,
    ) -> Result<Option<ConfiguredAgent>, Problem> {
        let judge = options
            .judge
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.eq_ignore_ascii_case("auto"));
        if judge.is_some_and(|name| name.eq_ignore_ascii_case("none")) {
            return match how.draw_from {
                Some(_) => Err(Problem::new(
                    "only a model can draw key points",
                    "name one with --judge",
                )),
                None => Ok(None),
            };
        }
        let family = judge.map(|name| {
            name.split_once(':')
                .map_or("claude", |it| it.0)
                .to_lowercase()
        });
        let mut options = options.clone();
        options.generator_model = judge.map(str::to_owned);
        options.base_url = options.judge_base_url.take();
        options.provider = family
            .clone()
            .filter(|it| !["claude", "scripted"].contains(&&**it));
        options.agent.kind = if family.as_deref() == Some("claude") {
            AgentKind::ClaudeCode
        } else {
            AgentKind::Builtin
        };
        ConfiguredAgent::for_errands(options.of_generator(Some(&options.agent.kind))?).map(Some)
    }
}

impl Evidence {
    fn read(path: &Path, how: &MetricsOptions) -> Result<Self, Problem> {
        let run = StoredRun::open(path)?;
        let (spec, bundles) = run.stored_spec()?;
        if let Some(arm) = how
            .draw_from
            .as_ref()
            .filter(|id| spec.arms.iter().all(|arm| arm.id != **id))
        {
            let arms = Vec::from_iter(spec.arms.iter().map(|arm| &*arm.id)).join(", ");
            return Err(Problem::at(
                path,
                format!("has no arm `{arm}`"),
                format!("choose from {arms}"),
            ));
        }
        let tasks_dir = run.tasks_dir();
        let roots = tasks_dir
            .iter()
            .flat_map(|folder| folder.ancestors().take(4));
        let usual = roots
            .map(|root| root.join(USUAL_KEY_POINTS))
            .find(|folder| folder.is_dir());
        let mut points = BTreeMap::new();
        for root in how.key_points.iter().chain(&usual).take(1) {
            for task in &spec.tasks {
                points.insert(task.id.clone(), KeyPoints::read(root, task)?);
            }
        }
        let evidence = Self {
            run,
            spec,
            bundles,
            points,
        };
        match how
            .key_points
            .as_ref()
            .filter(|_| evidence.lacking().count() == evidence.spec.tasks.len())
        {
            Some(root) => Err(Problem::at(
                root,
                "has no key points for the run's tasks",
                "docs/learning.md shows the folder's layout",
            )),
            None => Ok(evidence),
        }
    }

    fn lacking(&self) -> impl Iterator<Item = &Task> {
        self.spec.tasks.iter().filter(|task| {
            self.points
                .get(&task.id)
                .is_none_or(|it| *it == KeyPoints::default())
        })
    }

    /// Each graded trial, with its arm's place and its task, in a fixed order.
    fn trials(&self) -> Vec<(usize, &Task, &Row)> {
        let tasks = BTreeMap::from_iter(self.spec.tasks.iter().map(|task| (&task.id, task)));
        let placed = self
            .run
            .rows()
            .iter()
            .filter(|row| !row.is_fault())
            .filter_map(|row| {
                Some((
                    self.spec.arms.iter().position(|arm| arm.id == row.skill)?,
                    *tasks.get(&row.task)?,
                    row,
                ))
            });
        let mut trials = Vec::from_iter(placed);
        trials.sort_by_key(|(arm, task, row)| (*arm, &task.id, row.trial));
        trials
    }

    fn counts(&self) -> Vec<Ledger> {
        let mut ledgers = Vec::from_iter(self.spec.arms.iter().map(|_| Ledger::default()));
        let view = self.run.viewer();
        let shows_calls = !matches!(self.spec.agent.kind, AgentKind::Command(_));
        for (arm, task, row) in self.trials() {
            let calls = view(row)
                .transcript
                .filter(|_| shows_calls)
                .map(|it| it.tool_calls().count());
            ledgers[arm].add(
                &task.cluster,
                &counts(row, self.spec.arms[arm].skills_for(&task.id), calls),
            );
        }
        ledgers
    }

    /// A set that is absent covers nothing, and goes into `ledgers` at once.
    fn questions(&self, ledgers: &mut [Ledger]) -> io::Result<Questions> {
        let mut questions = Questions::default();
        let view = self.run.viewer();
        for (place, arm) in self
            .spec
            .arms
            .iter()
            .enumerate()
            .filter(|(_, arm)| arm.all_skills().next().is_some())
        {
            let mut rated = BTreeSet::new();
            for task in &self.spec.tasks {
                let skills = arm.skills_for(&task.id);
                if rated.insert((
                    &task.cluster,
                    Vec::from_iter(skills.iter().map(|it| &it.bundle)),
                )) {
                    questions.on_each_skill((place, task), skills, &self.bundles)?;
                }
                match self
                    .points
                    .get(&task.id)
                    .and_then(|it| it.skill.as_ref())
                    .filter(|it| !it.is_empty())
                {
                    Some(_) if skills.is_empty() => {
                        ledgers[place].add(&task.cluster, &vec![("coverage".to_owned(), 0.0)])
                    }
                    Some(points) => questions.on_coverage(
                        (place, task),
                        &SkillText::read(skills, &self.bundles)?,
                        points,
                    )?,
                    None => {}
                }
            }
        }
        for (arm, task, row) in self.trials() {
            let points = self
                .points
                .get(&task.id)
                .filter(|it| it.trajectory.is_some());
            if let Some((points, transcript)) =
                points.and_then(|it| Some((it, view(row).transcript?)))
            {
                questions.on_trajectory((arm, task), &transcript.trace(|_| true), points)?;
            }
        }
        Ok(questions)
    }

    fn plan(&self, rater: &ConfiguredAgent, how: &MetricsOptions) -> Result<StudyPlan, Problem> {
        let known = self
            .questions(&mut self.counts())
            .map_err(|error| Problem::unreadable(self.run.folder(), error))?
            .0
            .len();
        let drawn = self.lacking().count() * usize::from(how.draw_from.is_some());
        let following = drawn * self.spec.arms.len() * (1 + self.spec.rounds as usize);
        let sessions = [known + drawn, known + drawn + following].map(|count| count as u64);
        let price = rater.price_of(RATING);
        Ok(StudyPlan {
            format_version: format::PRINTED,
            sections: Vec::new(),
            trials: [0; 2],
            sessions,
            paid: price != Some(0.0),
            estimate_usd: price.map(|price| sessions.map(|count| cents(price * count as f64))),
            estimated_from: ASSUMED.to_owned(),
            folder: self.run.folder().join(FOLDER),
        })
    }

    /// Returns how many questions went unanswered.
    async fn rate(
        &mut self,
        runner: &mut BatchRunner<'_>,
        how: &MetricsOptions,
        ledgers: &mut [Ledger],
    ) -> Result<usize, Error> {
        if let Some(arm) = &how.draw_from {
            self.draw(runner, arm).await?;
        }
        let mut questions = Vec::from_iter(
            self.questions(ledgers)
                .map_err(anyhow::Error::from)?
                .0
                .into_values(),
        );
        let mut unrated = 0;
        for (kind, name) in KINDS {
            let (errands, places): (Vec<_>, Vec<_>) = questions
                .extract_if(.., |(errand, _)| errand.prompt.schema == kind)
                .unzip();
            let answers = answers(runner, name, errands).await?;
            for (answer, places) in answers.into_iter().zip(places) {
                match answer {
                    Some(readings) => places
                        .iter()
                        .for_each(|(arm, cluster)| ledgers[*arm].add(cluster, &readings)),
                    None => unrated += 1,
                }
            }
        }
        Ok(unrated)
    }

    /// Gives the tasks that have no key points those of a reference arm.
    async fn draw(&mut self, runner: &mut BatchRunner<'_>, reference: &str) -> Result<(), Error> {
        let mut tasks = Vec::new();
        let mut errands = Vec::new();
        for task in self.lacking() {
            let arm = self
                .spec
                .arms
                .iter()
                .find(|arm| arm.id == reference)
                .expect("it was checked");
            let passed = self
                .run
                .rows()
                .iter()
                .filter(|row| row.pass && row.skill == arm.id && row.task == task.id);
            let transcript = passed
                .min_by_key(|row| row.trial)
                .and_then(|row| self.run.viewer()(row).transcript);
            let skills = SkillText::read(arm.skills_for(&task.id), &self.bundles)
                .map_err(anyhow::Error::from)?;
            if transcript.is_some() || !skills.is_empty() {
                let more = json!({"task": task.id, "transcript": transcript.map(|it| abridged(&it.trace(|_| true)))});
                errands.push(
                    rating::errand("metrics/key-points", task, &skills, more)
                        .map_err(anyhow::Error::from)?,
                );
                tasks.push(task.clone());
            }
        }
        let read = |_: &BatchRunner, _, errand: &SessionRequest| {
            errand.prompt.read_reply::<KeyPoints>(&errand.workspace)
        };
        let answers = runner
            .ask(("key-points", "drawing key points"), errands, read)
            .await?;
        let root = runner.folder.join("key-points").join(arm_id(reference));
        for (task, answer) in tasks.iter().zip(answers) {
            answer
                .unwrap_or_default()
                .write(&root, task, runner.cost().scripted)?;
            self.points
                .insert(task.id.clone(), KeyPoints::read(&root, task)?);
        }
        Ok(())
    }
}
