//! Tools that a task gives the agent over MCP, each with a fixed reply.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Pattern;

/// The mock tools of one MCP server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MockServer {
    /// The server's name.
    pub name: String,
    /// The plugin whose server it stands in for. Only an arm with that plugin has it.
    pub plugin: Option<String>,
    /// Its tools.
    pub tools: Vec<MockTool>,
}

impl MockServer {
    /// The name that Claude Code would give the real server.
    pub fn full_name(&self) -> String {
        let name = match &self.plugin {
            Some(plugin) => format!("plugin_{plugin}_{}", self.name),
            None => self.name.clone(),
        };
        name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    }
}

/// One mock tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MockTool {
    /// Its name.
    pub name: String,
    /// What the model is told of it.
    pub description: String,
    /// The JSON Schema of its input, which is shown and not enforced.
    pub input_schema: Value,
    /// Its reply, in which `{{input.FIELD}}` stands for a part of the input.
    pub reply: String,
    /// Whether the reply is an error.
    pub is_error: bool,
    /// What each dotted field of the input must be. A call that breaks one fails the trial.
    pub expect: Vec<(String, Expected)>,
}

/// What a field of a mock's input must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Expected {
    /// Of that JSON type.
    Type(String),
    /// One of these, compared as text.
    OneOf(Vec<String>),
    /// Text in which the pattern is found.
    Matching(Pattern),
}

impl MockTool {
    /// The reply to `input`. A field that it lacks is left empty.
    pub fn answer(&self, input: &Value) -> String {
        let mut answer = String::new();
        let mut rest = self.reply.as_str();
        while let Some((before, after)) = rest.split_once("{{") {
            answer += before;
            if let Some((name, after_field)) = after.split_once("}}")
                && let Some(path) = name.trim().strip_prefix("input.")
            {
                answer += &field_of(input, path).map(as_text).unwrap_or_default();
                rest = after_field;
            } else {
                answer += "{{";
                rest = after;
            }
        }
        answer + rest
    }
}

/// The part of `input` at a dotted path, such as `items.0.id`.
pub fn field_of<'a>(input: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(input, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    })
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_takes_fields_of_the_input_and_never_reads_them_as_a_template() {
        let reply =
            "{{ input.s }}|{{input.a.1.k}}|{{input.a}}|{{input.none}}|{{input}}|{{other".to_owned();
        let input = serde_json::json!({"s": "{{input.a}}", "a": [1, {"k": null}]});
        let answer = MockTool {
            reply,
            ..MockTool::default()
        }
        .answer(&input);
        assert_eq!(
            answer,
            r#"{{input.a}}|null|[1,{"k":null}]||{{input}}|{{other"#
        );
    }
}
