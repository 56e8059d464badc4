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
    let ran = project
        .run(&format!("init {FLAGS} --workflow --json"))
        .exits(0);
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
    let workflow = project.read(".github/workflows/skilltrial.yml");
    assert!(
        workflow.contains("secrets.ANTHROPIC_API_KEY") && workflow.contains("tasks-dir: \"./\"")
    );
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
