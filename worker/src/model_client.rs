//! A model that the worker itself asks, through a gateway of its own: the judge, or a customer.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_domain::{Judge, Limits, MAX_TIMEOUT_SEC, text::clip};
use skilltrial_telemetry::Span;

use crate::{
    agent::claude_env,
    gateway::{Account, Gateway, SeenMarks, Upstream},
    guest::Command,
    job::Job,
    sandbox::{Sandbox, Sandboxes},
};

/// The longest that one reply may take, not counting waits for the provider.
const REPLY_LIMIT: Duration = Duration::from_secs(240);

pub(crate) struct ModelClient {
    model: String,
    gateway: Gateway,
    /// For a model that is asked through Claude Code: where that runs, or why it can't.
    cli: Option<Result<CliSandbox, String>>,
    refuses_schemas: AtomicBool,
}

/// A sandbox for Claude Code that the agent has never been in.
struct CliSandbox {
    sandbox: Sandbox,
    /// The gateway's address there.
    model_url: String,
}

impl ModelClient {
    pub async fn open(
        job: &Job<'_>,
        model: &Judge,
        upstream: &Upstream,
        sandboxes: &Sandboxes<'_>,
        span: &Span,
    ) -> Self {
        let limits = Limits::default();
        let seen_marks = SeenMarks::default();
        let gateway = job
            .control
            .gateway(upstream.clone(), &job.spec, &limits, seen_marks, span);
        let mut cli = None;
        if model.through_cli {
            let started = start_cli(job, sandboxes, &gateway).await;
            cli = Some(started.map_err(|error| format!("{error:#}")));
        }
        Self {
            model: model.model.clone(),
            gateway,
            cli,
            refuses_schemas: AtomicBool::new(false),
        }
    }

    /// The model's answer to `turns`, of which the first and the last are the user's. It is held
    /// to the JSON `schema` where the provider can do that.
    pub async fn reply(
        &self,
        system: &str,
        turns: &[String],
        schema: Option<&Value>,
    ) -> Result<String, String> {
        let asking = async {
            match &self.cli {
                None => self.ask_api(system, turns, schema).await,
                Some(Ok(cli)) => self.ask_cli(cli, system, turns).await,
                Some(Err(cause)) => Err(cause.clone()),
            }
        };
        self.gateway
            .deadline(REPLY_LIMIT)
            .limit(asking)
            .await
            .ok_or("it did not answer in time")?
    }

    pub async fn close(self) -> Account {
        self.gateway.close().await.0
    }

    async fn ask_api(
        &self,
        system: &str,
        turns: &[String],
        schema: Option<&Value>,
    ) -> Result<String, String> {
        if schema.is_some() && !self.refuses_schemas.load(Ordering::Relaxed) {
            match self
                .gateway
                .complete(&self.model, system, turns, schema)
                .await
            {
                // A refused request is free, and no list says which models take a schema.
                Err(unanswered) if unanswered.is_invalid => {
                    self.refuses_schemas.store(true, Ordering::Relaxed);
                }
                answer => return answer.map_err(|unanswered| unanswered.message),
            }
        }
        let answer = self
            .gateway
            .complete(&self.model, system, turns, None)
            .await;
        answer.map_err(|unanswered| unanswered.message)
    }

    async fn ask_cli(
        &self,
        CliSandbox { sandbox, model_url }: &CliSandbox,
        system: &str,
        turns: &[String],
    ) -> Result<String, String> {
        let program = sandbox
            .agent_path
            .as_deref()
            .ok_or("this worker has no Claude Code executable")?;
        let command = Command {
            argv: vec![
                program.to_owned(),
                "-p".to_owned(),
                "--output-format=json".to_owned(),
                "--no-session-persistence".to_owned(),
                "--tools=".to_owned(),
                format!("--model={}", self.model),
                format!("--system-prompt={system}"),
            ],
            env: [
                sandbox.agent_env(),
                claude_env(
                    model_url,
                    &self.gateway,
                    Some(&self.model),
                    &Default::default(),
                ),
            ]
            .concat(),
            folder: sandbox.home(),
            input: cli_message(turns).into(),
            private_output: false,
        };
        let finished = sandbox
            .guest
            .run(command, Duration::from_secs(MAX_TIMEOUT_SEC))
            .await
            .map_err(|error| error.to_string())?;
        let printed: Value = serde_json::from_str(&finished.stdout).unwrap_or_default();
        let text = printed["result"].as_str().unwrap_or(&finished.stderr);
        if finished.succeeded() {
            Ok(text.to_owned())
        } else {
            Err(clip(text, 300).to_owned())
        }
    }
}

/// The CLI takes one message, so a chat goes in as one JSON document.
fn cli_message(turns: &[String]) -> String {
    let document = match turns {
        [only] if serde_json::from_str::<Value>(only).is_ok_and(|value| value.is_object()) => {
            only.clone()
        }
        _ => {
            let sides = ["they", "you"].into_iter().cycle();
            let chat: Value = sides
                .zip(turns)
                .map(|(side, text)| json!({side: text}))
                .collect();
            json!({"chatSoFar": chat}).to_string()
        }
    };
    // The CLI would replace `@path` with that file. In JSON an escape means the same.
    document.replace('@', "\\u0040")
}

async fn start_cli(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
    gateway: &Gateway,
) -> anyhow::Result<CliSandbox> {
    let sandbox = sandboxes.start(&job.model_client_sandbox).await?;
    sandbox
        .guest
        .write(&sandbox.temporary(), &Tree::default())
        .await?;
    sandbox
        .guest
        .replace(&sandbox.home(), &Tree::default())
        .await?;
    let model_url = gateway.serve(sandbox.guest.listen().await?);
    Ok(CliSandbox { sandbox, model_url })
}
