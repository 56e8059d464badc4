//! OpenCode.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::Tree;
use skilltrial_domain::{Protocol, Tokens, Transcript, json::items};
use skilltrial_llm::default_models;

use super::{Dialect, Folders, Log, Parts, Servers, count, text_of, words};
use crate::{
    agent::{AgentContext, Placement, Turn},
    guest::Command,
    variables,
};

/// An AGENTS.md of ours would keep it from reading the repository's CLAUDE.md.
const INSTRUCTIONS: &str = ".config/opencode/instructions.md";

#[derive(Default)]
pub(in crate::agent) struct OpenCode {
    plugins: Vec<String>,
    instructions: Option<String>,
    /// The response whose text is in the final message.
    message_id: String,
}

/// OpenCode's name for the client library that suits the provider, and the provider's for the model.
fn route<'a>(context: &'a AgentContext) -> (&'static str, &'a str) {
    let job = context.job;
    let Some(named) = job.model() else {
        return ("anthropic", &default_models().agent);
    };
    let provider = job.provider.as_deref();
    let (prefix, model) = match named.split_once('/') {
        Some((prefix, model)) if stands_for(prefix, provider) => (prefix, model),
        _ => (provider.unwrap_or_default(), named),
    };
    let library = match prefix {
        "anthropic" if job.upstream.speaks(Protocol::Messages) => "anthropic",
        "openai" if job.upstream.speaks(Protocol::Responses) => "openai",
        "openrouter" => "openrouter",
        _ if job.upstream.speaks(Protocol::ChatCompletions) => "gateway",
        _ => "anthropic",
    };
    (library, model)
}

/// Whether the `prefix` of a model's name is OpenCode's name for the provider.
fn stands_for(prefix: &str, provider: Option<&str>) -> bool {
    match (prefix, provider) {
        ("google", Some("gemini")) | ("moonshotai", Some("moonshot")) => true,
        (_, Some(provider)) => provider == prefix || provider == "scripted",
        (_, None) => false,
    }
}

/// An entry of Claude Code's `.mcp.json`, as OpenCode takes it.
fn server_settings(server: &Value) -> Value {
    if let Some(url) = server.get("url") {
        let headers = server.get("headers").cloned().unwrap_or(json!({}));
        return json!({"type": "remote", "url": url, "headers": headers});
    }
    let mut command = vec![&server["command"]];
    command.extend(items(&server["args"]));
    let environment = server.get("env").cloned().unwrap_or(json!({}));
    json!({"type": "local", "command": command, "environment": environment})
}

impl Dialect for OpenCode {
    const NEEDS: &str = "an image with glibc and ripgrep";

    /// Without ripgrep its `skill` tool fails, and it goes on all the same.
    fn program(path: &str) -> Vec<String> {
        let script = r#"command -v rg >/dev/null || { echo 'there is no rg' >&2; exit 127; }; exec "$0" "$@""#;
        ["/bin/sh", "-c", script, path].map(str::to_owned).into()
    }

    fn install(
        &mut self,
        parts: &mut Parts,
        folders: &Folders,
        placement: &mut Placement,
    ) -> io::Result<()> {
        let package = parts.json("package.json")?;
        let main = text_of(&package["main"]).trim_start_matches("./");
        if main.contains("opencode") && parts.is_plugin_with(main) {
            placement
                .skills
                .overlay(&parts.files.under(&parts.skill.id));
            self.plugins
                .push(format!("{}/{}", folders.skills, parts.skill.id));
            parts.take_whole(&["hooks"]);
            return Ok(());
        }
        if parts.instructions.is_some() {
            self.instructions = Some(format!("{}/{INSTRUCTIONS}", folders.home));
        }
        parts.unpack(&mut placement.home, ".config/opencode/skills", INSTRUCTIONS)
    }

    /// Its settings are in a variable, which alone wins over a repository's own.
    fn configure(&self, _: &AgentContext, _: &Servers) -> (Tree, Vec<Vec<String>>) {
        Default::default()
    }

    fn ask(
        &self,
        context: &AgentContext,
        servers: &Servers,
        message: &str,
        session: Option<&str>,
    ) -> Command {
        let (library, model) = route(context);
        let mut provider = json!({
            "options": {"baseURL": format!("{}/v1", context.model_url), "apiKey": context.gateway.token()},
            "models": {model: {}},
        });
        if library == "gateway" {
            provider["npm"] = "@ai-sdk/openai-compatible".into();
            provider["models"][model]["limit"] = json!({"context": 128_000, "output": 8192});
        }
        let servers: Map<_, _> = servers
            .iter()
            .map(|(name, server)| (name.clone(), server_settings(server)))
            .collect();
        let settings = json!({
            "autoupdate": false,
            "share": "disabled",
            "snapshot": false,
            "lsp": false,
            "formatter": false,
            "permission": {"webfetch": "deny", "websearch": "deny"},
            "enabled_providers": [library],
            "provider": {library: provider},
            "plugin": self.plugins,
            "instructions": Vec::from_iter(&self.instructions),
            "mcp": servers,
        });
        // With no title, it would pay another model to write one.
        let mut argv = words("run --format json --auto --title trial");
        argv.push(format!("--model={library}/{model}"));
        if let Some(session) = session {
            argv.push(format!("--session={session}"));
        }
        argv.extend(context.job.agent.args.iter().cloned());
        let env = variables([
            ("OPENCODE_CONFIG_CONTENT", &settings.to_string()),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            // With a plugin it would otherwise wait over a minute for a registry.
            ("npm_config_offline", "true"),
        ]);
        Command {
            argv,
            env,
            input: message.into(),
            ..Command::default()
        }
    }

    fn read(&mut self, event: &Value, log: &mut Log, transcript: &mut Transcript) {
        let part = &event["part"];
        let state = &part["state"];
        if log.session.is_none() {
            log.session = event["sessionID"].as_str().map(str::to_owned);
        }
        match text_of(&event["type"]) {
            // After a stream that was cut, the same response begins again.
            "step_start" => self.message_id.clear(),
            "text" => {
                if self.message_id != text_of(&part["messageID"]) {
                    transcript.final_message.clear();
                }
                log.say(text_of(&part["text"]), transcript);
                text_of(&part["messageID"]).clone_into(&mut self.message_id);
            }
            "tool_use" => {
                let id = text_of(&part["callID"]);
                let tool = text_of(&part["tool"]);
                let has_failed = tool == "invalid"
                    || state["metadata"]["exit"]
                        .as_i64()
                        .is_some_and(|code| code != 0);
                log.call(id, tool, &state["input"], transcript);
                let output = state["output"].as_str().unwrap_or(text_of(&state["error"]));
                log.answer(
                    id,
                    output,
                    state["status"] == "completed" && !has_failed,
                    transcript,
                );
            }
            "step_finish" => {
                let tokens = &part["tokens"];
                log.add_tokens(Tokens {
                    input: count(&tokens["input"]),
                    output: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
                    cache_read: count(&tokens["cache"]["read"]),
                    cache_write: count(&tokens["cache"]["write"]),
                    ..Tokens::default()
                });
                log.ending = ["stop", "length"]
                    .contains(&text_of(&part["reason"]))
                    .then_some(Turn::Replied);
            }
            "error" => {
                let message = event["error"]["data"]["message"]
                    .as_str()
                    .unwrap_or(text_of(&event["error"]["name"]));
                log.ending = Some(Turn::Failed(message.to_owned()));
            }
            _ => {}
        }
    }
}
