//! Tries each skill, hook and MCP server of an arm, once in each kind of sandbox that its tasks have.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::Tree;
use skilltrial_domain::{
    Access, AgentKind, AgentSettings, Arm, BrokenPart, Caveat, CaveatCode, Evidence, HookRecord,
    Outcome, PartKind, Parts, Probe, ProbeOutput, Problem, RunSpec, Skill, SkillKind, SkillRecord,
    Task, text::listed,
};
use skilltrial_formats::{Hook, Need, Server, Strength, Tool, hooks_of, needs_of, servers_of};
use skilltrial_proto::to_document;

use super::{
    probes, rehearsal_of,
    tour::{self, Visit},
};
use crate::{
    Client, Error,
    execute::follow::try_out,
    plan::run_plan::RunPlan,
    request::cache::{CacheEntry, REHEARSALS},
};

/// A message names this many tools, and counts the rest.
const MOST_TOOLS: usize = 10;

/// A plugin may run dozens of hooks for each tool call, on a busy machine.
const VISIT_TIME_LIMIT_SEC: u64 = 600;

/// What became of an arm's parts.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PartFindings {
    pub broken: Vec<BrokenPart>,
    /// Tools that are missing, and that a part may be able to do without.
    perhaps_needed: BTreeSet<String>,
    /// The skills whose bodies reached the model, by the agent's names for them.
    opened: BTreeSet<String>,
    hooks: Vec<HookRecord>,
    server_tools: BTreeMap<String, Vec<String>>,
}

impl PartFindings {
    /// Each part keeps the first cause that was found for it.
    pub fn add_broken(&mut self, parts: impl IntoIterator<Item = BrokenPart>) {
        for part in parts {
            let is_same = |own: &BrokenPart| {
                (own.kind, &own.name, &own.source) == (part.kind, &part.name, &part.source)
            };
            if !self.broken.iter().any(is_same) {
                self.broken.push(part);
            }
        }
    }

    fn add(&mut self, other: Self) {
        self.add_broken(other.broken);
        self.perhaps_needed.extend(other.perhaps_needed);
        self.opened.extend(other.opened);
        add_hooks(&mut self.hooks, &other.hooks);
        self.server_tools.extend(other.server_tools);
    }

    fn add_cause(&mut self, kind: PartKind, name: &str, skill: &Skill, cause: String) {
        self.add_broken([BrokenPart {
            kind,
            name: name.to_owned(),
            source: skill.id.clone(),
            cause,
        }]);
    }

    /// Adds all this to the record of a trial that only loaded the arm.
    pub fn write_into(&self, record: &mut SkillRecord) {
        for folder in &mut record.folders {
            folder.opened |= self.opened.contains(&folder.name);
        }
        add_hooks(&mut record.hooks, &self.hooks);
        record.server_tools.extend(self.server_tools.clone());
        record.broken.clone_from(&self.broken);
    }

    pub fn caveat(&self, arm: &Arm) -> Option<Caveat> {
        if self.perhaps_needed.is_empty() {
            return None;
        }
        let tools = listed(&self.perhaps_needed, MOST_TOOLS);
        let message = format!("Parts of {} may use what the image lacks: {tools}.", arm.id);
        Some(Caveat::of_arm(CaveatCode::MayLackTool, &arm.id, message))
    }
}

/// Each hook keeps the first record that was made of it.
fn add_hooks(known: &mut Vec<HookRecord>, more: &[HookRecord]) {
    for hook in more {
        if known.iter().all(|own| own.name != hook.name) {
            known.push(hook.clone());
        }
    }
}

