//! Claude Code, headless.

mod env;
mod install;
mod load_check;
mod stream;

use std::time::Duration;

use async_trait::async_trait;
pub(crate) use env::claude_env;
use serde_json::{Map, Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Fault, FaultKind, SkillKind};
use stream::Stream;
use tokio::time::Instant;

use super::{Agent, AgentContext, ERROR_TAIL_BYTES, Observed, Placement, Tail, Turn};
use crate::{
    error::AttemptError,
    guest::{Command, Exit, GuestError, Output},
    job::Job,
    sandbox::Sandbox,
};

/// How long the process may stay after its result, with nothing left to wait for.
const LINGER_LIMIT: Duration = Duration::from_secs(10);

const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(super) struct ClaudeCode {
    argv: Vec<String>,
    /// Built-in plugins under test: on in their own arm, off in every other.
    switches: Map<String, Value>,
    stream: Stream,
    /// `None` until the first `init` event has been checked.
    observed: Option<Observed>,
    idle_since: Option<Instant>,
    background_cut: bool,
}

impl ClaudeCode {
    pub fn install(
        job: &Job,
        sandbox: &Sandbox,
        placement: &mut Placement,
    ) -> Result<Self, AttemptError> {
        let missing = Fault::new(
            FaultKind::Worker,
            "this worker has no Claude Code executable",
        );
        let mut argv = vec![sandbox.agent_path.clone().ok_or(missing)?];
        let flags = "-p --output-format stream-json --verbose --include-hook-events \
            --dangerously-skip-permissions --disallowedTools WebSearch,WebFetch --settings";
        argv.extend(flags.split_whitespace().map(str::to_owned));
        argv.push(format!("{}/settings.json", sandbox.runner_folder("claude")));
        let settings = &job.task.agent;
        if let Some(model) = job.model() {
            argv.push(format!("--model={model}"));
        }
        if let Some(turns) = settings.max_turns {
            argv.push(format!("--max-turns={turns}"));
        }
        if let Some(effort) = &job.agent.effort {
            argv.push(format!("--effort={effort}"));
        }
        if let Some(text) = job.system_prompt() {
            argv.push(format!("--append-system-prompt={text}"));
        }
        for tool in job.denied_tools() {
            argv.push(format!("--disallowedTools={tool}"));
        }
        if settings.without_servers {
            argv.push("--strict-mcp-config".to_owned());
        }
        if job.mocks().next().is_some() || job.task.workflow.is_some() {
            argv.push(format!(
                "--mcp-config={}/mocks.json",
                sandbox.runner_folder("claude")
            ));
        }
        for installable in &job.skills {
            install::skill(installable, job, placement)?;
            install::without_mocked_servers(installable, job, placement)?;
            if installable.skill.kind == SkillKind::Plugin {
                argv.push("--plugin-dir".to_owned());
                argv.push(format!("{}/{}", sandbox.skills(), installable.skill.id));
            }
        }
        argv.extend(job.agent.args.iter().cloned());

        Ok(Self {
            argv,
            switches: builtin_switches(job),
            stream: Stream::default(),
            observed: None,
            idle_since: None,
            background_cut: false,
        })
    }

    async fn command(
        &self,
        context: &AgentContext<'_>,
        message: &str,
    ) -> Result<Command, GuestError> {
        let mut runner_env = claude_env(
            &context.model_url,
            context.gateway,
            context.job.model(),
            &context.job.agent.pins,
        );
        let own_key = context.job.own_key();
        if own_key.is_some() {
            runner_env.retain(|(name, _)| !name.starts_with("ANTHROPIC_"));
        }
        // A project's settings override the environment, and these override the project's.
        let repeated: Map<_, _> = runner_env
            .iter()
            .map(|(name, value)| (name.clone(), json!(value)))
            .collect();
        let settings = json!({"env": repeated, "enabledPlugins": self.switches}).to_string();
        let mut files = Tree::from_iter([("settings.json", Node::file(settings))]);
        if let Some(servers) = context.mocks.configuration() {
            files.insert(
                "mocks.json",
                Node::file(json!({"mcpServers": servers}).to_string()),
            );
        }
        context
            .sandbox
            .guest
            .write(&context.sandbox.runner_folder("claude"), &files)
            .await?;

        let mut argv = self.argv.clone();
        if let Some(session) = self.stream.session() {
            argv.insert(1, format!("--resume={session}"));
        }
        Ok(Command {
            argv,
            env: [
                context.job.agent_env(context.sandbox),
                runner_env,
                Vec::from_iter(own_key),
            ]
            .concat(),
            folder: context.job.workdir(context.sandbox),
            input: message.into(),
            private_output: true,
        })
    }

