//! The manifests that `claude plugin install` rejects, so that nobody has their plugin.

use std::path::Path;

use serde_json::Value;
use skilltrial_domain::json::items;

use super::plugin::MANIFEST;
use crate::document::read_text;

/// Other agents keep a manifest here. The installer checks it when the plugin has no other.
const ROOT_MANIFEST: &str = "plugin.json";

/// The keys that list files or folders.
const PATH_KEYS: [&str; 7] = [
    "skills",
    "commands",
    "agents",
    "hooks",
    "mcpServers",
    "lspServers",
    "outputStyles",
];

/// The manifest for which the installer rejects the plugin in `folder`, and what is wrong in it.
pub(super) fn objection(folder: &Path) -> Option<(&'static str, String)> {
    let file = [MANIFEST, ROOT_MANIFEST]
        .into_iter()
        .find(|file| folder.join(file).is_file())?;
    let text = read_text(&folder.join(file)).ok()?;
    match serde_json::from_str(&text) {
        Ok(manifest) => Some((file, flaw(&manifest)?)),
        Err(_) => Some((file, "it is not valid JSON".to_owned())),
    }
}

fn flaw(manifest: &Value) -> Option<String> {
    let Some(name) = manifest["name"].as_str() else {
        return Some("it has no `name`".to_owned());
    };
    if name.contains(' ') {
        return Some("its `name` has a space".to_owned());
    }
    if manifest["version"].is_number() {
        return Some("its `version` is not in quotes".to_owned());
    }
    for key in PATH_KEYS {
        let field = &manifest[key];
        for path in items(field).chain([field]).filter_map(Value::as_str) {
            // A bundle of MCP servers may be named by its address.
            if !path.starts_with("./") && path != "." && !path.contains("://") {
                return Some(format!("a path under `{key}` does not start with `./`"));
            }
            if key == "agents" && !path.ends_with(".md") {
                return Some("`agents` names something other than `.md` files".to_owned());
            }
        }
    }
    None
}
