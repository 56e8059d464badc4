//! Reads `--judge`, and finds the judge's key.

use std::path::Path;

use skilltrial_domain::{Judge, Problem, Provider, text::nearest};
use skilltrial_formats::read_script;
use skilltrial_worker::Endpoint;

use crate::{RunOptions, provider, variable};

/// The judge's provider in a run's spec. It may be another endpoint than the agent's.
pub(crate) const PROVIDER: &str = "judge";

const DEFAULT_MODEL: &str = "claude-haiku-5-5";

/// Providers with the Chat Completions protocol. Each one's key is in `<NAME>_API_KEY`.
const CHAT_PROVIDERS: [(&str, &str); 8] = [
    ("openai", "https://api.openai.com/v1"),
    ("openrouter", "https://openrouter.ai/api/v1"),
    ("deepseek", "https://api.deepseek.com/v1"),
    ("zai", "https://api.z.ai/api/paas/v4"),
    ("moonshot", "https://api.moonshot.ai/v1"),
    ("groq", "https://api.groq.com/openai/v1"),
    ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    ("ollama", "http://localhost:11434/v1"),
];

/// The variables that hold these providers' keys.
pub(crate) fn key_variables() -> impl Iterator<Item = String> {
    CHAT_PROVIDERS.iter().map(|(name, _)| key_variable(name))
}

fn key_variable(provider: &str) -> String {
    format!("{}_API_KEY", provider.to_uppercase())
}

/// The judge and its endpoint, or `None` for keywords. `is_paid` says that the agent's model is.
pub(crate) fn choose(
    options: &RunOptions,
    is_paid: bool,
) -> Result<Option<(Judge, Option<Endpoint>)>, Problem> {
    let name = match options
        .judge
        .as_deref()
        .map(str::trim)
        .filter(|name| !name.eq_ignore_ascii_case("auto"))
    {
        Some(name) if name.eq_ignore_ascii_case("none") => return Ok(None),
        Some(name) => name.to_owned(),
        // A free run stays free, and another's endpoint is known to serve only the tested model.
        None => match (is_paid, provider::own_base_url(options), &options.agent.model) {
            (true, None, _) => format!("anthropic:{DEFAULT_MODEL}"),
            (true, Some(_), Some(model)) if !provider::is_alias(model) => {
                format!("anthropic:{model}")
            }
            _ => return Ok(None),
        },
    };
    if let Some(meant) = nearest(&name, ["none", "auto"].into_iter()) {
        return Err(Problem::new(
            format!("there is no judge `{name}`"),
            format!("did you mean `{meant}`?"),
        ));
    }
    let (family, model) = name.split_once(':').unwrap_or(("claude", &name));
    let family = family.to_lowercase();
    if model.is_empty() || name.eq_ignore_ascii_case("scripted") {
        return Err(Problem::new(
            format!("the judge `{name}` is incomplete"),
            "give PROVIDER:MODEL or scripted:FILE",
        ));
    }
    let mut judge = Judge {
        provider: Provider::Named(PROVIDER.to_owned()),
        model: model.to_owned(),
        through_cli: family == "claude",
        name: name.clone(),
    };
    let key = |variable_name: &str| {
        let remedy = "export it, or choose another --judge; `--judge none` needs no key";
        variable(variable_name).ok_or_else(|| {
            Problem::new(format!("the judge `{name}` needs {variable_name}"), remedy)
        })
    };
    let base_url = options.judge_base_url.clone();
    let endpoint = match (&*family, CHAT_PROVIDERS.iter().find(|(known, _)| *known == family)) {
        ("scripted", _) => {
            (judge.provider, judge.model) =
                (Provider::Scripted(read_script(Path::new(model))?), DEFAULT_MODEL.to_owned());
            None
        }
        ("anthropic" | "claude", _) => {
            let base_url = base_url
                .or(provider::own_base_url(options))
                .unwrap_or(provider::ANTHROPIC_URL.to_owned());
            Some(Endpoint::anthropic(&base_url, key(provider::ANTHROPIC_KEY)?.into())?)
        }
        (_, Some((_, usual_url))) => {
            let key = key(&key_variable(&family))
                .or_else(|problem| (family == "ollama").then(String::new).ok_or(problem))?;
            let base_url =
                base_url.or_else(|| variable(&format!("{}_BASE_URL", family.to_uppercase())));
            Some(Endpoint::openai(base_url.as_deref().unwrap_or(usual_url), key.into())?)
        }
        (_, None) => {
            let known = CHAT_PROVIDERS.map(|(name, _)| name).join(", ");
            let remedy = format!(
                "use anthropic, claude, scripted, {known}; --judge-base-url points one elsewhere"
            );
            return Err(Problem::new(format!("there is no judge provider `{family}`"), remedy));
        }
    };
    Ok(Some((judge, endpoint)))
}