    /// When a background command ends, the model gets another turn. But it may be a server.
    fn has_waited_enough(&self, context: &AgentContext, last_heard: Instant) -> bool {
        let background_wait = Duration::from_secs(context.job.spec.limits.background_wait_sec);
        let limit = if self.stream.commands_running {
            background_wait
        } else {
            LINGER_LIMIT
        };
        !self.stream.subagents_running && context.gateway.is_idle() && last_heard.elapsed() >= limit
    }

    fn ending(&self, exit: Exit, errors: &str) -> Result<Turn, AttemptError> {
        if self.observed.is_none() && !exit.out_of_memory {
            return Err(not_started(&format!("exit code {}: {errors}", exit.code)));
        }
        Ok(match self.stream.result() {
            Some(turn) if exit.code == 0 || turn != Turn::Replied => turn,
            _ => Turn::of_exit(exit, errors),
        })
    }
}

#[async_trait]
impl Agent for ClaudeCode {
    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError> {
        // A process that lingers could wake and work beside the next, unrecorded.
        if self.idle_since.take().is_some() {
            context.sandbox.guest.kill_all().await?;
        }
        let command = self.command(context, message).await?;
        let mut process = context.sandbox.guest.spawn(command).await?;
        let mut errors = Tail::default();
        self.stream.begin_turn();
        let mut last_heard = Instant::now();
        loop {
            let output = match tokio::time::timeout(IDLE_CHECK, process.next()).await {
                Ok(Err(GuestError::Refused(reason))) if self.observed.is_none() => {
                    return Err(not_started(&format!(
                        "{reason}. It needs an image with glibc"
                    )));
                }
                Ok(output) => output?,
                Err(_) => {
                    if let Some(turn) = self.stream.result()
                        && self.has_waited_enough(context, last_heard)
                    {
                        self.idle_since = Some(last_heard);
                        self.background_cut |= self.stream.commands_running;
                        return Ok(turn);
                    }
                    continue;
                }
            };
            last_heard = Instant::now();
            match output {
                Output::Stdout(bytes) => {
                    self.stream.feed(&bytes, &mut context.transcript);
                    context.recorder.record(&bytes).await?;
                }
                Output::Stderr(bytes) => errors.push(&bytes, ERROR_TAIL_BYTES),
                Output::Exited(exit) => return self.ending(exit, &errors.text()),
            }
            // This event precedes the first request, so a trial without its skill costs nothing,
            // and nothing that the model does can bring the fault about.
            if self.observed.is_none()
                && let Some(init) = &self.stream.init
            {
                self.observed = Some(load_check::observe(init, context.job));
                let mocks: Vec<_> = context
                    .mocks
                    .configuration()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name)
                    .collect();
                load_check::verify(init, &self.stream.hooks, &mocks, context.job)?;
            }
        }
    }

    fn observed(&self) -> Observed {
        Observed {
            hooks: self.stream.hooks.clone(),
            command_error: self.stream.command_error.clone(),
            background_cut: self.background_cut,
            ..self.observed.clone().unwrap_or_default()
        }
    }

    fn idle_since(&self) -> Option<Instant> {
        self.idle_since
    }
}

fn builtin_switches(job: &Job) -> Map<String, Value> {
    let off = job.rivals.iter().map(|skill| (skill, false));
    let on = job
        .skills
        .iter()
        .map(|installable| (&installable.skill, true));
    let mut switches = Map::new();
    for (skill, is_on) in off.chain(on) {
        if skill.kind == SkillKind::Builtin
            && let Some(plugin) = &skill.plugin
        {
            switches.insert(format!("{plugin}@builtin"), is_on.into());
        }
    }
    switches
}

fn not_started(reason: &str) -> AttemptError {
    Fault::new(
        FaultKind::Sandbox,
        format!("Claude Code did not start: {reason}"),
    )
    .into()
}
