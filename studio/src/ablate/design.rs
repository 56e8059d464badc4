//! Which parts of a plugin are taken out, in which arms, and on which tasks.

use std::collections::{BTreeMap, HashSet};

use skilltrial_domain::{
    Arm, PartKind, Problem, Skill, Task,
    text::{listed, nearest, slug},
};
use skilltrial_formats::{Part, parts_of, without_part};

use super::{MAX_SECTIONS, WHOLE};
use crate::study::StudyInputs;

/// On each skill's evals, this arm lacks that skill. So many skills cost one arm, and not one each.
const WITHOUT_ITS_SKILL: &str = "without-its-skill";

/// A part of the tested arm.
#[derive(Clone)]
pub(super) struct Removal {
    pub id: String,
    pub part: Part,
    /// The index in the arm of the plugin or other source that has it.
    source: usize,
    /// The ids of a skill's own evals. Empty: it is measured on every task.
    pub own_tasks: HashSet<String>,
}

impl Removal {
    pub fn arm(&self) -> String {
        if self.own_tasks.is_empty() {
            format!("without-{}", self.id)
        } else {
            WITHOUT_ITS_SKILL.to_owned()
        }
    }

    pub fn is_measured_on(&self, task: &str) -> bool {
        self.own_tasks.is_empty() || self.own_tasks.contains(task)
    }

    pub fn source<'a>(&self, arm: &'a Arm) -> &'a Skill {
        &arm.skills[self.source]
    }
}

pub(super) struct Design {
    pub removals: Vec<Removal>,
    /// Sentences on the parts that are not measured.
    pub left_out: Vec<String>,
}

impl Design {
    /// `wanted` has ids of parts. If it is empty, all that the tasks can measure are taken.
    pub fn new(inputs: &StudyInputs, wanted: &[String]) -> Result<Self, Problem> {
        let arm = &inputs.subject.arm;
        let tasks = inputs
            .given
            .as_ref()
            .map_or(&[][..], |suite| &suite.scenarios);
        let mut removals = all_parts(inputs, tasks)?;
        if removals.len() < 2 {
            let cause = format!("`{}` has fewer than two skills, hooks or servers", arm.id);
            return Err(Problem::new(
                cause,
                "leave out --by, or measure it whole with `skilltrial run`",
            ));
        }
        let has_own_evals = removals.iter().any(|removal| !removal.own_tasks.is_empty());
        if has_own_evals && inputs.options.until_decided {
            let cause =
                "skills that are measured on their own evals share one arm, which can't stop early";
            return Err(Problem::new(cause, "leave out --until-decided").about("until-decided"));
        }

        let mut design = Self {
            removals: Vec::new(),
            left_out: Vec::new(),
        };
        if !wanted.is_empty() {
            removals = chosen(&removals, wanted)?;
        } else if has_own_evals {
            let reason = "These skills have no evals of their own, and are measured only if --sections names them";
            design.leave_out(&mut removals, reason, |removal| {
                removal.part.kind == PartKind::Skill && removal.own_tasks.is_empty()
            });
        }
        let reason = "The tasks mock these servers, so taking them out would change nothing";
        design.leave_out(&mut removals, reason, |removal| {
            is_mocked(removal, arm, tasks)
        });
        design.removals = removals;

        let arms = design.arm_count();
        if !(1..=MAX_SECTIONS).contains(&arms) {
            let cause = format!("`{}` would take {arms} arms that each lack a part", arm.id);
            return Err(Problem::new(
                cause,
                format!("choose 1 to {MAX_SECTIONS} parts with --sections"),
            ));
        }
        Ok(design)
    }

    fn leave_out(
        &mut self,
        removals: &mut Vec<Removal>,
        reason: &str,
        is_left_out: impl Fn(&Removal) -> bool,
    ) {
        let ids: Vec<_> = removals
            .extract_if(.., |removal| is_left_out(removal))
            .map(|removal| removal.id)
            .collect();
        if !ids.is_empty() {
            self.left_out
                .push(format!("{reason}: {}.", listed(ids, 20)));
        }
    }

    /// Besides the whole and the bare agent.
    pub fn arm_count(&self) -> usize {
        HashSet::<_>::from_iter(self.removals.iter().map(Removal::arm)).len()
    }

    /// Those of the tasks that any part is measured on.
    pub fn tasks_among(&self, tasks: &[Task]) -> Vec<Task> {
        let mut tasks = tasks.to_vec();
        tasks.retain(|task| {
            self.removals
                .iter()
                .any(|removal| removal.is_measured_on(&task.id))
        });
        tasks
    }

