//! The report as SARIF 2.1.0, within what GitHub code scanning takes.

use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Finding, LintReport, Rule, paths::without_dots, rules};

/// GitHub refuses a run with more.
const MAX_RESULTS: usize = 25_000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

impl LintReport {
    /// One run, with the gravest findings first. Paths start from the working directory.
    pub fn sarif(&self) -> Value {
        let here = std::env::current_dir().unwrap_or_default();
        let mut findings = Vec::new();
        for skill in &self.skills {
            let uri = uri(Path::new(&skill.path), &here);
            findings.extend(skill.findings.iter().map(|finding| (finding, uri.clone())));
        }
        findings.sort_by_key(|(finding, _)| finding.severity);
        let results = findings
            .iter()
            .take(MAX_RESULTS)
            .map(|(finding, uri)| result(finding, uri));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "skilltrial",
                    "semanticVersion": env!("CARGO_PKG_VERSION"),
                    "rules": rules().iter().map(descriptor).collect::<Vec<_>>(),
                } },
                "results": results.collect::<Vec<_>>(),
            }],
        })
    }
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": { "text": rule.summary },
        "fullDescription": { "text": format!("{}. {}", rule.summary, rule.fix) },
        "help": { "text": rule.fix },
        "defaultConfiguration": { "level": rule.severity },
        "properties": { "tags": [rule.family, rule.dimension] },
    })
}

fn result(finding: &Finding, uri: &str) -> Value {
    json!({
        "ruleId": finding.rule,
        "ruleIndex": rules().iter().position(|rule| rule.id == finding.rule),
        "level": finding.severity,
        "message": { "text": literal(&format!("{} {}", finding.message, finding.fix)) },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri },
            "region": { "startLine": finding.line, "endLine": finding.line },
        } }],
    })
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn literal(message: &str) -> String {
    let escaped = message
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]");
    escaped.replace('{', "{{").replace('}', "}}")
}

/// Relative to `here`. A file elsewhere gets a `file:` URI, as SARIF allows no `..`.
fn uri(path: &Path, here: &Path) -> String {
    let whole = without_dots(&here.join(path));
    let (scheme, path) = match whole.strip_prefix(here) {
        Ok(relative) => ("", relative),
        Err(_) => ("file:///", whole.as_path()),
    };
    let mut names = Vec::new();
    for part in path.components() {
        if let Component::Normal(name) = part {
            names.push(utf8_percent_encode(&name.to_string_lossy(), ESCAPED).to_string());
        }
    }
    format!("{scheme}{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uri_in_repo(path: &str) -> String {
        uri(Path::new(path), Path::new("/repo"))
    }

    #[test]
    fn a_uri_is_relative_and_encoded() {
        assert_eq!(
            uri_in_repo("./a b/é#:/SKILL.md"),
            "a%20b/%C3%A9%23%3A/SKILL.md"
        );
        assert_eq!(uri_in_repo("/repo/x/../a/SKILL.md"), "a/SKILL.md");
        assert_eq!(uri_in_repo("../other/SKILL.md"), "file:///other/SKILL.md");
    }

    #[test]
    fn a_skill_cannot_put_a_link_in_a_message() {
        assert_eq!(literal("[a](1) {0}"), r"\[a\](1) {{0}}");
    }
}
