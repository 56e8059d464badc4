//! The spec of a rehearsal.

use skilltrial_domain::{Limits, Provider, Purpose, RunSpec, Script, Task};

use crate::request::provider::idle_script;

const TIME_LIMIT_SEC: u64 = 120;

/// A free run with the same agent and limits.
pub(super) fn rehearsal_of(
    spec: &RunSpec,
    tasks: Vec<Task>,
    script: Option<Script>,
    turns: u32,
) -> RunSpec {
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
