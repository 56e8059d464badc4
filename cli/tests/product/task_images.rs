//! Images that are built from a task's Dockerfile, here and for a cluster.

use std::process::Command;

use serde_json::json;

use crate::{
    needs::{self, docker_says},
    project::Project,
    services::Service,
};

/// A task whose image no earlier test has built, and which passes only if its heredoc has run.
fn fresh_task(project: &Project, environment: &str) {
    project.harbor_task(environment);
    let dockerfile = format!(
        "FROM skilltrial-test-base\nRUN <<EOF\nmkdir /app\necho {} >/app/seed\nEOF\n",
        project.run_id()
    );
    project.write("tasks/one/environment/Dockerfile", &dockerfile);
    project.write("tasks/one/solution/solve.sh", "cp seed answer\n");
}

#[test]
fn an_image_is_built_once_and_one_that_fails_breaks_only_its_task() {
    if !needs::base_image() {
        return;
    }
    let project = Project::new();
    fresh_task(&project, "allow_internet = false\n");
    for (path, text) in [
        ("task.toml", ""),
        ("instruction.md", "Do it."),
        ("tests/test.sh", ":"),
        (
            "environment/Dockerfile",
            "FROM skilltrial-test-base\nRUN echo no such $((6 * 7)); exit 3\n",
        ),
    ] {
        project.write(&format!("tasks/two/{path}"), text);
    }
    let validated = project
        .run("validate --tasks-dir tasks --trials 1 --json")
        .exits(1);
    let tasks = validated
        .says("building the image of one (1 of 2)")
        .says("2/2")
        .json()["tasks"]
        .take();
    assert_eq!(
        json!([tasks[0]["valid"], tasks[1]["valid"]]),
        json!([true, false])
    );
    assert!(
        tasks[1]["testOutput"]
            .as_str()
            .unwrap()
            .contains("no such 42")
    );

    let again = project
        .trial("calibrate --agent-command :")
        .exits(2)
        .says("task `two` has no image");
    assert!(!again.stderr.contains("building the image of one"));
    let plan = project
        .trial("calibrate --agent oracle --dry-run --json")
        .exits(0)
        .json();
    docker_says(&["rmi", plan["tasks"][0]["image"].as_str().unwrap()]);
}

#[test]
fn a_cluster_gets_its_image_through_a_registry_and_its_network_from_a_willing_worker() {
    if !needs::base_image() || !needs::registry() {
        return;
    }
    let project = Project::new();
    fresh_task(
        &project,
        "network_mode = \"allowlist\"\nallowed_hosts = [\"example.test\"]\n",
    );
    let settings = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": project.path("registry")}}, "http": {"addr": "127.0.0.1:0"}});
    project.write("registry.json", &settings.to_string());
    let mut serve = Command::new("docker-registry");
    serve
        .arg("serve")
        .arg(project.path("registry.json"))
        .stdout(std::process::Stdio::null());
    let registry = Service::start(&project, serve);
    let repository = format!(
        "{}/tasks",
        registry
            .word_after("listening on ")
            .split('"')
            .next()
            .unwrap()
    );

    let (_coordinator, url) = Service::coordinator(&project, "");
    let line = format!("calibrate --agent oracle --coordinator {url}");
    project.trial(&line).exits(2).says("--push-to");
    let worker = |rest: &str| {
        Service::start(
            &project,
            project.command(&format!("worker --coordinator {url} {rest}")),
        )
    };
    let closed = worker("--name closed --data-dir closed");
    closed.wait_to_say("slots");
    let mut client = Service::start(
        &project,
        project.command(&project.trial_line(&format!("{line} --push-to {repository}"))),
    );
    client.wait_to_say("was started without --allow-network");

    // The worker shares this engine, and must still have to pull.
    let image = project.json("out/meta.json")["tasks"][0]["image"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        image.starts_with(&format!("{repository}@sha256:")),
        "{image}"
    );
    let remove = || {
        docker_says(&[
            "rmi",
            "--force",
            &docker_says(&["image", "inspect", "--format={{.Id}}", &image]),
        ])
    };
    remove();
    let _open = worker("--name open --data-dir open --allow-network");
    assert!(client.child.wait().unwrap().success());
    assert_eq!(
        json!([project.column("pass"), project.column("worker")]),
        json!([[true], ["open"]])
    );
    remove();
}
