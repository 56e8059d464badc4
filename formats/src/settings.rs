//! Scripts for the scripted model, and price tables.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use skilltrial_domain::{Price, PriceTable, Problem, Reply, Script, format};

use crate::document::read_yaml;

const MANUAL: &str = "docs/reference/models.md";

/// Reads a script for the scripted model.
pub fn read_script(path: &Path) -> Result<Script, Problem> {
    let script: Script = read_yaml(path, MANUAL)?;
    check_version(path, script.version)?;
    for (index, rule) in script.rules.iter().enumerate() {
        if rule.replies.is_empty() || !rule.replies.iter().all(does_something) {
            return Err(Problem::at(
                path,
                format!("rule {} has no reply, or one that does nothing", index + 1),
                "give each reply `say`, `run`, `tool` or a `status` from 400 to 599",
            ));
        }
    }
    Ok(script)
}

fn does_something(reply: &Reply) -> bool {
    match reply.status {
        Some(status) => (400..600).contains(&status),
        None => reply.say.is_some() || reply.run.is_some() || reply.tool.is_some(),
    }
}

/// Reads a user's prices, to lay over the built-in ones.
pub fn read_prices(path: &Path) -> Result<PriceTable, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct PriceFile {
        #[serde(default = "format::first_version")]
        version: u32,
        models: BTreeMap<String, Price>,
    }

    let file: PriceFile = read_yaml(path, MANUAL)?;
    check_version(path, file.version)?;
    let mut table = PriceTable::default();
    for (model, price) in file.models {
        if !price.is_valid() {
            let cause = format!("a price of `{model}` is negative or not a number");
            return Err(Problem::at(path, cause, "give dollars per million tokens"));
        }
        if table.0.insert(model.trim().to_lowercase(), price).is_some() {
            return Err(Problem::at(
                path,
                format!("`{model}` is priced twice"),
                "remove one entry",
            ));
        }
    }
    Ok(table)
}

pub(crate) fn check_version(path: &Path, version: u32) -> Result<(), Problem> {
    if version > format::SETTINGS {
        let cause = format!("has version {version}");
        return Err(Problem::at(path, cause, "upgrade skilltrial"));
    }
    Ok(())
}
