//! Whether a run's agent, judge and sandbox can do what its tasks need.

use skilltrial_domain::{
    Access, AgentKind, AgentSpec, Check, Problem, RunSpec, Skill, SkillKind, Task, text::counted,
};
use skilltrial_llm::anthropic::{is_alias, is_claude};

use crate::{
    Client,
    request::{
        known_providers::ANTHROPIC, options::RunOptions, secret_names::OWN_SECRETS, setups::in_arm,
    },
};

/// Refuses a run whose trials could only be graded wrongly.
pub(crate) fn check_graders_can_work(spec: &RunSpec) -> Result<(), Problem> {
    for other in spec.other_models() {
        let is_resolved_later = other.through_cli && is_alias(&other.model);
        if spec.max_spend.is_some() && !is_resolved_later {
            spec.prices.require(&other.model)?;
        }
    }
    let is_capped = spec.limits.budget.or(spec.max_spend).is_some() || spec.limits.turns.is_some();
    if is_capped && spec.is_unmetered() {
        let cause = "this agent goes around the gateway, so caps on its spending or turns cannot \
            be enforced";
        return Err(Problem::new(
            cause,
            "remove the caps, and limit the run with --timeout and --trials",
        ));
    }
    match spec.tasks.iter().find_map(|task| obstacle(task, spec)) {
        Some(problem) => Err(problem),
        None => Ok(()),
    }
}

/// What keeps a task's sandbox from being as the task needs it.
pub(crate) fn sandbox_obstacle(
    task: &Task,
    spec: &RunSpec,
    options: &RunOptions,
) -> Option<Problem> {
    if options.has_no_images() && task.setup.is_some() {
        let cause = "has a `setup`, and the process sandbox has no image to run it in";
        return Some(refusal(task, cause, "use Docker"));
    }
    if options.has_no_images() && (task.environment.is_some() || task.dockerfile.is_some()) {
        return Some(refusal(
            task,
            "has its own image, and the process sandbox has none",
            "use Docker",
        ));
    }
    if let Some((name, _)) = task
        .host_variables()
        .find(|(name, is_needed)| *is_needed && OWN_SECRETS.contains(name))
    {
        return Some(refusal(
            task,
            &format!("asks for {name}, which no sandbox may have"),
            "change the task to ask for a separate key",
        ));
    }
    let allowed = &spec.limits.allowed_variables;
    let (name, _) = task
        .host_variables()
        .find(|(name, is_needed)| *is_needed && !allowed.contains(*name))?;
    let remedy = format!("if you trust the task with that variable, give --allow-env {name}");
    Some(refusal(
        task,
        &format!("asks for your variable {name}"),
        &remedy,
    ))
}

/// Says so where a stranger's task could reach the user's own network.
pub(crate) fn warn_of_network(client: &Client, spec: &RunSpec) {
    let mut count = 0_usize;
    for task in &spec.tasks {
        let network = task.network.granted(spec.limits.network, &[]);
        if network.phases().into_iter().any(reaches_private_network) {
            count += 1;
        }
    }
    if count > 0 {
        let tasks = counted(count, "task");
        client.note(format!(
            "{tasks} will be able to reach your machine or its private network; --network proxy \
             allows only public addresses"
        ));
    }
}

fn reaches_private_network(access: &Access) -> bool {
    match access {
        Access::None => false,
        Access::Hosts(rules) => rules.iter().any(|rule| rule.is_private()),
        Access::Public => true,
    }
}

fn refusal(task: &Task, cause: &str, remedy: &str) -> Problem {
    Problem::new(
        format!("task `{}` {cause}", task.id),
        format!("{remedy}, or leave the task out with --tasks"),
    )
}

/// Why the run's agents and judge can't do a task justice.
pub(crate) fn obstacle(task: &Task, spec: &RunSpec) -> Option<Problem> {
    if !spec.has_arm_setups() {
        return obstacle_to_agent(task, &spec.agent, spec);
    }
    spec.arms.iter().find_map(|arm| {
        let problem = obstacle_to_agent(task, spec.agent_of(arm), spec)?;
        Some(in_arm(&arm.id, problem))
    })
}

