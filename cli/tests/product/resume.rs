//! A local run that was cut short goes on, and pays for no trial twice.

use std::{fs, os::unix::fs::PermissionsExt, process::Child};

use serde_json::json;

use crate::{
    needs::{self, docker_says},
    project::{KEY, Project, Ran, eventually, signal, skill_file},
    provider::Provider,
};

/// Task `one` finishes, and task `slow` then waits in each arm until `go` is written.
fn start_gated_run(project: &Project, rest: &str) -> (Child, String) {
    project.task("slow", "");
    let line = project.trial_line(&format!(
        "./heron --sandbox process --concurrency 4 {} {rest}",
        project.gated_agent()
    ));
    let child = project
        .command(&line)
        .env("TMPDIR", project.path(""))
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually("only the slow trials are left", || {
        project.lines_in("starts") == 4 && project.lines_in("out/results.jsonl") == 2
    });
    (child, line)
}

#[test]
fn a_killed_run_is_finished_by_resume_or_by_the_same_command() {
    for by_resume in [true, false] {
        let project = Project::new();
        let (mut child, line) = start_gated_run(&project, "");
        project
            .run("resume out")
            .exits(2)
            .says("another skilltrial is writing to it");
        project.run("status out").exits(0).says("running");
        signal(&child, "KILL");
        child.wait().unwrap();
        project
            .run("status out")
            .exits(0)
            .says("its process ended early");
        assert_eq!(
            project
                .path("out/state")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0
        );
        // As if the kill had come in the middle of a row.
        project.write(
            "out/results.jsonl",
            &project.read("out/results.jsonl")[..100],
        );

        project.write("go", "");
        let again = if by_resume { "resume out" } else { &line };
        project
            .run(again)
            .exits(0)
            .says("2 of 4 trials were finished already");
        assert_eq!(project.column("pass"), json!([true, true, true, true]));
        assert_eq!(project.column("retriedFaults"), json!([[], [], [], []]));
        let rows = project.read("out/results.jsonl");
        project.run(again).exits(0);
        assert_eq!(
            (
                project.lines_in("starts"),
                project.read("out/results.jsonl")
            ),
            (6, rows)
        );
    }
}

#[test]
fn a_run_whose_set_up_has_changed_is_refused() {
    let project = Project::new();
    let (child, line) = start_gated_run(&project, "");
    project.run("cancel out").exits(0).says("cancelled");
    Ran::end_of(child)
        .exits(3)
        .says("`skilltrial resume out` finishes it");
    project.write("go", "");
    let rows = project.read("out/results.jsonl");

    for (file, text, blamed) in [
        (
            "heron/SKILL.md",
            &*skill_file("heron", "Reworded."),
            "the skill `heron` has changed",
        ),
        (
            "tasks/slow/hidden/test.sh",
            "echo 'ok - easier'",
            "the task `slow` has changed",
        ),
    ] {
        let before = project.read(file);
        project.write(file, text);
        project.run("resume out").exits(2).says(blamed);
        project.run(&line).exits(2).says(blamed);
        project.write(file, &before);
    }
    for (changed, blamed) in [
        (format!("{line} --model other"), "the model"),
        (line.replace("touch answer", "true"), "the agent's command"),
        (format!("{line} --tasks one"), "the list of tasks"),
        (format!("{line} --timeout 5"), "the time limit"),
    ] {
        project
            .run(&changed)
            .exits(2)
            .says(&format!("{blamed} has changed"));
    }
    assert_eq!(
        (
            project.lines_in("starts"),
            project.read("out/results.jsonl")
        ),
        (4, rows)
    );

    project.write("tasks/slow/hidden/test.sh", "echo 'not ok - harder'");
    project.run("resume out --as-stored").exits(0);
    assert_eq!(project.column("pass"), json!([true, true, true, true]));
}

#[test]
fn a_spent_budget_is_raised_and_a_strangers_folder_is_not_trusted() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let replies = json!([{"run": "touch answer", "usage": {"input": 100_000}}, {"say": "Done."}]);
    let provider = Provider::serving(json!({"rules": [{"replies": replies}]}));
    let line = format!(
        "./heron --agent builtin --sandbox process --concurrency 1 --trials 3 --max-run-usd 0.7 --base-url {}",
        provider.url
    );
    project.trial(&line).exits(3).says("--max-run-usd MORE");
    let requests = provider.requests().len();
    project
        .run("resume out")
        .exits(3)
        .says("Its budget is spent");

    let stranger = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let resume = format!("resume {} --max-run-usd 9", project.path("out").display());
    stranger
        .run(&resume)
        .exits(2)
        .says("give --sandbox process");
    stranger
        .run(&format!("{resume} --sandbox process"))
        .exits(2)
        .says("the provider's address has changed");
    let mut with_another_key = project.command("resume out --max-run-usd 9");
    with_another_key.env("ANTHROPIC_API_KEY", "a-key-for-another-provider");
    Ran::from(with_another_key.output().unwrap())
        .exits(2)
        .says("the provider's address has changed");
    assert_eq!(provider.requests().len(), requests);

    project.run("resume out --max-run-usd 9").exits(0);
    assert_eq!(project.rows().len(), 6);
    assert_eq!(project.json("out/meta.json")["limits"]["maxRunUsd"], 9.0);
    let paid = |field| {
        project
            .rows()
            .iter()
            .map(|row| row[field].as_f64().unwrap_or(0.0))
            .sum::<f64>()
    };
    let spent = project.json("out/meta.json")["spentUsd"].as_f64().unwrap();
    let question = 2e-6;
    assert!(
        (spent - paid("costUsd") - paid("retriedCostUsd") - question).abs() < 1e-9,
        "{spent}"
    );
}

