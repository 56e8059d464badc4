//! `--setup`, a task's `setup` and `dockerfile`, and the packages that skills declare.

use std::{
    fs,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::Request, response::Html, routing::get};
use serde_json::json;

use crate::{
    loopback::Server,
    needs,
    project::{KEY, Project, quoted},
};

const WHEEL: &str = "pebble-1.0-py3-none-any.whl";

const MAKE_WHEEL: &str = r#"
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as wheel:
    wheel.writestr("pebble.py", "WEIGHT = 7")
    wheel.writestr("pebble-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pebble\nVersion: 1.0\n")
    wheel.writestr("pebble-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("pebble-1.0.dist-info/RECORD", "")
"#;

/// A package index that has only `pebble`.
fn mirror(project: &Project) -> Server {
    let path = project.path(WHEEL);
    let mut python = Command::new("python3");
    python.args(["-c", MAKE_WHEEL]).arg(&path);
    assert!(python.status().unwrap().success());
    let wheel = fs::read(path).unwrap();
    let page = Html(format!("<a href=\"/{WHEEL}\">{WHEEL}</a>"));
    let router = Router::new()
        .route("/simple/pebble/", get(async move || page))
        .route(&format!("/{WHEEL}"), get(async move || wheel));
    Server::of(router)
}

fn agent(script: &str) -> String {
    format!("--agent-command {}", quoted(script))
}

#[test]
fn a_set_up_runs_once_with_no_secret_and_every_arm_gets_its_image() {
    if !needs::docker() {
        return;
    }
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let id = project.run_id();
    let setup = quoted(&format!("env >/opt/seen; export COLOUR={id}"));
    let look =
        agent("echo $COLOUR $(id -u) $(grep -c sk-dummy /opt/seen) $http_proxy; touch answer");
    let line = format!("./heron --setup {setup} {look}");
    project.trial(&line).exits(0).says("running --setup, once");
    let expected = format!("{id} 1000 0");
    assert_eq!(project.column("finalMessage"), json!([expected, expected]));
    let again = project.trial(&line).exits(0);
    assert!(!again.stderr.contains("running --setup"));

    let other = project.trial_line(&format!("./heron --setup 'echo {id}' {look}"));
    project.run(&other).exits(2).says("image");
}

#[test]
fn shards_merge_though_each_machine_has_its_own_build_of_the_base() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project.task("two", "");
    let base = format!("skilltrial-test-{}", project.run_id().to_lowercase());
    let sandbox = skilltrial_client::internal::default_image();
    for shard in [1, 2] {
        project.write(
            "base/Dockerfile",
            &format!("FROM {sandbox}\nENV BUILD={shard}\n"),
        );
        let context = project.path("base");
        needs::docker_says(&["build", "--tag", &base, context.to_str().unwrap()]);
        let flags = format!("--image {base} --setup true --shard {shard}/2 --out shard-{shard}");
        project
            .run(&format!(
                "./heron --tasks-dir tasks --agent oracle --trials 1 {flags}"
            ))
            .exits(0)
            .says("running --setup");
    }
    project.run("report shard-1 shard-2 --out out").exits(0);
    assert_eq!(project.rows().len(), 4);
}

#[test]
fn a_set_up_that_fails_is_quoted_before_any_trial() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project
        .trial("./heron --agent oracle --setup 'echo no such $((6 * 7)); false; true'")
        .exits(2)
        .says("--setup failed: it exited with 1")
        .says("no such 42");
    assert!(!project.path("out/results.jsonl").exists());
}

