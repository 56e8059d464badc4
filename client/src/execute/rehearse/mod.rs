//! Finds out for free whether each arm loads and works, with the real agent in the run's image.
//!
//! `loading` starts every arm on every task. `parts` then tries each skill, hook and server of an
//! arm, through `conversations` with the agent and the commands in `probes`.

mod conversations;
pub(crate) mod findings;
mod grading_commands;
pub(crate) mod loading;
pub(crate) mod parts;
mod probes;
mod setups;
mod spec;

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{AgentKind, Arm, BrokenPart, Problem, Provider, RunSpec};

use crate::{
    Client, Error,
    execute::{
        first_question::ask_models,
        rehearse::{
            findings::{broken_parts_caveat, refusal},
            grading_commands::check_grading_commands,
            loading::check_loading,
            parts::try_parts,
        },
    },
    plan::{run_plan::RunPlan, unfit_evals::UnfitEvals},
};

/// Refuses a run that would waste its trials, and gives its spec what else the rehearsal found.
pub(crate) async fn check_before_spending(
    client: &Client,
    plan: &mut RunPlan,
) -> Result<(), Error> {
    let mut unfit = UnfitEvals::default();
    check_grading_commands(client, plan, &mut unfit).await?;
    let mut loading = check_loading(client, plan, &mut unfit).await?;
    unfit.leave_out(client, &mut plan.spec)?;

    let mut unfit = UnfitEvals::default();
    let spec = &plan.spec;
    let mut allowed = BTreeMap::new();
    let mut caveats = loading.caveats;
    for arm in &spec.arms {
        // The oracle applies a task's solution, and uses no part of an arm.
        if spec.agent_of(arm).kind == AgentKind::Oracle {
            continue;
        }
        // A run that spends nothing shows by itself what its agent loads.
        let with_agent = matches!(spec.provider_of(arm), Provider::Named(_));
        let mut found = try_parts(client, plan, arm, with_agent).await?;
        found.add_broken(loading.broken.remove(&arm.id).unwrap_or_default());
        set_broken_skills_aside(spec, arm, &mut found.broken, &mut unfit)?;
        if let Some(problem) = refusal(spec, arm, &found.broken) {
            return Err(problem.into());
        }
        caveats.extend(found.caveat(arm));
        if !found.broken.is_empty() {
            caveats.push(broken_parts_caveat(arm, &found));
            allowed.insert(arm.id.clone(), found.broken);
        }
    }
    for caveat in &caveats {
        client.note(&caveat.message);
    }
    unfit.leave_out(client, &mut plan.spec)?;
    plan.spec.caveats.extend(caveats);
    plan.spec.broken = allowed;
    ask_models(client, plan, &loading.models).await
}

/// Moves to `unfit` the broken parts of skills that are installed only for their own evals.
fn set_broken_skills_aside(
    spec: &RunSpec,
    arm: &Arm,
    broken: &mut Vec<BrokenPart>,
    unfit: &mut UnfitEvals,
) -> Result<(), Problem> {
    let mut set_aside = BTreeSet::new();
    for task in spec.tasks.iter().filter(|task| task.eval_of.is_some()) {
        let Some(own) = arm.per_task.get(&task.id).and_then(|skills| skills.last()) else {
            continue;
        };
        let parts = broken.iter().filter(|part| part.source == own.id);
        if let Some(problem) = refusal(spec, arm, &Vec::from_iter(parts.cloned())) {
            unfit.add(task, problem)?;
            set_aside.insert(&own.id);
        }
    }
    broken.retain(|part| !set_aside.contains(&part.source));
    Ok(())
}
