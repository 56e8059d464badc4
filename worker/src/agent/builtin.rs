//! A small agent with one shell tool. Its loop runs in the worker and only its commands run in
//! the sandbox, so it needs nothing there but `sh`.

mod history;

use std::{collections::BTreeSet, fmt::Write, time::Duration};

use async_trait::async_trait;
use history::{History, Output, ReplyPart};
use serde_json::{Value, json};
use skilltrial_bundle::Content;
use skilltrial_domain::{Limit, SHELL_TOOL, text::clip};
use skilltrial_llm::{default_models, set_effort};

use super::{Agent, AgentContext, Observed, Placement, Turn, log::Log, parts::Parts};
use crate::{
    error::AttemptError,
    gateway::is_cut_off,
    guest::{Command, GuestError},
    job::Job,
    sandbox::Sandbox,
};

const COMMAND_LIMIT: Duration = Duration::from_secs(120);
const OUTPUT_CHARACTERS: usize = 30_000;

/// Other agents load a `SKILL.md` whole, and popular ones are longer than a command's output may be.
const SKILL_CHARACTERS: usize = 200_000;

const SYSTEM: &str = "You are a software engineer, working in the repository in the current \
    folder. Use the shell tool to read, edit and test. When you have finished, reply without \
    calling it.";

pub(super) struct Builtin {
    system: String,
    loaded: BTreeSet<String>,
    left_out: Vec<String>,
    history: History,
    log: Log,
}

impl Builtin {
    /// Instructions go into the system prompt, and skills are listed there for the model to read.
    pub fn install(
        job: &Job,
        sandbox: &Sandbox,
        placement: &mut Placement,
    ) -> Result<Self, AttemptError> {
        placement.set_aside(job)?;
        let mut agent = Self {
            system: SYSTEM.to_owned(),
            loaded: BTreeSet::new(),
            left_out: Vec::new(),
            history: History::new(job.upstream.own_protocol()),
            log: Log::default(),
        };
        agent.history.asks_for_cache = job.upstream.endpoint().is_some();
        // A `CLAUDE.md` often only imports the other.
        let files = ["CLAUDE.md", "AGENTS.md"]
            .iter()
            .filter_map(|name| placement.workspace.content(name));
        let mut instructions = files.map(Content::text).collect::<Result<Vec<_>, _>>()?;
        instructions.dedup();
        let mut listing = String::new();
        for installable in &job.skills {
            let skill = &installable.skill;
            let mut parts = Parts::of(installable)?;
            if !std::mem::take(&mut parts.servers).is_empty() {
                parts.others.push("MCP servers");
            }
            agent.left_out.extend(parts.left_out("the built-in agent")?);
            instructions.extend(parts.instructions);
            for folder in &skill.folders {
                let name = skill.qualified_name(folder);
                if !folder.manual_only {
                    let file = format!("{}/{}/{}", sandbox.skills(), skill.id, folder.file());
                    let _ = write!(listing, "\n- {name} ({file}): {}", folder.description);
                }
                agent.loaded.insert(name);
            }
        }
        if let Some(more) = job.system_prompt() {
            let _ = write!(agent.system, "\n\n{more}");
        }
        for text in instructions {
            let _ = write!(agent.system, "\n\n{text}");
        }
        if !listing.is_empty() {
            let _ = write!(
                agent.system,
                "\n\nWhen one of these skills fits the work, read its file first.{listing}"
            );
        }
        Ok(agent)
    }

    /// The model's next response. A conversation that has outgrown its window is shortened, and a
    /// reply that was cut off is asked for again with more room.
    async fn ask(
        &mut self,
        context: &mut AgentContext<'_>,
    ) -> Result<Result<Value, String>, AttemptError> {
        let model = context.job.model().unwrap_or(&default_models().agent);
        loop {
            let mut request = self.history.request(model, &self.system);
            if let Some(effort) = &context.job.agent.effort {
                set_effort(&mut request, context.job.upstream.own_protocol(), effort);
            }
            match context.gateway.ask(&request).await {
                Err(unanswered) if unanswered.is_too_long && self.history.make_room() => {
                    context
                        .recorder
                        .record_event(&json!({"type": "shortened"}))
                        .await?;
                }
                Ok(response) if is_cut_off(&response) && self.history.allow_longer_reply() => {
                    context
                        .recorder
                        .record_event(&json!({"type": "cut_off"}))
                        .await?;
                }
                answer => return Ok(answer.map_err(|unanswered| unanswered.message)),
            }
        }
    }
}

