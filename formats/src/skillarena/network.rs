//! The `network` of a `task.yaml`.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;
use skilltrial_domain::{Access, Network, Problem, as_text};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct NetworkFile {
    #[schemars(schema_with = "access_schema")]
    agent: Value,
    #[schemars(schema_with = "access_schema")]
    tests: Value,
}

impl NetworkFile {
    pub fn read(&self) -> Result<Network, Problem> {
        Ok(Network {
            agent: access(&self.agent)?,
            grading: access(&self.tests)?,
            ..Network::default()
        })
    }
}

fn access(value: &Value) -> Result<Access, Problem> {
    match (value, &*as_text(value).to_lowercase()) {
        (Value::Array(hosts), _) if !hosts.is_empty() => hosts
            .iter()
            .map(|host| as_text(host).parse())
            .collect::<Result<_, _>>()
            .map(Access::Hosts),
        (Value::Null | Value::Array(_), _) | (_, "none") => Ok(Access::None),
        (_, "public") => Ok(Access::Public),
        _ => Err(Problem::new(
            format!("{value} is not a kind of network"),
            "write none, public, or a list of hosts in brackets",
        )),
    }
}

fn access_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [
        {"enum": ["none", "public"]},
        {"type": "array", "items": {"type": "string"}},
    ]})
}
