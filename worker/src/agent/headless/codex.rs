//! OpenAI's Codex.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{SkillKind, Tokens, Transcript, json::items};

use super::{Dialect, Folders, Log, Parts, Servers, count, text_of, words};
use crate::{
    agent::{AgentContext, Placement, Turn},
    guest::Command,
    variables,
};

/// Plugins are installed from a marketplace, so the arm's are put into one with this name.
const MARKETPLACE: &str = "trial";

#[derive(Default)]
pub(in crate::agent) struct Codex {
    plugins: Vec<Plugin>,
}

struct Plugin {
    name: String,
    /// Its folder in the marketplace.
    folder: String,
}

impl Codex {
    fn marketplace(&self) -> Value {
        let mut plugins = Vec::new();
        for Plugin { name, folder } in &self.plugins {
            let source = json!({"source": "local", "path": format!("./{folder}")});
            plugins.push(json!({"name": name, "source": source}));
        }
        json!({"name": MARKETPLACE, "plugins": plugins})
    }
}

impl Dialect for Codex {
    const NEEDS: &str = "an image with bash";

    fn program(package: &str) -> Vec<String> {
        vec![format!("{package}/bin/codex")]
    }

    fn install(
        &mut self,
        parts: &mut Parts,
        folders: &Folders,
        placement: &mut Placement,
    ) -> io::Result<()> {
        let Some(name) = parts.skill.plugin.clone() else {
            if !folders.is_own_machine
                && let Some(text) = &parts.instructions
            {
                placement
                    .home
                    .overlay(&parts.folders.under(".codex/skills"));
                return add_to_repository(text, placement);
            }
            return parts.unpack(&mut placement.home, ".codex/skills", ".codex/AGENTS.md");
        };
        placement
            .skills
            .overlay(&parts.files.under(&parts.skill.id));
        self.plugins.push(Plugin {
            name,
            folder: parts.skill.id.clone(),
        });
        placement.skills.insert(
            ".agents/plugins/marketplace.json",
            Node::file(self.marketplace().to_string()),
        );
        // Its own manifest may switch the hooks off.
        let manifest = parts.json(".codex-plugin/plugin.json")?;
        let other_parts = parts.others.len();
        parts.take_whole(if manifest["hooks"] == json!({}) {
            &["MCP servers"]
        } else {
            &["MCP servers", "hooks"]
        });
        // Codex installs any plugin, even one with nothing that it can use.
        parts.is_native = !parts.skill.folders.is_empty() || parts.others.len() < other_parts;
        Ok(())
    }

    fn configure(&self, context: &AgentContext, servers: &Servers) -> (Tree, Vec<Vec<String>>) {
        let mocks = context.mocks.configuration().unwrap_or_default();
        let mut mcp_servers = Map::new();
        for (name, server) in servers {
            let is_required = mocks.contains_key(name)
                || context
                    .job
                    .required_servers()
                    .any(|required| required == name);
            mcp_servers.insert(name.clone(), server_settings(server, is_required));
        }
        // The feature changes the prompt, so it is the same in every arm.
        let skills = context
            .job
            .skills
            .iter()
            .map(|installable| &installable.skill);
        let has_plugins = skills
            .chain(&context.job.rivals)
            .any(|skill| skill.kind == SkillKind::Plugin);
        let mut settings = json!({
            "model_provider": "gateway",
            "check_for_update_on_startup": false,
            "web_search": "disabled",
            "model_providers": {"gateway": {
                "name": "gateway",
                "base_url": format!("{}/v1", context.model_url),
                "env_key": "GATEWAY_KEY",
                "wire_api": "responses",
                "request_max_retries": 2,
                "stream_max_retries": 2,
            }},
            "analytics": {"enabled": false},
            "features": {"unbounded_connection_retries": false, "plugins": has_plugins},
            "shell_environment_policy": {"exclude": ["GATEWAY_KEY"]},
            "mcp_servers": mcp_servers,
        });
        if let Some(effort) = &context.job.agent.effort {
            settings["model_reasoning_effort"] = effort.as_str().into();
        }
        if let Some(text) = context.job.system_prompt() {
            settings["developer_instructions"] = text.into();
        }
        let settings = toml::to_string(&settings).unwrap_or_default();
        let files = Tree::from_iter([(".codex/config.toml", Node::file(settings))]);

        let mut commands = Vec::new();
        if !self.plugins.is_empty() {
            let mut argv = words("plugin marketplace add");
            argv.push(context.sandbox.skills());
            commands.push(argv);
        }
        for plugin in &self.plugins {
            let mut argv = words("plugin add --");
            argv.push(format!("{}@{MARKETPLACE}", plugin.name));
            commands.push(argv);
        }
        (files, commands)
    }

