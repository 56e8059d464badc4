//! Has an agent learn skills from tasks, by several methods.

mod course;
mod findings;
mod method;
mod rounds;
mod teacher;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub use course::LearnOn;
use course::TaskGroup;
pub use findings::{LearnedSet, Learning, MethodResult};
pub use method::Method;
pub use rounds::Round;
use rounds::{Class, Progress};
use skilltrial_bundle::{BlobStore, FolderReader, Links, Node, Scratch, Tree};
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{
        LEARNING_RECORD, LearningRecord, Prepared, arm_id, check_prepared, read_chosen_tasks,
        read_skill_set, read_skill_sets, scratch,
    },
};
use skilltrial_domain::{AgentKind, Arm, Digest, Problem, Skill, SkillKind, Task, format};
use skilltrial_report::GenerationCost;

use crate::{
    Studied, Studio, StudyPlan,
    batches::{BatchRunner, scratch_store},
    hand::ConfiguredAgent,
    released::ReleasedKeys,
    sessions::{READING_OR_SOLVING, cents},
    stops::stopped,
    study::folder::StudyFolder,
    task_folder::appear,
};

/// The most rounds of one method.
pub const MAX_ROUNDS: u32 = 20;

const GUIDE: &str = include_str!("../../prompts/learn/guide.md");

/// Where SkillLearnBench keeps its reference skills.
const USUAL_REFERENCES: &str = "skills/human_authored";

/// How skills are learned. The learner is the run's agent, and the teacher its generator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LearnOptions {
    /// Each gives a folder of skill sets.
    pub methods: Vec<Method>,
    /// The rounds of the methods that have several. Unset: each one's usual number.
    pub rounds: Option<u32>,
    /// The tasks that are learned on.
    pub learn_on: LearnOn,
    /// A folder with a set of reference skills for each task, for the teacher. Unset: SkillLearnBench's
    /// beside the tasks, or those that a task ships with.
    pub references: Option<PathBuf>,
    /// The teacher's agent. Unset: the learner's, if it can ask the generator's model.
    pub generator_agent: Option<AgentKind>,
}

impl Default for LearnOptions {
    fn default() -> Self {
        Self {
            methods: vec![Method::OneShot],
            rounds: None,
            learn_on: LearnOn::default(),
            references: None,
            generator_agent: None,
        }
    }
}

/// All that is read before anything is spent.
struct LearningRun<'a> {
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a LearnOptions,
    courses: Vec<TaskGroup>,
    /// How many tasks no course has.
    unseen: usize,
    /// Each method's learner, and what is installed for it.
    learners: Vec<(ConfiguredAgent, Option<Skill>)>,
    tested: ConfiguredAgent,
    teacher: ConfiguredAgent,
    references: BTreeMap<String, Vec<Skill>>,
    folder: PathBuf,
    place: StudyFolder,
    bundles: BlobStore,
    _scratch: Scratch,
}

impl Studio {
    /// Learns skills from the tasks of `options`, into `skills/<config>/<task>/` of a study's folder.
    pub async fn learn(
        &self,
        options: &RunOptions,
        how: &LearnOptions,
    ) -> Result<Studied<Learning>, Error> {
        let learning_run = LearningRun::new(&self.backstage, options, how)?;
        if !learning_run.folder.join("runs").exists() {
            learning_run.client.note(learning_run.plan().sentence());
            learning_run.check_ready().await?;
        }
        let _lock = learning_run.place.take()?;
        let mut runner = BatchRunner::open(
            learning_run.client,
            &learning_run.teacher,
            &learning_run.folder,
            GenerationCost::default(),
        )?;
        runner.bundles = learning_run.bundles.clone();
        let learned = learning_run.learn(&mut runner).await;
        let report = |learning: Learning| {
            let dossier = learning.dossier(runner.cost(), options);
            Ok(Studied::write(
                "learn",
                learning,
                dossier,
                &learning_run.folder,
            )?)
        };
        learned
            .and_then(report)
            .map_err(|error| stopped("`learn`", error, runner.cost()))
    }

