//! Finds out for free whether each arm loads and works, with the real agent in the run's image.
//!
//! `loading` starts every arm on every task. `parts` then tries each skill, hook and server of an
//! arm, through `conversations` with the agent and the commands in `probes`.

mod conversations;
pub(crate) mod findings;
pub(crate) mod loading;
pub(crate) mod parts;
mod probes;
mod setups;
mod spec;

use std::collections::BTreeMap;

use skilltrial_domain::{AgentKind, Provider};

use crate::{
    Client, Error,
    execute::{
        first_question::ask_models,
        rehearse::{
            findings::{broken_parts_caveat, refusal},
            loading::check_loading,
            parts::try_parts,
        },
    },
    plan::run_plan::RunPlan,
};

/// Refuses a run that would waste its trials, and gives its spec what else the rehearsal found.
pub(crate) async fn check_before_spending(
    client: &Client,
    plan: &mut RunPlan,
) -> Result<(), Error> {
    let mut loading = check_loading(client, plan).await?;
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
    plan.spec.caveats.extend(caveats);
    plan.spec.broken = allowed;
    ask_models(client, plan, &loading.models).await
}