    fn ask(
        &self,
        context: &AgentContext,
        _: &Servers,
        message: &str,
        session: Option<&str>,
    ) -> Command {
        let mut argv = words(if session.is_some() {
            "exec resume"
        } else {
            "exec"
        });
        argv.extend(words(
            "--json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
        ));
        if !self.plugins.is_empty() {
            argv.push("--dangerously-bypass-hook-trust".to_owned());
        }
        if let Some(model) = context.job.model() {
            argv.push(format!("--model={model}"));
        }
        argv.extend(context.job.agent.args.iter().cloned());
        argv.push("--".to_owned());
        if let Some(session) = session {
            argv.push(session.to_owned());
        }
        argv.push("-".to_owned());
        let home = format!("{}/.codex", context.job.home(context.sandbox));
        let env = variables([
            ("CODEX_HOME", &home),
            ("GATEWAY_KEY", context.gateway.token()),
        ]);
        Command {
            argv,
            env,
            input: message.into(),
            ..Command::default()
        }
    }

    fn read(&mut self, event: &Value, log: &mut Log, transcript: &mut Transcript) {
        match text_of(&event["type"]) {
            "thread.started" => log.session = event["thread_id"].as_str().map(str::to_owned),
            "item.started" => read_item(&event["item"], false, log, transcript),
            "item.completed" => read_item(&event["item"], true, log, transcript),
            "error" => log.discard_reply(),
            "turn.failed" => {
                log.ending = Some(Turn::Failed(text_of(&event["error"]["message"]).to_owned()))
            }
            "turn.completed" => {
                // The counts are the whole thread's so far.
                log.tokens = Some(read_tokens(&event["usage"]));
                log.ending = Some(Turn::Replied);
            }
            _ => {}
        }
    }
}

/// An entry of Claude Code's `.mcp.json`, as Codex takes it.
fn server_settings(server: &Value, is_required: bool) -> Value {
    let mut settings = Map::new();
    for key in ["command", "args", "env", "url", "headers"] {
        if !server[key].is_null() {
            let name = if key == "headers" {
                "http_headers"
            } else {
                key
            };
            settings.insert(name.to_owned(), server[key].clone());
        }
    }
    // Otherwise it would go on in silence without a server that is broken or slow.
    settings.insert("required".to_owned(), is_required.into());
    settings.into()
}

/// Codex's count of input includes the cache.
fn read_tokens(usage: &Value) -> Tokens {
    let cache_read = count(&usage["cached_input_tokens"]);
    let cache_write = count(&usage["cache_write_input_tokens"]);
    let prompt = count(&usage["input_tokens"]);
    Tokens {
        input: prompt
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        output: count(&usage["output_tokens"]),
        cache_read,
        cache_write,
        ..Tokens::default()
    }
}

/// Puts instructions after the repository's own, where Codex's cap on their size applies.
fn add_to_repository(text: &str, placement: &mut Placement) -> io::Result<()> {
    if placement.workspace.has("AGENTS.override.md") {
        placement.append("AGENTS.override.md", text)
    } else {
        placement.append("AGENTS.md", text)
    }
}

fn read_item(item: &Value, is_complete: bool, log: &mut Log, transcript: &mut Transcript) {
    let id = text_of(&item["id"]);
    let kind = text_of(&item["type"]);
    let mut tool = kind.to_owned();
    let mut output = String::new();
    let input = match kind {
        "agent_message" if is_complete => return log.say(text_of(&item["text"]), transcript),
        "command_execution" => {
            output = text_of(&item["aggregated_output"]).to_owned();
            json!({"command": without_shell(text_of(&item["command"]))})
        }
        "file_change" => {
            let is_new = items(&item["changes"]).all(|change| change["kind"] == "add");
            tool = if is_new { "write" } else { "edit" }.to_owned();
            json!({"file_path": item["changes"][0]["path"], "changes": item["changes"]})
        }
        "mcp_tool_call" => {
            tool = format!(
                "mcp__{}__{}",
                text_of(&item["server"]),
                text_of(&item["tool"])
            );
            let texts: Vec<_> = items(&item["result"]["content"])
                .map(|part| &part["text"])
                .chain([&item["error"]["message"]])
                .filter_map(Value::as_str)
                .collect();
            output = texts.join("\n");
            item["arguments"].clone()
        }
        "collab_tool_call" => json!({"action": item["tool"], "prompt": item["prompt"]}),
        "todo_list" => json!({"todos": item["items"]}),
        _ => return,
    };
    log.call(id, &tool, &input, transcript);
    if is_complete {
        let succeeded = item["status"]
            .as_str()
            .is_none_or(|status| status == "completed");
        log.answer_or_use_skill(id, &output, succeeded, transcript);
    }
}

/// The script in `bash -lc SCRIPT`, or else the whole command.
fn without_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.to_owned(),
    }
}
