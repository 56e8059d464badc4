//! Arms that differ in more than their skills, with the real agents in Docker.

use serde_json::{Value, json};

use crate::{
    broken_arms::SERVER,
    needs,
    project::{KEY, Project},
    provider::Provider,
};

const RULE: &str = "Always leave a file called answer behind you.";

fn solving_on(texts: &[&str]) -> Value {
    json!({"rules": [
        {"when": texts, "replies": [{"run": "touch answer"}, {"say": "Done."}]},
        {"replies": [{"say": "No."}]},
    ]})
}

#[test]
fn claude_code_and_codex_each_get_their_effort_prompt_and_server() {
    let (Some(claude), Some(codex)) = (needs::claude(), needs::codex()) else {
        return;
    };
    let project = Project::new();
    project.write("script.json", &solving_on(&[RULE, "mcp__bird"]).to_string());
    project.write("rule.md", RULE);
    project.write("server.py", SERVER);
    let servers =
        json!({"mcpServers": {"bird-book": {"command": "python3", "args": ["./server.py"]}}});
    project.write("servers.json", &servers.to_string());
    let line = format!(
        "--agent-bin {codex} --agent-bin {claude} --provider scripted:script.json \
         --vary agent=claude-code,codex --arm all:effort=low,prompt=rule.md,mcp=servers.json"
    );
    project.trial(&line).exits(0);

    assert_eq!(
        project.column("skill"),
        json!([
            "all/claude-code",
            "all/codex",
            "none/claude-code",
            "none/codex"
        ])
    );
    assert_eq!(
        project.column("agent"),
        json!(["claude-code", "codex", "claude-code", "codex"])
    );
    assert_eq!(project.column("pass"), json!([true, true, false, false]));
    assert!(project.rows()[..2].iter().all(|row| row["effort"] == "low"));
    assert_eq!(
        project.json("out/meta.json")["otherAgentVersions"]["codex"],
        "0.169.0"
    );
    project.run("resume out").exits(0);
}

#[test]
fn a_server_is_not_taken_for_another_arms_whose_name_begins_alike() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write("script.json", &solving_on(&["mcp__docs"]).to_string());
    project.write("server.py", SERVER);
    let server = json!({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]});
    project.write("old.json", &json!({"docs": server}).to_string());
    project.write("new.json", &json!({"docs__v2": server}).to_string());
    let line = format!(
        "--agent-bin {claude} --provider scripted:script.json --vary mcp=old.json,new.json"
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));

    project.write("other/.mcp.json", &json!({"wiki": server}).to_string());
    project.write("other/server.py", "# Another server.");
    let line = format!(
        "--agent-bin {claude} --provider scripted --arm both:mcp=old.json,skills=./other/.mcp.json"
    );
    project
        .trial(&line)
        .exits(2)
        .says("another version of server.py");
}

#[test]
fn the_baseline_does_not_get_a_tested_server_from_the_task() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write("script.json", &solving_on(&["mcp__docs"]).to_string());
    let servers = json!({"mcpServers": {"docs": {"command": "python3", "args": ["server.py"]}}});
    for folder in ["tested", "tasks/one/repo"] {
        project.write(&format!("{folder}/server.py"), SERVER);
        project.write(&format!("{folder}/.mcp.json"), &servers.to_string());
    }
    let line = format!(
        "--agent-bin {claude} --provider scripted:script.json --arm docs:mcp=tested/.mcp.json"
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("pass"), json!([false, true]));

    project.write("tasks/one/repo/server.py", "# An older release.");
    project
        .trial(&line)
        .exits(2)
        .says("another version of server.py");
}

#[test]
fn codex_is_not_compared_with_itself_over_a_file_that_it_never_loads() {
    let Some(codex) = needs::codex() else {
        return;
    };
    let project = Project::new();
    project.write("tasks/one/repo/CLAUDE.md", RULE);
    let line = format!(
        "--agent codex --agent-bin {codex} --provider scripted --arm lean:without=CLAUDE.md --dry-run"
    );
    project.trial(&line).exits(2).says("Codex does not load");
    project.write("tasks/one/repo/AGENTS.md", "First read CLAUDE.md, please.");
    project.trial(&line).exits(0);
}

#[test]
fn what_claude_code_would_ignore_in_silence_is_refused_for_free() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let provider = Provider::serving(solving_on(&[RULE]));
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let usual = format!(
        "--agent-bin {claude} --base-url {} --judge none",
        provider.url
    );
    for (arm, expected) in [
        (
            "model=claude-haiku-4-5,effort=low",
            "no effort in place of `low`",
        ),
        ("deny-tools=Wrte", "did you mean `Write`?"),
        ("model=default", "are the same"),
        ("effort=medium", "filled in its default model and effort"),
    ] {
        project
            .trial(&format!("{usual} --arm a:{arm}"))
            .exits(2)
            .says(expected);
    }
    assert!(provider.requests().is_empty() && provider.questions().is_empty());

    project.write("tasks/one/repo/CLAUDE.md", RULE);
    project
        .trial(&format!(
            "{usual} --arm lean:without=CLAUDE.md,deny-tools=Write+Task"
        ))
        .exits(0);
    assert_eq!(project.column("pass"), json!([true, false]));
    for request in provider.requests() {
        assert_eq!(
            request.contains(r#""name":"Write""#),
            request.contains(RULE)
        );
    }
}

#[test]
fn a_hook_whose_script_a_task_has_another_version_of_is_refused_unless_allowed() {
    let project = Project::new();
    let hook =
        json!({"hooks": [{"type": "command", "command": "sh $CLAUDE_PROJECT_DIR/tools/check.sh"}]});
    let settings = json!({"hooks": {"Stop": [hook]}});
    project.write("kit/.claude/settings.json", &settings.to_string());
    project.write("kit/CLAUDE.md", "Check your work before you stop.\n");
    project.write("kit/tools/check.sh", "echo tested\n");
    project.write("tasks/one/repo/tools/check.sh", "echo older\n");
    let line = "./kit --tasks-dir tasks --provider scripted --dry-run";
    project
        .run(line)
        .exits(2)
        .says("another version of tools/check.sh");
    project
        .run(&format!("{line} --allow-broken kit"))
        .exits(0)
        .says("Some tasks have their own version of tools/check.sh");
}
