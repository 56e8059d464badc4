//! Works out the account from Codex's `config.toml` and `auth.json`.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::Value;
use skilltrial_domain::{DEFAULT_PIN, Problem};
use skilltrial_formats::read_text;
use skilltrial_worker::{Login, ProviderAccount};

use super::{OwnAccount, settings_folder, trimmed_url};
use crate::request::{
    credentials::variable,
    environment::{environment, unless_blank},
    secret_names::CODEX_KEY,
};

const OPENAI_KEY: &str = "OPENAI_API_KEY";
const OPENAI_URL: &str = "https://api.openai.com/v1";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    #[serde(flatten)]
    choice: Choice,
    profile: Option<String>,
    profiles: BTreeMap<String, Choice>,
    openai_base_url: Option<String>,
    model_providers: BTreeMap<String, ModelProvider>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    model: Option<String>,
    model_provider: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelProvider {
    base_url: Option<String>,
    env_key: Option<String>,
    experimental_bearer_token: Option<String>,
    auth: Option<AuthCommand>,
    requires_openai_auth: bool,
    query_params: BTreeMap<String, String>,
    http_headers: BTreeMap<String, String>,
    /// Each header's value is in the variable that is named here.
    env_http_headers: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AuthCommand {
    command: String,
    args: Vec<String>,
}

pub(super) fn account() -> Result<Option<OwnAccount>, Problem> {
    let Some(folder) = settings_folder("CODEX_HOME", ".codex") else {
        return Ok(None);
    };
    let path = folder.join("config.toml");
    let has_key = variable(OPENAI_KEY).or(variable(CODEX_KEY)).is_some();
    let (provider, model) = match read_config(&path).and_then(|config| config.chosen(&path)) {
        Err(_) if has_key => return Ok(None),
        chosen => chosen?,
    };
    // A key that the user has given skilltrial wins, unless Codex itself sends it to this provider.
    let is_its_key =
        provider.env_key.as_deref() == Some(OPENAI_KEY) && environment(OPENAI_KEY).is_some();
    if has_key && !is_its_key {
        return Ok(None);
    }
    let Some((login, whose)) = provider.login(&folder, &path)? else {
        return Ok(None);
    };
    let mut access = ProviderAccount::from(login);
    access.has_only_responses = provider.base_url.is_some();
    access.query.extend(provider.query_params);
    for (name, value) in provider.http_headers {
        access.headers.push((name, value.into()));
    }
    for (name, variable) in provider.env_http_headers {
        if let Some(value) = environment(&variable) {
            access.headers.push((name, value.into()));
        }
    }
    Ok(Some(OwnAccount {
        url: Some(trimmed_url(
            provider.base_url.as_deref().unwrap_or(OPENAI_URL),
        )),
        payer: format!("{whose}, as Codex is set up in {}", folder.display()),
        pins: BTreeMap::from_iter(model.map(|model| (DEFAULT_PIN.to_owned(), model))),
        access,
    }))
}

/// Whether Codex is set up for another provider than OpenAI itself.
pub(super) fn has_own_provider() -> bool {
    settings_folder("CODEX_HOME", ".codex").is_some_and(|folder| {
        let path = folder.join("config.toml");
        let chosen = read_config(&path).and_then(|config| config.chosen(&path));
        chosen.is_ok_and(|(provider, _)| provider.base_url.is_some())
    })
}

fn read_config(path: &Path) -> Result<Config, Problem> {
    if !path.is_file() {
        return Ok(Config::default());
    }
    let text = read_text(path)?;
    // The parser's message may quote a token.
    toml::from_str(&text).map_err(|error| {
        let start = error.span().unwrap_or_default().start;
        let line = text
            .bytes()
            .take(start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        let remedy = "correct it, since it may say which account pays";
        Problem::at(path, format!("cannot be read at line {line}"), remedy)
    })
}

impl Config {
    /// The provider and the model that Codex would use.
    fn chosen(mut self, path: &Path) -> Result<(ModelProvider, Option<String>), Problem> {
        let profile = self.profile.and_then(|name| self.profiles.remove(&name));
        let profile = profile.unwrap_or_default();
        let model = profile.model.or(self.choice.model);
        let provider = match profile.model_provider.or(self.choice.model_provider) {
            Some(name) if name != "openai" => {
                self.model_providers.remove(&name).ok_or_else(|| {
                    let cause = format!("chooses the provider `{name}`, and gives it no address");
                    let remedy = format!("add [model_providers.{name}], or give --provider");
                    Problem::at(path, cause, remedy)
                })?
            }
            _ => ModelProvider {
                base_url: self.openai_base_url,
                requires_openai_auth: true,
                ..ModelProvider::default()
            },
        };
        Ok((provider, model))
    }
}

impl ModelProvider {
    /// The login and whose it is, or `None` if it needs a key that Codex has not saved.
    fn login(&self, folder: &Path, config: &Path) -> Result<Option<(Login, String)>, Problem> {
        if let Some(name) = &self.env_key {
            let key = environment(name).ok_or_else(|| {
                let cause = format!("takes its provider's key from {name}, which is not set");
                Problem::at(config, cause, format!("export {name}"))
            })?;
            return Ok(Some((
                Login::Key(key.into()),
                format!("the account of {name}"),
            )));
        }
        let (login, whose) = if let Some(token) = &self.experimental_bearer_token {
            (
                Login::Bearer(token.as_str().into()),
                "the account of its token",
            )
        } else if let Some(auth) = &self.auth {
            let words = [&auth.command].into_iter().chain(&auth.args);
            let command = shlex::try_join(words.map(String::as_str)).unwrap_or_default();
            (
                Login::Helper(command),
                "the account of the token that its command prints",
            )
        } else if self.requires_openai_auth {
            let Some(key) = saved_key(folder) else {
                return Ok(None);
            };
            (
                Login::Key(key.into()),
                "the account of the key that `codex login` saved",
            )
        } else if self.http_headers.is_empty() && self.env_http_headers.is_empty() {
            (Login::Key("".into()), "a provider with no key")
        } else {
            (Login::Key("".into()), "the account that its headers name")
        };
        Ok(Some((login, whose.to_owned())))
    }
}

/// A login with ChatGPT leaves no key here.
fn saved_key(folder: &Path) -> Option<String> {
    let text = read_text(&folder.join("auth.json")).ok()?;
    let saved: Value = serde_json::from_str(&text).ok()?;
    unless_blank(saved[OPENAI_KEY].as_str()?)
}
