//! The agent that applies a task's reference solution.

use async_trait::async_trait;
use serde_json::{Value, json};
use skilltrial_bundle::Content;
use skilltrial_domain::{SOLVE_SCRIPT, Step, ToolCall, Verifier, json::items};

use super::{Agent, AgentContext, Turn};
use crate::{error::AttemptError, guest::Command, workflow::LiveTools};

const APPLIED: &str = "Applied the reference solution.";

pub(super) struct Oracle;

#[async_trait]
impl Agent for Oracle {
    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        _message: &str,
    ) -> Result<Turn, AttemptError> {
        let AgentContext {
            job,
            sandbox,
            mocks,
            ..
        } = *context;
        let reply = match (&job.task.verifier, mocks.live()) {
            (Some(verifier), _) => run_script(context, verifier).await?,
            (None, Some(tools)) => make_calls(context, tools).await?,
            (None, None) => {
                sandbox
                    .guest
                    .write(&sandbox.workspace(), &job.solution)
                    .await?;
                match job.task.expectation() {
                    Some(expectation) => format!(
                        "The task cannot be completed, because of a conflict. {expectation}"
                    ),
                    None => APPLIED.to_owned(),
                }
            }
        };
        context
            .recorder
            .record_event(&json!({"type": "agent", "text": reply}))
            .await?;
        context.transcript.final_message = reply;
        Ok(Turn::Replied)
    }
}

/// As under Harbor, only the verifier decides, whatever the script's exit code.
async fn run_script(
    context: &mut AgentContext<'_>,
    verifier: &Verifier,
) -> Result<String, AttemptError> {
    let AgentContext { job, sandbox, .. } = *context;
    sandbox
        .guest
        .write(&verifier.solution_folder, &job.solution)
        .await?;
    let script = format!("{}/{SOLVE_SCRIPT}", verifier.solution_folder);
    let command = Command {
        argv: ["bash", "-c", r#""$0" 2>&1"#, &script]
            .map(str::to_owned)
            .into(),
        env: [job.agent_env(sandbox), job.expand(&verifier.solution_env)].concat(),
        folder: job.workdir(sandbox),
        ..Command::default()
    };
    // The trial's own clock ends it first.
    let finished = sandbox.guest.run(command, job.time_limit() * 2).await?;
    context
        .recorder
        .record_event(&json!({"type": "stdout", "text": finished.output()}))
        .await?;
    Ok(match finished.exit.filter(|exit| exit.code != 0) {
        Some(exit) => {
            let last_line = finished
                .stdout
                .trim_end()
                .lines()
                .last()
                .unwrap_or_default();
            format!("{SOLVE_SCRIPT} exited with {}: {last_line}", exit.code)
        }
        None => APPLIED.to_owned(),
    })
}

async fn make_calls(context: &mut AgentContext<'_>, tools: &LiveTools) -> std::io::Result<String> {
    let solution = &context.job.solution;
    let calls = solution
        .content("calls.json")
        .map(Content::text)
        .transpose()?;
    let reply = solution
        .content("reply.md")
        .map(Content::text)
        .transpose()?;
    let calls: Value = serde_json::from_str(calls.as_deref().unwrap_or("[]"))?;
    for call in items(&calls) {
        let (output, succeeded) = tools.call(&call["tool"], &call["args"]).await;
        let name = format!(
            "mcp__{}__{}",
            tools.server.full_name(),
            call["tool"].as_str().unwrap_or_default()
        );
        context.transcript.steps.push(Step::Tool(ToolCall {
            name,
            input: call["args"].clone(),
            output,
            succeeded: Some(succeeded),
        }));
    }
    Ok(reply.unwrap_or_default().trim().to_owned())
}
