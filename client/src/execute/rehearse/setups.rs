//! Finds the arms that differ on paper, and that the agent makes the same.

use skilltrial_domain::{AgentRecord, Arm, Problem, RunSpec, Task, TrialResult, text::nearest};

use crate::request::setups::{check_all_differ, in_arm};

/// Claude Code takes either name for the tool that starts a subagent.
const SUBAGENT_TOOL: [&str; 2] = ["Agent", "Task"];

pub(super) fn denies_tools(spec: &RunSpec) -> bool {
    let mut setups = spec.arms.iter().filter_map(|arm| arm.setup.as_ref());
    setups.any(|setup| !setup.denied_tools.is_empty())
}

/// `block` has the rehearsal of each arm on `task`.
pub(super) fn check_setups(
    spec: &RunSpec,
    task: &Task,
    block: &[TrialResult],
) -> Result<(), Problem> {
    if !spec.has_arm_setups() {
        return Ok(());
    }
    let records = block.iter().map(|result| &result.evidence.agent);
    let seen: Vec<_> = spec.arms.iter().zip(records).collect();
    // What a task sets for itself may make two arms the same on that task alone.
    if task.agent.denied_tools.is_empty() {
        for arm in &spec.arms {
            check_denied_tools(arm, &seen).map_err(|problem| in_arm(&arm.id, problem))?;
        }
    }
    if task.agent.model.is_some() {
        return Ok(());
    }
    let resolved: Vec<_> = seen
        .iter()
        .map(|(arm, record)| as_it_ran(arm, record))
        .collect();
    check_all_differ(&resolved).map_err(|problem| Problem {
        cause: format!(
            "{}, once the agent has filled in its default model and effort",
            problem.cause
        ),
        ..problem
    })
}

/// The arm with the model and effort that its agent asked for.
fn as_it_ran(arm: &Arm, record: &AgentRecord) -> Arm {
    let mut arm = arm.clone();
    if let Some(setup) = &mut arm.setup
        && record.model.is_some()
    {
        // A longer context window is asked for in a header, so the name must keep it.
        if !setup
            .agent
            .model
            .as_ref()
            .is_some_and(|model| model.ends_with(']'))
        {
            setup.agent.model.clone_from(&record.model);
        }
        setup.agent.effort.clone_from(&record.effort);
    }
    arm
}

/// A tool that is denied must be one that the agent has in some arm which could have it.
fn check_denied_tools(arm: &Arm, seen: &[(&Arm, &AgentRecord)]) -> Result<(), Problem> {
    for rule in arm.setup.iter().flat_map(|setup| &setup.denied_tools) {
        let name = rule.split('(').next().unwrap_or_default();
        let mut tools = Vec::new();
        for (other, record) in seen {
            let denies_it = other
                .setup
                .iter()
                .any(|setup| setup.denied_tools.contains(rule));
            let has_its_servers = !name.starts_with("mcp__") || other.skills == arm.skills;
            if !denies_it && has_its_servers {
                tools.extend(record.tools.iter().map(String::as_str));
            }
        }
        if tools.is_empty() || tools.iter().any(|tool| covers(name, tool)) {
            continue;
        }
        let remedy = match nearest(name, tools.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => {
                "name one of its tools, such as Bash; WebSearch and WebFetch are off in every arm"
                    .to_owned()
            }
        };
        return Err(Problem::new(
            format!("the agent has no tool `{name}` to be denied"),
            remedy,
        ));
    }
    Ok(())
}

/// Whether denying `name` takes `tool` away. A server's name stands for all of its tools.
fn covers(name: &str, tool: &str) -> bool {
    if let Some(start) = name.strip_suffix('*') {
        return tool.starts_with(start);
    }
    name == tool
        || (name.starts_with("mcp__") && tool.starts_with(&format!("{name}__")))
        || (SUBAGENT_TOOL.contains(&name) && SUBAGENT_TOOL.contains(&tool))
}