    /// What [`Self::learn`] would take. It needs no key.
    pub fn plan_learning(
        &self,
        options: &RunOptions,
        how: &LearnOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(LearningRun::new(&self.backstage, options, how)?.plan())
    }
}

impl<'a> LearningRun<'a> {
    fn new(
        client: &'a Client,
        options: &'a RunOptions,
        how: &'a LearnOptions,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let (_scratch, bundles) = scratch_store()?;
        let tasks = read_chosen_tasks(client, options, &bundles)?;
        let courses = how
            .learn_on
            .courses(&tasks, options.seed.unwrap_or_default())?;
        let seen = Vec::from_iter(courses.iter().flat_map(|course| course.tasks.clone()));
        if seen.len() == tasks.len() {
            client.note("every task is learned on, so none is left to measure the skills on; --learn-on 30% keeps some back");
        }
        let learners = how
            .methods
            .iter()
            .map(|method| learner(client, options, method, &bundles));
        let learners = learners.collect::<Result<Vec<_>, _>>()?;
        let tested = ConfiguredAgent::new(options, Task::default())?;
        let mut teacher = tested.clone();
        let mut references = BTreeMap::new();
        if how.methods.contains(&Method::TeacherFeedback) {
            teacher =
                ConfiguredAgent::for_errands(options.of_generator(how.generator_agent.as_ref())?)?;
            let roots = options
                .tasks_dir
                .iter()
                .flat_map(|folder| folder.ancestors().take(3));
            let usual = roots
                .map(|root| root.join(USUAL_REFERENCES))
                .find(|folder| folder.is_dir());
            if let Some(folder) = how.references.clone().or(usual) {
                references = read_skill_sets(client, &folder, &seen, &bundles)?;
            }
            if let Some(task) = seen
                .iter()
                .find(|it| it.own_skills.is_empty() && !references.contains_key(&it.id))
            {
                client.note(format!("the teacher has no reference skills for some tasks, such as {}; --reference names a folder of them", task.id));
            }
        }
        let flags = (&how.methods, how.rounds, &how.learn_on);
        let released = ReleasedKeys::new(options, |limits| {
            let learners: Vec<_> = learners
                .iter()
                .map(|(learner, aid)| (learner.identity(), aid))
                .collect();
            let others = (teacher.identity(), &tested.cast.judge);
            Digest::of_json(&(
                flags,
                &seen,
                learners,
                others,
                &references,
                (&options.image, limits),
            ))
        });
        let aids: Vec<_> = learners.iter().map(|(_, aid)| aid).collect();
        let place = StudyFolder::choose(
            "learn",
            "learn",
            Digest::of_json(&(flags, &seen, aids, &references)),
            &[("tested", &tested), ("writer", &teacher)],
            released,
            options,
        )?;
        let folder = place.path.clone();
        let unseen = tasks.len() - seen.len();
        Ok(Self {
            client,
            options,
            how,
            courses,
            unseen,
            learners,
            tested,
            teacher,
            references,
            folder,
            place,
            bundles,
            _scratch,
        })
    }

    fn seen(&self) -> impl Iterator<Item = &Task> {
        self.courses.iter().flat_map(|course| &course.tasks)
    }

