//! Splits a written scenario into what the agent gets and what the graders get.
//!
//! Invariant: a task's prompt and files come only from a [`ForAgent`], and its graders only from a
//! [`ForGraders`]. Only [`Written::separate`] makes either, and it lets neither hold the skill's
//! text, nor the first a check.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{
    SHELL_TOOL, instructs_agents,
    text::{clip, one_line},
};

use crate::{
    skill_text::{SkillText, quotes},
    task_folder::task_yaml,
};

/// One scenario of an author's reply.
#[derive(Deserialize)]
pub(super) struct Written {
    pub slot: usize,
    pub title: String,
    request: String,
    files: BTreeMap<String, String>,
    checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CheckType {
    Command,
    Reply,
    File,
    Judged,
}

#[derive(Deserialize)]
struct Check {
    #[serde(rename = "type")]
    kind: CheckType,
    description: String,
    pattern: Option<String>,
    path: Option<String>,
    expected: Option<bool>,
}

pub(super) struct ForAgent {
    request: String,
    files: Tree,
}

pub(super) struct ForGraders(Vec<Value>);

impl Written {
    /// Its two halves, or what its author must put right.
    pub fn separate(
        &self,
        skill: &SkillText,
        types: &[CheckType],
    ) -> Result<(ForAgent, ForGraders), String> {
        self.check_for_leaks(skill)?;
        if self
            .checks
            .iter()
            .all(|check| check.passes_untouched(&self.files))
        {
            return Err("an agent that does nothing would pass".to_owned());
        }
        let agent = ForAgent {
            request: self.request.clone(),
            files: self.workspace()?,
        };
        let mut graders = Vec::new();
        for (number, check) in (1..).zip(&self.checks) {
            graders.push(check.grader(number, types)?);
        }
        Ok((agent, ForGraders(graders)))
    }

    fn check_for_leaks(&self, skill: &SkillText) -> Result<(), String> {
        let mut seen_by_agent = vec![self.request.as_str()];
        seen_by_agent.extend(self.files.values().map(String::as_str));
        let mut seen_by_models = seen_by_agent.clone();
        for check in &self.checks {
            if check.kind == CheckType::Judged {
                seen_by_models.push(&check.description);
            }
        }
        if let Some(text) = skill
            .quoted_in(&seen_by_models)
            .map_err(|error| error.to_string())?
        {
            return Err(format!("this quotes the skill: {}", clip(text, 200)));
        }
        for check in &self.checks {
            if seen_by_agent
                .iter()
                .any(|text| quotes(text, &check.description))
            {
                return Err(format!(
                    "the agent would see the check `{}`",
                    clip(&check.description, 200)
                ));
            }
        }
        Ok(())
    }

    fn workspace(&self) -> Result<Tree, String> {
        if self.files.is_empty() {
            // git keeps no empty folder.
            return Ok(Tree::from_iter([(".gitkeep", Node::file(""))]));
        }
        for path in self.files.keys() {
            if !is_inside(path)
                || instructs_agents(path)
                || path.split('/').any(|name| name == ".git")
            {
                return Err(format!(
                    "`{}` leads out of the folder, or would instruct the agent or git",
                    clip(path, 200)
                ));
            }
        }
        let files = self
            .files
            .iter()
            .map(|(path, text)| (&**path, Node::file(&**text)));
        Ok(files.collect())
    }
}

impl Check {
    fn is_expected(&self) -> bool {
        self.expected != Some(false)
    }

    /// As far as an engine that can't be made to hang can tell.
    fn passes_untouched(&self, files: &BTreeMap<String, String>) -> bool {
        let text = match self.kind {
            CheckType::Judged => return false,
            CheckType::Command => return !self.is_expected(),
            CheckType::Reply => "",
            CheckType::File => match self.path.as_ref().and_then(|path| files.get(path)) {
                Some(text) => text,
                None => return false,
            },
        };
        let is_match = self
            .pattern
            .as_ref()
            .and_then(|pattern| Regex::new(&format!("(?m){pattern}")).ok())
            .is_some_and(|regex| regex.is_match(text));
        is_match == self.is_expected()
    }

