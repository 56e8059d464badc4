//! No container outlives its run.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::{
    needs::{self, containers_of, docker_says},
    project::{Project, Ran, eventually, signal},
};

/// A killed runner leaves its temporary files, so they go where the project's own clean-up finds them.
fn project_to_kill() -> Project {
    let project = Project::new();
    let temporary = project.path("");
    project.with("TMPDIR", temporary.to_str().unwrap())
}

/// Task `one` finishes, and task `slow` then holds a container in each arm.
fn start_slow_run(project: &Project) -> Child {
    project.task("slow", "");
    let line = project.trial_line(
        "./heron --concurrency 4 --agent-command 'grep -q slow && sleep 9999; touch answer'",
    );
    let child = project
        .command(&line)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let is_asleep = |id: &String| {
        let top = Command::new("docker").args(["top", id]).output().unwrap();
        String::from_utf8_lossy(&top.stdout)
            .lines()
            .any(|line| line.ends_with("sleep 9999"))
    };
    eventually("only the slow trials are left", || {
        let rows = std::fs::read_to_string(project.path("out/results.jsonl")).unwrap_or_default();
        let containers = containers_of(&project.run_id());
        rows.lines().count() == 2 && containers.len() == 2 && containers.iter().all(is_asleep)
    });
    child
}

#[test]
fn after_a_pass_a_failure_and_a_timeout() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project.task("crash", "");
    project.task("hang", "timeoutSec: 1\n");
    let agent = "'case $(cat) in *crash*) exit 3;; *hang*) trap \"\" TERM; sleep 9999;; esac; touch answer'";
    project
        .trial(&format!("./heron --agent-command {agent}"))
        .exits(0);
    let rows = &project.rows()[..3];
    let ending = |row: &Value| json!([row["status"], row["limit"], row["error"]]);
    let expected = json!([
        ["failed", null, "agent error: exit code 3"],
        ["failed", "time", null],
        ["passed", null, null]
    ]);
    assert_eq!(rows.iter().map(ending).collect::<Value>(), expected);
    assert_eq!(containers_of(&project.run_id()), [""; 0]);
}

#[test]
fn after_ctrl_c_with_the_finished_trials_kept() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let child = start_slow_run(&project);
    let inspected: Value = serde_json::from_str(&docker_says(&[
        "inspect",
        &containers_of(&project.run_id())[0],
    ]))
    .unwrap();
    let config = &inspected[0]["HostConfig"];
    assert_eq!(
        ["NetworkMode", "Binds", "CapDrop", "Memory", "PidsLimit"].map(|key| &config[key]),
        [
            json!("none"),
            Value::Null,
            json!(["ALL"]),
            json!(4u64 << 30),
            json!(1024)
        ]
        .each_ref()
    );
    assert_eq!(inspected[0]["Config"]["NetworkDisabled"], true);
    assert!(config["NanoCpus"].as_u64().unwrap() > 0 && config["LogConfig"]["Type"] == "none");
    assert!(
        inspected[0]["Mounts"]
            .as_array()
            .unwrap()
            .iter()
            .all(|mount| mount["Type"] == "volume" && mount["RW"] == false)
    );

    signal(&child, "INT");
    Ran::from(child.wait_with_output().unwrap())
        .exits(3)
        .says("THE RUN IS INCOMPLETE: 2 of 4 trials");
    assert_eq!(containers_of(&project.run_id()), [""; 0]);
    assert_eq!(project.column("pass"), json!([true, true]));
}

#[test]
fn after_the_runner_is_killed() {
    if !needs::docker() {
        return;
    }
    let project = project_to_kill();
    let mut child = start_slow_run(&project);
    signal(&child, "KILL");
    child.wait().unwrap();
    eventually("the containers have removed themselves", || {
        containers_of(&project.run_id()).is_empty()
    });
    assert_eq!(project.column("pass"), json!([true, true]));
}

#[test]
fn a_sandbox_that_is_killed_from_outside_is_retried() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let child = start_slow_run(&project);
    let first = containers_of(&project.run_id());
    docker_says(&["kill", &first[0]]);
    eventually("another has taken its place", || {
        containers_of(&project.run_id())
            .iter()
            .any(|id| !first.contains(id))
    });
    signal(&child, "TERM");
    Ran::from(child.wait_with_output().unwrap()).exits(3);
    assert!(project.any_file_holds(
        "out/state",
        "the sandbox was lost: its container exited with 137"
    ));
    assert_eq!(containers_of(&project.run_id()), [""; 0]);
}

#[test]
fn a_resume_removes_a_container_that_was_created_and_never_started() {
    if !needs::docker() {
        return;
    }
    let project = project_to_kill();
    let mut child = start_slow_run(&project);
    let running = containers_of(&project.run_id()).remove(0);
    let owner = docker_says(&[
        "inspect",
        "-f",
        "{{index .Config.Labels \"skilltrial.owner\"}}",
        &running,
    ]);
    signal(&child, "KILL");
    child.wait().unwrap();
    let create = |owner: &str| {
        let labels = [
            format!("--label=skilltrial.run={}", project.run_id()),
            format!("--label=skilltrial.owner={owner}"),
        ];
        docker_says(&[
            "create",
            &labels[0],
            &labels[1],
            &skilltrial_client::internal::default_image(),
        ])[..12]
            .to_owned()
    };
    let orphan = create(&owner);
    let anothers = create("another");

    let resumed = project.spawn("resume out");
    eventually("the orphan is gone", || {
        !containers_of(&project.run_id()).contains(&orphan)
    });
    signal(&resumed, "INT");
    Ran::end_of(resumed).exits(3).says("2 of 4 trials");
    eventually("only the other worker's is left", || {
        containers_of(&project.run_id()) == [&*anothers]
    });
    docker_says(&["rm", &anothers]);

    let leftovers = || {
        std::fs::read_dir(project.path(""))
            .unwrap()
            .flatten()
            .filter(|entry| {
                entry
                    .file_name()
                    .to_string_lossy()
                    .starts_with("skilltrial-")
            })
            .count()
    };
    assert_eq!(leftovers(), 1);
    project.run("gc --sandbox process").exits(0);
    assert_eq!(leftovers(), 0);
}
