//! Runs a workflow's `tools.mjs` in a sandbox of its own, so that the agent has only its answers.

use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use skilltrial_domain::{Limits, MockServer, text::clip};
use tokio::sync::Mutex;

use crate::{
    guest::{Command, Guest, GuestError, Output, Process},
    job::Job,
    sandbox::{Sandbox, SandboxSpec, Sandboxes},
};

/// Answers each line of its input with a line that has the same id, one at a time.
const DRIVER: &str = r#"
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
process.on("unhandledRejection", () => {});
const { server = "tools", tools } = await import("./tools.mjs");
const db = JSON.parse(readFileSync("db.json", "utf8"));
let calls = "";
const actions = {
  list: () => ({
    name: server,
    tools: tools.map(({ name, description = "", inputSchema = { type: "object" } }) => ({ name, description, inputSchema })),
  }),
  async call({ tool, args }) {
    let ok = true, result;
    try {
      const found = tools.find(({ name }) => name === tool);
      if (!found) throw new Error(`there is no tool ${tool}`);
      result = (await found.run(structuredClone(args), db)) ?? null;
    } catch (error) {
      ok = false;
      result = String(error?.message ?? error);
    }
    calls += JSON.stringify({ tool, args, ok, result }) + "\n";
    return { ok, text: typeof result === "string" ? result : JSON.stringify(result) };
  },
  finish: () => ({ db: JSON.stringify(db, null, 2) + "\n", calls }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const answer = await actions[request.action](request);
  process.stdout.write("\n" + JSON.stringify({ skilltrial: request.id, answer }) + "\n");
}"#;

const CALL_LIMIT: Duration = Duration::from_secs(60);

/// The most that the final data and calls may come to.
const MAX_LINE_BYTES: usize = 64 << 20;

const MEMORY_MB: u32 = 512;

pub(crate) struct LiveTools {
    /// What the agent is told of them.
    pub server: MockServer,
    driver: Mutex<Driver>,
}

struct Driver {
    guest: Guest,
    process: Process,
    line: Vec<u8>,
    asked: u64,
    /// Once it has failed, its data can't be trusted.
    failure: Option<ToolsError>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ToolsError {
    /// It exited, hung or wrote too much, which an agent's input can bring about.
    #[error("{0}")]
    Crashed(String),
    #[error("its sandbox was lost")]
    SandboxLost,
}

/// Marks the failure of a task's own tools, in a sandbox that did start.
#[derive(Debug, thiserror::Error)]
#[error("mock/tools.mjs did not start")]
pub(crate) struct ToolsDidNotStart;

impl LiveTools {
    pub async fn start(job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> anyhow::Result<Self> {
        let limits = Limits {
            memory_mb: MEMORY_MB,
            cpus: 1.0,
            ..job.sandbox.limits.clone()
        };
        let sandbox = sandboxes
            .start(&SandboxSpec {
                agent: None,
                limits,
                ..job.sandbox.clone()
            })
            .await?;
        Self::launch(job, &sandbox).await.context(ToolsDidNotStart)
    }

    async fn launch(job: &Job<'_>, sandbox: &Sandbox) -> anyhow::Result<Self> {
        let guest = sandbox.guest.clone();
        guest.replace(&sandbox.workspace(), &job.mock).await?;
        let process = guest
            .spawn_listening(Command {
                argv: ["node", "--input-type=module", "--eval", DRIVER]
                    .map(str::to_owned)
                    .into(),
                env: sandbox.agent_env(),
                folder: sandbox.workspace(),
                ..Command::default()
            })
            .await?;
        let mut driver = Driver {
            guest,
            process,
            line: Vec::new(),
            asked: 0,
            failure: None,
        };
        let listed = driver.ask(json!({"action": "list"})).await?;
        Ok(Self {
            server: serde_json::from_value(listed)?,
            driver: Mutex::new(driver),
        })
    }

    /// The tool's text, and whether it succeeded. It must not be cancelled while the trial goes on.
    pub async fn call(&self, tool: &Value, arguments: &Value) -> (String, bool) {
        let arguments = if arguments.is_null() {
            &json!({})
        } else {
            arguments
        };
        let request = json!({"action": "call", "tool": tool, "args": arguments});
        match self.driver.lock().await.ask(request).await {
            Ok(answer) => (text_of(&answer["text"]), answer["ok"] == true),
            // The cause may quote the mock's code.
            Err(_) => ("the service is not available".to_owned(), false),
        }
    }

    /// The final `db.json` and `calls.jsonl`.
    pub(super) async fn finish(&self) -> Result<(String, String), ToolsError> {
        let answer = self
            .driver
            .lock()
            .await
            .ask(json!({"action": "finish"}))
            .await?;
        Ok((text_of(&answer["db"]), text_of(&answer["calls"])))
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Driver {
    async fn ask(&mut self, mut request: Value) -> Result<Value, ToolsError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.asked += 1;
        request["id"] = self.asked.into();
        let answer = match tokio::time::timeout(CALL_LIMIT, self.exchange(&request)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(GuestError::Refused(cause))) => Err(ToolsError::Crashed(cause)),
            Ok(Err(_)) => Err(ToolsError::SandboxLost),
            Err(_) => Err(ToolsError::Crashed(format!(
                "it gave no answer in {} s",
                CALL_LIMIT.as_secs()
            ))),
        };
        if let Err(failure) = &answer {
            self.failure = Some(failure.clone());
        }
        answer
    }

    async fn exchange(&mut self, request: &Value) -> Result<Value, GuestError> {
        // Node ends a line at these too.
        let line = format!("{request}\n")
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        self.guest.feed(&mut self.process, line.as_bytes()).await?;
        let mut errors = String::new();
        loop {
            match self.process.next().await? {
                Output::Stdout(bytes) => {
                    for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                        self.line.extend(piece);
                        if self.line.len() > MAX_LINE_BYTES {
                            return Err(GuestError::Refused(format!(
                                "it wrote over {} MiB",
                                MAX_LINE_BYTES >> 20
                            )));
                        }
                        // Any other line is the mock's own logging.
                        if piece.ends_with(b"\n")
                            && let Ok(mut reply) =
                                serde_json::from_slice::<Value>(&std::mem::take(&mut self.line))
                            && reply["skilltrial"] == request["id"]
                        {
                            return Ok(reply["answer"].take());
                        }
                    }
                }
                Output::Stderr(bytes) if errors.len() < 2000 => {
                    errors += &String::from_utf8_lossy(&bytes)
                }
                Output::Stderr(_) => {}
                Output::Exited(exit) => {
                    return Err(GuestError::Refused(format!(
                        "it exited with {}: {}",
                        exit.code,
                        clip(errors.trim(), 600)
                    )));
                }
            }
        }
    }
}
