//! `registry.yaml`: skills that can be named by id, in skillarena's format.

use std::{collections::HashSet, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skilltrial_domain::{BASELINE, Problem, SkillKind, json::items, text::slug};

use crate::{
    document::{parse_yaml, read_text},
    keys::refuse_near_misses,
    skill::Install,
};

const ENTRY_KEYS: [&str; 7] = ["id", "name", "repo", "ref", "homepage", "notes", "install"];
const INSTALL_KEYS: [&str; 4] = ["type", "path", "single", "plugin"];
const MANUAL: &str = "docs/guides/skills.md describes the format";

/// One skill of a registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegistryEntry {
    /// What it is called on the command line and in results.
    pub id: String,
    /// What people call it.
    pub name: Option<String>,
    /// `owner/repo`, a git URL or a path. A builtin plugin has none.
    #[serde(default)]
    pub repo: String,
    /// A branch, tag or commit. Unset: the default branch.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Where to read about it.
    pub homepage: Option<String>,
    /// What it does.
    pub notes: Option<String>,
    /// Which part of the repository it is. Unset: whatever is found at the top.
    pub install: Option<Install>,
}

impl RegistryEntry {
    /// Whether it ships with the agent.
    pub fn is_builtin(&self) -> bool {
        self.install
            .as_ref()
            .is_some_and(|install| install.kind == Some(SkillKind::Builtin))
    }
}

#[derive(Deserialize)]
struct Registry {
    skills: Vec<RegistryEntry>,
}

/// Reads a registry's skills. The baseline, which it may list, is not among them.
pub fn read_registry(path: &Path) -> Result<Vec<RegistryEntry>, Problem> {
    parse_registry(&read_text(path)?, path)
}

/// As [`read_registry`], for the text of the file that the user knows as `path`.
pub fn parse_registry(text: &str, path: &Path) -> Result<Vec<RegistryEntry>, Problem> {
    let broken = |error| Problem::at(path, error, format!("correct the YAML; {MANUAL}"));
    // A misspelt `ref` would otherwise have another version measured.
    let untyped: Value = parse_yaml(text).map_err(broken)?;
    for entry in items(&untyped["skills"]) {
        refuse_near_misses(entry, &ENTRY_KEYS, path)?;
        refuse_near_misses(&entry["install"], &INSTALL_KEYS, path)?;
    }
    let Registry { mut skills } = parse_yaml(text).map_err(broken)?;
    skills.retain(|entry| !entry.id.eq_ignore_ascii_case(BASELINE));
    let mut seen = HashSet::new();
    for entry in &mut skills {
        entry.id = entry.id.trim().to_owned();
        entry.repo = entry.repo.trim().to_owned();
        if let Some(reference) = &mut entry.reference {
            *reference = reference.trim().to_owned();
        }
        let id = &entry.id;
        let (cause, remedy) = if slug(id) != *id || id.contains(['+', '@']) {
            (
                "cannot be an id",
                "use up to 48 letters, digits, `-`, `_` and `.`",
            )
        } else if !seen.insert(id.to_lowercase()) {
            ("is listed twice", "give each entry an id of its own")
        } else if ["", BASELINE].contains(&&*entry.repo) && !entry.is_builtin() {
            ("has no `repo`", "give it owner/repo, a git URL or a path")
        } else {
            continue;
        };
        return Err(Problem::at(path, format!("`{id}` {cause}"), remedy));
    }
    Ok(skills)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(entries: &str) -> Result<Vec<RegistryEntry>, String> {
        parse_registry(&format!("skills: [{entries}]"), Path::new("r.yaml"))
            .map_err(|problem| problem.cause)
    }

    #[test]
    fn a_ref_that_looks_like_a_number_keeps_its_digits() {
        let entries = "{id: none, repo: none, install: {type: none}}, \
            {id: a, repo: o/r, ref: 1.10, install: {type: auto, path: x}}";
        let [entry] = &parse(entries).unwrap()[..] else {
            panic!()
        };
        assert_eq!(entry.reference.as_deref(), Some("1.10"));
        assert_eq!(
            entry.install,
            Some(Install {
                path: Some("x".into()),
                ..Install::default()
            })
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (entries, cause) in [
            (
                "{id: a, repo: o/r}, {id: A, repo: o/s}",
                "`A` is listed twice",
            ),
            ("{id: a}", "`a` has no `repo`"),
            ("{id: ../a, repo: o/r}", "`../a` cannot be an id"),
            ("{id: a, repo: o/r, refs: v1}", "unknown key `refs`"),
            ("{id: a, repo: o/r, install: {type: plug}}", "`plug` is not"),
        ] {
            let error = parse(entries).unwrap_err();
            assert!(
                error.starts_with("r.yaml: ") && error.contains(cause),
                "{error}"
            );
        }
    }
}