    fn plan(&self) -> StudyPlan {
        let tasks = self.seen().count() as u64;
        // The fewest and the most sessions of the learner, of its trials and of the teacher.
        let mut counts = [[0; 3]; 2];
        for method in &self.how.methods {
            let rounds = u64::from(method.rounds(self.how.rounds));
            let each = match method {
                Method::TeacherFeedback => {
                    [[1, 1.min(rounds - 1), 0], [rounds, rounds - 1, rounds - 1]]
                }
                _ => [[rounds, 0, 0]; 2],
            };
            counts =
                [0, 1].map(|end| [0, 1, 2].map(|role| counts[end][role] + tasks * each[end][role]));
        }
        let sessions = counts.map(|it| it[0] + it[2]);
        let trials = counts.map(|it| it[1]);
        let (learner, estimated_from) = self.tested.priced(self.options);
        let prices = [learner, self.teacher.priced(self.options).0]
            .map(|it| it.price_of(READING_OR_SOLVING));
        let estimate_usd = prices[0].zip(prices[1]).map(|(learner, teacher)| {
            counts.map(|[writes, tries, lessons]| {
                cents(learner * (writes + tries) as f64 + teacher * lessons as f64)
            })
        });
        let paid = estimate_usd != Some([0.0; 2]);
        let folder = self.folder.clone();
        StudyPlan {
            format_version: format::PRINTED,
            sections: Vec::new(),
            trials,
            sessions,
            paid,
            estimate_usd,
            estimated_from,
            folder,
        }
    }

    /// A later method's agent, images and verifiers must be sound before the first method is paid for.
    async fn check_ready(&self) -> Result<(), Error> {
        let prepared = |tasks| Prepared {
            arms: vec![Arm::baseline()],
            tasks,
            bundles: self.bundles.clone(),
        };
        let sessions = self.seen().map(|task| {
            course::session(
                (task, self.options.limits.timeout_sec),
                "Check.".to_owned(),
                &Tree::default(),
                &self.bundles,
            )
        });
        let sessions = sessions
            .collect::<Result<Vec<_>, _>>()
            .map_err(anyhow::Error::from)?;
        let mut checked = BTreeSet::new();
        for (hand, _) in self
            .learners
            .iter()
            .filter(|(hand, _)| checked.insert(hand.identity()))
        {
            check_prepared(self.client, prepared(sessions.clone()), &hand.options).await?;
        }
        if self.how.methods.contains(&Method::TeacherFeedback) {
            check_prepared(
                self.client,
                prepared(self.seen().cloned().collect()),
                &self.tested.options,
            )
            .await?;
            self.teacher.check_ready(self.client).await?;
        }
        Ok(())
    }

    async fn learn(&self, runner: &mut BatchRunner<'_>) -> Result<Learning, Error> {
        let mut methods = Vec::new();
        for (method, (hand, aid)) in self.how.methods.iter().zip(&self.learners) {
            let model = if hand.is_scripted() {
                Some("scripted")
            } else {
                hand.cast.agent.model.as_deref()
            };
            let config = arm_id(&format!(
                "{}-{}",
                method.name(),
                model.unwrap_or(hand.cast.agent.kind.name())
            ));
            let earlier = runner.batches();
            let folder = self.folder.join("rounds").join(&config);
            let mut class = Class {
                runner,
                method,
                hands: [hand, &self.tested],
                aid: aid.clone(),
                references: &self.references,
                folder,
            };
            let all = class
                .teach(&self.courses, method.rounds(self.how.rounds))
                .await?;
            let mut record = LearningRecord::default();
            record.format_version = format::LEARNING_RECORD;
            record.cost = runner.cost_without(&earlier);
            record.method = method.name().to_owned();
            record.learner = hand.name();
            record.learned_on = self.seen().map(|task| task.id.clone()).collect();
            let folder = self.put(&config, &record, &all)?;
            let set = |(course, progress): (&TaskGroup, Progress)| LearnedSet {
                name: course.name.clone(),
                skills: progress
                    .set
                    .iter()
                    .flat_map(|set| &set.folders)
                    .map(|it| it.name.clone())
                    .collect(),
                rounds: progress.rounds,
            };
            let sets = self.courses.iter().zip(all).map(set).collect();
            methods.push(MethodResult {
                method: record.method,
                folder,
                sets,
                cost: record.cost,
            });
        }
        let learned_on = self.seen().map(|task| task.id.clone()).collect();
        Ok(Learning {
            learner: self.tested.name(),
            learned_on,
            unseen: self.unseen,
            methods,
        })
    }

