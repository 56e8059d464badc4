//! `init`, in the folders that people begin with.

use serde_json::json;

use crate::project::{DESCRIPTION, KEY, Project, skill_file};

const FLAGS: &str = "--agent builtin --sandbox process";

/// A git repository that publishes one skill, with its evals.
fn published() -> Project {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    for folder in ["heron", "tasks"] {
        std::fs::remove_dir_all(project.path(folder)).unwrap();
    }
    project.write(".git/HEAD", "ref: refs/heads/main\n");
    project.write("skills/heron/SKILL.md", &skill_file("heron", DESCRIPTION));
    let evals = json!({"evals": [{"id": 1, "prompt": "Answer.", "expectations": ["It answers."]}]});
    project.write("skills/heron/evals/evals.json", &evals.to_string());
    project
}

#[test]
fn it_finds_the_skill_and_its_evals_and_its_command_gives_its_plan() {
    let project = published();
    let ran = project.run(&format!("init {FLAGS} --json")).exits(0);
    let ran = ran
        .says("the skill's own evals")
        .says("the account of ANTHROPIC_API_KEY");
    let outcome = ran.json();
    assert_eq!(outcome["command"], "skilltrial run --sandbox process");
    let plan = project
        .run("run --sandbox process --dry-run --json")
        .exits(0)
        .json();
    for key in ["arms", "trials", "estimateUsd"] {
        assert!(
            !plan[key].is_null() && plan[key] == outcome["plan"][key],
            "{key}"
        );
    }
    assert_eq!(plan["maxRunUsd"], 10.0);
    assert_eq!(outcome["plan"]["maxRunUsd"], 10.0);
}

#[test]
fn the_workflow_has_the_runs_flags_and_the_keys_address() {
    let project = published().with("ANTHROPIC_BASE_URL", "http://127.0.0.1:9");
    let flags = "--workflow --trials 10 --max-turns 5 --model claude-haiku-5-5";
    let ran = project.run(&format!("init {FLAGS} {flags}")).exits(0);
    ran.says("It does not have --sandbox").says("each push");
    let workflow = project.read(".github/workflows/skilltrial.yml");
    for line in [
        "ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}",
        r#"ANTHROPIC_BASE_URL: "http://127.0.0.1:9""#,
        r#"suite: "evals""#,
        r#"trials: "10""#,
        r#"args: "--max-turns 5""#,
    ] {
        assert!(workflow.contains(line), "{workflow}");
    }
}

#[test]
fn a_repositorys_instructions_are_tested_on_its_code_by_a_plain_run() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    std::fs::remove_dir_all(project.path("heron")).unwrap();
    project.write("CLAUDE.md", "Always stand very still before you answer.\n");
    project.write("tests/test_a.py", "def test_a():\n    assert True\n");
    let commit =
        "git init -q && git add -A && git -c user.name=a -c user.email=a@localhost commit -qm a";
    project
        .program("sh", &format!("-c '{commit}'"))
        .status()
        .unwrap();
    let outcome = project.run(&format!("init {FLAGS} --json")).exits(0).json();
    let plan = project
        .run("run --sandbox process --dry-run --json")
        .exits(0)
        .json();
    assert_eq!((&plan, &plan["trials"]), (&outcome["plan"], &json!(120)));

    let other = project
        .run("run --tasks-dir tasks --dry-run --json")
        .exits(0);
    assert_eq!(other.json()["trials"], 6);
}

#[test]
fn models_are_compared_with_no_skill() {
    let project = published();
    let line = format!("init {FLAGS} --vary model=claude-haiku-5-5,claude-sonnet-5-5 --json");
    let outcome = project.run(&line).exits(0).json();
    assert_eq!(outcome["plan"]["arms"].as_array().unwrap().len(), 2);
    assert!(!project.read("skilltrial.toml").contains("skills"));
}

#[test]
fn it_keeps_a_file_that_is_there_and_puts_new_flags_in_the_command() {
    let project = published();
    let own = "skills = ['./skills/heron']\ntrials = 7\n";
    project.write("skilltrial.toml", own);
    let ran = project.run(&format!("init {FLAGS} --json")).exits(0);
    assert_eq!(project.read("skilltrial.toml"), own);
    assert_eq!(ran.json()["command"], format!("skilltrial run {FLAGS}"));
    assert_eq!(ran.json()["plan"]["rounds"], 7);
}

#[test]
fn an_address_keeps_the_choice_of_key_on_the_command_line() {
    let project = published();
    let flags = "--provider openai --base-url http://127.0.0.1:9/v1 --model own";
    let ran = project
        .run(&format!("init {FLAGS} {flags} --json"))
        .exits(0);
    let command = ran.json()["command"]
        .as_str()
        .unwrap()
        .replace("skilltrial ", "");
    project.run(&format!("{command} --dry-run")).exits(0);
}

#[test]
fn a_folder_with_nothing_to_test_gets_no_file() {
    let project = published();
    std::fs::remove_dir_all(project.path("skills")).unwrap();
    project
        .run(&format!("init {FLAGS}"))
        .exits(2)
        .says("skilltrial init ./my-skill");
    assert!(!project.path("skilltrial.toml").exists());
}
