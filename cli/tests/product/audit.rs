//! `validate --audit`, and `--dry-run`.

use serde_json::json;

use crate::{
    project::{KEY, Project},
    provider::Provider,
};

#[test]
fn an_audit_breaks_an_unfair_task_and_never_passes_one_unread() {
    let project = Project::new();
    let line = "validate --audit --tasks-dir tasks --trials 1 --sandbox process";
    project.run(line).exits(2).says("needs ANTHROPIC_API_KEY");

    let project = project.with("ANTHROPIC_API_KEY", KEY);
    ["two", "three"].iter().for_each(|id| project.task(id, ""));
    project.write("tasks/one/solution/answer", "the solution's own words");
    let vote = |fair: bool| json!([{"say": json!({"fair": fair, "evidence": "`answered` wants a file name"}).to_string()}]);
    let provider = Provider::serving(json!({"rules": [
        {"when": ["Answer one.", "A task.", "ok - answered"], "replies": vote(true)},
        {"when": ["Answer two."], "replies": vote(false)},
        {"replies": [{"say": "It looks fine to me."}]},
    ]}));
    let line = format!(
        "{line} --base-url {} --generator-model anthropic:claude-sonnet-5-5",
        provider.url
    );
    let validation = project.run(&format!("{line} --json")).exits(1).json();
    let findings: Vec<_> = validation["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| json!([task["task"], task["fair"], task["valid"]]))
        .collect();
    assert_eq!(
        findings,
        [
            json!(["one", true, true]),
            json!(["three", null, true]),
            json!(["two", false, false])
        ]
    );
    assert_eq!(
        validation["tasks"][2]["flaws"],
        json!(["a hidden test is unfair: `answered` wants a file name"])
    );
    assert!(
        validation["audit"]["scripted"] == true
            && validation["audit"]["costUsd"].as_f64() > Some(0.0)
    );
    assert!(!provider.requests().concat().contains("own words"));
    project
        .run(&format!("{line} --tasks one,three"))
        .exits(3)
        .says("NOT AUDITED: three")
        .says("SCRIPTED MODEL");
}

#[test]
fn a_dry_run_needs_nothing_and_prices_by_the_last_real_run() {
    let project = Project::new().with("DOCKER_HOST", "unix:///nonesuch");
    project.task("two", "");
    let line = "./heron --tasks-dir tasks --trials 5 --dry-run";
    project
        .run(line)
        .exits(0)
        .says("2 arms (none, heron) × 2 tasks × 5 = 20 trials")
        .says("going by assumed session sizes")
        .says("this run is too small to have an 80% chance");
    assert!(!project.path("results").exists());
    let row = |skill: &str, cost: f64| json!({"runId": "past", "skill": skill, "task": "t", "trial": 1, "pass": true, "inputTokens": 9, "costUsd": cost});
    project.write(
        "results/past/results.jsonl",
        &format!("{}\n{}\n", row("none", 0.25), row("other", 0.5)),
    );
    assert_eq!(
        project.run(&format!("{line} --json")).exits(0).json()["estimateUsd"],
        7.5
    );
    project
        .run(&format!("{line} --provider scripted"))
        .exits(0)
        .says("no paid model");
}
