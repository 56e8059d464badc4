//! The evals that skills come with, one skill at a time and a whole repository at once.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{KEY, Project, quoted, skill_file},
    provider::Provider,
    scripts::{replies, say},
};

const LOCAL: &str = "--trials 1 --out out --sandbox process --judge none";

fn saying(word: &str) -> Value {
    json!({"id": 1, "prompt": "Name your skills.", "assertions": [{"type": "contains", "value": word}]})
}

/// Adds a skill with those evals to `./birds`.
fn bird(project: &Project, name: &str, evals: &Value) {
    let text = skill_file(name, &format!("All about the {name}, for whoever asks."));
    project.write(&format!("birds/skills/{name}/SKILL.md"), &text);
    project.write(
        &format!("birds/skills/{name}/evals/evals.json"),
        &evals.to_string(),
    );
}

/// Prints the name of each installed skill, and any file of evals that it can see.
fn listing_agent() -> String {
    let script = "cat $(find .. -name SKILL.md) </dev/null | sed -n 's/^name: //p'; find .. -name evals.json";
    format!("--agent-command {}", quoted(script))
}

#[test]
fn files_and_commands_are_graded_by_code_with_no_judge() {
    let project = Project::new();
    let assertions = json!([
        {"type": "file_exists", "path": "given.txt"},
        {"type": "file_contains", "path": "src/*.js", "pattern": "^seven$"},
        {"type": "file_not_contains", "path": "gone.js", "value": "x"},
        {"type": "dir_not_exists", "path": "src"},
        {"type": "max_file_count", "path": "src", "max": 1},
        {"type": "command_succeeds", "command": "grep -q seven src/a.js"},
        {"type": "command_succeeds", "command": "test -f gone.js"},
        {"text": "On its branch", "check": {"contains_any": ["marsh", "pond"]}},
    ]);
    let eval = json!({"id": 1, "prompt": "Count.", "fixture": "pond", "assertions": assertions, "pass_threshold": 0.6});
    project.write("heron/evals/evals.json", &eval.to_string());
    project.write("heron/evals/fixtures/pond/given.txt", "");
    project.write(
        "heron/evals/fixtures/pond/setup.sh",
        "git add . && git commit -qm a && git switch -qc pond",
    );
    let agent = quoted("mkdir src; printf 'a\\nseven\\n' >src/a.js; git branch --show-current");
    let line = format!("./heron {LOCAL} --agent-command {agent}");
    project
        .run(&line)
        .exits(0)
        .says("running the evals of ./heron");
    let row = &project.rows()[0];
    let grades = row["graders"].as_array().unwrap().iter();
    let passes: Value = grades.map(|grade| grade["pass"].clone()).collect();
    assert_eq!(
        passes,
        json!([true, true, false, false, true, true, false, true])
    );
    assert_eq!(row["pass"], true);

    let eval = json!({"prompt": "P", "assertions": [{"type": "command_succeeds", "command": "no-such-tool build"}]});
    project.write("heron/evals/evals.json", &eval.to_string());
    let line = line.replace("--out out", "");
    project
        .run(&line)
        .exits(2)
        .says("`no-such-tool`, which the image lacks");
}

#[test]
fn a_command_sees_the_ignored_output_that_it_names() {
    let project = Project::new();
    let assertions = json!([
        {"type": "command_succeeds", "command": "[[ -f 'build/o.js' ]]"},
        {"type": "dir_exists", "path": "empty"},
        {"type": "file_exists", "path": "app/[id]/*.js", "expected": true},
    ]);
    let files = json!([{"path": ".gitignore", "content": "build"}]);
    let eval = json!({"prompt": "Make it.", "files": files, "assertions": assertions});
    project.write("heron/evals/evals.json", &eval.to_string());
    let agent = quoted("mkdir -p build empty 'app/[id]'; touch build/o.js 'app/[id]/p.js'");
    project
        .run(&format!("./heron {LOCAL} --agent-command {agent}"))
        .exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));
}

#[test]
fn a_version_that_lacks_a_skill_says_so_and_a_moved_skill_is_found() {
    let project = Project::new();
    for name in ["egret", "stork", "crane"] {
        bird(&project, name, &json!([saying(name)]));
    }
    for (place, name) in [("skills", "egret"), ("waders", "stork")] {
        let text = skill_file(name, "An older text.");
        project.write(&format!("old/birds/{place}/{name}/SKILL.md"), &text);
    }
    let line = format!("./old/birds ./birds {LOCAL} {}", listing_agent());
    project.run(&line).exits(0);
    assert!(
        project
            .read("out/report.md")
            .contains("It has no skill crane")
    );
    let passes = project
        .rows()
        .iter()
        .filter(|row| row["pass"] == true)
        .count();
    assert_eq!(passes, 5);
}

