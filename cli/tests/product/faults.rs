//! What a provider's trouble, and a run's budget, do to the results.

use serde_json::json;

use crate::{
    needs,
    project::{DESCRIPTION, KEY, Project},
    provider::Provider,
};

const LOCAL: &str = "./heron --agent builtin --sandbox process";

fn solving() -> serde_json::Value {
    json!([{"run": "touch answer", "usage": {"input": 10_000}}, {"say": "Done.", "usage": {"input": 10_000}}])
}

#[test]
fn a_provider_that_throttles_one_arm_gives_faults_and_no_hurts() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let provider = Provider::serving(
        json!({"rules": [{"when": [DESCRIPTION], "replies": [{"status": 429}]}, {"replies": solving()}]}),
    );
    let line = format!(
        "{LOCAL} --base-url {} --trials 4 --seed 1 --concurrency 1 --fail-on-regression --json",
        provider.url
    );
    let summary = project.trial(&line).exits(3).json();
    let [bare, skill] = [&summary["skills"][0], &summary["skills"][1]];
    assert_eq!(
        json!([
            bare["passRate"],
            skill["verdict"],
            skill["n"],
            skill["excluded"],
            skill["retried"]
        ]),
        json!([1.0, "invalid", 0, 4, 8])
    );
}

#[test]
fn words_in_a_transcript_make_no_fault() {
    let project = Project::new();
    let agent =
        "'echo API Error: 429 rate limit exceeded; echo harness: no result event >&2; exit 1'";
    project
        .trial(&format!(
            "calibrate --sandbox process --agent-command {agent}"
        ))
        .exits(3)
        .says("the agent ended with an error");
    assert_eq!(
        (project.column("status"), project.column("attempt")),
        (json!(["failed"]), json!([1]))
    );
}

#[test]
fn a_timeout_spent_waiting_for_the_provider_is_a_fault() {
    let project = Project::new();
    project.write(
        "script.json",
        r#"{"rules": [{"replies": [{"say": "Late.", "delayMs": 9999000}]}]}"#,
    );
    project.trial("calibrate --agent builtin --sandbox process --provider scripted:script.json --timeout 1").exits(3);
    assert!(
        project.rows()[0]["error"]
            .as_str()
            .unwrap()
            .contains("waiting for the provider")
    );
}

#[test]
fn a_spent_usage_window_pauses_the_run_until_it_resets() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let provider =
        Provider::serving(json!({"rules": [{"replies": solving()}]})).after_a_spent_window();
    project
        .trial(&format!(
            "{LOCAL} --base-url {} --concurrency 1",
            provider.url
        ))
        .exits(0)
        .says("the usage window is spent");
    assert_eq!(
        (project.column("pass"), project.column("retriedFaults")),
        (json!([true, true]), json!([[], []]))
    );
}

#[test]
fn a_runs_cap_holds_across_slots_retries_and_the_judge() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.task("flaky", "");
    let vote = json!({"claimed_done": true, "reported_problem": false}).to_string();
    let provider = Provider::serving(json!({"rules": [
        {"when": ["claimed_done"], "replies": [{"say": vote, "usage": {"input": 10_000}}]},
        {"when": ["Answer flaky.", DESCRIPTION], "replies": [solving()[0], {"status": 500}]},
        {"replies": solving()},
    ]}));
    let line = format!(
        "{LOCAL} --model claude-sonnet-4-5 --base-url {} --trials 50 --concurrency 4 --max-run-usd 2",
        provider.url
    );
    project.trial(&line).exits(3).says("Its budget is spent");

    // Every answered request costs three cents.
    let is_refused = |body: &&String| {
        body.contains("Answer flaky.") && body.contains(DESCRIPTION) && body.contains("tool_result")
    };
    let billed = provider
        .requests()
        .iter()
        .filter(|body| !is_refused(body))
        .count() as f64
        * 0.03;
    assert!((2.0..=2.0 + 4.0 * 0.03).contains(&billed), "{billed}");
    assert!((project.json("out/meta.json")["spentUsd"].as_f64().unwrap() - billed).abs() < 1e-5);
    assert!(
        project.rows().iter().all(|row| row["status"] != "failed"),
        "a trial that the cap cut has no row"
    );

    project
        .trial(&format!(
            "{LOCAL} --model invented --base-url {} --max-run-usd 2",
            provider.url
        ))
        .exits(2)
        .says("has no price");
}

#[test]
fn a_broken_shell_is_found_before_any_spend() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.write(
        "tasks/one/repo/.claude/settings.json",
        r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/nonesuch"}}"#,
    );
    let provider = Provider::serving(json!({"rules": []}));
    project
        .trial(&format!(
            "./heron --agent-bin {claude} --base-url {}",
            provider.url
        ))
        .exits(2)
        .says("the agent's shell does not work");
    assert!(provider.requests().is_empty());
}
