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
    /// For a model that is asked through Claude Code: its sandbox, and the gateway's address there.
    cli: Option<Result<(Sandbox, String), String>>,
    refuses_schemas: AtomicBool,
}

impl ModelClient {
    pub async fn open(
        job: &Job<'_>,
        (model, upstream): (&Judge, &Upstream),
        sandboxes: &Sandboxes<'_>,
        span: &Span,
    ) -> Self {
        let limits = Limits::default();
        let seen_marks = SeenMarks::default();
        let gateway = job
            .control
            .gateway(upstream.clone(), &job.spec, &limits, seen_marks, span);
        let cli = match model.through_cli {
            true => Some(
                start_cli(job, sandboxes, &gateway)
                    .await
                    .map_err(|error| format!("{error:#}")),
            ),
            false => None,
        };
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
                Some(cli) => {
                    self.ask_cli(cli.as_ref().map_err(Clone::clone)?, system, turns)
                        .await
                }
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
        (sandbox, model_url): &(Sandbox, String),
        system: &str,
        turns: &[String],
    ) -> Result<String, String> {
        let program = sandbox
            .agent_path
            .as_deref()
            .ok_or("this worker has no Claude Code executable")?;
        let flags = [
            "-p",
            "--output-format=json",
            "--no-session-persistence",
            "--tools=",
        ]
        .map(str::to_owned);
        let settings = [
            format!("--model={}", self.model),
            format!("--system-prompt={system}"),
        ];
        // The CLI takes one message, and would replace `@path` in it with that file. In JSON an
        // escape means the same.
        let document = match turns {
            [only] if serde_json::from_str::<Value>(only).is_ok_and(|it| it.is_object()) => {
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
        let command = Command {
            argv: [program.to_owned()]
                .into_iter()
                .chain(flags)
                .chain(settings)
                .collect(),
            env: [
                sandbox.agent_env(),
                claude_env(model_url, &self.gateway, Some(&self.model)),
            ]
            .concat(),
            folder: sandbox.home(),
            input: document.replace('@', "\\u0040").into(),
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

/// A sandbox that the agent has never been in.
async fn start_cli(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
    gateway: &Gateway,
) -> anyhow::Result<(Sandbox, String)> {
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
    Ok((sandbox, model_url))
}
