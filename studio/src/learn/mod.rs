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

use course::Course;
pub use course::LearnOn;
pub use findings::{LearnedSet, Learning, MethodResult};
pub use method::Method;
pub use rounds::Round;
use rounds::{Class, Progress};
use skilltrial_bundle::{BlobStore, FolderReader, Links, Node, Scratch, Tree};
use skilltrial_client::{
    Client, Error, LEARNING_RECORD, LearningRecord, Prepared, RunOptions, arm_id, scratch,
};
use skilltrial_domain::{AgentKind, Arm, Digest, FORMAT_VERSION, Problem, Skill, SkillKind, Task};
use skilltrial_report::GenerationCost;

use crate::{
    Studied, Studio, StudyPlan,
    hand::Hand,
    sessions::{READING_OR_SOLVING, cents},
    stops::stopped,
    study::folder,
    task_folder::appear,
    workshop::{Workshop, hash_of, scratch_store},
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
struct School<'a> {
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a LearnOptions,
    courses: Vec<Course>,
    /// How many tasks no course has.
    unseen: usize,
    /// Each method's learner, and what is installed for it.
    learners: Vec<(Hand, Option<Skill>)>,
    tested: Hand,
    teacher: Hand,
    references: BTreeMap<String, Vec<Skill>>,
    folder: PathBuf,
    key: Digest,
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
        let school = School::new(&self.backstage, options, how)?;
        if !school.folder.join("runs").exists() {
            school.client.note(school.plan().sentence());
            school.check_ready().await?;
        }
        let _lock = folder::take(&school.folder, "learn", &school.key)?;
        let mut shop = Workshop::open(
            school.client,
            &school.teacher,
            &school.folder,
            GenerationCost::default(),
        )?;
        shop.bundles = school.bundles.clone();
        let learned = school.learn(&mut shop).await;
        let report = |learning: Learning| {
            let dossier = learning.dossier(shop.cost(), options);
            Ok(Studied::write("learn", learning, dossier, &school.folder)?)
        };
        learned.and_then(report).map_err(|error| stopped("`learn`", error, shop.cost()))
    }

    /// What [`Self::learn`] would take. It needs no key.
    pub fn plan_learning(
        &self,
        options: &RunOptions,
        how: &LearnOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(School::new(&self.backstage, options, how)?.plan())
    }
}

impl<'a> School<'a> {
    fn new(
        client: &'a Client,
        options: &'a RunOptions,
        how: &'a LearnOptions,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let (_scratch, bundles) = scratch_store()?;
        let tasks = client.read_chosen_tasks(options, &bundles)?;
        let courses = how.learn_on.courses(&tasks, options.seed.unwrap_or_default())?;
        let seen = Vec::from_iter(courses.iter().flat_map(|course| course.tasks.clone()));
        if seen.len() == tasks.len() {
            client.note("every task is learned on, so none is left to measure the skills on; --learn-on 30% keeps some back");
        }
        let learners = how.methods.iter().map(|method| learner(client, options, method, &bundles));
        let learners = learners.collect::<Result<Vec<_>, _>>()?;
        let tested = Hand::new(client, options, Task::default())?;
        let (mut teacher, mut references) = (tested.clone(), BTreeMap::new());
        if how.methods.contains(&Method::TeacherFeedback) {
            teacher =
                Hand::for_errands(client, options.of_generator(how.generator_agent.as_ref())?)?;
            let roots = options.tasks_dir.iter().flat_map(|folder| folder.ancestors().take(3));
            let usual =
                roots.map(|root| root.join(USUAL_REFERENCES)).find(|folder| folder.is_dir());
            if let Some(folder) = how.references.clone().or(usual) {
                references = client.read_skill_sets(&folder, &seen, &bundles)?;
            }
            if let Some(task) =
                seen.iter().find(|it| it.own_skills.is_empty() && !references.contains_key(&it.id))
            {
                client.note(format!("the teacher has no reference skills for some tasks, such as {}; --reference names a folder of them", task.id));
            }
        }
        let hands = Vec::from_iter(learners.iter().map(|(hand, aid)| (hand.identity(), aid)));
        let key = hash_of(&(
            (&how.methods, how.rounds, &how.learn_on),
            &seen,
            hands,
            (teacher.identity(), &tested.cast.judge),
            &references,
            (&options.image, &options.limits),
        ));
        let folder = options
            .out
            .clone()
            .unwrap_or_else(|| Path::new("results").join(format!("learn-{}", key.short())));
        folder::check(&folder, &key)?;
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
            key,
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
        let (sessions, trials) = (counts.map(|it| it[0] + it[2]), counts.map(|it| it[1]));
        let (learner, estimated_from) = self.tested.priced(self.options);
        let prices = [learner, self.teacher.priced(self.options).0]
            .map(|it| it.price_of(READING_OR_SOLVING));
        let estimate_usd = prices[0].zip(prices[1]).map(|(learner, teacher)| {
            counts.map(|[writes, tries, lessons]| {
                cents(learner * (writes + tries) as f64 + teacher * lessons as f64)
            })
        });
        let (paid, folder) = (estimate_usd != Some([0.0; 2]), self.folder.clone());
        StudyPlan {
            format_version: FORMAT_VERSION,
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
        let prepared =
            |tasks| Prepared { arms: vec![Arm::baseline()], tasks, bundles: self.bundles.clone() };
        let sessions = self.seen().map(|task| {
            course::session(
                (task, self.options.limits.timeout_sec),
                "Check.".to_owned(),
                &Tree::default(),
                &self.bundles,
            )
        });
        let sessions = sessions.collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::from)?;
        let mut checked = BTreeSet::new();
        for (hand, _) in self.learners.iter().filter(|(hand, _)| checked.insert(hand.identity())) {
            self.client.check_prepared(prepared(sessions.clone()), &hand.options).await?;
        }
        if self.how.methods.contains(&Method::TeacherFeedback) {
            self.client
                .check_prepared(prepared(self.seen().cloned().collect()), &self.tested.options)
                .await?;
            self.teacher.check_ready(self.client).await?;
        }
        Ok(())
    }

