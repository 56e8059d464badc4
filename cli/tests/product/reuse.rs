//! `--reuse`: after an edit, only what changed is paid for.

use std::sync::{Arc, Mutex};

use axum::Router;
use serde_json::json;

use crate::{
    growth::{arm, project_of, run, sentence},
    loopback::Server,
    project::{KEY, Project},
};

/// Has a finished run of `heron` and `egret` in `first`, and an edit to `heron` since.
fn edited() -> (Project, String) {
    let (project, flags) = project_of(5);
    let line = format!("./heron ./egret {flags} --sandbox process --trials 2");
    run(&project, &format!("{line} --out first"));
    let skill = project.read("heron/SKILL.md");
    project.write("heron/SKILL.md", &format!("{skill}\nStand on one leg.\n"));
    (project, format!("{line} --reuse first --out out"))
}

#[test]
fn an_edit_costs_the_edited_arm_and_a_fifth_of_the_baseline() {
    let (project, line) = edited();
    assert_eq!(run(&project, &format!("{line} --dry-run")).0["reused"], 20);
    let (summary, started) = run(&project, &line);
    assert_eq!(started, 10 + 2);
    let first = project.json("first/summary.json");
    for field in ["delta", "level", "verdict"] {
        assert_eq!(arm(&summary, "egret")[field], arm(&first, "egret")[field]);
    }
    assert_eq!(arm(&summary, "heron")["verdict"], "helps");

    let next = line.replace("--reuse first --out out", "--reuse out --out next");
    assert!(sentence(&run(&project, &next).0, "heron").contains("are older"));

    // The new folder is whole without the old one.
    std::fs::remove_dir_all(project.path("first")).unwrap();
    assert_eq!(run(&project, &line).1, 0);
    assert_eq!(run(&project, "regrade out --sandbox process --json").1, 0);
    project
        .run("show out --skill none --task one --trial 1")
        .exits(0);
}

#[test]
fn a_baseline_that_has_drifted_is_run_again_and_is_the_one_to_reuse() {
    let (project, line) = edited();
    project.write("drift", "");
    let (summary, started) = run(&project, &line);
    assert_eq!(started, 10 + 10);
    assert_eq!(arm(&summary, "heron")["delta"]["delta"], 0.0);
    assert!(sentence(&summary, "heron").contains("was run again"));

    // The other arm's trials are from before the drift, so only it is run.
    let next = line.replace("--reuse first --out out", "--reuse out --out next");
    let (summary, started) = run(&project, &next);
    assert_eq!(
        json!([started, arm(&summary, "egret")["delta"]["delta"]]),
        json!([12, 0.0])
    );
}

#[test]
fn an_arm_that_the_source_never_ran_is_checked_for_drift_like_any_new_one() {
    let (project, line) = edited();
    run(&project, &line);
    // As if the run had been interrupted before the edited arm's first trial.
    let store = rusqlite::Connection::open(project.path("out/state/store.sqlite")).unwrap();
    store
        .execute("DELETE FROM attempts WHERE arm = 1", [])
        .unwrap();
    project.write("drift", "");
    let next = line.replace("--reuse first --out out", "--reuse out --out next");
    assert_eq!(arm(&run(&project, &next).0, "heron")["delta"]["delta"], 0.0);
}

#[test]
fn more_trials_through_reuse_are_a_further_look() {
    let (project, line) = edited();
    let (summary, started) = run(&project, &line.replace("--trials 2", "--trials 3"));
    assert_eq!(started, 15 + 5 + 5 + 2);
    assert!(arm(&summary, "egret")["level"].as_f64().unwrap() > 0.997);
    assert_eq!(arm(&summary, "heron")["level"], 0.975);
}

#[test]
fn a_run_that_stops_early_takes_the_baseline_alone() {
    let (project, line) = edited();
    let (summary, started) = run(&project, &format!("{line} --until-decided --concurrency 1"));
    assert_eq!(
        json!([started, arm(&summary, "egret")["verdict"]]),
        json!([22, "helps"])
    );
}

#[test]
fn an_edited_task_is_run_afresh_and_another_set_up_is_refused() {
    let (project, line) = edited();
    project
        .run(&format!("{line} --timeout 77"))
        .exits(2)
        .says("the time limit has changed")
        .says("leave out --reuse");
    project
        .run(&line.replace("--reuse first", "--reuse nonesuch"))
        .exits(2)
        .says("nonesuch");
    assert!(!project.path("out").exists());

    project.write("tasks/one/repo/README.md", "Another task.\n");
    assert_eq!(run(&project, &line).1, 10 + 2 + 2 + 1);
}

#[test]
fn an_arm_is_run_afresh_if_the_baseline_lacks_many_of_its_partners() {
    let (project, line) = edited();
    let store = rusqlite::Connection::open(project.path("first/state/store.sqlite")).unwrap();
    store
        .execute("DELETE FROM attempts WHERE arm = 0 AND task < 2", [])
        .unwrap();
    assert_eq!(run(&project, &format!("{line} --dry-run")).0["reused"], 6);
}

#[test]
fn another_cost_or_another_snapshot_of_the_model_is_a_drift() {
    for (model, tokens, has_drifted) in [
        ("claude-sonnet-5-5-20260901", 1000, false),
        ("claude-sonnet-5-5-20260901", 3000, true),
        ("claude-sonnet-5-5-20270101", 1000, true),
    ] {
        let answer = Arc::new(Mutex::new(("claude-sonnet-5-5-20260901", 1000)));
        let current = answer.clone();
        let provider = Server::of(Router::new().fallback(async move || {
            let (model, tokens) = *current.lock().unwrap();
            let reply = json!({
                "type": "message", "role": "assistant", "model": model, "stop_reason": "end_turn",
                "content": [{"type": "text", "text": "Done."}],
                "usage": {"input_tokens": tokens, "output_tokens": 1},
            });
            ([("content-type", "application/json")], reply.to_string())
        }));
        let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
        let line = format!(
            "./heron --tasks-dir tasks --agent builtin --model claude-sonnet-5-5 --base-url {} \
             --judge none --sandbox process --trials 5",
            provider.url
        );
        project.run(&format!("{line} --out first"));
        *answer.lock().unwrap() = (model, tokens);
        project.write("heron/more.md", "Stand on one leg.\n");
        project.run(&format!("{line} --reuse first --out out"));
        let found = project.rows().iter().any(|row| row["foundDrift"] == true);
        assert_eq!(found, has_drifted, "{model} {tokens}");

        let plan = project.run(
            &format!("{line} --dry-run --json --out first").replace("--trials 5", "--trials 7"),
        );
        let plan = plan.exits(0).json();
        assert_eq!(plan["reused"], 10);
        assert!((plan["estimateUsd"].as_f64().unwrap() - 4.0 * 0.00201).abs() < 1e-9);
    }
}
