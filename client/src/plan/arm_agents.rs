//! Checks that a run's agents can be set up as its arms ask.

use skilltrial_domain::{AgentKind, AgentSpec, Problem, RunSpec, text::clip};

use crate::request::setups::in_arm;

pub(super) fn check_agents(spec: &RunSpec) -> Result<(), Problem> {
    for arm in &spec.arms {
        let agent = spec.agent_of(arm);
        match check_effort(agent) {
            Err(problem) if arm.setup.is_some() => return Err(in_arm(&arm.id, problem)),
            checked => checked?,
        }
        let mut kinds = spec.agents().map(|other| &other.kind);
        if kinds.any(|kind| kind.name() == agent.kind.name() && *kind != agent.kind) {
            let cause = format!("two agent files have the name `{}`", agent.kind.name());
            return Err(Problem::new(cause, "give each a name of its own"));
        }
        // A worker has one program for each agent.
        if agent.version != version_of(spec, &agent.kind) {
            let cause = format!("the arms have different releases of {}", agent.kind.name());
            let remedy = "make a separate run with each release, and compare the runs with \
                `skilltrial compare`";
            return Err(Problem::new(cause, remedy));
        }
    }
    Ok(())
}

fn check_effort(agent: &AgentSpec) -> Result<(), Problem> {
    let Some(effort) = &agent.effort else {
        return Ok(());
    };
    let known = agent.kind.descriptor().efforts;
    if known.contains(&effort.as_str()) {
        return Ok(());
    }
    let remedy = match known {
        [] => "use claude-code, codex or builtin, or leave the effort out".to_owned(),
        _ => format!("choose from {}", known.join(", ")),
    };
    let cause = format!(
        "the agent {} has no effort `{}`",
        agent.kind.name(),
        clip(effort, 40)
    );
    Err(Problem::new(cause, remedy).about("effort"))
}

/// The release of that agent which the run names.
pub(super) fn version_of(spec: &RunSpec, kind: &AgentKind) -> Option<String> {
    spec.agents()
        .find(|agent| agent.kind == *kind)?
        .version
        .clone()
}
