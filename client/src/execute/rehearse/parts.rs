//! Tries each skill, hook and MCP server of an arm, once in each kind of sandbox that its tasks have.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_bundle::Tree;
use skilltrial_domain::{
    Access, AgentKind, AgentSettings, Arm, ArmSetup, BrokenPart, Evidence, HookRecord, Outcome,
    PartKind, Parts, Probe, ProbeOutput, Problem, RunSpec, Skill, SkillKind, SkillRecord, Task,
    text::listed,
};
use skilltrial_formats::{Hook, Need, Server, Strength, Tool, hooks_of, needs_of, servers_of};
use skilltrial_proto::to_document;

use crate::{
    Client, Error,
    execute::{
        check::run_free_check,
        rehearse::{
            conversations::{self, Conversation, SkillToOpen},
            findings::{MOST_TOOLS, PartFindings, add_hooks},
            probes,
            spec::rehearsal_of,
        },
    },
    plan::run_plan::RunPlan,
    request::cache::{CacheEntry, REHEARSALS},
};

/// A plugin may run dozens of hooks for each tool call, on a busy machine.
const CONVERSATION_TIME_LIMIT_SEC: u64 = 600;

/// All that is to be tried of an arm in one kind of sandbox.
struct SandboxCheck<'a> {
    /// The first task that has such a sandbox.
    task: &'a Task,
    skills: &'a [Skill],
    /// Whether a missing tool may stop the run. Skills that were made for one task are measured as they are.
    is_strict: bool,
    network: Access,
    needs: Vec<(&'a Skill, Need)>,
    hooks: Vec<(&'a Skill, Hook)>,
    servers: Vec<(&'a Skill, Server)>,
    conversations: Vec<Conversation>,
    cache_entry: CacheEntry,
}

/// Without the agent, only the probes run.
pub(crate) async fn try_parts(
    client: &Client,
    plan: &RunPlan,
    arm: &Arm,
    with_agent: bool,
) -> Result<PartFindings, Error> {
    let mut findings = PartFindings::default();
    let mut checks: Vec<SandboxCheck> = Vec::new();
    let mut seen = BTreeSet::new();
    for task in &plan.spec.tasks {
        let key = sandbox_of(plan, arm, task, with_agent);
        if arm.skills_for(&task.id).is_empty() || !seen.insert(key.clone()) {
            continue;
        }
        let cache_entry = plan.cache_entry(REHEARSALS, &(key, &task.workspace));
        match cache_entry.get() {
            Some(cached) => {
                tracing::debug!(arm = ?arm.id, task = ?task.id, "took the check of an arm's parts from the cache");
                findings.add(cached);
            }
            None => {
                let first_number = 1 + checks
                    .iter()
                    .map(|check| check.conversations.len())
                    .sum::<usize>();
                let first_conversation = with_agent.then_some(first_number);
                checks.push(SandboxCheck::new(
                    plan,
                    arm,
                    task,
                    first_conversation,
                    cache_entry,
                )?);
            }
        }
    }
    let (spec, counts) = spec_of(&plan.spec, arm, &checks);
    if spec.tasks.is_empty() {
        return Ok(findings);
    }
    let title = format!("trying the parts of {}, for free", arm.id);
    let mut results = run_free_check(client, plan, &spec, &title)
        .await?
        .into_iter();
    for (check, count) in checks.iter().zip(counts) {
        let evidence: Vec<_> = results
            .by_ref()
            .take(count)
            .map(|result| result.evidence)
            .collect();
        let found = check.read(&evidence, arm)?;
        if found.broken.is_empty() {
            check.cache_entry.put(&found);
        }
        findings.add(found);
    }
    Ok(findings)
}

/// The same for two tasks if an arm's parts would fare alike in both.
fn sandbox_of(plan: &RunPlan, arm: &Arm, task: &Task, with_agent: bool) -> String {
    let spec = &plan.spec;
    let agent = (
        spec.agent_of(arm),
        plan.own_worker().map(|worker| worker.platform().agents),
        with_agent,
    );
    let machine = (
        &task.image,
        &task.environment,
        spec.network_of(task),
        &task.agent.env,
    );
    let mocks: Vec<_> = task
        .mocks
        .iter()
        .map(|mock| (&mock.plugin, &mock.name))
        .collect();
    to_document(&(
        agent,
        arm.skills_for(&task.id),
        machine,
        mocks,
        task.should_trigger().is_some(),
    ))
}

/// One run for all the checks, and how many of its tasks each has.
fn spec_of(run: &RunSpec, arm: &Arm, checks: &[SandboxCheck]) -> (RunSpec, Vec<usize>) {
    let mut own_arm = Arm {
        id: arm.id.clone(),
        skills: arm.skills.clone(),
        // With its agent alone, since these conversations need every tool.
        setup: arm.setup.as_ref().map(|setup| ArmSetup {
            agent: setup.agent.clone(),
            ..ArmSetup::default()
        }),
        ..Arm::default()
    };
    let mut tasks = Vec::new();
    let mut counts = Vec::new();
    for check in checks {
        let steps = check.tasks();
        counts.push(steps.len());
        for mut task in steps {
            task.id = format!("step-{}", tasks.len() + 1);
            if check.skills != arm.skills {
                own_arm
                    .per_task
                    .insert(task.id.clone(), check.skills.to_vec());
            }
            tasks.push(task);
        }
    }
    let script = conversations::script(checks.iter().flat_map(|check| &check.conversations));
    (
        RunSpec {
            arms: vec![own_arm],
            ..rehearsal_of(run, tasks, Some(script), conversations::TURN_LIMIT)
        },
        counts,
    )
}

/// Whether the agent takes a skill's hooks. A run says what it goes without.
fn takes_hooks(agent: &AgentKind, skill: &Skill, files: &Tree) -> bool {
    match agent.descriptor().parts {
        Parts::All => true,
        Parts::ServersAndPluginHooks(manifest) => {
            skill.kind == SkillKind::Plugin && !files.has(manifest)
        }
        Parts::ProjectServers | Parts::Nothing => false,
    }
}

fn takes_servers(agent: &AgentKind, skill: &Skill) -> bool {
    match agent.descriptor().parts {
        Parts::All | Parts::ServersAndPluginHooks(_) => true,
        Parts::ProjectServers => skill.kind != SkillKind::Plugin,
        Parts::Nothing => false,
    }
}

impl<'a> SandboxCheck<'a> {
    /// With `first_conversation`, the agent opens each skill too.
    fn new(
        plan: &RunPlan,
        arm: &'a Arm,
        task: &'a Task,
        first_conversation: Option<usize>,
        cache_entry: CacheEntry,
    ) -> Result<Self, Problem> {
        let spec = &plan.spec;
        let mut check = Self {
            task,
            skills: arm.skills_for(&task.id),
            is_strict: !arm.per_task.contains_key(&task.id) || task.eval_of.is_some(),
            network: task
                .network
                .granted(spec.limits.network, &spec.limits.allowed_hosts)
                .agent,
            needs: Vec::new(),
            hooks: Vec::new(),
            servers: Vec::new(),
            conversations: Vec::new(),
            cache_entry,
        };
        let mut with_files = Vec::new();
        for skill in check.skills {
            let files = plan.files_of(skill)?;
            let takes_hooks = takes_hooks(&spec.agent_of(arm).kind, skill, &files);
            let takes_servers = takes_servers(&spec.agent_of(arm).kind, skill);
            for need in needs_of(skill, &files) {
                // Whether a skill is opened does not depend on what it would need afterwards.
                let matters = if need.kind == PartKind::Hook {
                    takes_hooks
                } else {
                    task.should_trigger().is_none()
                };
                if matters {
                    check.needs.push((skill, need));
                }
            }
            if takes_hooks {
                check.hooks.extend(
                    hooks_of(skill.kind, &files)
                        .into_iter()
                        .map(|hook| (skill, hook)),
                );
            }
            for server in servers_of(skill.kind, &files) {
                let is_mocked = task
                    .mocks
                    .iter()
                    .any(|mock| mock.name == server.name && mock.plugin == skill.plugin);
                if takes_servers && !is_mocked {
                    check.servers.push((skill, server));
                }
            }
            with_files.push((skill, files));
        }
        if let Some(number) = first_conversation {
            check.conversations =
                conversations::for_skills(&spec.agent_of(arm).kind, &with_files, number);
        }
        Ok(check)
    }

    fn tool_probes(&self) -> Vec<Probe> {
        probes::for_tools(
            &self
                .needs
                .iter()
                .map(|(_, need)| need.tool.clone())
                .collect(),
        )
    }

    fn local_servers(&self) -> impl Iterator<Item = &(&'a Skill, Server)> {
        self.servers
            .iter()
            .filter(|(_, server)| !server.argv.is_empty())
    }

    /// One for each conversation, then one for tools and hooks, and then one for each server, since those may be slow.
    fn tasks(&self) -> Vec<Task> {
        let agent = AgentSettings {
            max_turns: None,
            denied_tools: Vec::new(),
            ..self.task.agent.clone()
        };
        let base = Task {
            agent,
            timeout_sec: None,
            workflow: None,
            ..self.task.clone()
        };
        let mut tasks = Vec::new();
        for conversation in &self.conversations {
            let mut task = Task {
                messages: vec![conversation.message.clone()],
                ..base.clone()
            };
            // A dead server would hold up each of these for half a minute.
            task.agent.without_servers = !conversation.opens.is_empty();
            task.timeout_sec = Some(CONVERSATION_TIME_LIMIT_SEC);
            tasks.push(task);
        }
        let mut probes = self.tool_probes();
        probes.extend(
            self.hooks
                .iter()
                .map(|(skill, hook)| probes::for_hook(skill, hook)),
        );
        if !probes.is_empty() {
            tasks.push(Task {
                probes,
                ..base.clone()
            });
        }
        for (skill, server) in self.local_servers() {
            tasks.push(Task {
                probes: vec![probes::for_server(skill, server)],
                ..base.clone()
            });
        }
        tasks
    }

    /// `evidence` is that of [`Self::tasks`].
    fn read(&self, evidence: &[Evidence], arm: &Arm) -> Result<PartFindings, Problem> {
        for one in evidence {
            if let Outcome::Fault(fault) = &one.outcome {
                let cause = format!("the free rehearsal of arm `{}` failed: {fault}", arm.id);
                return Err(Problem::new(
                    cause,
                    "check the skill, the image, the agent and --agent-args",
                ));
            }
        }
        let (of_conversations, probed) = evidence.split_at(self.conversations.len());
        let outputs: Vec<_> = probed
            .iter()
            .flat_map(|one| one.probes.iter().cloned())
            .collect();
        let (of_tools, rest) = outputs.split_at(self.tool_probes().len().min(outputs.len()));
        let (of_hooks, of_servers) = rest.split_at(self.hooks.len().min(rest.len()));

        let mut found = PartFindings::default();
        for one in of_conversations {
            add_hooks(&mut found.hooks, &one.skills.hooks);
            found.server_tools.extend(one.skills.server_tools.clone());
        }
        self.read_needs(of_tools, &mut found);
        self.read_hooks(of_hooks, &mut found);
        self.read_servers(of_servers, &mut found);
        for (conversation, one) in self.conversations.iter().zip(of_conversations) {
            read_conversation(conversation, &one.skills, &mut found);
        }
        Ok(found)
    }

    fn read_needs(&self, outputs: &[ProbeOutput], found: &mut PartFindings) {
        let mut lacks = Vec::new();
        for (skill, need) in &self.needs {
            if let Some(tool) = probes::missing(&need.tool, outputs) {
                lacks.push((*skill, need, tool));
            }
        }
        let hindered = lacks.iter().filter(|(_, need, _)| {
            need.kind == PartKind::Skill && need.strength >= Strength::Shown
        });
        let hindered: BTreeSet<_> = hindered
            .map(|(skill, need, _)| (&skill.id, &need.name))
            .collect();
        let folders: usize = self.skills.iter().map(|skill| skill.folders.len()).sum();
        // In a library of skills, one that only shows a missing command leaves the others worth testing.
        let enough = if 2 * hindered.len() > folders && self.task.eval_of.is_none() {
            Strength::Shown
        } else {
            Strength::Required
        };

        let mut by_part = BTreeMap::<_, (&Skill, BTreeSet<Tool>)>::new();
        for (skill, need, tool) in lacks {
            // With the whole network, the agent can install what a skill needs, as it would for its users.
            let is_hopeless =
                need.kind == PartKind::Hook || (self.is_strict && self.network != Access::Public);
            if need.strength >= enough && is_hopeless {
                let (_, tools) = by_part
                    .entry((&skill.id, need.kind, &need.name))
                    .or_insert((skill, BTreeSet::new()));
                tools.insert(tool);
            } else {
                found.perhaps_needed.insert(tool.to_string());
            }
        }
        for ((_, kind, name), (skill, tools)) in by_part {
            let tools = listed(tools.iter().map(Tool::to_string), MOST_TOOLS);
            found.add_cause(
                kind,
                name,
                skill,
                format!("needs {tools}, which the image lacks"),
            );
        }
    }

    fn read_hooks(&self, outputs: &[ProbeOutput], found: &mut PartFindings) {
        for ((skill, hook), output) in self.hooks.iter().zip(outputs) {
            let failure = probes::hook_failure(output);
            if let Some(failure) = &failure {
                found.add_cause(
                    PartKind::Hook,
                    &hook.event,
                    skill,
                    format!("cannot run: {failure}"),
                );
            }
            if found
                .hooks
                .iter()
                .all(|fired| fired.name.split(':').next() != Some(&hook.event))
            {
                let could_not_run = failure.is_some();
                found.hooks.push(HookRecord {
                    name: hook.event.clone(),
                    runs: 1,
                    failure,
                    could_not_run,
                });
            }
        }
    }

    /// The agent's own word counts first. It may not have waited for a server, and does not say why one failed.
    fn read_servers(&self, outputs: &[ProbeOutput], found: &mut PartFindings) {
        for ((skill, server), output) in self.local_servers().zip(outputs) {
            match (
                found.tool_count(skill, server),
                probes::server_tools(output),
            ) {
                (Some(1..), _) | (Some(0), Ok(_)) => {}
                (None, Ok(tools)) => {
                    found.server_tools.insert(server.name.clone(), tools);
                }
                (_, Err(cause)) => found.add_cause(PartKind::Server, &server.name, skill, cause),
            }
        }
        for (skill, server) in self
            .servers
            .iter()
            .filter(|(_, server)| server.argv.is_empty())
        {
            if self.network == Access::None && found.tool_count(skill, server).is_none() {
                // The rest of an address may hold a key.
                let authority = server
                    .url
                    .as_deref()
                    .and_then(|url| url.split(['/', '?']).nth(2));
                let host = authority
                    .and_then(|authority| authority.rsplit('@').next())
                    .unwrap_or("another host");
                let cause = format!("is at {host}, and the sandbox has no network");
                found.add_cause(PartKind::Server, &server.name, skill, cause);
            }
        }
    }
}

fn read_conversation(conversation: &Conversation, record: &SkillRecord, found: &mut PartFindings) {
    found.add_broken(record.broken.clone());
    for SkillToOpen {
        source,
        name,
        qualified_name,
    } in &conversation.opens
    {
        if record
            .folders
            .iter()
            .any(|folder| folder.name == *qualified_name && folder.opened)
        {
            found.opened.insert(qualified_name.clone());
        } else {
            let cause = "cannot be opened: its text did not reach the model".to_owned();
            found.add_broken([BrokenPart {
                kind: PartKind::Skill,
                name: name.clone(),
                source: source.clone(),
                cause,
            }]);
        }
    }
}
