//! Writing tasks, with a scripted model in every role.

mod branches;
mod cache;
mod from_repo;

use std::{collections::HashMap, sync::Mutex};

use serde_json::{Value, json};

use crate::{project::Project, provider::Provider, scripts::*};

/// In every hidden test.
const SECRET: &str = "only-the-hidden-test-knows";

const PROMISE: &str = "It promises stillness.";

/// Who is asking, by the first words of their prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Analyst,
    Author,
    Describer,
    Repairer,
    Hardener,
    Reviewer,
    Judge,
    Customer,
    Solver,
}

fn role_of(request: &str) -> Role {
    let roles = [
        ("You analyse a skill", Role::Analyst),
        ("You write one task", Role::Author),
        ("You write the prompt of a task", Role::Describer),
        ("A reviewer found checks", Role::Repairer),
        ("The task is too easy", Role::Hardener),
        ("You review a task that someone else wrote", Role::Reviewer),
        ("You grade the work of a coding agent", Role::Judge),
        ("You play a customer", Role::Customer),
    ];
    roles
        .into_iter()
        .find(|(words, _)| request.contains(words))
        .map_or(Role::Solver, |known| known.1)
}

/// How many conversations were begun in that role.
fn sessions(provider: &Provider, role: Role) -> usize {
    provider
        .requests()
        .iter()
        .filter(|request| role_of(request) == role && is_opening(request))
        .count()
}

/// A provider whose first reply in each conversation is what `first` says. It also gets the number
/// of earlier conversations with the same role and key.
fn provider(
    key: impl Fn(&str) -> String + Send + Sync + 'static,
    first: impl Fn(Role, &str, usize) -> Value + Send + Sync + 'static,
) -> Provider {
    let counts = Mutex::new(HashMap::<String, usize>::new());
    Provider::choosing(move |request| {
        let reply = if is_opening(request) {
            let role = role_of(request);
            let mut counts = counts.lock().unwrap();
            let count = counts
                .entry(format!("{role:?}{}", key(request)))
                .or_default();
            *count += 1;
            first(role, request, *count - 1)
        } else {
            json!({"say": "Done."})
        };
        json!({"rules": [{"replies": [reply]}]})
    })
}

fn analysis(domain: &str, titles: &[&str], negative: &[&str]) -> Value {
    let scenarios = |titles: &[&str]| {
        let scenario = |title| json!({"title": title, "request": format!("Case {title}."), "outcome": "It works.", "language": "javascript"});
        Value::from_iter(titles.iter().map(scenario))
    };
    json!({
        "summary": "S", "domain": domain, "languages": [], "promises": [PROMISE], "tools": [], "rules": [],
        "scenarios": scenarios(titles), "negativeScenarios": scenarios(negative),
    })
}

/// Writes a task that passes when `value.js` exports 42.
fn coding_task(name: &str, solution: u32) -> String {
    let test = format!(
        "require('node:test')('it is right', () => require('assert').equal(require('../value.js'), 42)); // {SECRET}\n"
    );
    let reply = json!({"title": name, "prompt": format!("Case {name}.\nVersion 1."), "kind": "bugfix", "protected": []});
    writing(&[
        ("task/repo/value.js", "module.exports = 0;\n"),
        ("task/hidden/value.test.js", &test),
        (
            "task/solution/value.js",
            &format!("module.exports = {solution};\n"),
        ),
        ("reply.json", &reply.to_string()),
    ])
}

fn review(is_fair: bool) -> String {
    let issues = Vec::from_iter(
        (!is_fair).then(|| json!({"test": "it is right", "reason": "42 is not stated"})),
    );
    replying(&json!({"fair": is_fair, "issues": issues}))
}

/// Whether each task was kept, and the first word or two of all that happened to it.
fn histories(record: &Value) -> Vec<String> {
    let history = |task: &Value| {
        let texts = task["history"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["text"].as_str().unwrap());
        let heads = Vec::from_iter(texts.map(|text| text.split(':').next().unwrap()));
        let fate = if task["kept"] == true {
            "kept"
        } else {
            "dropped"
        };
        format!(
            "{} {fate}: {}",
            task["id"].as_str().unwrap(),
            heads.join(", ")
        )
    };
    record["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(history)
        .collect()
}