#[test]
fn a_folder_that_was_tampered_with_runs_and_writes_nothing() {
    let project = Project::new();
    let other = Project::new();
    let line = project.trial_line(&format!(
        "./heron --sandbox process {}",
        project.gated_agent()
    ));
    project.run(&line).exits(0);
    let link = project.path("out/transcripts/none__one__1.diff");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(project.path("elsewhere"), &link).unwrap();
    project
        .run("resume out --collect")
        .exits(2)
        .says("is a link");
    assert!(!project.path("elsewhere").exists());
    fs::remove_file(link).unwrap();

    fs::remove_file(project.path("out/state/store.sqlite")).unwrap();
    project
        .run("resume out")
        .exits(2)
        .says("does not have its run");
    other.run(&line.replace("touch answer", "true")).exits(0);
    fs::copy(
        other.path("out/state/store.sqlite"),
        project.path("out/state/store.sqlite"),
    )
    .unwrap();
    project.run(&line).exits(2).says("does not have its run");
    assert_eq!((project.lines_in("starts"), project.rows().len()), (4, 2));
}

#[test]
fn faults_are_tried_again_and_failures_are_not() {
    let project = Project::new();
    project.task("flaky", "");
    // Its parent is the guest, so killing that loses the sandbox.
    let starts = project.path("starts");
    let mended = project.path("mended");
    let agent = format!(
        "'echo >>{starts:?}; if grep -q flaky; then [ -f {mended:?} ] || kill -9 $PPID; touch answer; fi'"
    );
    project
        .trial(&format!(
            "calibrate --sandbox process --agent-command {agent}"
        ))
        .exits(3)
        .says("tries its faults again");
    assert_eq!(project.column("status"), json!(["fault", "failed"]));
    project.write("mended", "");
    project.run("resume out").exits(0);
    assert_eq!(
        (project.column("status"), project.column("attempt")),
        (json!(["passed", "failed"]), json!([4, 1]))
    );
    assert_eq!(project.lines_in("starts"), 5);
}

#[test]
fn a_freeze_is_a_fault_and_not_the_agents_timeout() {
    let project = Project::new();
    let (child, _) = start_gated_run(&project, "--timeout 8");
    signal(&child, "STOP");
    std::thread::sleep(std::time::Duration::from_secs(9));
    signal(&child, "CONT");
    eventually("the slow trials start again", || {
        project.lines_in("starts") == 6
    });
    project.write("go", "");
    Ran::end_of(child).exits(0);
    assert_eq!(project.column("pass"), json!([true, true, true, true]));
    assert!(
        project.rows()[1]["retriedFaults"][0]
            .as_str()
            .unwrap()
            .contains("stood still")
    );
}

/// In a container, for a small disk of its own. The first agent to run leaves `free` MiB of it.
#[test]
fn a_full_disk_stops_the_run_and_it_resumes_when_there_is_room() {
    if !needs::docker() {
        return;
    }
    for free in [100, 0] {
        let project = Project::new();
        let fill = format!(
            "head -c $(($(df -k --output=avail /small | tail -1) - {free} * 1024))K /dev/zero >/small/ballast"
        );
        project.write(
            "agent",
            &format!(
                "#!/bin/sh\necho >>/tmp/starts; mkdir /tmp/once && {fill}; touch answer; date +%N"
            ),
        );
        let run = "skilltrial ./heron --sandbox process --agent-command /project/agent --tasks-dir tasks --trials 3 --concurrency 1";
        let script = format!(
            "exec 2>&1; {run} --out /small/out; echo exit=$?; rm /small/ballast; skilltrial resume /small/out; echo exit=$?; \
             echo rows=$(wc -l </small/out/results.jsonl) starts=$(wc -l </tmp/starts)"
        );
        let said = docker_says(&[
            "run",
            "--rm",
            "--network=none",
            "--tmpfs=/small:size=400m",
            "--workdir=/project",
            &format!("--volume={}:/project:ro", project.path("").display()),
            &format!(
                "--volume={}:/usr/local/bin/skilltrial:ro",
                env!("CARGO_BIN_EXE_skilltrial")
            ),
            &skilltrial_client::internal::default_image(),
            "sh",
            "-c",
            &script,
        ]);
        assert!(
            ["exit=3", "exit=0", "rows=6 starts=6"]
                .iter()
                .all(|part| said.contains(part)),
            "{said}"
        );
    }
}

#[test]
fn gc_bounds_the_cache_and_leaves_other_files() {
    let project = Project::new();
    project
        .trial("./heron --sandbox process --agent-command true")
        .exits(0);
    project.write("cache/notes/mine.json", "kept");
    let entries = || {
        fs::read_dir(project.path("cache/required-tests-v1"))
            .unwrap()
            .count()
    };
    let gc = |flags: &str| {
        let mut command = project.command(&format!("gc --sandbox process --json {flags}"));
        Ran::from(command.env("TMPDIR", project.path("")).output().unwrap())
            .exits(0)
            .json()["files"]
            .clone()
    };
    assert_eq!((gc(""), entries()), (json!(0), 1));
    assert_eq!((gc("--cache-gb 0"), entries()), (json!(2), 0));
    assert_eq!(
        (
            project.read("cache/notes/mine.json").as_str(),
            project.rows().len()
        ),
        ("kept", 2)
    );
}
