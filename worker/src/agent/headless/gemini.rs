//! Google's Gemini CLI.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Limit, Step, Tokens, Transcript};
use skilltrial_llm::default_models;

use super::{Dialect, Log, Parts, Places, Servers, count, text_of, words};
use crate::{
    agent::{Placement, Stage, Turn},
    guest::Command,
    variables,
};

/// With none named, it would pay one model to choose another for each prompt.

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
        _: &Places,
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

    fn configure(&self, _: &Stage, servers: &Servers) -> (Tree, Vec<Vec<String>>) {
        let server = |(name, given): (&String, &Value)| {
            let rename = |(key, value): (&String, &Value)| {
                (
                    if key == "url" && given["type"] != "sse" {
                        "httpUrl"
                    } else {
                        key
                    }
                    .to_owned(),
                    value.clone(),
                )
            };
            let fields = given
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != "type");
            (name.clone(), fields.map(rename).collect::<Value>())
        };
        let settings = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 3},
            "advanced": {"ignoreLocalEnv": true},
            "tools": {"exclude": ["google_web_search", "web_fetch"]},
            "mcpServers": servers.iter().map(server).collect::<Map<_, _>>(),
        });
        (
            Tree::from_iter([(".gemini/settings.json", Node::file(settings.to_string()))]),
            Vec::new(),
        )
    }

    fn ask(&self, stage: &Stage, _: &Servers, message: &str, session: Option<&str>) -> Command {
        let mut argv = words("--output-format stream-json --approval-mode yolo");
        argv.push(format!(
            "--model={}",
            stage.job.model().unwrap_or(&default_models().gemini_cli)
        ));
        argv.extend(session.map(|session| format!("--resume={session}")));
        argv.extend(stage.job.spec.agent.args.iter().cloned());
        let env = variables([
            ("GEMINI_API_KEY", stage.gateway.token()),
            ("GOOGLE_GEMINI_BASE_URL", &stage.model_url),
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
            "message" if event["role"] == "assistant" && !log.is_full => {
                match transcript.steps.last_mut() {
                    Some(Step::Agent(text)) => [text, &mut transcript.final_message]
                        .into_iter()
                        .for_each(|it| *it += text_of(&event["content"])),
                    _ => log.say(text_of(&event["content"]), transcript),
                }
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
                // Thinking has no count of its own, and is only in the total.
                let [total, prompt, input, cache_read] =
                    ["total_tokens", "input_tokens", "input", "cached"]
                        .map(|key| count(&event["stats"][key]));
                log.add_tokens(Tokens {
                    input,
                    cache_read,
                    output: total.saturating_sub(prompt),
                    ..Tokens::default()
                });
                log.ending = Some(
                    match (event["error"]["message"].as_str(), log.ending.take()) {
                        _ if event["error"]["type"] == "FatalTurnLimitedError" => {
                            Turn::HitLimit(Limit::Turns)
                        }
                        (Some(error), _) => Turn::Failed(error.to_owned()),
                        (None, Some(earlier)) => earlier,
                        (None, None) if event["status"] == "success" => Turn::Replied,
                        (None, None) => Turn::Failed("no cause given".to_owned()),
                    },
                );
            }
            _ => {}
        }
    }
}
