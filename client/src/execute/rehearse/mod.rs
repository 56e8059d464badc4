//! Finds out for free whether each arm loads and works, with the real agent in the run's image.
//!
//! `loading` starts every arm on every task. `parts` then tries each skill, hook and server of an
//! arm, by the steps in `tour` and the commands in `probes`.

mod loading;
mod parts;
mod probes;
mod tour;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use loading::check_loading;
use parts::{PartFindings, try_parts};
use skilltrial_domain::{
    AgentKind, Arm, BrokenPart, Caveat, CaveatCode, Limits, PartKind, Problem, Provider, Purpose,
    RunSpec, Script, Task,
    text::{clip, listed},
};
use skilltrial_report::{Rehearsal, RehearsedSkill};

use crate::{
    Client, Error,
    execute::{first_question::ask_models, follow::try_out},
    plan::{prepare::set_up, run_plan::RunPlan},
    request::{assets, options::RunOptions, provider::idle_script},
};

const TIME_LIMIT_SEC: u64 = 120;

/// A message names this many broken parts, and counts the rest.
const MOST_PARTS: usize = 12;

impl Client {
    /// Shows how each skill loads, and whether its parts work: on a blank workspace, or on the
    /// first task that `options` names.
    pub async fn rehearse(&self, options: &RunOptions) -> Result<Rehearsal, Error> {
        if options.agent.direct_access().is_some() {
            let cause =
                "this agent goes around the gateway, so the scripted model cannot answer it";
            let remedy = "rehearse with another agent, or without --token-in-sandbox";
            return Err(Problem::new(cause, remedy).into());
        }
        let options = RunOptions {
            provider: Some("scripted".to_owned()),
            base_url: None,
            ..options.clone()
        };
        let mut setup =
            set_up(self, &options, Some(&assets::BLANK_TASK), Purpose::Rehearse).await?;
        setup.spec.tasks.truncate(1);
        let spec = &setup.spec;
        let results = try_out(
            self,
            &setup,
            &loading::spec_of(spec, spec.tasks.clone()),
            "rehearsing",
        )
        .await?;
        let baseline = &results[0].evidence;
        let mut rehearsal = Rehearsal::new(spec.agent.kind.name(), baseline);
        rehearsal.caveats.clone_from(&spec.caveats);
        for (arm, result) in spec.arms.iter().zip(&results) {
            let Some(skill) = crate::request::arms::as_one_skill(arm, &spec.tasks[0]) else {
                continue;
            };
            let mut rehearsed = RehearsedSkill::new(&skill, &result.evidence, baseline);
            if rehearsed.fault.is_none() {
                let mut found = try_parts(self, &setup, arm, true).await?;
                found.add_broken(result.evidence.skills.broken.clone());
                found.write_into(&mut rehearsed.record);
                rehearsed.fault =
                    refusal(spec, arm, &found.broken).map(|problem| problem.with_remedy());
                rehearsal.caveats.extend(found.caveat(arm));
            }
            rehearsal.skills.push(rehearsed);
        }
        Ok(rehearsal)
    }
}

/// Refuses a run that would waste its trials, and gives its spec what else the rehearsal found.
pub(crate) async fn check_before_spending(
    client: &Client,
    setup: &mut RunPlan,
) -> Result<(), Error> {
    let mut loading = check_loading(client, setup).await?;
    let spec = &setup.spec;
    // A run that spends nothing shows by itself what its agent loads.
    let with_agent = matches!(spec.provider, Provider::Named(_));
    let mut allowed = BTreeMap::new();
    let mut caveats = loading.caveats;
    // The oracle applies a task's solution, and uses no part of an arm.
    let arms = if spec.agent.kind == AgentKind::Oracle {
        &[][..]
    } else {
        &spec.arms
    };
    for arm in arms {
        let mut found = try_parts(client, setup, arm, with_agent).await?;
        found.add_broken(loading.broken.remove(&arm.id).unwrap_or_default());
        if let Some(problem) = refusal(spec, arm, &found.broken) {
            return Err(problem.into());
        }
        caveats.extend(found.caveat(arm));
        if !found.broken.is_empty() {
            caveats.push(allowance(arm, &found));
            allowed.insert(arm.id.clone(), found.broken);
        }
    }
    caveats
        .iter()
        .for_each(|caveat| client.note(&caveat.message));
    setup.spec.caveats.extend(caveats);
    setup.spec.broken = allowed;
    ask_models(client, setup, &loading.models).await
}

/// A free run with the same agent and limits.
fn rehearsal_of(spec: &RunSpec, tasks: Vec<Task>, script: Option<Script>, turns: u32) -> RunSpec {
    RunSpec {
        format_version: spec.format_version,
        purpose: Purpose::Rehearse,
        arms: spec.arms.clone(),
        tasks,
        rounds: 1,
        agent: spec.agent.clone(),
        provider: Provider::Scripted(script.unwrap_or_else(|| idle_script(&spec.agent.kind))),
        prices: spec.prices.clone(),
        limits: Limits {
            timeout_sec: TIME_LIMIT_SEC,
            turns: Some(turns),
            budget: None,
            ..spec.limits.clone()
        },
        ..RunSpec::default()
    }
}

/// Why the arm may not run, if it has broken parts that the user has not allowed.
fn refusal(spec: &RunSpec, arm: &Arm, broken: &[BrokenPart]) -> Option<Problem> {
    let parts: Vec<_> = broken
        .iter()
        .filter(|part| !part.is_among(&spec.allow_broken))
        .collect();
    if parts.is_empty() {
        return None;
    }
    let mut cause = format!("arm `{}` cannot work in its sandbox:", arm.id);
    for part in parts.iter().take(MOST_PARTS) {
        cause.push_str(&format!("\n  - {part}"));
    }
    if parts.len() > MOST_PARTS {
        cause.push_str(&format!("\n  - and {} more", parts.len() - MOST_PARTS));
    }
    let mut remedy = "use --image to name an image that has what is missing".to_owned();
    if parts.iter().any(|part| part.kind == PartKind::Hook) {
        remedy.push_str(", and see that each hook's script is executable and part of the skill");
    }
    if parts.iter().any(|part| part.kind == PartKind::Server) {
        remedy.push_str(
            ". A server that needs the network reaches only the hosts that --allow-host names",
        );
    }
    let names: BTreeSet<_> = if parts.len() > MOST_PARTS {
        parts.iter().map(|part| part.source.as_str()).collect()
    } else {
        parts.iter().map(|part| part.name.as_str()).collect()
    };
    let names = Vec::from_iter(names).join(",");
    // They are a stranger's text, in a line that is meant to be pasted into a shell.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,".contains(c);
    let names = if names.chars().all(is_plain) {
        names
    } else {
        format!("'{}'", names.replace('\'', r"'\''"))
    };
    remedy.push_str(&format!(
        ". To test the arm as it is, add --allow-broken {names}"
    ));
    Some(Problem::new(cause, remedy))
}

fn allowance(arm: &Arm, found: &PartFindings) -> Caveat {
    let parts = found
        .broken
        .iter()
        .map(|part| clip(&part.to_string(), 200).to_owned());
    let message = format!(
        "In the rehearsal of {}, {}.",
        arm.id,
        listed(parts, MOST_PARTS)
    );
    Caveat::of_arm(CaveatCode::BrokenInRehearsal, &arm.id, message)
}
