//! A run takes more trials, tasks and arms, and pays only for those.

use serde_json::{Value, json};

use crate::{
    project::{DESCRIPTION, Project, quoted, skill_file},
    services::Service,
};

/// Has that many tasks. Its agent passes with a skill, or once the file `drift` exists.
pub fn project_of(tasks: usize) -> (Project, String) {
    let project = Project::new();
    for task in 2..=tasks {
        project.task(&format!("task-{task}"), "");
    }
    project.write("egret/SKILL.md", &skill_file("egret", DESCRIPTION));
    let root = project.path("");
    let root = root.display();
    let agent = format!(
        "echo >>{root}/starts; if [ -n \"$SKILLTRIAL_SKILL_DIR\" ] || [ -e {root}/drift ]; then touch answer; fi; echo Done."
    );
    let flags = format!(
        "--tasks-dir tasks --agent-command {} --json",
        quoted(&agent)
    );
    (project, flags)
}

/// Runs the command, and returns its summary with the number of trials that it started.
pub fn run(project: &Project, line: &str) -> (Value, usize) {
    let before = project.lines_in("starts");
    let summary = project.run(line).exits(0).json();
    (summary, project.lines_in("starts") - before)
}

pub fn arm<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut arms = summary["skills"].as_array().unwrap().iter();
    arms.find(|arm| arm["skill"] == name).unwrap()
}

pub fn sentence(summary: &Value, name: &str) -> String {
    arm(summary, name)["sentence"].as_str().unwrap().to_owned()
}

#[test]
fn the_advised_trials_are_added_and_decide_it_at_a_stricter_level() {
    let (project, flags) = project_of(2);
    let first = project
        .run(&format!(
            "./heron {flags} --sandbox process --out out --trials 1"
        ))
        .exits(0)
        .says("too small to have an 80% chance")
        .says("to decide heron, run `skilltrial resume out --trials 3`");
    assert_eq!(arm(&first.json(), "heron")["verdict"], "inconclusive");

    let (summary, started) = run(&project, "resume out --trials 3 --json");
    let heron = arm(&summary, "heron");
    assert_eq!(
        json!([started, heron["n"], heron["verdict"]]),
        json!([8, 6, "helps"])
    );
    assert!(heron["level"].as_f64().unwrap() > 0.997);
    let rows = project.rows();
    let row = rows.iter().find(|row| row["skill"] == "heron").unwrap();
    assert_eq!(row["history"]["looks"], json!([{"tasks": 2, "trials": 1}]));

    project.write("alone/results.jsonl", &project.read("out/results.jsonl"));
    assert_eq!(
        run(&project, "report alone --json").0["skills"],
        summary["skills"]
    );
    assert_eq!(run(&project, "resume out --trials 3 --json").1, 0);
    project
        .run("resume out --trials 2")
        .exits(2)
        .says("can only grow");
    let regraded = run(&project, "regrade out --sandbox process --json").0;
    assert_eq!(arm(&regraded, "heron")["level"], heron["level"]);
}

#[test]
fn the_same_command_adds_tasks_and_refuses_to_lose_any() {
    let (project, flags) = project_of(2);
    let line = format!("./heron {flags} --sandbox process --out out");
    run(&project, &line);
    project.task("added", "");
    let (summary, started) = run(&project, &line);
    assert_eq!(
        json!([started, arm(&summary, "heron")["sharedTasks"]]),
        json!([6, 3])
    );
    project
        .run(&format!("{line} --tasks one,added"))
        .exits(2)
        .says("the list of tasks has changed");
}

#[test]
fn a_new_arm_costs_its_own_trials_and_a_check_and_changes_no_other_verdict() {
    let (project, flags) = project_of(4);
    let flags = format!("{flags} --sandbox process --out out");
    let (before, _) = run(&project, &format!("./heron {flags}"));
    let (after, started) = run(&project, &format!("./egret ./heron {flags}"));
    assert_eq!(started, 12 + 2);
    assert_eq!(arm(&after, "heron"), arm(&before, "heron"));
    assert_eq!(arm(&after, "none")["n"], 12);
    assert_eq!(arm(&after, "egret")["level"], 0.975);
    assert!(sentence(&after, "egret").contains("2 fresh trials showed no drift"));

    // As if it had been cut short in the new arm's last trial.
    let rows = project.read("out/results.jsonl");
    let (all_but_one, _) = rows.trim_end().rsplit_once('\n').unwrap();
    project.write("out/results.jsonl", &format!("{all_but_one}\n"));
    let cut = project.run("report out --json").exits(3).json();
    let verdicts = ["heron", "egret"].map(|name| &arm(&cut, name)["verdict"]);
    assert_eq!(json!(verdicts), json!(["helps", "inconclusive"]));
}

#[test]
fn after_a_drift_each_arm_is_compared_with_the_baseline_of_its_own_time() {
    let (project, flags) = project_of(4);
    let flags = format!("{flags} --sandbox process --out out");
    run(&project, &format!("./heron {flags}"));
    project.write("drift", "");
    let (summary, started) = run(&project, &format!("./heron ./egret {flags}"));
    assert_eq!(started, 12 + 12);
    let deltas = ["heron", "egret"].map(|name| &arm(&summary, name)["delta"]["delta"]);
    assert_eq!(json!(deltas), json!([1.0, 0.0]));
    assert_eq!(arm(&summary, "none")["passRate"], 1.0);
    project
        .run("report out --baseline heron")
        .exits(2)
        .says("drifted");

    // Every other output has the baseline that the summary has.
    project
        .run("report out --junit junit.xml --atif atif")
        .exits(0);
    assert!(!project.read("junit.xml").contains("<failure"));
    run(
        &project,
        &format!("./heron {}", flags.replace("--out out", "--out fresh")),
    );
    let both = run(&project, "compare fresh out --json").0;
    assert_eq!(both["arms"][0]["change"]["delta"], 0.0);
}

#[test]
fn a_run_on_a_cluster_grows_too() {
    let (project, flags) = project_of(2);
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 4");
    let flags = format!("{flags} --coordinator {url} --out out");
    run(&project, &format!("./heron {flags} --trials 2"));
    assert_eq!(run(&project, "resume out --trials 3 --json").1, 4);
    let (summary, started) = run(&project, &format!("./heron ./egret {flags}"));
    assert_eq!(json!([started, arm(&summary, "egret")["n"]]), json!([7, 6]));

    let again = flags.replace("--out out", "--out again --reuse out");
    assert_eq!(run(&project, &format!("./egret {again}")).1, 0);
}

#[test]
fn a_run_that_stops_early_grows_by_trials_alone() {
    let (project, flags) = project_of(1);
    let line =
        format!("./heron {flags} --sandbox process --out out --until-decided --concurrency 1");
    let (summary, _) = run(&project, &format!("{line} --trials 2"));
    assert_eq!(arm(&summary, "heron")["verdict"], "inconclusive");
    let (summary, started) = run(&project, "resume out --trials 20 --json");
    assert_eq!(
        json!([started, arm(&summary, "heron")["stoppedAfter"]]),
        json!([8, 6])
    );
    project
        .run(&format!("./egret {line} --trials 20"))
        .exits(2)
        .says("--reuse");
}