#[async_trait]
impl Agent for Builtin {
    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError> {
        self.log.begin_turn(&mut context.transcript);
        record(context, self.history.add_user(message)).await?;
        loop {
            let response = match self.ask(context).await? {
                Ok(response) => response,
                Err(error) => return Ok(Turn::Failed(error)),
            };
            let (message, parts) = self.history.add_reply(&response);
            record(context, message).await?;
            self.log.is_full = context.recorder.cut;
            let mut outputs = Vec::new();
            for part in parts {
                match part {
                    ReplyPart::Text(text) => self.log.say(&text, &mut context.transcript),
                    ReplyPart::Call { id, name, input } => {
                        let input = if input.is_object() {
                            input
                        } else {
                            json!({"unread": input})
                        };
                        // Calls run one at a time, and a model's ids may repeat.
                        self.log.call("", &name, &input, &mut context.transcript);
                        let (text, succeeded) = use_tool(context, &name, &input).await?;
                        self.log
                            .answer_or_use_skill("", &text, succeeded, &mut context.transcript);
                        outputs.push(Output {
                            id,
                            text,
                            succeeded,
                        });
                    }
                }
            }
            if outputs.is_empty() {
                return Ok(if is_cut_off(&response) {
                    Turn::HitLimit(Limit::Output)
                } else {
                    Turn::Replied
                });
            }
            for message in self.history.add_outputs(outputs) {
                record(context, message).await?;
            }
        }
    }

    fn observed(&self) -> Observed {
        Observed {
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            shows_tools: true,
            loaded_folders: Some(self.loaded.clone()),
            loads_silently: true,
            left_out: self.left_out.clone(),
            ..Observed::default()
        }
    }
}

async fn record(context: &mut AgentContext<'_>, message: Value) -> Result<(), AttemptError> {
    context
        .recorder
        .record_event(&json!({"type": message["role"], "message": message}))
        .await?;
    Ok(())
}

/// The call's output, and whether it succeeded.
async fn use_tool(
    context: &AgentContext<'_>,
    name: &str,
    input: &Value,
) -> Result<(String, bool), AttemptError> {
    let script = match input["command"].as_str() {
        Some(script) if name == SHELL_TOOL => script,
        _ => {
            let message = format!("The only tool is {SHELL_TOOL}, which takes a `command`.");
            return Ok((message, false));
        }
    };
    let command = Command {
        env: context.job.agent_env(context.sandbox),
        ..Command::shell(script, &context.job.workdir(context.sandbox))
    };
    let finished = match context.sandbox.guest.run(command, COMMAND_LIMIT).await {
        // One that is too long or holds a NUL, say. The model can try another.
        Err(GuestError::Refused(reason)) => return Ok((reason, false)),
        finished => finished?,
    };
    let ending = match finished.exit {
        Some(exit) => format!("exit code {}", exit.code),
        None => format!("still running after {} s", COMMAND_LIMIT.as_secs()),
    };
    let room = if script.contains("SKILL.md") {
        SKILL_CHARACTERS
    } else {
        OUTPUT_CHARACTERS
    };
    let printed = both_ends(&finished.output(), room);
    Ok((format!("{printed}\n[{ending}]"), finished.succeeded()))
}

/// At most `room` characters of `text`, and a mark where its middle was. Errors and summaries come last.
fn both_ends(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let end = &text[clip(text, length - room / 2).len()..];
    format!("{}\n[cut to fit the context]\n{end}", clip(text, room / 2))
}
