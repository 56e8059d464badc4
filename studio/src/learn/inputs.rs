//! All that `learn` reads before it spends anything.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use skilltrial_bundle::{BlobStore, FolderReader, Links, Node, Scratch, Tree};
use skilltrial_client::{
    Client, RunOptions,
    internal::{
        arm_id, read_chosen_tasks, read_skill_set, read_skill_sets, scratch, scratch_store,
    },
};
use skilltrial_domain::{AgentKind, Digest, Problem, Skill, SkillKind, Task};

use super::{LearnOptions, MAX_ROUNDS, Method, groups::TaskGroup};
use crate::{
    agent::ConfiguredAgent,
    released::ReleasedKeys,
    study::{folder::StudyFolder, names_tasks},
};

const GUIDE: &str = include_str!("../../prompts/learn/guide.md");

/// Where SkillLearnBench keeps its reference skills.
const USUAL_REFERENCES: &str = "skills/human_authored";

pub(super) struct LearningInputs<'a> {
    pub client: &'a Client,
    pub options: &'a RunOptions,
    pub how: &'a LearnOptions,
    pub groups: Vec<TaskGroup>,
    /// How many tasks no group has.
    pub unseen: usize,
    /// One for each method.
    pub learners: Vec<Learner>,
    pub tested: ConfiguredAgent,
    pub teacher: ConfiguredAgent,
    /// By task id.
    pub references: BTreeMap<String, Vec<Skill>>,
    pub folder: StudyFolder,
    pub bundles: BlobStore,
    _scratch: Scratch,
}

/// The agent that writes one method's skills.
pub(super) struct Learner {
    pub agent: ConfiguredAgent,
    /// What the method installs for it.
    pub skill: Option<Skill>,
}

impl<'a> LearningInputs<'a> {
    pub fn read(
        client: &'a Client,
        options: &'a RunOptions,
        how: &'a LearnOptions,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let (_scratch, bundles) = scratch_store()?;
        let tasks = read_chosen_tasks(client, options, &bundles)?;
        let groups = how
            .learn_on
            .groups(&tasks, options.seed.unwrap_or_default())?;
        let seen: Vec<_> = groups
            .iter()
            .flat_map(|group| group.tasks.clone())
            .collect();
        if seen.len() == tasks.len() {
            client.note("every task is learned on, so none is left to measure the skills on; --learn-on 30% keeps some back");
        }
        let mut learners = Vec::new();
        for method in &how.methods {
            learners.push(Learner::new(client, options, method, &bundles)?);
        }
        let tested = ConfiguredAgent::new(options, Task::default())?;
        let mut teacher = tested.clone();
        let mut references = BTreeMap::new();
        if how.methods.contains(&Method::TeacherFeedback) {
            teacher = ConfiguredAgent::new_generator(
                options.of_generator(how.generator_agent.as_ref())?,
            )?;
            references = read_references(client, options, how, &seen, &bundles)?;
        }

        // These tuples name stored folders, so their shape must not change.
        let flags = (&how.methods, how.rounds, &how.learn_on);
        let released = ReleasedKeys::new(options, |limits| {
            let learners: Vec<_> = learners
                .iter()
                .map(|learner| (learner.agent.identity(), &learner.skill))
                .collect();
            let others = (teacher.identity(), &tested.spec.judge);
            Digest::of_json(&(
                flags,
                &seen,
                learners,
                others,
                &references,
                (&options.image, limits),
            ))
        });
        let installed: Vec<_> = learners.iter().map(|learner| &learner.skill).collect();
        let folder = StudyFolder::choose(
            "learn",
            "learn",
            Digest::of_json(&(flags, &seen, installed, &references)),
            &[("tested", &tested), ("writer", &teacher)],
            released,
            options,
        )?;
        Ok(Self {
            client,
            options,
            how,
            groups,
            unseen: tasks.len() - seen.len(),
            learners,
            tested,
            teacher,
            references,
            folder,
            bundles,
            _scratch,
        })
    }

    /// The tasks that are learned on.
    pub fn seen(&self) -> impl Iterator<Item = &Task> {
        self.groups.iter().flat_map(|group| &group.tasks)
    }
}

