//! Reads Claude Code's settings files, for what they say of the account.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;
use skilltrial_domain::Problem;
use skilltrial_formats::read_text;
use skilltrial_worker::Login;

use super::{claude, settings_folder};
use crate::request::environment::{environment, unless_blank};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The variables that HTTP clients read.
const NETWORK: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

#[derive(Default)]
pub(super) struct ClaudeSettings {
    /// The files that were read.
    pub paths: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub key_helper: Option<String>,
    pub model: Option<String>,
    /// The account's own id for each of Anthropic's that it lists.
    pub model_overrides: BTreeMap<String, String>,
}

impl ClaudeSettings {
    /// The user's, with the administrator's over them.
    pub fn read() -> Result<Self, Problem> {
        let mut settings = Self::default();
        let Some(folder) = settings_folder("CLAUDE_CONFIG_DIR", ".claude") else {
            return Ok(settings);
        };
        for path in [folder.join("settings.json"), MANAGED.into()] {
            if path.is_file() {
                settings.add(path)?;
            }
        }
        Ok(settings)
    }

    fn add(&mut self, path: PathBuf) -> Result<(), Problem> {
        let text = read_text(&path)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let file: Value = serde_json::from_str(&text).map_err(|error| {
            let remedy = "correct it, since it may say which account pays";
            Problem::at(&path, format!("is not JSON: {error}"), remedy)
        })?;
        self.env.extend(texts_in(&file["env"]));
        self.model_overrides
            .extend(texts_in(&file["modelOverrides"]));
        self.key_helper = text_of(&file["apiKeyHelper"]).or(self.key_helper.take());
        self.model = text_of(&file["model"]).or(self.model.take());
        self.paths.push(path);
        Ok(())
    }
}

fn texts_in(object: &Value) -> impl Iterator<Item = (String, String)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter_map(|(name, value)| Some((name.clone(), text_of(value)?)))
}

/// People write a switch as `1` or `true`, with quotes or without.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => unless_blank(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The variables in Claude Code's settings that libraries take only from the environment: proxies,
/// certificates and the clouds' logins. A program should set them as it starts.
pub fn connection_variables() -> Vec<(String, String)> {
    let login = claude::account().unwrap_or_default();
    let of_login = match login.map(|account| account.access.login) {
        Some(Login::Aws(_)) => Some("AWS_"),
        Some(Login::Azure) => Some("AZURE_"),
        Some(Login::Google) => Some("GOOGLE_"),
        _ => None,
    };
    let mut variables = Vec::new();
    for (name, value) in ClaudeSettings::read().unwrap_or_default().env {
        let upper = name.to_uppercase();
        // A proxy may be named in either case.
        let in_shell = environment(&upper).or(environment(&name.to_lowercase()));
        let is_of_network = NETWORK.contains(&upper.as_str()) && in_shell.is_none();
        // These win over the shell's, as they do in Claude Code, or another account would pay.
        let is_of_login = of_login.is_some_and(|start| name.starts_with(start));
        let is_valid = !name.contains(['=', '\0']) && !value.contains('\0');
        if is_valid && (is_of_network || is_of_login) {
            variables.push((name, value));
        }
    }
    variables
}
