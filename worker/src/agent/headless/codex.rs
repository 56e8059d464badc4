//! OpenAI's Codex.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{SkillKind, Tokens, Transcript, json::items};

use super::{Dialect, Log, Parts, Places, Servers, count, text_of, words};
use crate::{
    agent::{Placement, Stage, Turn},
    guest::Command,
    variables,
};

/// Plugins are installed from a marketplace, so the arm's are put into one with this name.
const MARKETPLACE: &str = "trial";

#[derive(Default)]
pub(in crate::agent) struct Codex {
    /// Each plugin's name, and its folder in the marketplace.
    plugins: Vec<(String, String)>,
}

impl Dialect for Codex {
    const NEEDS: &str = "an image with bash";

    fn program(package: &str) -> Vec<String> {
        vec![format!("{package}/bin/codex")]
    }

    fn install(
        &mut self,
        parts: &mut Parts,
        places: &Places,
        placement: &mut Placement,
    ) -> io::Result<()> {
        let Some(name) = parts.skill.plugin.clone() else {
            if !places.is_own_machine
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
        self.plugins.push((name, parts.skill.id.clone()));
        let entry = |(name, folder): &(String, String)| json!({"name": name, "source": {"source": "local", "path": format!("./{folder}")}});
        let marketplace = json!({"name": MARKETPLACE, "plugins": self.plugins.iter().map(entry).collect::<Value>()});
        placement.skills.insert(
            ".agents/plugins/marketplace.json",
            Node::file(marketplace.to_string()),
        );
        // Its own manifest may switch the hooks off.
        let own = parts
            .files
            .content(".codex-plugin/plugin.json")
            .map(|it| it.read())
            .transpose()?;
        let own: Value = own
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default();
        let other_parts = parts.others.len();
        parts.take_whole(if own["hooks"] == json!({}) {
            &["MCP servers"]
        } else {
            &["MCP servers", "hooks"]
        });
        // Codex installs any plugin, even one with nothing that it can use.
        parts.is_native = !parts.skill.folders.is_empty() || parts.others.len() < other_parts;
        Ok(())
    }

    fn configure(&self, stage: &Stage, servers: &Servers) -> (Tree, Vec<Vec<String>>) {
        let mocks = stage.mocks.configuration().unwrap_or_default();
        let server = |(name, given): (&String, &Value)| {
            let keys = [
                ("command", "command"),
                ("args", "args"),
                ("env", "env"),
                ("url", "url"),
                ("headers", "http_headers"),
            ];
            let mut own: Map<_, _> = keys
                .iter()
                .filter(|(key, _)| !given[key].is_null())
                .map(|(key, own)| ((*own).to_owned(), given[key].clone()))
                .collect();
            // Otherwise it would go on in silence without the task's tools.
            own.insert("required".to_owned(), mocks.contains_key(name).into());
            (name.clone(), Value::from(own))
        };
        // The feature changes the prompt, so it is the same in every arm.
        let mut skills = stage
            .job
            .skills
            .iter()
            .map(|own| &own.skill)
            .chain(&stage.job.rivals);
        let settings = json!({
            "model_provider": "gateway",
            "check_for_update_on_startup": false,
            "web_search": "disabled",
            "model_providers": {"gateway": {
                "name": "gateway",
                "base_url": format!("{}/v1", stage.model_url),
                "env_key": "GATEWAY_KEY",
                "wire_api": "responses",
                "request_max_retries": 2,
                "stream_max_retries": 2,
            }},
            "analytics": {"enabled": false},
            "features": {"unbounded_connection_retries": false, "plugins": skills.any(|it| it.kind == SkillKind::Plugin)},
            "shell_environment_policy": {"exclude": ["GATEWAY_KEY"]},
            "mcp_servers": servers.iter().map(server).collect::<Map<_, _>>(),
        });
        let settings = toml::to_string(&settings).unwrap_or_default();
        let add_marketplace = [
            words("plugin marketplace add"),
            vec![stage.sandbox.skills()],
        ]
        .concat();
        let add = |(name, _): &(String, String)| {
            [
                words("plugin add --"),
                vec![format!("{name}@{MARKETPLACE}")],
            ]
            .concat()
        };
        let commands = (!self.plugins.is_empty())
            .then_some(add_marketplace)
            .into_iter()
            .chain(self.plugins.iter().map(add));
        (
            Tree::from_iter([(".codex/config.toml", Node::file(settings))]),
            commands.collect(),
        )
    }

    fn ask(&self, stage: &Stage, _: &Servers, message: &str, session: Option<&str>) -> Command {
        let mut argv = words(if session.is_some() {
            "exec resume"
        } else {
            "exec"
        });
        argv.extend(words(
            "--json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
        ));
        argv.extend(
            (!self.plugins.is_empty()).then(|| "--dangerously-bypass-hook-trust".to_owned()),
        );
        argv.extend(stage.job.model().map(|model| format!("--model={model}")));
        argv.extend(stage.job.spec.agent.args.iter().cloned());
        argv.extend(
            ["--"]
                .into_iter()
                .chain(session)
                .chain(["-"])
                .map(str::to_owned),
        );
        let home = format!("{}/.codex", stage.job.home(stage.sandbox));
        let env = variables([
            ("CODEX_HOME", &home),
            ("GATEWAY_KEY", stage.gateway.token()),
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
            "error" => log.take_back(),
            "turn.failed" => {
                log.ending = Some(Turn::Failed(text_of(&event["error"]["message"]).to_owned()))
            }
            "turn.completed" => {
                // The counts are the whole thread's so far, and the input includes the cache.
                let [input, cache_read, cache_write, output] =
                    ["input", "cached_input", "cache_write_input", "output"]
                        .map(|kind| count(&event["usage"][format!("{kind}_tokens")]));
                let input = input.saturating_sub(cache_read).saturating_sub(cache_write);
                log.tokens = Some(Tokens {
                    input,
                    output,
                    cache_read,
                    cache_write,
                    ..Tokens::default()
                });
                log.ending = Some(Turn::Replied);
            }
            _ => {}
        }
    }
}

/// Puts instructions after the repository's own, where Codex's cap on their size applies.
fn add_to_repository(text: &str, placement: &mut Placement) -> io::Result<()> {
    let workspace = &placement.workspace;
    let path = if workspace.has("AGENTS.override.md") {
        "AGENTS.override.md"
    } else {
        "AGENTS.md"
    };
    let earlier = match workspace.get(path) {
        Some(Node::Link(target)) => workspace.content(target.trim_start_matches("./")),
        _ => workspace.content(path),
    };
    let joined = match earlier {
        Some(content) => format!("{}\n\n{text}", content.text()?),
        None => text.to_owned(),
    };
    placement.install(path, Node::file(joined));
    Ok(())
}

fn read_item(item: &Value, is_complete: bool, log: &mut Log, transcript: &mut Transcript) {
    let id = text_of(&item["id"]);
    let kind = text_of(&item["type"]);
    let (tool, input, output) = match kind {
        "agent_message" if is_complete => return log.say(text_of(&item["text"]), transcript),
        "command_execution" => {
            let command = text_of(&item["command"]);
            let unwrapped = shlex::split(command).and_then(|words| match &words[..] {
                [_shell, flag, script] if ["-lc", "-c"].contains(&&**flag) => Some(script.clone()),
                _ => None,
            });
            (
                kind.to_owned(),
                json!({"command": unwrapped.as_deref().unwrap_or(command)}),
                text_of(&item["aggregated_output"]).to_owned(),
            )
        }
        "file_change" => {
            let is_new = items(&item["changes"]).all(|change| change["kind"] == "add");
            let input =
                json!({"file_path": item["changes"][0]["path"], "changes": item["changes"]});
            (
                if is_new { "write" } else { "edit" }.to_owned(),
                input,
                String::new(),
            )
        }
        "mcp_tool_call" => {
            let texts = items(&item["result"]["content"])
                .map(|part| &part["text"])
                .chain([&item["error"]["message"]]);
            let output = texts
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join("\n");
            (
                format!(
                    "mcp__{}__{}",
                    text_of(&item["server"]),
                    text_of(&item["tool"])
                ),
                item["arguments"].clone(),
                output,
            )
        }
        "collab_tool_call" => (
            kind.to_owned(),
            json!({"action": item["tool"], "prompt": item["prompt"]}),
            String::new(),
        ),
        "todo_list" => (
            kind.to_owned(),
            json!({"todos": item["items"]}),
            String::new(),
        ),
        _ => return,
    };
    log.call(id, &tool, &input, transcript);
    if is_complete {
        log.answer_or_use_skill(
            id,
            &output,
            item["status"].as_str().is_none_or(|it| it == "completed"),
            transcript,
        );
    }
}
