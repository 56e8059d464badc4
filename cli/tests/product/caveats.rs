//! What real agents do with an arm reaches its rows and its reports.

use serde_json::json;

use crate::{
    needs,
    project::{BODY, DESCRIPTION, Project, skill_file},
};

#[test]
fn a_skill_that_switches_model_and_asks_a_person_says_both_beside_its_verdict() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write(
        "heron/SKILL.md",
        &skill_file(
            "heron",
            &format!("{DESCRIPTION}\ncontext: fork\nmodel: opus"),
        ),
    );
    let open = json!({"tool": "Skill", "input": {"skill": "heron"}});
    let script = json!({"rules": [
        {"when": [BODY], "replies": [{"run": "touch answer"}, {"say": "Done."}]},
        {"when": [DESCRIPTION], "replies": [open, {"tool": "AskUserQuestion"}, {"say": "Done."}]},
    ]});
    project.write("script.json", &script.to_string());
    let line = format!(
        "./heron --agent-bin {claude} --model claude-haiku-4-5 --provider scripted:script.json --json"
    );
    let summary = project.trial(&line).exits(0).json();
    let sentence = summary["skills"][1]["sentence"].as_str().unwrap();
    assert!(
        sentence.contains("AskUserQuestion")
            && sentence.contains("claude-haiku-4-5 and claude-opus"),
        "{sentence}"
    );

    let row = project.rows().remove(1);
    let costs: Vec<_> = row["models"]
        .as_array()
        .unwrap()
        .iter()
        .map(|used| used["costUsd"].as_f64().unwrap())
        .collect();
    assert_eq!((costs.len(), &row["skillUsed"]), (2, &json!(true)));
    assert!((costs.iter().sum::<f64>() - row["costUsd"].as_f64().unwrap()).abs() < 1e-9);
}

#[test]
fn a_hook_is_no_trigger_and_a_plugins_root_skill_is_one() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write("heron/.claude-plugin/plugin.json", r#"{"name": "pond"}"#);
    let hooks = json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    project.write("heron/hooks/hooks.json", &hooks.to_string());
    let queries = json!([{"query": "Open it", "should_trigger": true}, {"query": "Skip it", "should_trigger": true}]);
    project.write("triggers.json", &queries.to_string());
    let open = json!({"tool": "Skill", "input": {"skill": "heron"}});
    let script = json!({"rules": [{"when": ["Open it"], "replies": [open, {"say": "Done."}]}]});
    project.write("script.json", &script.to_string());
    let line = format!(
        "./heron --tasks-dir triggers.json --trials 1 --agent-bin {claude} --provider scripted:script.json --out out"
    );
    project.run(&line).exits(0);
    assert_eq!(project.column("skillUsed"), json!([true, false]));
}

#[test]
fn codex_cuts_long_instructions_as_it_does_in_a_repository() {
    let Some(codex) = needs::codex() else { return };
    let project = Project::new();
    let rules: String = (0..720)
        .map(|number| {
            format!("- Rule {number}: keep shelf {number} of the cellar tidy and labelled.\n")
        })
        .collect();
    project.write(
        "rules/AGENTS.md",
        &format!("{rules}- The last rule is the medlar rule.\n"),
    );
    let script = json!({"rules": [
        {"when": ["medlar"], "replies": [{"say": "whole"}]},
        {"when": ["Rule 1:"], "replies": [{"say": "cut"}]},
        {"replies": [{"say": "none"}]},
    ]});
    project.write("script.json", &script.to_string());
    let line = format!("./rules --agent codex --agent-bin {codex} --provider scripted:script.json");
    project
        .trial(&line)
        .exits(0)
        .says("size cap kept the end of the instructions from the model");
    assert_eq!(project.column("finalMessage"), json!(["none", "cut"]));
}

#[test]
fn a_skill_that_names_its_files_in_the_home_is_installed_there() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let command = "~/.claude/skills/heron/solve.sh";
    project.write(
        "heron/SKILL.md",
        &format!("{}Run {command}\n", skill_file("heron", DESCRIPTION)),
    );
    project.write("heron/solve.sh", "#!/bin/sh\ntouch answer\n");
    project.write(
        "script.json",
        &json!({"rules": [{"replies": [{"run": command}, {"say": "Done."}]}]}).to_string(),
    );
    project
        .trial(&format!(
            "./heron --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(project.column("pass"), json!([false, true]));
}

#[test]
fn a_study_carries_the_caveats_of_its_runs() {
    let project = Project::new();
    project.write(
        "heron/SKILL.md",
        &format!(
            "{}\n## One\n\nStand.\n\n## Two\n\nWade.\n",
            skill_file("heron", DESCRIPTION)
        ),
    );
    project.write(
        "heron/examples/egret/SKILL.md",
        &skill_file("egret", "An example."),
    );
    let line = "ablate ./heron --tasks-dir tasks --sections one --trials 1 --sandbox process \
        --agent-command 'touch answer' --provider scripted --judge none --out study --json";
    let study = project.run(line).exits(0).json();
    let codes: Vec<_> = study["caveats"]
        .as_array()
        .unwrap()
        .iter()
        .map(|caveat| &caveat["code"])
        .collect();
    assert_eq!(codes, ["all-passed", "no-isolation", "not-tested"]);
    let report = project.read("study/report.md");
    assert!(
        report.contains("**[scripted] The study: no verdict") && report.contains("no isolation"),
        "{report}"
    );
}
