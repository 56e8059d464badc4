//! Chooses who answers the agent's model calls, and what they charge.

use std::path::Path;

use skilltrial_domain::{AgentKind, PriceTable, Problem, Provider, Reply, Rule, Script};
use skilltrial_formats::{read_prices, read_script};
use skilltrial_worker::Endpoint;

use crate::{RunOptions, cache::config_folder, variable};

const ANTHROPIC: &str = "anthropic";
pub(crate) const ANTHROPIC_URL: &str = "https://api.anthropic.com";
pub(crate) const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";

/// A shorter key is a placeholder, such as a local server's, and may be any word.
const SHORTEST_KEY: usize = 16;

/// The keys in the environment, which no skill or task may carry into a sandbox.
pub(crate) fn keys() -> Vec<String> {
    let anthropic =
        [ANTHROPIC_KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"].map(str::to_owned);
    anthropic
        .into_iter()
        .chain(crate::judge::key_variables())
        .filter_map(|name| variable(&name))
        .filter(|key| key.len() >= SHORTEST_KEY)
        .collect()
}

/// The user's own Anthropic endpoint. A key that goes with it must not be sent to Anthropic's.
pub(crate) fn own_base_url(options: &RunOptions) -> Option<String> {
    options.base_url.clone().or_else(|| variable("ANTHROPIC_BASE_URL"))
}

/// Whether it is a name that only Claude Code resolves, such as `sonnet`.
pub(crate) fn is_alias(model: &str) -> bool {
    ["opus", "sonnet", "haiku", "fable", "opusplan", "default"]
        .contains(&model.trim_end_matches("[1m]"))
}

/// The provider that the run names, and the endpoint that the worker serves it from.
pub(crate) fn choose(options: &RunOptions) -> Result<(Provider, Option<Endpoint>), Problem> {
    let named = options.provider.as_deref().map(|name| name.split_once(':').unwrap_or((name, "")));
    let agent = &options.agent.kind;
    match named.map(|(name, file)| (name.to_lowercase(), file)) {
        Some((name, file)) if name == "scripted" => {
            if options.base_url.is_some() {
                return Err(Problem::new(
                    "the scripted model has no address",
                    "leave out --base-url",
                ));
            }
            let script =
                if file.is_empty() { idle_script(agent) } else { read_script(Path::new(file))? };
            Ok((Provider::Scripted(script), None))
        }
        Some((name, _)) if name != ANTHROPIC => Err(Problem::new(
            format!("there is no provider `{name}`"),
            "use anthropic or scripted[:FILE]; --base-url reaches any other \
             Anthropic-compatible endpoint",
        )),
        None if *agent == AgentKind::Oracle => Ok((Provider::None, None)),
        // A command may well need no model. If it calls one, the run stops and says what is missing.
        None if matches!(agent, AgentKind::Command(_))
            && options.base_url.is_none()
            && variable(ANTHROPIC_KEY).is_none() =>
        {
            Ok((Provider::None, None))
        }
        _ => {
            let key = variable(ANTHROPIC_KEY).ok_or_else(|| {
                let remedy = format!(
                    "export {ANTHROPIC_KEY}, or try the skill for free with `skilltrial rehearse`"
                );
                Problem::new(format!("{ANTHROPIC_KEY} is not set"), remedy)
            })?;
            let endpoint = Endpoint::anthropic(
                own_base_url(options).as_deref().unwrap_or(ANTHROPIC_URL),
                key.into(),
            )?;
            Ok((Provider::Named(ANTHROPIC.to_owned()), Some(endpoint)))
        }
    }
}

/// A model that changes nothing. Where it can, it runs one command, so that tool hooks fire.
pub(crate) fn idle_script(agent: &AgentKind) -> Script {
    let run = Reply { run: Some("true".to_owned()), ..Reply::default() };
    let say =
        Reply { say: Some("The scripted model changed nothing.".to_owned()), ..Reply::default() };
    let replies = if matches!(agent, AgentKind::Command(_)) { vec![say] } else { vec![run, say] };
    Script { version: 1, rules: vec![Rule { replies, ..Rule::default() }] }
}

/// The built-in prices, then the user's configured ones, then the run's.
pub(crate) fn prices(options: &RunOptions) -> Result<PriceTable, Problem> {
    let mut table = skilltrial_llm::list_prices();
    let configured =
        config_folder().map(|folder| folder.join("prices.yaml")).filter(|path| path.exists());
    for path in configured.iter().chain(&options.prices) {
        table.0.extend(read_prices(path)?.0);
    }
    Ok(table)
}