/// All that is to be tried of an arm in one kind of sandbox.
struct Plan<'a> {
    /// The first task that has such a sandbox.
    task: &'a Task,
    skills: &'a [Skill],
    /// Whether a missing tool may stop the run. Skills that were made for one task are measured as they are.
    is_strict: bool,
    network: Access,
    needs: Vec<(&'a Skill, Need)>,
    hooks: Vec<(&'a Skill, Hook)>,
    servers: Vec<(&'a Skill, Server)>,
    visits: Vec<Visit>,
    cache_entry: CacheEntry,
}

/// Without the agent, only the probes run.
pub(super) async fn try_parts(
    client: &Client,
    setup: &RunPlan,
    arm: &Arm,
    with_agent: bool,
) -> Result<PartFindings, Error> {
    let mut findings = PartFindings::default();
    let mut plans: Vec<Plan> = Vec::new();
    let mut seen = BTreeSet::new();
    for task in &setup.spec.tasks {
        let key = sandbox_of(setup, arm, task, with_agent);
        if arm.skills_for(&task.id).is_empty() || !seen.insert(key.clone()) {
            continue;
        }
        let cache_entry = setup.cache_entry(REHEARSALS, &(key, &task.workspace));
        match cache_entry.get() {
            Some(cached) => findings.add(cached),
            None => {
                let first_number = 1 + plans.iter().map(|plan| plan.visits.len()).sum::<usize>();
                let first_visit = with_agent.then_some(first_number);
                plans.push(Plan::new(setup, arm, task, first_visit, cache_entry)?);
            }
        }
    }
    let (spec, counts) = spec_of(&setup.spec, arm, &plans);
    if spec.tasks.is_empty() {
        return Ok(findings);
    }
    let title = format!("trying the parts of {}, for free", arm.id);
    let mut results = try_out(client, setup, &spec, &title).await?.into_iter();
    for (plan, count) in plans.iter().zip(counts) {
        let evidence: Vec<_> = results
            .by_ref()
            .take(count)
            .map(|result| result.evidence)
            .collect();
        let found = plan.read(&evidence, arm)?;
        if found.broken.is_empty() {
            plan.cache_entry.put(&found);
        }
        findings.add(found);
    }
    Ok(findings)
}

/// The same for two tasks if an arm's parts would fare alike in both.
fn sandbox_of(setup: &RunPlan, arm: &Arm, task: &Task, with_agent: bool) -> String {
    let spec = &setup.spec;
    let agent = (
        &spec.agent,
        setup.own_worker().map(|worker| worker.platform().agents),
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

/// One run for all the plans, and how many of its tasks each has.
fn spec_of(run: &RunSpec, arm: &Arm, plans: &[Plan]) -> (RunSpec, Vec<usize>) {
    let mut own_arm = Arm {
        id: arm.id.clone(),
        skills: arm.skills.clone(),
        ..Arm::default()
    };
    let mut tasks = Vec::new();
    let mut counts = Vec::new();
    for plan in plans {
        let steps = plan.tasks();
        counts.push(steps.len());
        for mut task in steps {
            task.id = format!("step-{}", tasks.len() + 1);
            if plan.skills != arm.skills {
                own_arm
                    .per_task
                    .insert(task.id.clone(), plan.skills.to_vec());
            }
            tasks.push(task);
        }
    }
    let script = tour::script(plans.iter().flat_map(|plan| &plan.visits));
    (
        RunSpec {
            arms: vec![own_arm],
            ..rehearsal_of(run, tasks, Some(script), tour::TURN_LIMIT)
        },
        counts,
    )
}

/// Whether the agent takes a skill's hooks, and its servers. A run says what it goes without.
fn takes(agent: &AgentKind, skill: &Skill, files: &Tree) -> (bool, bool) {
    let is_plugin = skill.kind == SkillKind::Plugin;
    match agent.descriptor().parts {
        Parts::All => (true, true),
        Parts::ServersAndPluginHooks(manifest) => (is_plugin && !files.has(manifest), true),
        Parts::ProjectServers => (false, !is_plugin),
        Parts::Nothing => (false, false),
    }
}

impl<'a> Plan<'a> {
    /// With `first_visit`, the agent opens each skill too.
    fn new(
        setup: &RunPlan,
        arm: &'a Arm,
        task: &'a Task,
        first_visit: Option<usize>,
        cache_entry: CacheEntry,
    ) -> Result<Self, Problem> {
        let spec = &setup.spec;
        let mut plan = Self {
            task,
            skills: arm.skills_for(&task.id),
            is_strict: !arm.per_task.contains_key(&task.id),
            network: task
                .network
                .granted(spec.limits.network, &spec.limits.allowed_hosts)
                .agent,
            needs: Vec::new(),
            hooks: Vec::new(),
            servers: Vec::new(),
            visits: Vec::new(),
            cache_entry,
        };
        let mut with_files = Vec::new();
        for skill in plan.skills {
            let files = setup.files_of(skill)?;
            let (takes_hooks, takes_servers) = takes(&spec.agent.kind, skill, &files);
            for need in needs_of(skill, &files) {
                // Whether a skill is opened does not depend on what it would need afterwards.
                let matters = if need.kind == PartKind::Hook {
                    takes_hooks
                } else {
                    task.should_trigger().is_none()
                };
                if matters {
                    plan.needs.push((skill, need));
                }
            }
            if takes_hooks {
                plan.hooks.extend(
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
                    plan.servers.push((skill, server));
                }
            }
            with_files.push((skill, files));
        }
        if let Some(number) = first_visit {
            plan.visits = tour::visits(&spec.agent.kind, &with_files, number);
        }
        Ok(plan)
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

    /// One for each visit, then one for tools and hooks, and then one for each server, since those may be slow.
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
        for visit in &self.visits {
            let mut task = Task {
                messages: vec![visit.message.clone()],
                ..base.clone()
            };
            // A dead server would hold up each of these for half a minute.
            task.agent.without_servers = !visit.opens.is_empty();
            task.timeout_sec = Some(VISIT_TIME_LIMIT_SEC);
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
        let (visited, probed) = evidence.split_at(self.visits.len());
        let outputs: Vec<_> = probed
            .iter()
            .flat_map(|one| one.probes.iter().cloned())
            .collect();
        let (of_tools, rest) = outputs.split_at(self.tool_probes().len().min(outputs.len()));
        let (of_hooks, of_servers) = rest.split_at(self.hooks.len().min(rest.len()));

        let mut found = PartFindings::default();
        for one in visited {
            add_hooks(&mut found.hooks, &one.skills.hooks);
            found.server_tools.extend(one.skills.server_tools.clone());
        }
        self.read_needs(of_tools, &mut found);
        self.read_hooks(of_hooks, &mut found);
        self.read_servers(of_servers, &mut found);
        for (visit, one) in self.visits.iter().zip(visited) {
            read_visit(visit, &one.skills, &mut found);
        }
        Ok(found)
    }

    fn read_needs(&self, outputs: &[ProbeOutput], found: &mut PartFindings) {
        let mut lacks = Vec::new();
        for (skill, need) in &self.needs {
            lacks.extend(probes::missing(&need.tool, outputs).map(|tool| (*skill, need, tool)));
        }
        let hindered = lacks.iter().filter(|(_, need, _)| {
            need.kind == PartKind::Skill && need.strength >= Strength::Shown
        });
        let hindered: BTreeSet<_> = hindered
            .map(|(skill, need, _)| (&skill.id, &need.name))
            .collect();
        let folders: usize = self.skills.iter().map(|skill| skill.folders.len()).sum();
        // In a library of skills, one that only shows a missing command leaves the others worth testing.
        let enough = if 2 * hindered.len() > folders {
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
        let listed_tools = |found: &PartFindings, skill: &Skill, server: &Server| {
            let mut listed = found.server_tools.iter();
            let own = listed.find(|(name, _)| skill.own_server(name) == Some(&server.name));
            own.map(|(_, tools)| tools.len())
        };
        for ((skill, server), output) in self.local_servers().zip(outputs) {
            match (
                listed_tools(found, skill, server),
                probes::server_tools(output),
            ) {
                (Some(1..), _) | (Some(0), Ok(_)) => {}
                (None, Ok(tools)) => drop(found.server_tools.insert(server.name.clone(), tools)),
                (_, Err(cause)) => found.add_cause(PartKind::Server, &server.name, skill, cause),
            }
        }
        for (skill, server) in self
            .servers
            .iter()
            .filter(|(_, server)| server.argv.is_empty())
        {
            if self.network == Access::None && listed_tools(found, skill, server).is_none() {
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

fn read_visit(visit: &Visit, record: &SkillRecord, found: &mut PartFindings) {
    found.add_broken(record.broken.clone());
    for (source, name, qualified_name) in &visit.opens {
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
