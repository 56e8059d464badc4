//! Every kind of skill reaches the real Claude Code, and one that does not costs nothing.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    needs,
    project::{DESCRIPTION, KEY, Project, skill_file},
    provider::Provider,
};

const RULE: &str = "Always wade slowly through the shallows of this repository.";

fn hooks(event: &str, command: &str) -> String {
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

fn plugin(project: &Project) {
    project.write(
        "plug/.claude-plugin/plugin.json",
        r#"{"name": "marsh", "version": "1.2.3"}"#,
    );
    project.write(
        "plug/skills/wade/SKILL.md",
        &skill_file("wading", DESCRIPTION),
    );
    project.write(
        "plug/hooks/hooks.json",
        &hooks("SessionStart", "${CLAUDE_PLUGIN_ROOT}/hooks/start"),
    );
    project.write("plug/hooks/start", "#!/bin/sh\necho The tide is out.\n");
}

#[test]
fn all_five_kinds_load() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    plugin(&project);
    project.write("rules/AGENTS.md", "@docs/rule.md\n");
    project.write("rules/docs/rule.md", RULE);
    project.write("set-up/.claude/settings.json", &hooks("PreToolUse", "true"));
    project.write("set-up/CLAUDE.md", RULE);

    let line = format!(
        "./plug ./rules ./heron ./set-up plugin-authoring@builtin --agent-bin {claude} --provider scripted"
    );
    project.trial(&line).exits(0);
    assert_eq!(
        project.column("skill"),
        json!([
            "none",
            "heron",
            "plug",
            "plugin-authoring",
            "rules",
            "set-up"
        ])
    );
    assert_eq!(
        project.column("skillOffered"),
        json!([null, true, true, null, true, true])
    );
    assert_eq!(
        project.column("skillUsed"),
        json!([null, false, false, false, null, null])
    );
    assert_eq!(
        project.column("hooks"),
        json!([
            [],
            [],
            ["SessionStart:startup"],
            [],
            [],
            ["PreToolUse:Bash"]
        ])
    );
    assert_eq!(project.column("filesChanged"), json!(vec![0; 6]));
    let has_builtin = |row| {
        project
            .evidence(row, "transcript")
            .contains("cc-plugin-plugin-authoring")
    };
    assert_eq!(
        project.rows().iter().map(has_builtin).collect::<Vec<_>>(),
        [false, false, false, true, false, false]
    );

    let ran = project
        .run(&format!("rehearse ./plug --agent-bin {claude}"))
        .exits(0);
    ran.says("plug 1.2.3 (plugin): loaded")
        .says("SessionStart:startup ran")
        .says("marsh:wade");
}

#[test]
fn skills_that_the_agent_does_not_list_for_people_still_load() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write(
        "quiet/SKILL.md",
        &skill_file("quiet", "Known only to the model.\nuser-invocable: false"),
    );
    project.write(
        "scoped/SKILL.md",
        &skill_file("scoped", "Only for Go.\npaths: '*.go'"),
    );
    project
        .trial(&format!(
            "./quiet ./scoped --agent-bin {claude} --provider scripted"
        ))
        .exits(0);
    assert_eq!(project.column("skillOffered"), json!([null, true, false]));
}

#[test]
fn use_is_the_skills_own_parts_at_work() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write(
        "tasks/one/repo/.claude/settings.json",
        &hooks("PreToolUse", "true"),
    );
    project.write("idle/.claude/commands/greet.md", "Greet the user.\n");
    project.write(
        "team/.claude/agents/file.md",
        &skill_file("wader", "Wades in the shallows for you."),
    );
    let request = json!({"subagent_type": "wader", "description": "d", "prompt": "Wade.", "run_in_background": false});
    let script = json!({"rules": [
        {"when": ["Answer one.", "Wades in the shallows"], "replies": [{"tool": "Agent", "input": request}, {"say": "Done."}]},
        {"replies": [{"run": "true"}, {"say": "Done."}]},
    ]});
    project.write("script.json", &script.to_string());
    project
        .trial(&format!(
            "./idle ./team --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(project.column("skillUsed"), json!([null, false, true]));
}

#[test]
fn instructions_never_hide_the_tasks_own() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let own = "This repository has a rule of its own.";
    project.task("two", "");
    project.write("tasks/one/repo/CLAUDE.md", own);
    project.write("tasks/two/repo/AGENTS.md", own);
    project.write("rules/CLAUDE.md", RULE);
    let script = json!({"rules": [
        {"when": [own, RULE], "replies": [{"say": "both"}]},
        {"when": [own], "replies": [{"say": "own"}]},
    ]});
    project.write("script.json", &script.to_string());
    project
        .trial(&format!(
            "./rules --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["own", "own", "both", "both"])
    );
}

#[test]
fn the_rehearsal_stops_a_paid_run_that_would_measure_nothing() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let provider = Provider::serving(json!({"rules": []}));
    let refused = |skill: &str| {
        project
            .trial(&format!(
                "{skill} --agent-bin {claude} --base-url {}",
                provider.url
            ))
            .exits(2)
    };

    plugin(&project);
    fs::set_permissions(
        project.path("plug/hooks/start"),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    refused("./plug").says("the hook `SessionStart` cannot run");
    project
        .run(&format!("rehearse ./plug --agent-bin {claude}"))
        .exits(1)
        .says("FAULT");
    project.write(
        "guard/.claude/settings.json",
        &hooks("PreToolUse", "scripts/guard.sh"),
    );
    refused("./guard").says("the hook `PreToolUse` cannot run");
    refused("nonesuch@builtin").says("does not list the plugin `cc-plugin-nonesuch`");
    project.write(
        "manual/SKILL.md",
        &skill_file("manual", "For people only.\ndisable-model-invocation: true"),
    );
    refused("./manual").says("hides it from the model");
    project.write("rules/CLAUDE.md", RULE);
    refused("./rules --agent-args '--setting-sources user'")
        .says("its instructions were in no request");
    refused("./heron --model invented --max-budget-usd 1").says("`invented` has no price");
    let task = project
        .read("tasks/one/task.yaml")
        .replace("Answer one.", DESCRIPTION);
    project.write("tasks/one/task.yaml", &task);
    refused("./heron").says("the baseline is not clean");

    assert!(provider.requests().is_empty() && !project.path("out").exists());
}

#[test]
fn in_a_trial_an_unclean_baseline_is_a_fault_and_not_a_failure() {
    let project = Project::new();
    project.write("rules/CLAUDE.md", RULE);
    let task = project
        .read("tasks/one/task.yaml")
        .replace("Answer one.", RULE);
    project.write("tasks/one/task.yaml", &task);
    project
        .trial("./rules --agent builtin --provider scripted --sandbox process")
        .exits(3)
        .says("rules: invalid");
    assert_eq!(
        (project.column("status"), project.column("attempt")),
        (json!(["fault", "failed"]), json!([3, 1]))
    );
    assert!(
        project.rows()[0]["error"]
            .as_str()
            .unwrap()
            .starts_with("harness: the baseline is not clean")
    );
}

#[test]
fn two_prompts_in_one_folder_go_by_their_own_names() {
    let project = Project::new();
    ["prompts/short.md", "prompts/long.md", "tips.md"]
        .iter()
        .for_each(|file| project.write(file, RULE));
    project
        .trial("prompts/short.md prompts/long.md tips.md --agent oracle --sandbox process")
        .exits(0);
    assert_eq!(
        project.column("skill"),
        json!(["none", "long", "short", "tips"])
    );
}
