//! Runs on a coordinator and workers that come and go.

use std::process::Child;

use serde_json::{Value, json};

use crate::{
    project::{KEY, Project, Ran, eventually, signal},
    provider::Provider,
    services::Service,
};

/// Task `one` finishes, and task `slow` then holds a slot in each arm until `go` is written.
fn start_gated_run(project: &Project, url: &str) -> Child {
    project.task("slow", "");
    let client = project.spawn(&project.trial_line(&format!(
        "./heron --coordinator {url} {}",
        project.gated_agent()
    )));
    eventually("only the slow trials are left", || {
        project.lines_in("starts") == 4 && project.lines_in("out/results.jsonl") == 2
    });
    client
}

fn address(url: &str) -> String {
    format!("--listen {}", url.trim_start_matches("http://"))
}

fn assert_each_ran_once(project: &Project) {
    assert_eq!(
        (project.column("pass"), project.column("attempt")),
        (json!([true, true, true, true]), json!([1, 1, 1, 1]))
    );
    assert_eq!(project.lines_in("starts"), 4);
}

#[test]
fn trials_go_on_through_a_restart_of_the_coordinator() {
    let project = Project::new();
    let (coordinator, url) = Service::coordinator(&project, "");
    let worker = Service::worker(&project, &url, "--slots 4 --name w");
    let client = start_gated_run(&project, &url);
    drop(coordinator);
    project.write("go", "");
    worker.wait_to_say("cannot be delivered yet");

    let _coordinator = Service::coordinator(&project, &address(&url));
    Ran::end_of(client)
        .exits(0)
        .says("the coordinator is back")
        .says("with no isolation");
    assert_each_ran_once(&project);
    let meta = project.json("out/meta.json");
    assert_eq!(
        json!([meta["sandbox"], meta["workers"], meta["coordinator"]]),
        json!(["process", ["w"], url])
    );
    project.run("regrade out --sandbox process").exits(0);
}

#[test]
fn a_result_outlives_both_its_worker_and_the_coordinator() {
    let project = Project::new();
    let (coordinator, url) = Service::coordinator(&project, "");
    let worker = Service::worker(&project, &url, "--slots 4 --data-dir worker");
    let client = start_gated_run(&project, &url);
    drop(coordinator);
    project.write("go", "");
    let pending = || {
        std::fs::read_dir(project.path("worker/1/outbox"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().extension().is_some())
            .count()
    };
    eventually("both results wait on the worker's disk", || {
        pending() == 2 && worker.log().matches("cannot be delivered").count() >= 2
    });
    drop(worker);

    let _coordinator = Service::coordinator(&project, &address(&url));
    let _worker = Service::worker(&project, &url, "--data-dir worker");
    Ran::end_of(client).exits(0);
    assert_each_ran_once(&project);
    eventually("the outbox is empty", || pending() == 0);
}

#[test]
fn a_worker_drains_on_sigterm() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    let mut worker = Service::worker(&project, &url, "--slots 4 --name w");
    let client = start_gated_run(&project, &url);
    signal(&worker.child, "TERM");
    eventually("it shows as draining", || {
        project
            .run("status out")
            .stdout
            .contains("w (is draining)  2/4")
    });
    project.write("go", "");
    assert!(worker.child.wait().unwrap().success());
    Ran::end_of(client).exits(0);
    assert_each_ran_once(&project);
}

#[test]
fn a_frozen_worker_loses_its_trials_and_its_late_results_do_not_count() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "--lease-ttl 8");
    let frozen = Service::worker(&project, &url, "--slots 4 --name frozen");
    let client = start_gated_run(&project, &url);
    signal(&frozen.child, "STOP");
    let _other = Service::worker(&project, &url, "--name other");
    eventually("the other has started them again", || {
        project.lines_in("starts") == 6
    });
    signal(&frozen.child, "CONT");
    eventually("both late results are refused", || {
        frozen.log().matches("came too late").count() >= 2
    });
    project.write("go", "");
    Ran::end_of(client).exits(0);
    assert_eq!(
        project.column("worker"),
        json!(["frozen", "other", "frozen", "other"])
    );
    assert_eq!(
        project.rows()[1]["retriedFaults"],
        json!(["worker frozen stopped answering"])
    );
    assert_eq!(project.json("out/meta.json")["lostAttempts"], 0);
}

