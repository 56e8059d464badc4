//! Each mistake exits with 2 before anything runs, and names its cause and remedy.

use std::os::unix::fs::symlink;

use crate::project::{KEY, Project};

const HARMLESS: &str = "./heron --sandbox process --agent oracle";

#[track_caller]
fn check(project: &Project, line: &str, cause: &str, remedy: &str) {
    let ran = project.trial(line).exits(2);
    let (error, hint) = ran
        .stderr
        .split_once("\nhint: ")
        .unwrap_or_else(|| panic!("{ran:?}"));
    assert!(
        error.contains(cause) && hint.contains(remedy),
        "{}",
        ran.stderr
    );
    assert!(ran.stdout.is_empty() && !project.path("out").exists());
}

#[test]
fn unknown_names() {
    let project = Project::new();
    check(
        &project,
        "./egret",
        "there is no skill `./egret`",
        "give the path",
    );
    check(&project, "./tasks", "./tasks: is not a skill", "SKILL.md");
    check(
        &project,
        "./heron --tasks oen",
        "there is no task `oen`",
        "did you mean `one`?",
    );
    check(
        &project,
        "./heron --provider acme",
        "no provider `acme`",
        "--base-url",
    );
    check(
        &project,
        "./heron heron/SKILL.md",
        "two arms are both called `heron`",
        "rename",
    );
    check(
        &project,
        "./heron --tasks tasks",
        "no task `tasks`",
        "--tasks-dir",
    );
    check(
        &project,
        "./heron --agent oracle --judge non",
        "no judge `non`",
        "did you mean `none`?",
    );
    project
        .run("valdate")
        .exits(2)
        .says("did you mean `skilltrial validate`");
}

#[test]
fn missing_components() {
    let project = Project::new()
        .with("PATH", "/nonexistent")
        .with("DOCKER_HOST", "unix:///nonexistent");
    check(
        &project,
        "./heron",
        "ANTHROPIC_API_KEY is not set",
        "export",
    );
    check(
        &project,
        "./heron --agent oracle",
        "Docker engine at unix:///nonexistent",
        "start Docker",
    );
    let project = project.with("ANTHROPIC_API_KEY", KEY);
    check(
        &project,
        "./heron",
        "claude-code must be downloaded, and `python3` is not on PATH",
        "--agent-bin",
    );
    project.write("claude", "#!/usr/bin/env node\n");
    check(
        &project,
        "./heron --agent-bin claude",
        "not a Linux executable",
        "Linux build",
    );
    check(
        &project,
        "./heron --base-url http://127.0.0.1:1/v1",
        "base URL",
        "no /v1",
    );
}

#[test]
fn broken_files() {
    let project = Project::new();
    project.task("one", "protected: [a\n");
    check(
        &project,
        HARMLESS,
        "tasks/one/task.yaml: ",
        "correct the YAML",
    );
    project.task("one", "timeoutSec: 60s\n");
    check(
        &project,
        HARMLESS,
        "line 6, column 13: `timeoutSec: 60s`",
        "a whole number",
    );
    project.task("one", "protected: [repo/README.md]\n");
    check(
        &project,
        HARMLESS,
        "`repo/README.md` matches nothing",
        "write `README.md`",
    );
    project.task("one", "protect: [a]\n");
    check(
        &project,
        HARMLESS,
        "unknown key `protect` on line 6",
        "did you mean `protected`?",
    );
    project.task("one", "");
    project.write("script.yaml", "rules: [{replies: [{sya: hi}]}]");
    check(
        &project,
        "./heron --provider scripted:script.yaml",
        "script.yaml: unknown field `sya`",
        "docs/reference/models.md",
    );
    project.write("heron/SKILL.md", "\n");
    check(
        &project,
        HARMLESS,
        "heron/SKILL.md: has no text",
        "write the skill's instructions",
    );
}

#[test]
fn links_that_leave_their_source() {
    let project = Project::new();
    symlink("../solution/answer", project.path("tasks/one/repo/answer")).unwrap();
    check(
        &project,
        HARMLESS,
        "tasks/one/repo/answer: links to ../solution/answer, outside",
        "replace the link",
    );
    std::fs::remove_file(project.path("tasks/one/repo/answer")).unwrap();
    symlink("../tasks", project.path("heron/notes")).unwrap();
    check(
        &project,
        HARMLESS,
        "heron/notes: links to ../tasks, outside",
        "replace the link",
    );
}

#[test]
fn a_skill_or_a_command_that_holds_the_key() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let line = format!(
        "./heron --sandbox process --provider scripted --agent-command 'agent --key {KEY}'"
    );
    check(
        &project,
        &line,
        "holds your provider's key",
        "single quotes",
    );
    project.write("heron/run.sh", &format!("export ANTHROPIC_API_KEY={KEY}\n"));
    check(
        &project,
        HARMLESS,
        "heron/run.sh: holds your model provider's key",
        "take the key out",
    );
}

#[test]
fn an_earlier_run_is_not_written_over() {
    let project = Project::new();
    project.trial(HARMLESS).exits(0);
    let before = project.read("out/results.jsonl");
    std::fs::remove_file(project.path("out/meta.json")).unwrap();
    project
        .run(&project.trial_line(HARMLESS))
        .exits(2)
        .says("out: already exists");
    assert_eq!(project.read("out/results.jsonl"), before);
}
