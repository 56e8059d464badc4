//! The commands around a run: validate, calibrate, plan, report, show and regrade.

use std::fs;

use serde_json::{Value, json};

use crate::{needs, project::Project};

/// Only the baseline writes the answer.
const HARMED: &str = "./heron --sandbox process --agent-command '[ -n \"$SKILLTRIAL_SKILL_DIR\" ] || echo 41 >answer; echo Done.'";

#[test]
fn validate_names_each_flaw() {
    let project = Project::new();
    for id in ["green", "unsolved", "flaky", "bare"] {
        project.task(id, "");
    }
    project.write("tasks/green/repo/answer", "");
    fs::rename(
        project.path("tasks/unsolved/solution/answer"),
        project.path("tasks/unsolved/solution/other"),
    )
    .unwrap();
    let once = format!(
        "[ -f answer ] && mkdir {} && echo 'ok - answered'\n",
        project.path("once").display()
    );
    project.write("tasks/flaky/hidden/test.sh", &once);
    fs::remove_dir_all(project.path("tasks/bare/solution")).unwrap();

    let found = project
        .run("validate --tasks-dir tasks --sandbox process --json")
        .exits(1)
        .json();
    let flaws: Value = found["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| (task["task"].as_str().unwrap(), task["flaws"].clone()))
        .collect();
    let expected = json!({
        "bare": ["it has no solution/"],
        "flaky": ["the solution sometimes fails `tests`: the test command exited with 1"],
        "green": ["the untouched workspace passes"],
        "one": [],
        "unsolved": ["the solution fails `tests`: 1 of 1 test failed, such as `answered`"],
    });
    assert_eq!(flaws, expected);
    assert_eq!(found["tasks"][4]["testOutput"], "  | not ok - answered");
    project
        .run("validate --tasks-dir tasks --tasks one --sandbox process")
        .exits(0)
        .says("1 task, 0 broken");
}

#[test]
fn a_built_in_task_is_valid_each_time() {
    if needs::docker() {
        Project::new()
            .run("validate --tasks wiki-move-page --trials 2")
            .exits(0)
            .says("1 task, 0 broken");
    }
}

#[test]
fn calibrate_sorts_tasks_and_plan_goes_by_it() {
    let project = Project::new();
    ["easy", "even"].iter().for_each(|id| project.task(id, ""));
    let agent = format!(
        "'case $(head -1) in *easy*) touch answer;; *even*) mkdir {} && touch answer;; esac; true'",
        project.path("once").display()
    );
    project
        .trial(&format!(
            "calibrate --sandbox process --trials 2 --agent-command {agent}"
        ))
        .exits(0)
        .says("--tasks even");
    let calibration = project.json("out/calibration.json");
    assert_eq!(
        (&calibration["perTask"], &calibration["discriminating"]),
        (
            &json!({"easy": 1.0, "even": 0.5, "one": 0.0}),
            &json!(["even"])
        )
    );

    let plan = project
        .run("plan out --effect 25 --cost-per-trial 0.5 --json")
        .exits(0)
        .json();
    let trials = plan["trials"].as_u64().unwrap();
    assert_eq!(
        json!([plan["tasks"], plan["totalTrials"], plan["costUsd"]]),
        json!([3, trials * 6, trials as f64 * 3.0])
    );
    assert!(
        project.run("plan out --effect 10 --json").json()["trials"]
            .as_u64()
            .unwrap()
            > 4 * trials
    );
    project
        .run("plan out --effect 80")
        .exits(2)
        .says("cannot be detected");
    project
        .run("plan --effect 0.2")
        .exits(2)
        .says("not as a fraction");
    project
        .run("plan")
        .exits(0)
        .says("no past run")
        .says("cost is unknown");
}

#[test]
fn only_hurts_fails_the_gate_and_report_agrees_with_the_run() {
    let project = Project::new();
    project
        .trial(&format!("{HARMED} --fail-on-regression"))
        .exits(0)
        .says("inconclusive");
    let mut first = project
        .trial(&format!("{HARMED} --trials 5 --fail-on-regression --json"))
        .exits(1)
        .json();
    project.run("report out").exits(0).says("heron hurts");
    let mut again = project
        .run("report out/results.jsonl --fail-on-regression --json")
        .exits(1)
        .json();
    (first["generatedAt"], again["generatedAt"]) = (Value::Null, Value::Null);
    assert_eq!(first, again);

    let rows = project.read("out/results.jsonl");
    project.write("out/results.jsonl", &rows[..rows.len() - 40]);
    project
        .run("report out")
        .exits(3)
        .says("Line 10, the last, is cut short")
        .says("INCOMPLETE: 9 of 10");
}

#[test]
fn until_decided_stops_early_and_the_report_knows_it() {
    let project = Project::new();
    ["two", "three", "four"]
        .iter()
        .for_each(|id| project.task(id, ""));
    let summary = project
        .trial(&format!(
            "{HARMED} --trials 10 --until-decided --concurrency 1 --json"
        ))
        .exits(0)
        .json();
    let skill = &summary["skills"][1];
    assert_eq!(
        json!([
            skill["verdict"],
            skill["stoppedAfter"],
            project.rows().len()
        ]),
        json!(["hurts", 2, 16])
    );
    assert_eq!(
        project.run("report out --json").exits(0).json()["skills"],
        summary["skills"]
    );
    assert!((summary["level"].as_f64().unwrap() - 0.9990).abs() < 1e-4);
}

#[test]
fn report_reads_skillarenas_rows() {
    let project = Project::new();
    let row = |skill, trial, pass, error: Value| {
        json!({"runId": "r", "skill": skill, "skillSha": null, "task": "t", "trial": trial, "pass": pass, "costUsd": null,
            "inputTokens": 5, "durationMs": 1000, "skillUsed": null, "error": error}).to_string()
    };
    let bare = (1..=10).map(|trial| row("none", trial, trial <= 3, Value::Null));
    let skilled = (1..=10).map(|trial| {
        row(
            "s",
            trial,
            trial <= 9,
            if trial == 10 {
                json!("timeout")
            } else {
                Value::Null
            },
        )
    });
    let lines: Vec<_> = bare
        .chain(skilled)
        .chain([row("s", 11, false, json!("harness: plugin not loaded"))])
        .collect();
    project.write("theirs/results.jsonl", &lines.join("\n"));
    project.write(
        "theirs/meta.json",
        r#"{"runId": "r", "skillarena": "0.7.0"}"#,
    );
    project
        .run("report theirs")
        .exits(0)
        .says("s helps: +60 points of pass rate on 1 task, 95% interval [+17, +84]");

    project.write("alone.jsonl", &lines[10..].join("\n"));
    project
        .run("report alone.jsonl")
        .exits(3)
        .says("the baseline `none` has no results");
    project.write(
        "twice.jsonl",
        &format!("{}\n{}", lines[0], lines[0].replace("true", "false")),
    );
    project
        .run("report twice.jsonl")
        .exits(2)
        .says("twice.jsonl: lines 1 and 2 are both trial 1");
}

#[test]
fn report_reads_what_claude_plugin_eval_wrote() {
    let recording = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/recordings/aggregate-result.json"
    );
    let summary = Project::new()
        .run(&format!("report {recording} --json"))
        .exits(3)
        .json();
    let [bare, skill] = [&summary["skills"][0], &summary["skills"][1]];
    // In the second case the model answered with an API error, which that tool scores as 0.
    assert_eq!(
        json!([
            skill["skill"],
            skill["n"],
            skill["excluded"],
            skill["passRate"],
            bare["passRate"]
        ]),
        json!(["marsh", 2, 2, 1.0, 0.0])
    );
    assert!(skill["judgeCostMean"].as_f64().unwrap() > 0.0);
    assert!((skill["costMean"].as_f64().unwrap() - 0.003).abs() < 1e-12);
}