fn obstacle_to_agent(task: &Task, asked: &AgentSpec, spec: &RunSpec) -> Option<Problem> {
    // No task is to blame for a model that the run names.
    if asked.model.is_some()
        && let Some(model) = foreign_model(task, asked)
    {
        let cause = format!(
            "{} can't ask for `{model}`, which is one of Claude Code's model names",
            asked.kind.name()
        );
        return Some(
            Problem::new(cause, "give --model an id that the provider serves").about("model"),
        );
    }
    let agent = &asked.kind;
    if let Some(what) = unmet_setting(task, agent) {
        let cause = format!("needs {what}, which this agent can't be given");
        return Some(refusal(task, &cause, "use Claude Code"));
    }
    if let Some(model) = foreign_model(task, asked) {
        let cause = format!(
            "would have {} ask for `{model}`, one of Claude Code's model names",
            agent.name()
        );
        return Some(refusal(
            task,
            &cause,
            "give --model an id that the provider serves",
        ));
    }
    if task.should_trigger().is_some()
        && let Some(skill) =
            skills_on(task, spec).find(|skill| skill.kind == SkillKind::Instructions)
    {
        let cause = format!(
            "asks whether `{}` triggers, and instructions are always loaded",
            skill.id
        );
        return Some(refusal(task, &cause, "name a SKILL.md folder or a plugin"));
    }
    if let Some(plugin) = missing_plugin(task, spec) {
        let cause = format!("mocks a server of the plugin `{plugin}`, which no arm has");
        return Some(refusal(task, &cause, "name that plugin"));
    }
    if *agent == AgentKind::Oracle {
        return obstacle_to_oracle(task);
    }
    if let AgentKind::Command(_) = agent
        && let Some(grader) = task.scored_grader(Check::needs_tool_calls)
    {
        let cause = format!(
            "scores tool calls in `{}`, but the tool calls of an --agent-command can't be seen",
            grader.name
        );
        return Some(refusal(task, &cause, "use another agent"));
    }
    if agent.descriptor().hides_exit_codes
        && let Some(grader) = task.scored_grader(Check::needs_exit_codes)
    {
        let cause = format!(
            "scores in `{}` whether a command succeeded, which {} does not tell",
            grader.name,
            agent.name()
        );
        return Some(refusal(task, &cause, "use another agent"));
    }
    if agent.acp().is_some_and(|described| !described.terminal)
        && let Some(grader) = task.scored_grader(Check::needs_exit_codes)
    {
        let cause = format!(
            "scores in `{}` whether a command succeeded, which ACP does not tell",
            grader.name
        );
        return Some(refusal(
            task,
            &cause,
            "set `terminal: true` in the agent file if the agent can use its client's terminal, or else use another agent",
        ));
    }
    if spec.judge.is_none()
        && let Some(grader) = task.scored_grader(Check::needs_judge)
    {
        let cause = format!("needs a judge for `{}`, and the run has none", grader.name);
        return Some(refusal(task, &cause, "name one with --judge"));
    }
    None
}

fn obstacle_to_oracle(task: &Task) -> Option<Problem> {
    if task.expectation().is_some() {
        return None;
    }
    if task.solution.is_none() {
        let cause = "has no solution for the oracle to apply";
        return Some(refusal(task, cause, "add its solution/ folder"));
    }
    if task.scored_grader(Check::is_about_files).is_none() {
        let cause = "has no grader of files, and the oracle produces only files";
        return Some(refusal(task, cause, "use another agent"));
    }
    None
}

/// The skills that any arm has on the task.
fn skills_on<'a>(task: &'a Task, spec: &'a RunSpec) -> impl Iterator<Item = &'a Skill> {
    spec.arms.iter().flat_map(|arm| arm.skills_for(&task.id))
}

/// A model that the scripted rehearsal would answer for, and the agent's provider would not.
fn foreign_model<'a>(task: &'a Task, asked: &'a AgentSpec) -> Option<&'a str> {
    let named = asked.model.as_deref();
    let own = task.agent.model.as_deref();
    let agent = asked.kind.descriptor();
    let model = named.or(own)?;
    let is_foreign = if named.is_none() && agent.usual_provider != ANTHROPIC {
        is_claude(model)
    } else {
        !agent.takes_aliases && is_alias(model)
    };
    is_foreign.then_some(model)
}

/// A plugin whose mocks would be in no arm of a comparison.
fn missing_plugin<'a>(task: &'a Task, spec: &RunSpec) -> Option<&'a str> {
    skills_on(task, spec).next()?;
    let mut owners = task
        .mocks
        .iter()
        .filter_map(|server| server.plugin.as_deref());
    owners.find(|owner| !skills_on(task, spec).any(|skill| skill.plugin.as_deref() == Some(owner)))
}

/// What of the task's set-up the agent would silently go without.
fn unmet_setting(task: &Task, agent: &AgentKind) -> Option<&'static str> {
    let has_mcp = agent.is_program() || agent.acp().is_some();
    let settings = [
        ("mock tools", !task.mocks.is_empty() && !has_mcp),
        (
            "a plugin's server mocked",
            task.mocks.iter().any(|server| server.plugin.is_some()),
        ),
        (
            "a workflow's tools",
            task.workflow.is_some() && *agent == AgentKind::Builtin,
        ),
        (
            "tools taken away",
            !task.agent.denied_tools.is_empty() && !agent.descriptor().takes_denied_tools,
        ),
        (
            "a system prompt",
            task.agent.system_prompt.is_some() && !agent.descriptor().takes_prompt,
        ),
    ];
    let has_everything = matches!(agent, AgentKind::ClaudeCode | AgentKind::Oracle);
    settings
        .into_iter()
        .find_map(|(what, is_set)| (is_set && !has_everything).then_some(what))
}