impl Learner {
    fn new(
        client: &Client,
        options: &RunOptions,
        method: &Method,
        bundles: &BlobStore,
    ) -> Result<Self, Problem> {
        let mut options = options.clone();
        options.judge = Some("none".to_owned());
        let mut skill = None;
        match method {
            Method::SkillCreator => skill = read_guide(client, bundles)?,
            Method::Command { script, files, .. } => {
                options.agent.kind = AgentKind::Command(script.clone());
                options.agent.version = None;
                options.agent.effort = None;
                options.agent_bin = None;
                if let Some(folder) = files {
                    skill = Some(read_method_files(folder, bundles)?);
                }
            }
            _ => {}
        }
        Ok(Self {
            agent: ConfiguredAgent::new(&options, Task::default())?,
            skill,
        })
    }
}

/// Our skill on writing skills.
fn read_guide(client: &Client, bundles: &BlobStore) -> Result<Option<Skill>, Problem> {
    let scratch = scratch()?;
    let guide = Tree::from_iter([("skill-authoring/SKILL.md", Node::file(GUIDE))]);
    let folder = scratch.path().join("guide");
    guide
        .write_all(&folder)
        .map_err(|error| Problem::unwritable(&folder, error))?;
    read_skill_set(client, &folder, bundles)
}

fn read_method_files(folder: &Path, bundles: &BlobStore) -> Result<Skill, Problem> {
    let reader = FolderReader {
        links: Links::Follow,
        only: &[],
        withheld: &is_hidden,
    };
    let bundle = bundles
        .put_tree(&reader.read(folder)?)
        .map_err(|error| Problem::unreadable(folder, error))?;
    Ok(Skill {
        id: "method".to_owned(),
        kind: SkillKind::SkillsDir,
        bundle: Some(bundle),
        ..Skill::default()
    })
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn read_references(
    client: &Client,
    options: &RunOptions,
    how: &LearnOptions,
    tasks: &[Task],
    bundles: &BlobStore,
) -> Result<BTreeMap<String, Vec<Skill>>, Problem> {
    let usual = options
        .tasks_dir
        .iter()
        .flat_map(|folder| folder.ancestors().take(3))
        .map(|root| root.join(USUAL_REFERENCES))
        .find(|folder| folder.is_dir());
    let references = match how.references.clone().or(usual) {
        Some(folder) => read_skill_sets(client, &folder, tasks, bundles)?,
        None => BTreeMap::new(),
    };
    let without_reference = tasks
        .iter()
        .find(|task| task.own_skills.is_empty() && !references.contains_key(&task.id));
    if let Some(task) = without_reference {
        client.note(format!(
            "the teacher has no reference skills for some tasks, such as {}; --reference names a folder of them",
            task.id
        ));
    }
    Ok(references)
}

fn check(options: &RunOptions, how: &LearnOptions) -> Result<(), Problem> {
    let names: BTreeSet<_> = how
        .methods
        .iter()
        .map(|method| arm_id(method.name()).to_lowercase())
        .collect();
    if names.is_empty() || names.len() < how.methods.len() || names.contains("") {
        return Err(Problem::new(
            "each method needs a name of its own",
            "name each once",
        ));
    }
    if how
        .methods
        .iter()
        .any(|method| arm_id(method.name()) != method.name())
    {
        return Err(Problem::new(
            "a method's name can't be a folder's",
            "use letters, digits and single dashes",
        ));
    }
    if how
        .rounds
        .is_some_and(|rounds| !(1..=MAX_ROUNDS).contains(&rounds))
    {
        return Err(Problem::new(
            "the number of rounds is out of range",
            format!("give --rounds 1 to {MAX_ROUNDS}"),
        ));
    }
    if options.agent.kind == AgentKind::Oracle {
        return Err(Problem::new(
            "the oracle learns nothing",
            "choose another --agent",
        ));
    }
    if !names_tasks(options) {
        return Err(Problem::new(
            "skills are learned from tasks, and none is named",
            "give --tasks-dir or --suite",
        ));
    }
    Ok(())
}
