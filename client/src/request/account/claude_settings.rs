//! Reads Claude Code's settings files, for what they say of the account.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;
use skilltrial_domain::Problem;
use skilltrial_formats::read_text;

use super::settings_folder;
use crate::request::environment::{environment, unless_blank};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The starts of the names of the variables that HTTP clients and the clouds' libraries read.
const CONNECTION: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_",
    "AWS_",
    "AZURE_",
    "GOOGLE_APPLICATION_CREDENTIALS",
];

#[derive(Default)]
pub(super) struct ClaudeSettings {
    /// The files that were read.
    pub paths: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub key_helper: Option<String>,
    pub model: Option<String>,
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
        for (name, value) in file["env"].as_object().into_iter().flatten() {
            if let Some(value) = text_of(value) {
                self.env.insert(name.clone(), value);
            }
        }
        self.key_helper = text_of(&file["apiKeyHelper"]).or(self.key_helper.take());
        self.model = text_of(&file["model"]).or(self.model.take());
        self.paths.push(path);
        Ok(())
    }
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
    let settings = ClaudeSettings::read().unwrap_or_default();
    let mut variables = Vec::new();
    for (name, value) in settings.env {
        let upper = name.to_uppercase();
        let is_wanted = CONNECTION.iter().any(|start| upper.starts_with(start));
        let is_valid = !name.contains(['=', '\0']) && !value.contains('\0');
        // A proxy may be named in either case.
        let is_set = environment(&upper)
            .or(environment(&name.to_lowercase()))
            .is_some();
        // Claude Code's choice of a cloud's account wins over the shell's, as it does there.
        let is_of_cloud = ["AWS_", "AZURE_", "GOOGLE_"]
            .iter()
            .any(|start| name.starts_with(start));
        if is_wanted && is_valid && (is_of_cloud || !is_set) {
            variables.push((name, value));
        }
    }
    variables
}
