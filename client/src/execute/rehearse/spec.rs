//! The spec of a rehearsal.

use skilltrial_domain::{AgentKind, Limits, Provider, Purpose, RunSpec, Script, Task};

use crate::request::provider::idle_script;

const TIME_LIMIT_SEC: u64 = 120;

/// A free run with the same agent and limits.
pub(super) fn rehearsal_of(
    spec: &RunSpec,
    tasks: Vec<Task>,
    script: Option<Script>,
    turns: u32,
) -> RunSpec {
    let kinds = || spec.agents().map(|agent| &agent.kind);
    // One script answers every arm, and a command may not know what to do with a tool call.
    let addressee = kinds()
        .find(|kind| matches!(kind, AgentKind::Command(_)))
        .or_else(|| kinds().find(|kind| kind.acp().is_some()))
        .unwrap_or(&spec.agent.kind);
    RunSpec {
        format_version: spec.format_version,
        purpose: Purpose::Rehearse,
        arms: spec.arms.clone(),
        tasks,
        rounds: 1,
        agent: spec.agent.clone(),
        provider: Provider::Scripted(script.unwrap_or_else(|| idle_script(addressee))),
        prices: spec.prices.clone(),
        allow_broken: spec.allow_broken.clone(),
        limits: Limits {
            timeout_sec: TIME_LIMIT_SEC,
            turns: Some(turns),
            budget: None,
            ..spec.limits.clone()
        },
        ..RunSpec::default()
    }
}