    /// A method's folder, if it has any skill. One that is there may have been edited, and stays.
    fn put(
        &self,
        config: &str,
        record: &LearningRecord,
        all: &[Progress],
    ) -> Result<Option<PathBuf>, Problem> {
        let mut files = Tree::default();
        let folder = self.folder.join("skills").join(config);
        for (course, progress) in self
            .courses
            .iter()
            .zip(all)
            .filter(|(_, it)| it.set.is_some())
        {
            files.overlay(&progress.files.under(&course.name));
        }
        if files.is_empty() {
            return Ok(None);
        }
        files.insert(
            LEARNING_RECORD,
            Node::file(format!("{:#}\n", serde_json::json!(record))),
        );
        if !folder.exists() {
            appear(&files, &folder).map_err(|error| Problem::unwritable(&folder, error))?;
        }
        Ok(Some(folder))
    }
}

fn learner(
    client: &Client,
    options: &RunOptions,
    method: &Method,
    bundles: &BlobStore,
) -> Result<(ConfiguredAgent, Option<Skill>), Problem> {
    let mut options = options.clone();
    let mut aid = None;
    options.judge = Some("none".to_owned());
    match method {
        Method::SkillCreator => {
            let scratch = scratch()?;
            let guide = Tree::from_iter([("skill-authoring/SKILL.md", Node::file(GUIDE))]);
            let folder = scratch.path().join("guide");
            guide
                .write_all(&folder)
                .map_err(|error| Problem::unwritable(&folder, error))?;
            aid = read_skill_set(client, &folder, bundles)?;
        }
        Method::Command { script, files, .. } => {
            options.agent.kind = AgentKind::Command(script.clone());
            options.agent.version = None;
            options.agent_bin = None;
            if let Some(folder) = files {
                let is_hidden = |path: &Path| {
                    path.file_name()
                        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
                };
                let files = FolderReader {
                    links: Links::Follow,
                    only: &[],
                    withheld: &is_hidden,
                }
                .read(folder)?;
                let bundle = Some(
                    bundles
                        .put_tree(&files)
                        .map_err(|error| Problem::unreadable(folder, error))?,
                );
                aid = Some(Skill {
                    id: "method".to_owned(),
                    kind: SkillKind::SkillsDir,
                    bundle,
                    ..Skill::default()
                });
            }
        }
        _ => {}
    }
    Ok((ConfiguredAgent::new(&options, Task::default())?, aid))
}

fn check(options: &RunOptions, how: &LearnOptions) -> Result<(), Problem> {
    let names = BTreeSet::from_iter(
        how.methods
            .iter()
            .map(|method| arm_id(method.name()).to_lowercase()),
    );
    let (cause, remedy) = if names.is_empty()
        || names.len() < how.methods.len()
        || names.iter().any(|it| it.is_empty())
    {
        (
            "each method needs a name of its own",
            "name each once".to_owned(),
        )
    } else if how
        .methods
        .iter()
        .any(|method| arm_id(method.name()) != method.name())
    {
        (
            "a method's name can't be a folder's",
            "use letters, digits and single dashes".to_owned(),
        )
    } else if how
        .rounds
        .is_some_and(|rounds| !(1..=MAX_ROUNDS).contains(&rounds))
    {
        (
            "the number of rounds is out of range",
            format!("give --rounds 1 to {MAX_ROUNDS}"),
        )
    } else if options.agent.kind == AgentKind::Oracle {
        (
            "the oracle learns nothing",
            "choose another --agent".to_owned(),
        )
    } else if options.tasks_dir.is_none()
        && [&options.tasks, &options.tags, &options.suites]
            .iter()
            .all(|it| it.is_empty())
    {
        (
            "skills are learned from tasks, and none is named",
            "give --tasks-dir or --suite".to_owned(),
        )
    } else {
        return Ok(());
    };
    Err(Problem::new(cause, remedy))
}
