//! Any agent, as a shell command: the prompt on its input, the final message on its output.

use async_trait::async_trait;
use serde_json::json;
use skilltrial_domain::{Fault, SkillKind, Step};

use super::{Agent, AgentContext, ERROR_TAIL_BYTES, Placement, Tail, Turn};
use crate::{
    error::AttemptError,
    guest::{Command, Output},
    job::{Installable, Job},
    variables,
};

/// The final message is the end of the output, up to this size.
const MESSAGE_BYTES: usize = 256 * 1024;

pub(super) struct ShellCommand {
    script: String,
    turn: u32,
}

impl ShellCommand {
    pub fn install(script: &str, job: &Job, placement: &mut Placement) -> Result<Self, Fault> {
        placement.set_aside(job)?;
        Ok(Self {
            script: script.to_owned(),
            turn: 0,
        })
    }

    fn env(&self, context: &AgentContext) -> Vec<(String, String)> {
        let mut env = context.job.agent_env(context.sandbox);
        env.extend(variables([
            ("ANTHROPIC_BASE_URL", &context.model_url),
            ("ANTHROPIC_API_KEY", context.gateway.token()),
            ("OPENAI_BASE_URL", &format!("{}/v1", context.model_url)),
            ("OPENAI_API_KEY", context.gateway.token()),
            ("SKILLTRIAL_TURN", &self.turn.to_string()),
        ]));
        if let Some(model) = context.job.model() {
            env.push(("SKILLTRIAL_MODEL".to_owned(), model.to_owned()));
        }
        if let Some(servers) = context.mocks.configuration() {
            let configuration = json!({"mcpServers": servers}).to_string();
            env.push(("SKILLTRIAL_MCP_CONFIG".to_owned(), configuration));
        }
        let skills = context.sandbox.skills();
        let skill_dir = match &context.job.skills[..] {
            [] => None,
            // A lone SKILL.md folder looks as it did at its source.
            [Installable { skill, .. }] => Some(match &skill.folders[..] {
                [only] if skill.kind == SkillKind::SkillsDir && only.path == skill.id => {
                    format!("{skills}/{0}/{0}", skill.id)
                }
                _ => format!("{skills}/{}", skill.id),
            }),
            _ => Some(skills),
        };
        if let Some(folder) = skill_dir {
            env.push(("SKILLTRIAL_SKILL_DIR".to_owned(), folder));
        }
        env
    }
}

#[async_trait]
impl Agent for ShellCommand {
    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError> {
        self.turn += 1;
        let mut command = Command::shell(&self.script, &context.job.workdir(context.sandbox));
        // Further arguments are the script's `$1` and on.
        command.argv.push("agent".to_owned());
        command.argv.extend(context.job.agent.args.iter().cloned());
        let command = Command {
            env: self.env(context),
            input: message.into(),
            ..command
        };
        context
            .recorder
            .record_event(&json!({"type": "user", "text": message}))
            .await?;

        let mut process = context.sandbox.guest.spawn(command).await?;
        let mut stdout = Tail::default();
        let mut errors = Tail::default();
        loop {
            let (stream, bytes) = match process.next().await? {
                Output::Stdout(bytes) => {
                    stdout.push(&bytes, MESSAGE_BYTES);
                    context.transcript.final_message = stdout.text();
                    ("stdout", bytes)
                }
                Output::Stderr(bytes) => {
                    errors.push(&bytes, ERROR_TAIL_BYTES);
                    ("stderr", bytes)
                }
                Output::Exited(exit) => {
                    context.transcript.steps.push(Step::Agent(stdout.text()));
                    context
                        .recorder
                        .record_event(&json!({"type": "exit", "code": exit.code}))
                        .await?;
                    return Ok(Turn::of_exit(exit, &errors.text()));
                }
            };
            if !context.recorder.cut {
                let text = String::from_utf8_lossy(&bytes);
                context
                    .recorder
                    .record_event(&json!({"type": stream, "text": text}))
                    .await?;
            }
        }
    }
}
