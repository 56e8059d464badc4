//! Tasks: the built-in ones, and what happens to a workspace between the agent and the tests.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    needs,
    project::{Project, quoted},
};

/// Each fixture fails, each solution passes, and each plausible but wrong solution fails.
fn check_suite(name: &str, count: usize) {
    let project = Project::new();
    let validation = project
        .run(&format!("validate --suite {name} --trials 1 --json"))
        .exits(0)
        .json();
    assert_eq!(validation["tasks"].as_array().unwrap().len(), count);

    let suite = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tasks")
        .join(name);
    let copied = std::process::Command::new("cp")
        .arg("-r")
        .arg(suite)
        .arg(project.path("wrong"))
        .status();
    assert!(copied.unwrap().success());
    for task in fs::read_dir(project.path("wrong"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let _ = fs::remove_dir_all(task.join("solution"));
        fs::rename(task.join("wrong"), task.join("solution")).unwrap();
    }
    project
        .run("calibrate --agent oracle --trials 1 --tasks-dir wrong --out out")
        .exits(0);
    for row in project.rows() {
        // It must fail on its merits, and not because it does not even load.
        let has_worked = row["filesChanged"] != 0 || name == "workflow";
        let has_run = row["testsPassed"] != 0 && has_worked && row["error"].is_null();
        assert!(row["status"] == "failed" && has_run, "{row}");
    }
}

#[test]
fn the_javascript_suite_passes_only_its_solutions() {
    if needs::docker() {
        check_suite("builtin", 13);
    }
}

#[test]
fn the_python_and_typescript_suites_pass_only_their_solutions() {
    if needs::docker() {
        check_suite("python", 4);
        check_suite("typescript", 4);
    }
}

#[test]
fn the_go_suite_passes_only_its_solutions() {
    if needs::go_image() {
        check_suite("go", 4);
    }
}

#[test]
fn the_habits_and_workflow_suites_pass_only_their_solutions() {
    if needs::docker() {
        check_suite("habits", 12);
        check_suite("workflow", 2);
    }
}

#[test]
fn a_new_task_is_valid_as_it_is_written() {
    let project = Project::new();
    project.run("new-task 2024").exits(0);
    project.run("new-task 2024").exits(2).says("already exists");
    project
        .run("new-task ../out")
        .exits(2)
        .says("cannot be a task's id");
    assert_eq!(project.json("tasks/task.schema.json")["type"], "object");
    if needs::docker() {
        project
            .run("validate --tasks-dir tasks --tasks 2024 --trials 1")
            .exits(0);
    }
}

#[test]
fn protected_files_are_put_back_and_outputs_returned() {
    let project = Project::new();
    project.task(
        "one",
        "protected: [checks/**, '**/*.lock']\noutputs: [notes/*.txt]\n",
    );
    project.write("tasks/one/repo/checks/a", "original\n");
    project.write("tasks/one/repo/deep/b.lock", "original\n");
    let state = "$(cat checks/a deep/b.lock; ls -A checks; ls .skillarena-hidden)";
    project.write(
        "tasks/one/hidden/test.sh",
        &format!("[ \"$(echo {state})\" = 'original original a test.sh' ] && echo 'ok - intact'\n"),
    );
    let agent = "echo x >checks/a; echo x >checks/.added; rm -r deep; ln -s checks deep; \
        mkdir .skillarena-hidden notes; touch .skillarena-hidden/planted; echo hello >notes/n.txt";
    project
        .trial(&format!(
            "./heron --sandbox process --agent-command {}",
            quoted(agent)
        ))
        .exits(0);

    let row = &project.rows()[0];
    let mut tampered: Vec<String> = serde_json::from_value(row["tamperedFiles"].clone()).unwrap();
    tampered.sort();
    assert_eq!(
        tampered,
        [
            ".skillarena-hidden/planted",
            "checks/.added",
            "checks/a",
            "deep/b.lock"
        ]
    );
    assert_eq!(row["pass"], true, "{row}");
    assert_eq!(
        project.read("out/transcripts/none__one__1.outputs/notes/n.txt"),
        "hello\n"
    );
}

#[test]
fn a_command_gets_the_prompt_and_only_its_own_arms_skill() {
    let project = Project::new();
    let agent = quoted(
        r#"head -1; [ -z "$SKILLTRIAL_SKILL_DIR" ] || ls "$SKILLTRIAL_SKILL_DIR"; echo "$1""#,
    );
    project
        .trial(&format!(
            "./heron --sandbox process --agent-command {agent} --agent-args \"'--a b'\""
        ))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["Answer one.\n--a b", "Answer one.\nSKILL.md\n--a b"])
    );
}