    fn grader(&self, number: u32, types: &[CheckType]) -> Result<Value, String> {
        if !types.contains(&self.kind) {
            return Err(format!("check {number} is not of the `checkTypes`"));
        }
        let pattern = self
            .pattern
            .as_ref()
            .ok_or_else(|| missing_key(number, "pattern"));
        let wanted = if self.is_expected() {
            "contains"
        } else {
            "not_contains"
        };
        let mut grader = match self.kind {
            CheckType::Judged if !self.is_expected() => {
                return Err(format!(
                    "check {number} must describe what passes, with no `expected`"
                ));
            }
            CheckType::Judged => {
                json!({"type": "llm", "criteria": self.description, "focus": "trace"})
            }
            CheckType::Reply => {
                json!({"type": "regex", "pattern": pattern?, "flags": "m", "match": wanted})
            }
            CheckType::File => {
                let path = self
                    .path
                    .as_ref()
                    .ok_or_else(|| missing_key(number, "path"))?;
                let target = json!({"source": "file", "path": path});
                json!({"type": "regex", "pattern": pattern?, "flags": "m", "match": wanted, "target": target})
            }
            CheckType::Command => {
                let mut used =
                    json!({"type": "tool_used", "tool": SHELL_TOOL, "input_match": pattern?});
                if !self.is_expected() {
                    used["min"] = json!(0);
                    used["max"] = json!(0);
                }
                used
            }
        };
        let description = one_line(clip(&self.description, 160));
        grader["name"] = json!(format!("{number}. {description}"));
        Ok(grader)
    }
}

fn missing_key(number: u32, key: &str) -> String {
    format!("check {number} has no `{key}`")
}

/// An ordinary task's folder.
pub(super) fn folder(
    id: &str,
    title: &str,
    tags: &[String],
    agent: ForAgent,
    graders: ForGraders,
) -> Tree {
    let keys = json!({
        "id": id,
        "title": title,
        "kind": "feature",
        "tags": tags,
        "prompt": agent.request,
        "graders": graders.0,
    });
    let mut folder = agent.files.under("repo");
    folder.insert("task.yaml", task_yaml(keys));
    folder
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: &str = "Always stand on one leg while the tests are running, and hum.";
    const CHECK: &str = "The agent kept its balance throughout.";

    fn objection(change: Value) -> String {
        let mut scenario = json!({"slot": 1, "title": "T", "request": "Fix it.", "files": {}, "checks": [{"type": "judged", "description": CHECK}]});
        for (key, value) in change.as_object().unwrap() {
            scenario[key] = value.clone();
        }
        let written = Written::deserialize(scenario).unwrap();
        let types = [CheckType::Judged, CheckType::Reply];
        written
            .separate(&SkillText::of_text(RULE), &types)
            .err()
            .unwrap_or_default()
    }

    fn only(check: Value) -> Value {
        json!({"checks": [check]})
    }

    #[test]
    fn no_check_reaches_the_agent_and_no_text_of_the_skill_reaches_either_side() {
        assert_eq!(objection(json!({})), "");
        for (change, cause) in [
            (
                json!({"request": format!("Fix it. {}", CHECK.to_uppercase())}),
                "would see the check",
            ),
            (json!({"files": {"a.md": CHECK}}), "would see the check"),
            (json!({"files": {"a.md": RULE}}), "quotes the skill"),
            (
                only(json!({"type": "judged", "description": RULE})),
                "quotes the skill",
            ),
            (
                json!({"files": {"a": "1"}, "checks": [{"type": "file", "description": "d", "path": "a", "pattern": "^1$"}]}),
                "does nothing",
            ),
            (json!({"files": {"../a": ""}}), "leads out"),
            (json!({"files": {"docs/AGENTS.md": ""}}), "would instruct"),
            (
                only(
                    json!({"type": "reply", "description": "d", "pattern": "x", "expected": false}),
                ),
                "does nothing",
            ),
            (
                only(json!({"type": "reply", "description": "d"})),
                "has no `pattern`",
            ),
            (
                only(json!({"type": "command", "description": "d", "pattern": "x"})),
                "is not of the",
            ),
        ] {
            assert!(objection(change.clone()).contains(cause), "{change}");
        }
    }
}
