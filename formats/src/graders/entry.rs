//! A grader as it is written. The comments on its fields go into the schema of `task.yaml`.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

/// A type of grader, and the keys that it takes besides [`COMMON_KEYS`].
pub(crate) struct GraderType {
    pub name: &'static str,
    required: &'static [&'static str],
    optional: &'static [&'static str],
}

const COMMON_KEYS: [&str; 6] = ["type", "name", "weight", "group", "scored", "arm"];

pub(crate) const TYPES: [GraderType; 9] = [
    GraderType::new("tests", &[], &[]),
    GraderType::new("regex", &["pattern"], &["flags", "target", "match"]),
    GraderType::new("tool_used", &["tool"], &["input_match", "min", "max"]),
    GraderType::new("tool_succeeded", &["tool"], &["input_match", "min", "max"]),
    GraderType::new("tool_order", &["before", "after"], &[]),
    GraderType::new("file_exists", &["path"], &["exists"]),
    GraderType::new("llm", &["criteria"], &["focus"]),
    GraderType::new("baseline", &["criteria", "baseline_file"], &[]),
    GraderType::new("regression_test", &["files", "command"], &[]),
];

impl GraderType {
    const fn new(
        name: &'static str,
        required: &'static [&'static str],
        optional: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            required,
            optional,
        }
    }

    /// Every key that a grader of this type may have.
    pub fn keys(&self) -> Vec<&'static str> {
        [self.required, self.optional, &COMMON_KEYS].concat()
    }
}

// A field is a `Value` where the reader has a better error for it than serde's.
/// One check of a trial. Its `type` decides which other keys it takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, transform = require_keys_by_type)]
pub(crate) struct GraderEntry {
    #[serde(rename = "type")]
    #[schemars(with = "String", extend("enum" = TYPES.map(|kind| kind.name)))]
    kind: Value,
    /// Unique in the task.
    pub name: Option<String>,
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub weight: Option<f64>,
    #[schemars(extend("enum" = ["outcome", "process"]))]
    pub group: Option<String>,
    pub scored: Option<bool>,
    #[schemars(extend("enum" = ["both", "with-only"]))]
    pub arm: Option<String>,
    /// A JavaScript pattern, with no slashes around it.
    #[schemars(with = "String")]
    pub pattern: Value,
    #[schemars(regex(pattern = "^[dgimsuvy]*$"))]
    pub flags: String,
    #[schemars(schema_with = "target_schema")]
    pub target: Value,
    #[serde(rename = "match")]
    #[schemars(regex(pattern = "^(contains|not_contains|count:[0-9]+)$"))]
    pub matching: Option<String>,
    /// A tool, by Claude Code's name for it.
    #[schemars(with = "String")]
    tool: Value,
    /// A pattern over the JSON of the tool's input.
    #[schemars(with = "String")]
    input_match: Value,
    pub min: Option<u64>,
    pub max: Option<u64>,
    #[schemars(schema_with = "call_schema")]
    pub before: Value,
    #[schemars(schema_with = "call_schema")]
    pub after: Value,
    /// A glob.
    #[schemars(with = "String")]
    pub path: Value,
    pub exists: Option<bool>,
    /// What the judge decides.
    #[schemars(with = "String")]
    pub criteria: Value,
    #[schemars(schema_with = "target_schema")]
    pub focus: Value,
    /// A transcript in the task's folder.
    #[schemars(with = "String")]
    pub baseline_file: Value,
    /// Globs of the tests that the agent may write.
    pub files: Option<Vec<String>>,
    /// Runs those tests.
    #[schemars(with = "String")]
    pub command: Value,
}

impl GraderEntry {
    /// The error names the first key whose value is of the wrong type.
    pub fn read(fields: &Value) -> Result<Self, String> {
        Self::deserialize(fields).map_err(|error| {
            let mut pairs = fields.as_object().into_iter().flatten();
            let wrong = pairs.find(|(key, value)| Self::deserialize(json!({*key: value})).is_err());
            format!("`{}`: {error}", wrong.map_or("", |(key, _)| key))
        })
    }
}

fn require_keys_by_type(schema: &mut Schema) {
    let mut rules = Vec::new();
    for kind in TYPES.iter().filter(|kind| !kind.required.is_empty()) {
        rules.push(json!({
            "if": {"properties": {"type": {"const": kind.name}}},
            "then": {"required": kind.required},
        }));
    }
    schema.insert("required".to_owned(), json!(["type"]));
    schema.insert("allOf".to_owned(), rules.into());
}

fn target_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [
        {"enum": ["last_message", "trace", "files", "mock_calls"]},
        {
            "type": "object",
            "required": ["source", "path"],
            "additionalProperties": false,
            "properties": {"source": {"const": "file"}, "path": {"type": "string"}},
        },
    ]})
}

fn call_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [
        {"type": "string"},
        {
            "type": "object",
            "required": ["tool"],
            "additionalProperties": false,
            "properties": {"tool": {"type": "string"}, "input_match": {"type": "string"}},
        },
    ]})
}