    async fn learn(&self, shop: &mut Workshop<'_>) -> Result<Learning, Error> {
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
            let (earlier, folder) = (shop.batches(), self.folder.join("rounds").join(&config));
            let mut class = Class {
                shop,
                method,
                hands: [hand, &self.tested],
                aid: aid.clone(),
                references: &self.references,
                folder,
            };
            let all = class.teach(&self.courses, method.rounds(self.how.rounds)).await?;
            let mut record = LearningRecord::default();
            (record.format_version, record.cost) = (FORMAT_VERSION, shop.cost_without(&earlier));
            (record.method, record.learner) = (method.name().to_owned(), hand.name());
            record.learned_on = self.seen().map(|task| task.id.clone()).collect();
            let folder = self.put(&config, &record, &all)?;
            let set = |(course, progress): (&Course, Progress)| LearnedSet {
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
            methods.push(MethodResult { method: record.method, folder, sets, cost: record.cost });
        }
        let learned_on = self.seen().map(|task| task.id.clone()).collect();
        Ok(Learning { learner: self.tested.name(), learned_on, unseen: self.unseen, methods })
    }

    /// A method's folder, if it has any skill. One that is there may have been edited, and stays.
    fn put(
        &self,
        config: &str,
        record: &LearningRecord,
        all: &[Progress],
    ) -> Result<Option<PathBuf>, Problem> {
        let (mut files, folder) = (Tree::default(), self.folder.join("skills").join(config));
        for (course, progress) in self.courses.iter().zip(all).filter(|(_, it)| it.set.is_some()) {
            files.overlay(&progress.files.under(&course.name));
        }
        if files.is_empty() {
            return Ok(None);
        }
        files.insert(LEARNING_RECORD, Node::file(format!("{:#}\n", serde_json::json!(record))));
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
) -> Result<(Hand, Option<Skill>), Problem> {
    let (mut options, mut aid) = (options.clone(), None);
    options.judge = Some("none".to_owned());
    match method {
        Method::SkillCreator => {
            let (scratch, guide) =
                (scratch()?, Tree::from_iter([("skill-authoring/SKILL.md", Node::file(GUIDE))]));
            let folder = scratch.path().join("guide");
            guide.write_all(&folder).map_err(|error| Problem::unwritable(&folder, error))?;
            aid = client.read_skill_set(&folder, bundles)?;
        }
        Method::Command { script, files, .. } => {
            (options.agent.kind, options.agent.version, options.agent_bin) =
                (AgentKind::Command(script.clone()), None, None);
            if let Some(folder) = files {
                let is_hidden = |path: &Path| {
                    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
                };
                let files = FolderReader { links: Links::Follow, only: &[], withheld: &is_hidden }
                    .read(folder)?;
                let bundle = Some(
                    bundles.put_tree(&files).map_err(|error| Problem::unreadable(folder, error))?,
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
    Ok((Hand::new(client, &options, Task::default())?, aid))
}

fn check(options: &RunOptions, how: &LearnOptions) -> Result<(), Problem> {
    let names =
        BTreeSet::from_iter(how.methods.iter().map(|method| arm_id(method.name()).to_lowercase()));
    let (cause, remedy) = if names.is_empty()
        || names.len() < how.methods.len()
        || names.iter().any(|it| it.is_empty())
    {
        ("each method needs a name of its own", "name each once".to_owned())
    } else if how.methods.iter().any(|method| arm_id(method.name()) != method.name()) {
        ("a method's name can't be a folder's", "use letters, digits and single dashes".to_owned())
    } else if how.rounds.is_some_and(|rounds| !(1..=MAX_ROUNDS).contains(&rounds)) {
        ("the number of rounds is out of range", format!("give --rounds 1 to {MAX_ROUNDS}"))
    } else if options.agent.kind == AgentKind::Oracle {
        ("the oracle learns nothing", "choose another --agent".to_owned())
    } else if options.tasks_dir.is_none()
        && [&options.tasks, &options.tags, &options.suites].iter().all(|it| it.is_empty())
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
