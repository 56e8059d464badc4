//! The account that the user's own Claude Code or Codex pays with, where that is more than an API key.
//!
//! Invariant: a credential from an agent's settings goes only to the address that they give.
//! Invariant: only the user's own and the administrator's settings are read, never a project's.

mod claude;
mod claude_settings;
mod codex;

use std::{collections::BTreeMap, path::PathBuf};

pub use claude_settings::connection_variables;
use secrecy::ExposeSecret;
use skilltrial_domain::{AgentKind, AgentSpec, DEFAULT_PIN, Problem};
use skilltrial_worker::{Login, ProviderAccount};

use crate::request::{
    environment::environment,
    known_providers::{ANTHROPIC, KnownProvider, PROVIDERS},
};
pub(crate) use claude::with_own_headers;

const IGNORE_SETTINGS: &str = "SKILLTRIAL_IGNORE_AGENT_SETTINGS";

/// An account as an agent's own set-up describes it.
pub(crate) struct OwnAccount {
    /// The only address for its credential. Unset: it goes where an API key would.
    pub url: Option<String>,
    /// Who pays, and what says so, for people.
    pub payer: String,
    /// As [`AgentSpec::pins`].
    pub pins: BTreeMap<String, String>,
    pub access: ProviderAccount,
}

impl KnownProvider {
    pub fn own_account(&self) -> Result<Option<OwnAccount>, Problem> {
        match self.name {
            ANTHROPIC => claude::account(),
            "openai" => codex::account(),
            _ => Ok(None),
        }
    }

    /// Whether the settings of the user's own agent name an account, used or not.
    pub fn has_account_in_settings(&self) -> bool {
        match self.name {
            ANTHROPIC => claude::has_login_in_settings(),
            "openai" => codex::has_own_provider(),
            _ => false,
        }
    }

    /// The account that pays for requests to `url`, unless an API key does.
    pub fn own_account_at(&self, url: &str) -> Result<Option<OwnAccount>, Problem> {
        let is_usual = url == self.usual_url();
        let account = match self.own_account() {
            // A flaw in the set-up is no matter to a run that goes elsewhere.
            Err(_) if !is_usual => return Ok(None),
            account => account?,
        };
        Ok(account.filter(|account| match &account.url {
            Some(own) => own == url,
            None => !is_usual || self.key().is_none(),
        }))
    }
}

impl OwnAccount {
    /// Gives `agent` the models that the account has, if it is the agent that they were chosen for.
    pub fn pin_models(self, provider: &KnownProvider, agent: &mut AgentSpec) {
        let is_own_agent = matches!(agent.kind, AgentKind::ClaudeCode | AgentKind::Codex)
            && agent.kind.descriptor().usual_provider == provider.name;
        if is_own_agent {
            agent.pins = self.pins;
        }
    }

    /// What the account has in the place of one of Anthropic's models, or else its usual one.
    pub fn pin_for(&self, claude: &str) -> Option<&str> {
        let family = claude.split('-').nth(1)?;
        let usual = self.pins.get(DEFAULT_PIN);
        let usual = usual.map(|name| self.pins.get(name).unwrap_or(name));
        let pinned = self.pins.get(family).or(usual);
        pinned.map(|model| model.trim_end_matches("[1m]"))
    }
}

/// Each own account that is set up and sound.
pub(crate) fn own_accounts() -> impl Iterator<Item = OwnAccount> {
    PROVIDERS
        .iter()
        .filter_map(|provider| provider.own_account().ok()?)
}

/// The secrets that those accounts hold, or sign in with.
pub(crate) fn secrets_of_accounts() -> Vec<String> {
    let mut secrets = Vec::new();
    for account in own_accounts() {
        let names: &[&str] = match &account.access.login {
            Login::Key(key) | Login::Bearer(key) | Login::Subscription(key) => {
                secrets.push(key.expose_secret().to_owned());
                &[]
            }
            Login::Aws(_) => &["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
            Login::Azure => &["AZURE_CLIENT_SECRET"],
            Login::Helper(_) | Login::Google => &[],
        };
        secrets.extend(names.iter().flat_map(std::env::var));
    }
    secrets
}

fn trimmed_url(url: &str) -> String {
    url.trim().trim_end_matches('/').to_owned()
}

/// The folder of an agent's settings, which `variable` may name, unless the user wants none read.
fn settings_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    if environment(IGNORE_SETTINGS).is_some() {
        return None;
    }
    let named = environment(variable).map(PathBuf::from);
    named.or_else(|| Some(PathBuf::from(environment("HOME")?).join(in_home)))
}