#[test]
fn a_client_may_leave_cancel_and_come_back_from_anywhere() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 4");
    let client = start_gated_run(&project, &url);
    signal(&client, "INT");
    Ran::end_of(client).exits(3).says("THE RUN GOES ON");
    let standing = |line: &str| -> Value {
        let progress = &project.run(line).exits(0).json()["runs"][0]["progress"];
        json!([
            progress["finished"],
            progress["running"],
            progress["ending"]
        ])
    };
    assert_eq!(
        standing(&format!("status --coordinator {url} --json")),
        json!([2, 2, null])
    );
    assert_eq!(standing("cancel out --json"), json!([2, 0, "cancelled"]));
    project
        .run("resume out --collect")
        .exits(3)
        .says("2 of 4 trials");

    project
        .run("resume out --detach")
        .exits(0)
        .says(&project.run_id());
    project.write("go", "");
    assert_eq!(
        standing("status out --watch --json"),
        json!([4, 0, "complete"])
    );
    let elsewhere = Project::new();
    elsewhere
        .run(&format!(
            "resume {} --coordinator {url} --out out",
            project.run_id()
        ))
        .exits(0);
    assert_eq!(elsewhere.column("pass"), json!([true, true, true, true]));
    project.run("resume out").exits(0);
    let times = |project: &Project| {
        ["startedAt", "finishedAt"].map(|key| project.json("out/meta.json")[key].clone())
    };
    assert_eq!(times(&elsewhere), times(&project));
    assert!(
        elsewhere
            .evidence(&elsewhere.rows()[0], "diff")
            .contains("answer")
    );

    // The folder alone does not decide where another user's token goes.
    let folder = project.path("out");
    Project::new()
        .run(&format!("resume {}", folder.display()))
        .exits(2)
        .says("give that URL with --coordinator");
    project
        .run(&format!(
            "calibrate --coordinator {url} --run-id {}",
            project.run_id()
        ))
        .exits(2)
        .says("already has a run");
}

#[test]
fn a_run_waits_for_a_worker_with_the_key_and_says_so() {
    let project = Project::new();
    let replies = json!([{"run": "touch answer", "usage": {"input": 1000}}, {"say": "Done."}]);
    let provider = Provider::serving(json!({"rules": [{"replies": replies}]}));
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _keyless = Service::worker(&project, &url, "--name keyless");
    let line = project.trial_line(&format!(
        "./heron --agent builtin --judge none --coordinator {url}"
    ));
    project
        .run(&format!("{line} --base-url {}", provider.url))
        .exits(2)
        .says("cannot choose where the workers' keys go");

    let mut client = Service::start(&project, project.command(&line));
    client.wait_to_say("waiting for a worker: worker keyless has no key for anthropic");
    let mut command = project.command(&format!(
        "worker --coordinator {url} --sandbox process --name keyed --base-url {}",
        provider.url
    ));
    command.env("ANTHROPIC_API_KEY", KEY);
    let _keyed = Service::start(&project, command);
    assert!(client.child.wait().unwrap().success());
    assert_eq!(
        (project.column("worker"), project.column("pass")),
        (json!(["keyed", "keyed"]), json!([true, true]))
    );
    assert_eq!(project.json("out/meta.json")["baseUrl"], provider.url);
    assert!(!project.any_file_holds("", KEY));
}

#[test]
fn a_cap_holds_across_workers() {
    let project = Project::new();
    project.write(
        "script.yaml",
        "rules: [{replies: [{run: touch answer, usage: {input: 100000}}, {say: Done.}]}]",
    );
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _workers = [(); 3].map(|()| Service::worker(&project, &url, "--slots 1"));
    let line = format!(
        "./heron --agent builtin --provider scripted:script.yaml --trials 50 --max-run-usd 3 --coordinator {url}"
    );
    project.trial(&line).exits(3).says("Its budget is spent");
    // A request costs $0.30, and each of the three slots may have one in flight.
    let spent = project.json("out/meta.json")["spentUsd"].as_f64().unwrap();
    assert!((3.0..3.95).contains(&spent), "{spent}");
}

#[test]
fn a_worker_with_no_images_does_not_take_a_run_that_names_one() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "");
    let line = project.trial_line(&format!(
        "./heron --agent-command true --image python --coordinator {url}"
    ));
    Service::start(&project, project.command(&line)).wait_to_say("would ignore the run's image");
    project.run(&format!("{line} --sandbox process")).exits(0);
}

#[test]
fn a_restored_backup_never_replaces_the_results_that_a_folder_has() {
    let project = Project::new();
    let (coordinator, url) = Service::coordinator(&project, "");
    let worker = Service::worker(&project, &url, "--slots 4");
    let client = start_gated_run(&project, &url);
    signal(&coordinator.child, "STOP");
    let copied = std::process::Command::new("cp")
        .arg("-r")
        .args(["data", "backup"].map(|folder| project.path(folder)))
        .status();
    assert!(copied.unwrap().success());
    signal(&coordinator.child, "CONT");
    project.write("go", "");
    Ran::end_of(client).exits(0);
    let rows = project.read("out/results.jsonl");
    drop((worker, coordinator));

    std::fs::remove_dir_all(project.path("data")).unwrap();
    std::fs::rename(project.path("backup"), project.path("data")).unwrap();
    let _coordinator = Service::coordinator(&project, &format!("{} --lease-ttl 3", address(&url)));
    project
        .run("resume out --collect")
        .exits(2)
        .says("after a restore");
    let _worker = Service::worker(&project, &url, "");
    project
        .run(&format!(
            "resume {} --coordinator {url} --out new",
            project.run_id()
        ))
        .exits(0);
    project.run("resume out").exits(2).says("after a restore");
    assert_eq!(
        (
            project.read("out/results.jsonl"),
            project.lines_in("new/results.jsonl")
        ),
        (rows, 4)
    );
}