#[test]
fn each_skill_of_a_repository_runs_alone_and_a_bad_file_stops_no_other() {
    let project = Project::new();
    bird(&project, "egret", &json!([saying("egret")]));
    bird(&project, "stork", &json!([saying("egret")]));
    bird(&project, "crane", &json!("not a list"));
    let line = format!("./birds {LOCAL} {} --json", listing_agent());
    let ran = project
        .run(&line)
        .exits(0)
        .says("Left out: skills/crane/evals/evals.json");
    assert_eq!(
        project.column("finalMessage"),
        json!(["", "", "egret", "stork"])
    );
    let rows = &ran.json()["skills"][1]["bySkill"];
    assert_eq!(
        json!([
            rows[0]["skill"],
            rows[0]["passed"],
            rows[1]["skill"],
            rows[1]["passed"]
        ]),
        json!(["egret", 1, "stork", 0])
    );
    assert!(
        project
            .read("out/report.md")
            .contains("| egret | 1/1 | 0/1 |")
    );

    project.run("resume out --trials 2").exits(0);
    project
        .run(&line.replace("--trials 1", "--trials 3"))
        .exits(0);
    assert_eq!(project.rows().len(), 12);
    project.write("birds/skills/stork/notes.md", "An edit.");
    project
        .run("resume out --trials 4")
        .exits(2)
        .says("the skill `birds`");
}

#[test]
fn several_skills_are_each_judged_on_their_own_evals() {
    let project = Project::new();
    bird(&project, "egret", &json!([saying("egret")]));
    bird(&project, "stork", &json!([saying("stork")]));
    let line = format!(
        "birds/skills/egret birds/skills/stork {LOCAL} {} --json",
        listing_agent()
    );
    let summary = project.run(&line).exits(0).json();
    assert_eq!(summary["tasks"], json!(["egret/eval-1", "stork/eval-1"]));
    assert_eq!(summary["skills"][1]["delta"]["delta"], 1.0);
    assert!(!summary["notes"].to_string().contains("A model wrote"));
}

#[test]
fn ids_and_tags_choose_among_evals_unless_they_are_of_built_in_tasks() {
    let project = Project::new();
    bird(&project, "egret", &json!([saying("egret")]));
    bird(&project, "stork", &json!([saying("stork")]));
    let plan = |choice: &str| {
        let agent = listing_agent();
        project.run(&format!("./birds {LOCAL} {agent} --dry-run {choice}"))
    };
    for choice in [
        "--tags stork",
        "--tasks stork/eval-1",
        "--tasks=-egret/eval-1",
    ] {
        let plan = plan(choice).exits(0).says("running the evals of");
        assert!(plan.stdout.contains("stork/eval-1"), "{choice}: {plan:?}");
        assert!(!plan.stdout.contains("egret/eval-1"), "{choice}: {plan:?}");
    }
    let built_in = plan("--tasks stocktake-repeat-rows").exits(0);
    assert!(!built_in.stdout.contains("eval-1"), "{built_in:?}");
    plan("--tasks stork/eval-2")
        .exits(2)
        .says("did you mean `stork/eval-1`?");
}

#[test]
fn claude_code_finds_a_lone_skills_shared_files_and_a_skill_that_cannot_load_is_left_out() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.write("birds/.claude-plugin/plugin.json", r#"{"name": "birds"}"#);
    project.write("birds/shared/count.txt", "seven");
    for name in ["egret", "stork"] {
        bird(&project, name, &json!([saying("Done")]));
    }
    let text = skill_file("egret", "All about the egret.") + "Read ../../shared/count.txt first.";
    project.write("birds/skills/egret/SKILL.md", &text);
    let hidden = "---\nname: stork\ndescription: For people.\ndisable-model-invocation: true\n---\nStand on one leg, always.";
    project.write("birds/skills/stork/SKILL.md", hidden);
    let provider = Provider::serving(json!({"rules": [
        {"when": ["All about the egret"], "replies": [
            {"tool": "Skill", "input": {"skill": "birds:egret"}},
            {"run": "cd /skills/*/skills/egret && cat ../../shared/count.txt"},
            say("Done."),
        ]},
        replies([say("No.")])["rules"][0],
    ]}));
    let line = format!(
        "./birds --trials 1 --out out --judge none --agent-bin {claude} --model claude-sonnet-5-5 --base-url {}",
        provider.url
    );
    project
        .run(&line)
        .exits(0)
        .says("Left out: 1 eval of stork, because");
    let row = &project.rows()[1];
    assert_eq!(row["skillsFired"], json!(["birds:egret"]));
    let steps = project.evidence(row, "steps");
    assert!(steps.contains(r#""output":"seven"#), "{steps}");
}

#[test]
fn an_environment_beside_the_evals_is_the_agents_machine() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let eval = json!({"prompt": "Count.", "files": ["a.txt"], "assertions": [{"type": "contains", "value": "123"}]});
    project.write("heron/evals/evals.json", &eval.to_string());
    project.write("heron/evals/a.txt", "3");
    project.write(
        "heron/evals/environment/Dockerfile",
        "FROM skilltrial-sandbox\nUSER root\nWORKDIR /workspace/repo\nRUN printf 1 >built\n",
    );
    project.write(
        "heron/evals/config.yml",
        "harbor:\n  pre_agent_setup: [printf 2 >/prepared]\n",
    );
    let agent = quoted("cat /workspace/repo/built /prepared a.txt");
    let line = format!("./heron --trials 1 --out out --judge none --agent-command {agent}");
    project.run(&line).exits(0);
    assert_eq!(project.column("finalMessage"), json!(["123", "123"]));
}
