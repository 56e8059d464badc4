//! Makes an arm of each skill that the user names.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    slice,
};

use skilltrial_domain::{
    AgentKind, Arm, ArmKey, BASELINE, Caveat, CaveatCode, Problem, Skill, Task, text::counted,
};
use skilltrial_formats::Intake;

use crate::{
    Client,
    request::{
        options::RunOptions,
        sources::{Fetcher, Member, Place, Registry, Wanted, parse},
    },
};

/// Names, as if it were a skill, the arm in which each task has the skills that it ships with.
const TASK_SKILLS: &str = "task-skills";

/// Stands for what `run` compares when no skill is named, which depends on the tasks.
const USUAL_SKILLS: &str = "*";

const MOST_OF_A_KIND: usize = 3;

impl RunOptions {
    /// These options as [`Client::run`] takes them. If they name no skill, that means those that
    /// the tasks ship with, or else each skill of the registry.
    #[must_use]
    pub fn or_usual_skills(&self) -> Self {
        let mut options = self.clone();
        let names_arms = !options.arms.is_empty() || !options.variations.is_empty();
        if options.skills.is_empty() && options.skill_sets.is_empty() && !names_arms {
            options.skills.push(USUAL_SKILLS.to_owned());
        }
        options
    }

    /// These options with the skills and servers of their arms among `skills`.
    pub(crate) fn with_all_sources(&self) -> Self {
        Self {
            skills: [self.all_skills(), self.values_of(ArmKey::Mcp)].concat(),
            ..self.clone()
        }
    }

    /// Whether they name a skill, and not only the baseline or the tasks' own skills.
    pub fn names_a_skill(&self) -> bool {
        self.all_skills()
            .iter()
            .any(|name| name != USUAL_SKILLS && is_a_source(name))
    }
}

/// Scripts for skillarena may name the baseline, which every run has anyway.
pub(super) fn is_a_source(name: &str) -> bool {
    name != BASELINE && !name.eq_ignore_ascii_case(TASK_SKILLS)
}

/// Every arm but the baseline. It fetches what the cache lacks.
pub(crate) fn read_arms(
    client: &Client,
    options: &RunOptions,
    tasks: &[Task],
    intake: &mut Intake,
) -> Result<Vec<Arm>, Problem> {
    let mut fetcher = Fetcher::new(client, options);
    let mut arms = Vec::new();
    let mut notes = Vec::new();
    let all = wanted_arms(options, tasks, &mut notes)?;
    // At once, since they explain a fetch that may be slow, or fail.
    for note in &notes {
        client.note(note);
    }
    let of_tasks = std::mem::take(&mut intake.caveats);
    let mut caveats = Vec::new();
    for wanted in all {
        let members = wanted
            .iter()
            .map(|wanted| wanted.read(tasks, &mut fetcher, intake));
        arms.push(members.collect::<Result<Vec<_>, _>>()?);
        caveats.push(std::mem::take(&mut intake.caveats));
    }
    tell_apart(&mut arms);
    let arms = arms
        .into_iter()
        .map(|members| join(members, tasks, &options.agent.kind));
    let mut arms = arms.collect::<Result<Vec<_>, _>>()?;
    arms.extend(own_arm(&options.skills, tasks, &mut intake.notes)?);
    intake.caveats = of_tasks;
    for (arm, found) in arms.iter().zip(caveats) {
        intake.caveats.extend(of_arm(&arm.id, found));
    }
    Ok(arms)
}

/// Gives caveats their arm. A library may have the same flaw in every skill, so a few stand for the rest.
fn of_arm(arm: &str, found: Vec<Caveat>) -> Vec<Caveat> {
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for caveat in found {
        by_code.entry(caveat.code).or_default().push(caveat.message);
    }
    let mut caveats = Vec::new();
    for (code, mut messages) in by_code {
        if code != CaveatCode::NotTested && messages.len() > MOST_OF_A_KIND {
            let more = counted(messages.len() - MOST_OF_A_KIND, "more file");
            messages.truncate(MOST_OF_A_KIND);
            messages[MOST_OF_A_KIND - 1].push_str(&format!(" Similar notes apply to {more}."));
        }
        messages.dedup();
        caveats.extend(
            messages
                .into_iter()
                .map(|message| Caveat::of_arm(code, arm, message)),
        );
    }
    caveats
}

/// The skills that `options` names on this machine.
pub(crate) fn local_sources(options: &RunOptions) -> Vec<PathBuf> {
    let mut named = options.with_all_sources();
    named.skills.extend(options.original_skills.iter().cloned());
    let wanted = wanted_arms(&named, &[], &mut Vec::new()).unwrap_or_default();
    let mut paths = Vec::new();
    for Wanted { place, install, .. } in wanted.into_iter().flatten() {
        if let Place::Local(path) = place {
            paths.push(match install.path {
                Some(inner) => path.join(inner),
                None => path,
            });
        }
    }
    paths
}

/// The sources of each arm. Nothing is fetched or read but the registry.
pub(crate) fn wanted_arms(
    options: &RunOptions,
    tasks: &[Task],
    notes: &mut Vec<String>,
) -> Result<Vec<Vec<Wanted>>, Problem> {
    let registry = Registry::open(options)?;
    let mut arms = Vec::new();
    for name in &options.skills {
        if name == USUAL_SKILLS {
            if tasks.iter().all(|task| task.own_skills.is_empty()) {
                let all = registry.all()?;
                let count = counted(all.len(), "skill");
                notes.push(format!(
                    "no skill is named, so the run tests the registry's {count}; to test a \
                     single skill, name it, as in `skilltrial ./my-skill`"
                ));
                arms.extend(all.into_iter().map(|wanted| vec![wanted]));
            }
        } else if is_a_source(name) {
            arms.push(parse(name, &registry, notes)?);
        }
    }
    Ok(arms)
}

