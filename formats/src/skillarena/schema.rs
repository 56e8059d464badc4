//! Generates `tasks/task.schema.json`, and fails when the committed file differs.

use std::{collections::BTreeSet, env, fs};

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use super::{
    TASK_SCHEMA,
    task_file::{KEYS, TaskFile},
};
use crate::{graders::TYPES, keys::keys_of};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks/task.schema.json");

fn generate() -> Schema {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(remove_rust_details))
        .into_generator()
        .into_root_schema_for::<TaskFile>()
}

/// An editor should flag a key with no value, and not offer Rust's defaults or number formats.
fn remove_rust_details(schema: &mut Schema) {
    schema.remove("default");
    schema.remove("format");
    if let Some(types) = schema.get_mut("type")
        && types[1] == "null"
    {
        *types = types[0].take();
    }
}

#[test]
fn the_committed_schema_is_current() {
    let generated = serde_json::to_string_pretty(&generate()).unwrap() + "\n";
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(PATH, generated).unwrap();
        return;
    }
    assert!(
        TASK_SCHEMA == generated,
        "tasks/task.schema.json is out of date; rewrite it with \
         `UPDATE_SCHEMA=1 cargo test -p skilltrial-formats schema`"
    );
}

#[test]
fn the_lists_of_known_keys_match_the_types() {
    let schema = Value::from(generate());
    let task = &schema["properties"];
    assert_eq!(
        BTreeSet::from_iter(keys_of(task)),
        BTreeSet::from_iter(KEYS.iter().copied())
    );
    let grader = &task["graders"]["items"]["properties"];
    assert_eq!(
        BTreeSet::from_iter(keys_of(grader)),
        BTreeSet::from_iter(TYPES.iter().flat_map(|kind| kind.keys()))
    );
}
