//! Google's Gemini CLI.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Limit, Tokens, Transcript};
use skilltrial_llm::default_models;

use super::{Dialect, Folders, Log, Parts, Servers, count, text_of, words};
use crate::{
    agent::{AgentContext, Placement, Turn},
    guest::Command,
    variables,
};

#[derive(Default)]
pub(in crate::agent) struct Gemini;

impl Dialect for Gemini {
    const NEEDS: &str = "an image with bash and Node 20 or later";

    fn program(package: &str) -> Vec<String> {
        vec!["node".to_owned(), format!("{package}/bundle/gemini.js")]
    }

    fn install(
        &mut self,
        parts: &mut Parts,
        _: &Folders,
        placement: &mut Placement,
    ) -> io::Result<()> {
        if !parts.is_plugin_with("gemini-extension.json") {
            return parts.unpack(&mut placement.home, ".gemini/skills", ".gemini/GEMINI.md");
        }
        let name = parts
            .skill
            .plugin
            .as_deref()
            .map_or(parts.skill.id.clone(), skilltrial_domain::text::slug);
        placement
            .home
            .overlay(&parts.files.under(&format!(".gemini/extensions/{name}")));
        parts.take_whole(&[]);
        Ok(())
    }

    fn configure(&self, _: &AgentContext, servers: &Servers) -> (Tree, Vec<Vec<String>>) {
        let servers: Map<_, _> = servers
            .iter()
            .map(|(name, server)| (name.clone(), server_settings(server)))
            .collect();
        let settings = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 3},
            "advanced": {"ignoreLocalEnv": true},
            "tools": {"exclude": ["google_web_search", "web_fetch"]},
            "mcpServers": servers,
        });
        (
            Tree::from_iter([(".gemini/settings.json", Node::file(settings.to_string()))]),
            Vec::new(),
        )
    }

    fn ask(
        &self,
        context: &AgentContext,
        _: &Servers,
        message: &str,
        session: Option<&str>,
    ) -> Command {
        let mut argv = words("--output-format stream-json --approval-mode yolo");
        // With none named, it would pay one model to choose another for each prompt.
        let model = context.job.model().unwrap_or(&default_models().gemini_cli);
        argv.push(format!("--model={model}"));
        if let Some(session) = session {
            argv.push(format!("--resume={session}"));
        }
        argv.extend(context.job.agent.args.iter().cloned());
        let env = variables([
            ("GEMINI_API_KEY", context.gateway.token()),
            ("GOOGLE_GEMINI_BASE_URL", &context.model_url),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ("NO_COLOR", "1"),
        ]);
        Command {
            argv,
            env,
            input: message.into(),
            ..Command::default()
        }
    }

    fn read(&mut self, event: &Value, log: &mut Log, transcript: &mut Transcript) {
        let id = text_of(&event["tool_id"]);
        match text_of(&event["type"]) {
            "init" => log.session = event["session_id"].as_str().map(str::to_owned),
            "message" if event["role"] == "assistant" => {
                log.say_more(text_of(&event["content"]), transcript);
            }
            "tool_use" => log.call(
                id,
                text_of(&event["tool_name"]),
                &event["parameters"],
                transcript,
            ),
            "tool_result" => {
                transcript.final_message.clear();
                log.answer(
                    id,
                    text_of(&event["output"]),
                    event["status"] == "success",
                    transcript,
                );
            }
            // After either of these it still exits with 0, and may report success.
            "error"
                if event["severity"] == "error"
                    || text_of(&event["message"]).starts_with("Loop detected") =>
            {
                log.ending = Some(Turn::Failed(text_of(&event["message"]).to_owned()));
            }
            "result" => {
                log.add_tokens(read_tokens(&event["stats"]));
                log.ending = Some(read_ending(event, log.ending.take()));
            }
            _ => {}
        }
    }
}

/// An entry of Claude Code's `.mcp.json`, as Gemini CLI takes it.
fn server_settings(server: &Value) -> Value {
    let mut settings = Map::new();
    for (key, value) in server.as_object().into_iter().flatten() {
        let name = match key.as_str() {
            "type" => continue,
            "url" if server["type"] != "sse" => "httpUrl",
            other => other,
        };
        settings.insert(name.to_owned(), value.clone());
    }
    settings.into()
}

fn read_tokens(stats: &Value) -> Tokens {
    Tokens {
        input: count(&stats["input"]),
        cache_read: count(&stats["cached"]),
        // Thinking has no count of its own, and is only in the total.
        output: count(&stats["total_tokens"]).saturating_sub(count(&stats["input_tokens"])),
        ..Tokens::default()
    }
}

/// `earlier` is the failure that an `error` event has reported, if any.
fn read_ending(result: &Value, earlier: Option<Turn>) -> Turn {
    if result["error"]["type"] == "FatalTurnLimitedError" {
        Turn::HitLimit(Limit::Turns)
    } else if let Some(error) = result["error"]["message"].as_str() {
        Turn::Failed(error.to_owned())
    } else if let Some(earlier) = earlier {
        earlier
    } else if result["status"] == "success" {
        Turn::Replied
    } else {
        Turn::Failed("no cause given".to_owned())
    }
}