#[test]
fn what_a_tasks_set_up_adds_is_in_the_workspace_and_not_in_the_diff() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let keys = "dockerfile: Dockerfile\n\
        setup: mkdir node_modules && cat /base README.md >node_modules/made && ls -A >/opt/listing && touch AGENTS.md\n";
    project.task("one", keys);
    let id = project.run_id();
    let dockerfile = format!("FROM skilltrial-sandbox\nCOPY . /context\nRUN echo {id} >/base\n");
    project.write("tasks/one/Dockerfile", &dockerfile);
    let look = agent(
        "echo $(cat node_modules/made /opt/listing) $(ls /context) $(git status --short) $(ls AGENTS.md 2>/dev/null); touch answer",
    );
    project.trial(&format!("calibrate {look}")).exits(0);
    let row = &project.rows()[0];
    let expected = format!("{id} A task. README.md node_modules Dockerfile repo");
    assert_eq!(row["finalMessage"], expected);
    assert_eq!(row["pass"], true);
    assert!(!project.evidence(row, "diff").contains("node_modules"));
}

#[test]
fn a_skills_packages_come_from_the_users_mirror_for_every_arm() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let mirror = mirror(&project);
    let project = project.with("PIP_INDEX_URL", &format!("{}/simple", mirror.url));
    // The bound gives this run an image of its own.
    let port = mirror.url.rsplit(':').next().unwrap();
    project.write("heron/requirements.txt", &format!("pebble<{port}\n"));
    let look = agent("python3 -c 'import pebble; print(pebble.WEIGHT)'; touch answer");
    project.trial(&format!("./heron {look}")).exits(0);
    assert_eq!(project.column("finalMessage"), json!(["7", "7"]));
}

#[test]
fn a_set_up_reaches_no_private_address_and_never_sees_the_proxys_login() {
    if !needs::docker() {
        return;
    }
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let proxy = Server::of(Router::new().fallback(async move |request: Request| {
        let login = request.headers().get("proxy-authorization");
        let line = format!("{} {login:?}", request.uri());
        noted.lock().unwrap().push(line);
        "from the proxy"
    }));
    let mirror = Server::of(Router::new());
    let other = Server::of(Router::new());
    let project = Project::new()
        .with("http_proxy", &proxy.url.replace("//", "//me:hunter2@"))
        .with("PIP_INDEX_URL", &mirror.url);
    let setup = format!(
        "(curl -s {}; echo; curl -s {}; env | grep -c hunter) >/opt/seen || true",
        mirror.url, other.url
    );
    let look = agent("cat /opt/seen; touch answer");
    project
        .trial(&format!("calibrate --setup {} {look}", quoted(&setup)))
        .exits(0);
    assert_eq!(
        project.rows()[0]["finalMessage"],
        "from the proxy\nskilltrial: 127.0.0.1 has a private address, and that address is not listed\n0"
    );
    let expected = format!("{}/ Some(\"Basic bWU6aHVudGVyMg==\")", mirror.url);
    assert_eq!(*seen.lock().unwrap(), [expected]);
}

#[test]
fn an_image_is_never_made_of_answers_or_of_the_users_other_files() {
    let project = Project::new();
    project.write("tasks/one/hidden/Dockerfile", "FROM scratch\n");
    for (keys, cause) in [
        ("setup: make\nsetupDir: solution\n", "made from solution/"),
        ("setup: make\nsetupDir: ../../heron\n", "leads elsewhere"),
        ("setup: make\nsetupDir: .\n", "leads elsewhere"),
        ("dockerfile: hidden/Dockerfile\n", "made from hidden/"),
        ("dockerfile: Dockerfile\n", "is not a file"),
        ("setup: make\n", "the process sandbox has no image"),
    ] {
        project.task("one", keys);
        project
            .trial("calibrate --agent oracle --sandbox process")
            .exits(2)
            .says(cause);
    }
}

#[test]
fn a_known_failure_counts_for_nothing_and_excuses_no_other() {
    let project = Project::new();
    project.task("one", "knownFailures: [online]\n");
    let test =
        "echo 'not ok - online'; [ -f answer ] || printf 'not '; echo 'ok - answered'; exit 1";
    project.write("tasks/one/hidden/test.sh", test);
    for (script, passes) in [("touch answer", true), ("true", false)] {
        project.trial(&format!("calibrate --sandbox process {}", agent(script)));
        assert_eq!(project.column("pass"), json!([passes]));
    }
}
