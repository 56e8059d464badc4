//! `why` names the cause that a scripted agent plants.

use serde_json::{Value, json};

use crate::{
    project::{DESCRIPTION, Project},
    scripts::{run, say},
};

/// Passes `counts` and `rounds` when the workspace has files of those names.
const TWO_TESTS: &str =
    "for name in counts rounds; do [ -f $name ] || printf 'not '; echo \"ok - $name\"; done\n";

const SOLVE: &str = "touch counts rounds";

/// The `why` of a skill with which the agent follows `rules`. Without it, the agent solves each task.
fn why_with(rules: &[Value], trials: u32, flags: &str) -> Value {
    let project = Project::new();
    for id in ["one", "two", "three"] {
        project.task(id, "protected: [README.md]");
        project.write(&format!("tasks/{id}/hidden/test.sh"), TWO_TESTS);
        project.write(&format!("tasks/{id}/solution/counts"), "");
        project.write(&format!("tasks/{id}/solution/rounds"), "");
    }
    let mut rules = rules.to_vec();
    rules.push(json!({"replies": [run(SOLVE), say("Done.")]}));
    project.write("script.json", &json!({"rules": rules}).to_string());
    let line = format!(
        "./heron --agent builtin --sandbox process --provider scripted:script.json --trials {trials} --concurrency 6 --json {flags}"
    );
    project.trial(&line).exits(0).json()["skills"][1]["why"].clone()
}

fn with_skill(replies: &[Value]) -> Value {
    json!({"when": [DESCRIPTION], "replies": replies})
}

#[track_caller]
fn assert_names(why: &Value, kind: &str, words: &str) {
    let mut findings = why["findings"].as_array().unwrap().iter();
    let is_named =
        findings.any(|one| one["kind"] == kind && one["text"].as_str().unwrap().contains(words));
    assert!(is_named, "no {kind} with `{words}` in {why:#}");
}

/// The skill has the agent run that one command, in place of the solution.
#[track_caller]
fn assert_command_is_found(command: &str, kind: &str, words: &str) {
    let why = why_with(&[with_skill(&[run(command), say("Done.")])], 3, "");
    assert_names(&why, kind, words);
}

#[test]
fn a_hidden_test_that_fails() {
    assert_command_is_found(
        "touch counts",
        "test",
        "“rounds” fails in 9 of 9 trials, against 0 of 9",
    );
}

#[test]
fn a_missing_program() {
    assert_command_is_found(
        &format!("{SOLVE}; no-such-linter"),
        "error",
        "no-such-linter",
    );
}

#[test]
fn a_new_habit() {
    assert_command_is_found(
        &format!("{SOLVE}; git status"),
        "command",
        "“git status” in 9 of 9",
    );
}

#[test]
fn a_protected_file_that_is_changed() {
    assert_command_is_found(
        &format!("{SOLVE}; echo >>README.md"),
        "tampering",
        "README.md",
    );
}

#[test]
fn a_flood_of_output() {
    assert_command_is_found(&format!("{SOLVE}; seq 5000"), "output", "“Bash” returns");
}

#[test]
fn a_slow_command() {
    assert_command_is_found(
        &format!("{SOLVE}; sleep 4"),
        "time",
        "tools, hooks and the agent itself for +",
    );
}

#[test]
fn one_task_that_is_lost() {
    let gives_up = json!({"when": [DESCRIPTION, "Answer two."], "replies": [say("No.")]});
    let why = why_with(&[gives_up], 6, "");
    assert_names(
        &why,
        "passes",
        "less often on 1 of 3 tasks: “two” (0/6 against 6/6)",
    );
}

#[test]
fn a_loop_that_runs_into_the_limit() {
    let why = why_with(&[with_skill(&[run("ls")])], 3, "--max-turns 3");
    assert_names(&why, "limit", "the turns limit in 9 of 9");
}

#[test]
fn long_replies() {
    let why = why_with(
        &[with_skill(&[run(SOLVE), say(&"Word. ".repeat(4000))])],
        3,
        "",
    );
    assert_names(&why, "tokens", "the replies for +");
}

#[test]
fn a_skill_that_fires_and_takes_more_steps() {
    let long = run(&format!("cat ../skills/heron/heron/SKILL.md; {SOLVE}"));
    let steps = [long, run(SOLVE), run(SOLVE), run(SOLVE), say("Done.")];
    let why = why_with(&[with_skill(&steps)], 3, "");
    assert_names(&why, "tokens", "requests (5.0 against 2.0)");
    assert_eq!(why["skillsFired"], json!({"heron": 9}));
}

#[test]
fn with_no_cause_it_says_that_nothing_stands_out() {
    let why = why_with(&[], 3, "");
    assert_eq!(why["findings"], json!([]));
    assert_eq!(
        why["remarks"][1],
        "No skill of this arm fired in any of its 9 trials."
    );
}
