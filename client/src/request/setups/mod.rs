//! Gives a run its arms: those of its skills, of `--arm` and `--vary`, and their placebos.

mod design;
pub(crate) mod flags;
mod placebo;
mod reader;

use std::{collections::BTreeSet, path::Path};

use skilltrial_domain::{
    Arm, ArmKey, BASELINE, Caveat, Problem, Task,
    text::{listed, one_line},
};
use skilltrial_formats::Intake;

use crate::{
    Client,
    request::{
        options::RunOptions,
        setups::{
            design::{ArmRequest, arms_of},
            placebo::Placebos,
            reader::{ArmReader, described, tell_files_apart},
        },
    },
};

/// An arm, and the name of the one that `--vary` made it from.
struct Crossed {
    arm: Arm,
    base: String,
}

/// All of a run's arms, the baseline first. `skills` has one for each skill that was named as an
/// argument. Placebos are written into `scratch`.
pub(crate) fn arrange_arms(
    client: &Client,
    options: &RunOptions,
    skills: Vec<Arm>,
    tasks: &[Task],
    scratch: &Path,
    intake: &mut Intake,
) -> Result<Vec<Arm>, Problem> {
    let mut arms = Vec::new();
    if options.has_arm_setups() {
        let requests = arms_of(options, skills)?;
        note_replaced_flags(client, options, &requests);
        let mut reader = ArmReader::new(client, options, tasks, intake);
        for request in &requests {
            let arm = reader
                .read(request)
                .map_err(|problem| in_arm(&request.id, problem))?;
            arms.push(Crossed {
                arm,
                base: request.base.clone(),
            });
        }
        move_caveats(&mut intake.caveats, &arms);
        if options.placebo {
            add_placebos(&mut arms, &requests, Placebos::new(scratch, intake))?;
        }
    } else {
        for arm in [Arm::baseline()].into_iter().chain(skills) {
            let base = arm.id.clone();
            arms.push(Crossed { arm, base });
        }
    }
    put_baseline_first(&mut arms, options.baseline.as_deref())?;
    let mut arms: Vec<_> = arms.into_iter().map(|crossed| crossed.arm).collect();
    if options.has_arm_setups() {
        check_all_differ(&arms)?;
        tell_files_apart(&mut arms);
    }
    Ok(arms)
}

/// It is no error, since such a flag may be a project's default for its other runs.
fn note_replaced_flags(client: &Client, options: &RunOptions, requests: &[ArmRequest]) {
    for (key, value) in [
        (ArmKey::Model, &options.agent.model),
        (ArmKey::Effort, &options.agent.effort),
    ] {
        let is_replaced = requests
            .iter()
            .all(|request| request.settings.contains_key(&key));
        if is_replaced && let Some(value) = value {
            let name = key.name();
            client.note(format!(
                "--vary gives every arm its {name}, in place of --{name} {}",
                one_line(value)
            ));
        }
    }
}

/// The same problem, placed in an arm.
pub(crate) fn in_arm(id: &str, problem: Problem) -> Problem {
    Problem {
        cause: format!("in the arm `{id}`: {}", problem.cause),
        ..problem
    }
}

/// A skill's caveats name the skill, and it may be in several arms with other names.
fn move_caveats(caveats: &mut [Caveat], arms: &[Crossed]) {
    for caveat in caveats.iter_mut().filter(|caveat| caveat.arm.is_some()) {
        let with_skill: Vec<_> = arms
            .iter()
            .filter(|crossed| described(&crossed.arm, ArmKey::Skills) == caveat.arm.as_ref())
            .collect();
        caveat.arm = match with_skill[..] {
            [only] => Some(only.arm.id.clone()),
            _ => None,
        };
    }
}

/// `requests` are those of `arms`, in order.
fn add_placebos(
    arms: &mut Vec<Crossed>,
    requests: &[ArmRequest],
    mut placebos: Placebos,
) -> Result<(), Problem> {
    let mut with_skills = Vec::new();
    let mut bases = BTreeSet::new();
    for (crossed, request) in arms.iter().zip(requests) {
        if described(&crossed.arm, ArmKey::Skills).is_some() {
            with_skills.push((&crossed.arm, request));
            bases.insert(&request.base);
        }
    }
    if with_skills.is_empty() {
        let cause = "a placebo stands in for a skill, and no arm has one";
        return Err(Problem::new(cause, "name a skill, or leave out --placebo").about("placebo"));
    }
    let mut added = Vec::new();
    for (arm, request) in with_skills {
        let mut base = "placebo".to_owned();
        if bases.len() > 1 {
            base += &format!("-{}", request.base);
        }
        let id = format!("{base}{}", request.suffix);
        let arm = placebos
            .for_arm(arm, id, &base)
            .map_err(|problem| in_arm(&arm.id, problem))?;
        added.push(Crossed { arm, base });
    }
    arms.extend(added);
    Ok(())
}

/// A name that `--vary` has crossed stands for the first of its arms.
fn put_baseline_first(arms: &mut Vec<Crossed>, name: Option<&str>) -> Result<(), Problem> {
    let name = name.unwrap_or(BASELINE).trim();
    let by_id = arms
        .iter()
        .position(|crossed| crossed.arm.id.eq_ignore_ascii_case(name));
    let by_base = arms
        .iter()
        .position(|crossed| crossed.base.eq_ignore_ascii_case(name));
    let Some(index) = by_id.or(by_base) else {
        let known = listed(arms.iter().map(|crossed| &crossed.arm.id), 40);
        let cause = format!("the run has no arm `{}`", one_line(name));
        return Err(
            Problem::new(cause, format!("give --baseline one of {known}")).about("baseline"),
        );
    };
    arms[..=index].rotate_right(1);
    // A baseline that is the bare agent under a name of the user's takes the place of `none`.
    let base = arms[0].base.clone();
    if base != BASELINE {
        let named = arms.iter().filter(|crossed| crossed.base == base);
        let named: Vec<_> = named.map(|crossed| crossed.arm.clone()).collect();
        arms.retain(|crossed| {
            crossed.base != BASELINE || !named.iter().any(|arm| arm.is_same_as(&crossed.arm))
        });
    }
    Ok(())
}

/// Refuses two arms between which any difference could only be chance.
pub(crate) fn check_all_differ(arms: &[Arm]) -> Result<(), Problem> {
    for (index, arm) in arms.iter().enumerate() {
        // Two skills of one size may well have the same placebo.
        if arm
            .setup
            .as_ref()
            .is_some_and(|setup| setup.placebo_of.is_some())
        {
            continue;
        }
        let Some(earlier) = arms[..index].iter().find(|other| other.is_same_as(arm)) else {
            continue;
        };
        let remedy = if earlier.id == BASELINE {
            format!(
                "leave that arm out, or make it the baseline in place of `none` with --baseline {}",
                arm.id
            )
        } else {
            "leave one of the two arms out, or change its settings".to_owned()
        };
        let cause = format!("the arms `{}` and `{}` are the same", earlier.id, arm.id);
        return Err(Problem::new(cause, remedy));
    }
    Ok(())
}
