//! The baseline has no version of what is tested, and no skill has a task's answers.

use std::process::Command;

use serde_json::json;

use crate::project::{Project, Ran, quoted, skill_file};

const OLD_RULE: &str = "Every timestamp in this project is kept in UTC, with no exceptions.\n";

/// Runs an agent that lists the files of its workspace.
fn list_workspace(project: &Project, skill: &str) -> Ran {
    let script = "find . -name .git -prune -o -type f -print | sort | xargs";
    project.trial(&format!(
        "{skill} --sandbox process --agent-command {}",
        quoted(script)
    ))
}

fn commit(project: &Project, rule: &str) {
    project.write("repo/CLAUDE.md", rule);
    for line in ["init -q", "add -A", "commit -qm change"] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=T", "-c", "user.email=t@example.invalid"])
            .args(line.split(' '));
        Ran::from(git.current_dir(project.path("repo")).output().unwrap()).exits(0);
    }
}

#[test]
fn an_earlier_wording_of_the_instructions_is_taken_out_of_every_arm() {
    let project = Project::new();
    commit(&project, OLD_RULE);
    commit(
        &project,
        "Always store and compare times as UTC, whatever the machine says.\n",
    );
    project.task("two", "");
    project.write("tasks/one/repo/CLAUDE.md", OLD_RULE);
    project.write("tasks/one/repo/AGENTS.md", "See CLAUDE.md.\n");
    project.write(
        "tasks/two/repo/CLAUDE.md",
        "These are the rules of quite another project.\n",
    );
    list_workspace(&project, "repo/CLAUDE.md")
        .exits(0)
        .says("AGENTS.md and CLAUDE.md");
    let bare = "./README.md";
    let other = "./CLAUDE.md ./README.md";
    assert_eq!(
        project.column("finalMessage"),
        json!([bare, other, bare, other])
    );
    project.run("resume out").exits(0);
}

#[test]
fn a_copy_outside_any_repository_is_known_by_its_text_and_a_skill_by_its_name() {
    let project = Project::new();
    project.write(
        "rules/CLAUDE.md",
        &format!("{OLD_RULE}Also write a test for every change.\n"),
    );
    project.write("tasks/one/repo/AGENTS.md", OLD_RULE);
    project.write(
        "tasks/one/repo/.claude/skills/heron/SKILL.md",
        "An older heron.\n",
    );
    project.write(
        "tasks/one/repo/.claude/rules/time.md",
        &format!("---\npaths: src/**\n---\n- {OLD_RULE}"),
    );
    project.write(
        "tasks/one/repo/skills/egret/SKILL.md",
        &skill_file("egret", "Renamed."),
    );
    list_workspace(&project, "./rules ./heron").exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(vec!["./README.md"; 3])
    );
}

#[test]
fn a_task_whose_answer_a_skill_holds_is_left_out() {
    let project = Project::new();
    let code: String = (0..9)
        .map(|line| format!("total += weigh(bird_{line}) * {line}\n"))
        .collect();
    project.task("two", "");
    project.write("tasks/two/solution/count.py", &code);
    let quoting = format!(
        "{}\n```python\n{}```\n",
        project.read("heron/SKILL.md"),
        code.replace("total", "  total")
    );
    project.write("heron/SKILL.md", &quoting);
    list_workspace(&project, "./heron").exits(0);
    assert_eq!(project.column("task"), json!(["one", "one"]));
    assert!(
        project
            .read("out/report.md")
            .contains("heron holds count.py from the solution of")
    );

    project.write("heron/SKILL.md", &skill_file("heron", "Applies a patch."));
    let added: String = code.lines().map(|line| format!("+{line}\n")).collect();
    project.write(
        "heron/fix.patch",
        &format!("--- a\n+++ b\n@@ -1 +1,9 @@\n-old\n{added}"),
    );
    list_workspace(&project, "./heron").exits(0);
    assert_eq!(project.column("task"), json!(["one", "one"]));

    project.write(
        "heron/references/check.sh",
        &project.read("tasks/one/hidden/test.sh"),
    );
    project.write("heron/references/answer", "42\n");
    list_workspace(&project, "./heron")
        .exits(2)
        .says("no task is left to run");
}

#[test]
fn a_baseline_that_comes_upon_the_skill_is_named_beside_the_verdict() {
    let project = Project::new();
    project.write("tasks/one/repo/notes.txt", &project.read("heron/SKILL.md"));
    let replies = json!([{"run": "cat notes.txt"}, {"say": "Read."}]);
    project.write(
        "script.json",
        &json!({"rules": [{"replies": replies}]}).to_string(),
    );
    let line = "./heron --agent builtin --provider scripted:script.json --sandbox process --json";
    let sentence = project.trial(line).exits(0).json()["skills"][1]["sentence"].to_string();
    assert!(
        sentence.contains("the agent came upon the text of heron"),
        "{sentence}"
    );
}
