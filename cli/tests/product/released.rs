//! What each release has stored opens whole. `released/` has an archive for each.

use std::process::Command;

use serde_json::Value;

use crate::{
    project::{Project, eventually},
    services::Service,
};

/// The flags that made everything in the archive. Its model is the scripted one.
const FLAGS: &str = "./heron --tasks-dir tasks --agent builtin --model claude-sonnet-5-5 --provider scripted:model.yaml --judge none --sandbox process";

fn unpacked() -> Project {
    let project = Project::new();
    for own in ["heron", "tasks"] {
        std::fs::remove_dir_all(project.path(own)).unwrap();
    }
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "-xzf", archive])
        .current_dir(project.path(""));
    assert!(tar.status().unwrap().success());
    project
}

/// Which trial each row is, when it ended and how.
fn results(project: &Project, folder: &str) -> Vec<[Value; 6]> {
    let text = project.read(&format!("{folder}/results.jsonl"));
    let rows = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.map(|row| {
        ["skill", "task", "trial", "ts", "pass", "costUsd"].map(|field| row[field].clone())
    })
    .collect()
}

#[test]
fn a_finished_run_gives_the_same_figures_and_can_be_graded_again() {
    let project = unpacked();
    let stored = project.json("finished/summary.json");
    let reported = project.run("report finished --json").exits(0).json();
    let regraded = project
        .run("regrade finished --sandbox process --json")
        .exits(0)
        .json();
    for summary in [reported, regraded] {
        assert_eq!(summary["taskResults"], stored["taskResults"]);
        assert_eq!(summary["skills"][1]["delta"], stored["skills"][1]["delta"]);
    }
}

#[test]
fn a_stopped_run_keeps_its_trials_and_is_finished_by_either_command() {
    for line in [
        "resume stopped --sandbox process".to_owned(),
        format!("{FLAGS} --out stopped"),
    ] {
        let project = unpacked();
        let before = results(&project, "stopped");
        project.run(&format!("{line} --max-run-usd none")).exits(0);
        let after = results(&project, "stopped");
        assert_eq!((before.len(), after.len()), (5, 12));
        assert_eq!(after[..5], before[..]);
    }
}

#[test]
fn a_study_is_read_again_and_not_run_again_unless_its_sandbox_differs() {
    let project = unpacked();
    let line = format!("ablate {FLAGS} --trials 1 --out study --json");
    let in_docker = line.replace("--sandbox process", "--sandbox docker");
    project
        .run(&in_docker)
        .exits(2)
        .says("the sandbox has changed");

    let stored = project.json("study/ablate.json");
    // The first call rewrites its record in the current version.
    for _ in 0..2 {
        let found = project.run(&line).exits(0).json();
        assert_eq!(
            (&found["whole"], &found["bare"]),
            (&stored["whole"], &stored["bare"])
        );
        assert_eq!(project.path("study/runs").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_coordinator_serves_the_run_in_its_folder_even_after_kills_as_it_migrates() {
    let project = unpacked();
    let line = "coordinator --listen 127.0.0.1:0 --data-dir coordinator";
    let files = || {
        std::fs::read_dir(project.path("coordinator/blobs"))
            .unwrap()
            .count()
    };
    let before = files();
    for milliseconds in 0..60 {
        let _killed = Service::start(&project, project.command(line));
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
    }
    let coordinator = Service::start(&project, project.command(line));
    eventually("its evidence is packed", || files() < before / 2);
    let url = coordinator.word_after("listening on ");
    let status = project
        .run(&format!("status --coordinator {url} --json"))
        .exits(0)
        .json();
    let run = status["runs"][0]["id"].as_str().unwrap();
    project
        .run(&format!(
            "resume {run} --collect --coordinator {url} --out out"
        ))
        .exits(0);
    assert_eq!(project.rows().len(), 8);
    for row in project.rows() {
        assert!(!project.evidence(&row, "transcript").is_empty() && row["steps"].is_string());
    }
}

#[test]
fn a_saved_key_is_found() {
    let project = unpacked();
    let project = project.with("SKILLTRIAL_CONFIG", "config");
    let listed = project.run("list providers --json").exits(0).json();
    let providers = listed["providers"].as_array().unwrap();
    let openai = providers
        .iter()
        .find(|provider| provider["name"] == "openai");
    assert_eq!(openai.unwrap()["keySet"], true);
}