    pub fn arms(&self, inputs: &StudyInputs) -> Result<Vec<Arm>, Problem> {
        let whole = Arm {
            id: WHOLE.to_owned(),
            ..inputs.subject.arm.clone()
        };
        let mut arms = vec![Arm::baseline(), whole.clone()];
        let mut per_task = BTreeMap::new();
        for removal in &self.removals {
            let rest = without_part(removal.source(&whole), &removal.part, &inputs.bundles)
                .map_err(|error| Problem::unwritable(inputs.bundles.folder(), error))?;
            let mut skills = whole.skills.clone();
            skills.splice(removal.source..=removal.source, rest);
            for task in &removal.own_tasks {
                per_task.insert(task.clone(), skills.clone());
            }
            if removal.own_tasks.is_empty() {
                arms.push(Arm {
                    id: removal.arm(),
                    skills,
                    ..whole.clone()
                });
            }
        }
        if !per_task.is_empty() {
            arms.push(Arm {
                id: WITHOUT_ITS_SKILL.to_owned(),
                per_task,
                ..whole
            });
        }
        Ok(arms)
    }
}

fn all_parts(inputs: &StudyInputs, tasks: &[Task]) -> Result<Vec<Removal>, Problem> {
    let mut removals = Vec::new();
    let mut taken = HashSet::new();
    let mut claimed = HashSet::new();
    for (source, skill) in inputs.subject.arm.skills.iter().enumerate() {
        for part in parts_of(skill, &inputs.subject.files_of(skill)?) {
            let stem = match part.kind {
                PartKind::Skill => slug(&part.name),
                PartKind::Hook => format!("hook-{}", slug(&part.name)),
                PartKind::Server => format!("server-{}", slug(&part.name)),
            };
            let stem = stem.to_lowercase();
            let mut id = stem.clone();
            for number in 2.. {
                if taken.insert(id.clone()) {
                    break;
                }
                id = format!("{stem}-{number}");
            }
            let mut own_tasks = HashSet::new();
            for task in tasks
                .iter()
                .filter(|task| is_eval_of(task, skill, &part, &inputs.subject.arm))
            {
                if claimed.insert(&task.id) {
                    own_tasks.insert(task.id.clone());
                }
            }
            removals.push(Removal {
                id,
                part,
                source,
                own_tasks,
            });
        }
    }
    Ok(removals)
}

fn is_eval_of(task: &Task, skill: &Skill, part: &Part, arm: &Arm) -> bool {
    let Some(owner) = &task.eval_of else {
        return false;
    };
    let name = last_part(&owner.name);
    let mut folders = skill
        .folders
        .iter()
        .filter(|folder| folder.name == part.name);
    if part.kind != PartKind::Skill || !folders.any(|folder| last_part(&folder.path) == name) {
        return false;
    }
    let all_folders = arm.skills.iter().flat_map(|skill| &skill.folders);
    let namesakes = all_folders.filter(|folder| last_part(&folder.path) == name);
    // Of several plugins with such a skill, it is the one in whose folder the evals lie.
    let mut places = owner.folder.split('/').map(slug);
    namesakes.count() == 1 || places.any(|place| place == skill.id || skill.plugin == Some(place))
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_mocked(removal: &Removal, arm: &Arm, tasks: &[Task]) -> bool {
    let plugin = &removal.source(arm).plugin;
    let mut mocks = tasks.iter().flat_map(|task| &task.mocks);
    removal.part.kind == PartKind::Server
        && mocks.any(|mock| mock.name == removal.part.name && mock.plugin == *plugin)
}

fn chosen(removals: &[Removal], wanted: &[String]) -> Result<Vec<Removal>, Problem> {
    let wanted: Vec<_> = wanted.iter().map(|id| id.trim().to_lowercase()).collect();
    let ids = removals.iter().map(|removal| removal.id.as_str());
    if let Some(unknown) = wanted
        .iter()
        .find(|wanted| !ids.clone().any(|id| id == *wanted))
    {
        let remedy = match nearest(unknown, ids.clone()) {
            Some(id) => format!("did you mean `{id}`?"),
            None => format!("choose from {}", listed(ids, 60)),
        };
        return Err(Problem::new(
            format!("there is no part `{unknown}`"),
            remedy,
        ));
    }
    let named = removals
        .iter()
        .filter(|removal| wanted.contains(&removal.id));
    Ok(named.cloned().collect())
}
