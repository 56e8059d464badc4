//! Parts of a cluster that stay up, and are wrong.

use std::process::Stdio;

use serde_json::json;

use crate::{
    project::{KEY, Project, eventually, signal},
    provider::Provider,
    services::Service,
};

#[test]
fn a_worker_with_a_revoked_key_is_named_and_stops_no_run() {
    let project = Project::new();
    let replies = json!([{"run": "touch answer"}, {"say": "Done."}]);
    let provider = Provider::serving(json!({"rules": [{"replies": replies}]}));
    let (coordinator, url) = Service::coordinator(&project, "");
    let _workers = [("stale", "sk-revoked-0123456789"), ("sound", KEY)].map(|(name, key)| {
        let mut command = project.command(&format!(
            "worker --coordinator {url} --sandbox process --slots 1 --name {name} --base-url {}",
            provider.url
        ));
        command.env("ANTHROPIC_API_KEY", key);
        let worker = Service::start(&project, command);
        coordinator.wait_to_say(&format!("worker {name} is connected"));
        worker
    });
    let line = format!("./heron --agent builtin --judge none --trials 2 --coordinator {url}");
    project.trial(&line).exits(0);
    assert_eq!(project.column("worker"), json!(vec!["sound"; 4]));
    let status = project.run(&format!("status --coordinator {url}")).stdout;
    assert!(
        status.contains("stale is quarantined: ") && status.contains("401"),
        "{status}"
    );
}

#[test]
fn a_run_whose_spec_is_lost_is_set_aside_until_its_client_brings_it_back() {
    let project = Project::new();
    project.task("slow", "");
    let (coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 4");
    let line = format!(
        "./heron --detach --coordinator {url} {}",
        project.gated_agent()
    );
    project.trial(&line).exits(0);
    eventually("every trial has begun", || project.lines_in("starts") == 4);
    drop(coordinator);
    let spec = project.json("out/meta.json")["specHash"].take();
    project.write(&format!("data/blobs/{}", spec.as_str().unwrap()), "");

    let listen = format!("--listen {}", url.trim_start_matches("http://"));
    let _coordinator = Service::coordinator(&project, &listen);
    project.write("go", "");
    assert!(
        project
            .run(&format!("status --coordinator {url}"))
            .stdout
            .contains("is damaged")
    );
    project.run("resume out").exits(0);
    assert_eq!((project.rows().len(), project.lines_in("starts")), (4, 4));
}

/// Spoils each blob in `folder` that holds the hidden test.
fn damage_hidden_tests(project: &Project, folder: &str) {
    let mut count = 0;
    for entry in project.path(folder).read_dir().unwrap().flatten() {
        let text = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
        if text.contains("ok - answered") {
            std::fs::write(entry.path(), text.replace("-f answer", "-f answeX")).unwrap();
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn tests_that_are_damaged_in_the_cache_during_a_trial_are_fetched_again() {
    let project = Project::new();
    project.task("slow", "");
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 4 --data-dir cached");
    let agent = project.gated_agent();
    let line = format!("./heron --tasks slow --detach --coordinator {url} {agent}");
    project.trial(&line).exits(0);
    eventually("both trials have begun", || project.lines_in("starts") == 2);
    damage_hidden_tests(&project, "cached/1/blobs");
    project.write("go", "");
    project.run("resume out").exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(project.lines_in("starts"), 2);
}

#[test]
fn a_file_that_a_running_coordinator_loses_stops_the_run_and_costs_no_trial() {
    let project = Project::new();
    project.task("slow", "");
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 1 --data-dir cached");
    let agent = project.gated_agent();
    let line = format!("./heron --tasks slow --detach --coordinator {url} {agent}");
    project.trial(&line).exits(0);
    eventually("a trial has begun", || project.lines_in("starts") == 1);
    damage_hidden_tests(&project, "data/blobs");
    damage_hidden_tests(&project, "cached/1/blobs");
    project.write("go", "");
    let status = format!("status --coordinator {url}");
    eventually("the run has stopped", || {
        project.run(&status).stdout.contains("has lost a file")
    });
    project.run("resume out").exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));
}

#[test]
fn an_emptied_store_beside_its_blobs_is_refused() {
    let project = Project::new();
    project.write("data/store.sqlite", "");
    project.write("data/packs/1.pack", "evidence");
    project
        .run("coordinator --listen 127.0.0.1:0 --data-dir data")
        .exits(2)
        .says("is missing or empty");
}

#[test]
fn a_service_outlives_the_reader_of_its_log() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    let mut command = project.command(&format!(
        "worker --coordinator {url} --sandbox process --name deaf"
    ));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut worker = command
        .stdout(Stdio::null())
        .stderr(writer)
        .spawn()
        .unwrap();
    eventually("it has connected", || {
        project
            .run(&format!("status --coordinator {url}"))
            .stdout
            .contains("deaf")
    });
    signal(&worker, "TERM");
    assert!(worker.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error() {
    let project = Project::new();
    for line in ["list tasks --tasks-dir tasks --json", "completions bash"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = project.command(line).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(3));
    }
}