/// The arm of the tasks' own skills, if it is asked for.
fn own_arm(
    named: &[String],
    tasks: &[Task],
    notes: &mut Vec<String>,
) -> Result<Option<Arm>, Problem> {
    let shipping = tasks.iter().filter(|task| !task.own_skills.is_empty());
    let per_task: BTreeMap<_, _> = shipping
        .map(|task| (task.id.clone(), task.own_skills.clone()))
        .collect();
    let count = per_task.len();
    let is_asked_for = named
        .iter()
        .any(|name| name.eq_ignore_ascii_case(TASK_SKILLS));
    if is_asked_for && count == 0 {
        let remedy = "name a skill, as in `skilltrial ./my-skill`";
        return Err(Problem::new("the tasks come with no skills", remedy));
    }
    if count == 0 || named.is_empty() {
        return Ok(None);
    }
    if !is_asked_for && !named.iter().any(|name| name == USUAL_SKILLS) {
        let shipping = counted(count, "task");
        notes.push(format!(
        "the skills that come with {shipping} are in no arm; name `{TASK_SKILLS}` as a skill to add one"
    ));
        return Ok(None);
    }
    if count < tasks.len() {
        let bare = counted(tasks.len() - count, "task");
        notes.push(format!(
            "on {bare} with no skills, the arm `{TASK_SKILLS}` is the same as the baseline"
        ));
    }
    Ok(Some(Arm {
        id: TASK_SKILLS.to_owned(),
        per_task,
        ..Arm::default()
    }))
}

/// Gives different skills that share an id the first of their longer ids that tells them apart.
///
/// Only results use it. The agent sees two versions of a skill under the same name.
fn tell_apart(arms: &mut [Vec<Member>]) {
    let mut by_id: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for member in arms.iter_mut().flatten() {
        by_id
            .entry(member.id.to_lowercase())
            .or_default()
            .push(member);
    }
    for members in by_id.values_mut() {
        // The same skill may be in several arms, as in `a a+b`.
        let different = count_distinct(members, |member| member.longer_ids.join("\n"));
        if different <= 1 {
            continue;
        }
        let level = (0..members[0].longer_ids.len()).find(|level| {
            count_distinct(members, |member| member.longer_ids[*level].to_lowercase()) == different
        });
        if let Some(level) = level {
            for member in members {
                member.id = member.longer_ids[level].clone();
            }
        }
    }
}

fn count_distinct(members: &[&mut Member], key: impl Fn(&Member) -> String) -> usize {
    let keys: BTreeSet<_> = members.iter().map(|member| key(member)).collect();
    keys.len()
}

/// One arm of all the members' skills. None may take another's place.
fn join(members: Vec<Member>, tasks: &[Task], agent: &AgentKind) -> Result<Arm, Problem> {
    let id = members
        .iter()
        .map(|member| &*member.id)
        .collect::<Vec<_>>()
        .join("+");
    let skills: Vec<_> = members
        .iter()
        .flat_map(|member| member.skills.clone())
        .collect();
    let mut per_task = BTreeMap::new();
    for task in tasks {
        let Some(owner) = &task.eval_of else {
            continue;
        };
        let own = members
            .iter()
            .find_map(|member| member.alone.get(&owner.folder));
        if let Some(own) = own {
            per_task.insert(
                task.id.clone(),
                [&skills[..], slice::from_ref(own)].concat(),
            );
        }
    }
    let mut taken = BTreeSet::new();
    for skill in &skills {
        // Claude Code alone keeps each plugin's skills apart.
        let space = if *agent == AgentKind::ClaudeCode {
            skill.plugin.as_deref()
        } else {
            None
        };
        let folders = skill.folders.iter();
        let skill_names = folders
            .flat_map(|folder| [&folder.name].into_iter().chain(&folder.declared_name))
            .chain(&skill.callables)
            .map(|name| ("a skill or command", space, name));
        let names: BTreeSet<_> = skill_names
            .chain(skill.plugin.iter().map(|name| ("a plugin", None, name)))
            .chain([("a source", None, &skill.id)])
            .map(|(what, space, name)| (what, space, name.to_lowercase()))
            .collect();
        if let Some((what, _, name)) = names.intersection(&taken).next() {
            return Err(Problem::new(
                format!("the arm `{id}` has {what} called `{name}` twice"),
                "test them in separate arms, name a part of one, or rename one",
            ));
        }
        taken.extend(names);
    }
    Ok(Arm {
        id,
        skills,
        per_task,
        ..Arm::default()
    })
}

/// What heads an arm's part of a rehearsal. The baseline has none.
pub(crate) fn as_one_skill(arm: &Arm, task: &Task) -> Option<Skill> {
    let (first, others) = arm.skills_for(&task.id).split_first()?;
    let version = if others.is_empty() {
        first.version.clone()
    } else {
        None
    };
    Some(Skill {
        id: arm.id.clone(),
        version,
        ..first.clone()
    })
}
