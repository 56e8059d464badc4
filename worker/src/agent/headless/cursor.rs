//! Cursor's CLI. It talks only to Cursor's own service, so it has a real key and nothing meters it.

use std::io;

use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Tokens, Transcript, json::items};

use super::{Dialect, Folders, Log, Parts, Servers, count, text_of, words};
use crate::{
    agent::{AgentContext, Placement, Turn},
    guest::Command,
};

#[derive(Default)]
pub(in crate::agent) struct Cursor {
    plugins: Vec<String>,
}

impl Dialect for Cursor {
    const NEEDS: &str = "an image with bash and glibc";

    fn program(package: &str) -> Vec<String> {
        vec![format!("{package}/cursor-agent")]
    }

    fn install(
        &mut self,
        parts: &mut Parts,
        folders: &Folders,
        placement: &mut Placement,
    ) -> io::Result<()> {
        let id = &parts.skill.id;
        if parts.is_plugin_with(".cursor-plugin/plugin.json") {
            placement.skills.overlay(&parts.files.under(id));
            self.plugins
                .push(format!("--plugin-dir={}/{id}", folders.skills));
            parts.take_whole(&["hooks", "commands", "subagents", "MCP servers"]);
            return Ok(());
        }
        // It has no file of instructions in its home, and a rule leaves the repository's own alone.
        if let Some(text) = parts.instructions.take() {
            let rule = Node::file(format!("---\nalwaysApply: true\n---\n\n{text}"));
            placement.install(&format!(".cursor/rules/skill-{id}.mdc"), rule);
        }
        parts.unpack(&mut placement.home, ".cursor/skills", "")
    }

    fn configure(&self, _: &AgentContext, servers: &Servers) -> (Tree, Vec<Vec<String>>) {
        // Unlike `--force`, a list of what is allowed keeps its web tools off.
        let allowed = ["Shell(**)", "Read(**)", "Write(**)", "Mcp(**)"];
        let settings = json!({
            "version": 1,
            "approvalMode": "allowlist",
            "webFetchDomainAllowlist": [],
            "permissions": {"allow": allowed, "deny": []},
        });
        let servers = json!({"mcpServers": servers});
        let files = Tree::from_iter([
            (".cursor/cli-config.json", Node::file(settings.to_string())),
            (".cursor/mcp.json", Node::file(servers.to_string())),
        ]);
        (files, Vec::new())
    }

    fn ask(
        &self,
        context: &AgentContext,
        _: &Servers,
        message: &str,
        session: Option<&str>,
    ) -> Command {
        let mut argv =
            words("--print --output-format stream-json --trust --approve-mcps --sandbox disabled");
        if let Some(model) = context.job.model() {
            argv.push(format!("--model={model}"));
        }
        if let Some(session) = session {
            argv.push(format!("--resume={session}"));
        }
        argv.extend_from_slice(&self.plugins);
        argv.extend_from_slice(&context.job.agent.args);
        argv.extend(["--", message].map(str::to_owned));
        Command {
            argv,
            ..Command::default()
        }
    }

    fn read(&mut self, event: &Value, log: &mut Log, transcript: &mut Transcript) {
        match text_of(&event["type"]) {
            "system" => log.session = event["session_id"].as_str().map(str::to_owned),
            "assistant" => {
                let text: String = items(&event["message"]["content"])
                    .map(|part| text_of(&part["text"]))
                    .collect();
                log.say(&text, transcript);
            }
            "tool_call" => read_call(event, log, transcript),
            "result" => {
                if let Some(usage) = event.get("usage") {
                    log.add_tokens(Tokens {
                        input: count(&usage["inputTokens"]),
                        output: count(&usage["outputTokens"]),
                        cache_read: count(&usage["cacheReadTokens"]),
                        cache_write: count(&usage["cacheWriteTokens"]),
                        ..Tokens::default()
                    });
                }
                let has_failed = event["is_error"] == true;
                log.ending = Some(if has_failed {
                    Turn::Failed(text_of(&event["result"]).to_owned())
                } else {
                    Turn::Replied
                });
            }
            _ => {}
        }
    }
}

fn read_call(event: &Value, log: &mut Log, transcript: &mut Transcript) {
    let mut fields = event["tool_call"].as_object().into_iter().flatten();
    let Some((tool, call)) =
        fields.find_map(|(key, call)| Some((key.strip_suffix("ToolCall")?, call)))
    else {
        return;
    };
    let id = text_of(&event["call_id"]);
    let args = &call["args"];
    match tool {
        "mcp" => {
            let name = format!(
                "mcp__{}__{}",
                text_of(&args["providerIdentifier"]),
                text_of(&args["toolName"])
            );
            log.call(id, &name, &args["args"], transcript);
        }
        _ => log.call(id, tool, args, transcript),
    }
    // The result's one key says how it went.
    if let Some(fields) = call["result"].as_object()
        && let Some((outcome, result)) = fields.iter().next()
    {
        let texts: String = ["content", "stdout", "stderr"]
            .map(|key| text_of(&result[key]))
            .concat();
        let output = if texts.is_empty() {
            result.to_string()
        } else {
            texts
        };
        log.answer_or_use_skill(id, &output, outcome == "success", transcript);
    }
}