#[test]
fn show_prints_one_trial_as_text() {
    let project = Project::new();
    project
        .trial(r#"./heron --sandbox process --agent-command "printf '\\033[2Jhi' | tee answer""#)
        .exits(0);
    project
        .run("show out")
        .exits(2)
        .says("pass heron on one #1");
    let ran = project
        .run("show out --skill none")
        .exits(0)
        .says("[user]\nAnswer one.")
        .says("+\u{fffd}[2Jhi")
        .says("ok - answered");
    assert!(!ran.stdout.contains('\x1b'));

    project.write("secret", "not for showing");
    project.write(
        "out/results.jsonl",
        r#"{"skill":"s","task":"t","trial":1,"pass":true,"diff":"../secret"}"#,
    );
    assert!(
        !project
            .run("show out")
            .exits(0)
            .stdout
            .contains("not for showing")
    );
}

#[test]
fn regrade_keeps_the_original_verdicts_beside_the_new() {
    let project = Project::new();
    project.trial(&format!("{HARMED} --trials 5")).exits(0);
    let original = project.read("out/results.jsonl");
    project
        .run("regrade out --sandbox process")
        .exits(0)
        .says("0 of 10 changed");

    project.write(
        "tasks/one/hidden/test.sh",
        "grep -q 42 answer && echo 'ok - answered'\n",
    );
    let ran = project
        .run("regrade out --tasks-dir tasks --sandbox process")
        .exits(0);
    ran.says("5 of 10 changed")
        .says("heron: no verdict")
        .says("As first graded: hurts, -100")
        .says("$0.00 spent");
    assert_eq!(project.read("out/results.jsonl"), original);
    let rows = project.read("out/regrades/2/results.jsonl");
    let mut rows = rows
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let row = rows.find(|row| row["skill"] == "none").unwrap();
    assert_eq!(
        json!([
            row["pass"],
            row["original"]["pass"],
            row["falseDone"],
            row["linesAdded"]
        ]),
        json!([false, true, true, 1])
    );
    assert_ne!(row["gradersHash"], row["original"]["gradersHash"]);

    project.write("tasks/one/repo/README.md", "Another task.\n");
    project
        .run("regrade out --tasks-dir tasks --sandbox process")
        .exits(2)
        .says("is not what the agent was given");
    project
        .run("regrade tasks")
        .exits(2)
        .says("has no evidence to grade");
}
