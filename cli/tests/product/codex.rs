//! The real Codex in Docker, on the scripted model.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{BODY, DESCRIPTION, Project, skill_file},
};

fn agent(project: &Project, codex: &str, script: &Value) -> String {
    project.write("script.json", &script.to_string());
    format!("--agent codex --agent-bin {codex} --provider scripted:script.json")
}

#[test]
fn it_works_with_and_without_a_skill_and_is_metered_with_its_subagents() {
    let Some(codex) = needs::codex() else { return };
    let project = Project::new();
    let costing = |mut reply: Value, input: u64| {
        reply["usage"] = json!({"input": input, "output": 10, "cacheRead": 200});
        reply
    };
    let delegate = json!({"tool": "spawn_agent", "input": {"task_name": "helper", "message": "Count the herons.", "fork_turns": "none"}});
    let with_skill = [
        json!({"run": "sed -n 1,99p ~/.codex/skills/heron/SKILL.md"}),
        delegate,
        json!({"tool": "wait_agent", "input": {"timeout_ms": 60_000}}),
        json!({"run": "touch answer"}),
        json!({"say": "Done."}),
    ];
    let script = json!({"rules": [
        {"when": ["Count the herons."], "unless": ["Answer one."], "replies": [costing(json!({"say": "Two."}), 40_000)]},
        {"when": [DESCRIPTION], "replies": with_skill.map(|reply| costing(reply, 1000))},
        {"replies": [costing(json!({"run": "exit 3"}), 1000), costing(json!({"say": "I gave up."}), 1000)]},
    ]});
    project
        .trial(&format!("./heron {}", agent(&project, &codex, &script)))
        .exits(0);

    assert_eq!(project.column("pass"), json!([false, true]));
    assert_eq!(
        project.column("finalMessage"),
        json!(["I gave up.", "Done."])
    );
    assert_eq!(project.column("skillCalls"), json!([[], ["heron"]]));
    assert_eq!(project.column("filesChanged"), json!([0, 1]));
    let metered = ["inputTokens", "cacheReadTokens", "outputTokens", "turns"]
        .map(|field| project.column(field));
    assert_eq!(
        json!(metered),
        json!([[2000, 45_000], [400, 1200], [20, 60], [2, 6]])
    );
    // Its own count lacks the subagent.
    assert!(
        project
            .evidence(&project.rows()[1], "transcript")
            .contains(r#""input_tokens":6000"#)
    );
    assert_eq!(project.json("out/meta.json")["agentVersion"], "0.169.0");
}

#[test]
fn each_kind_of_skill_reaches_the_model_beside_the_repositorys_own_instructions() {
    let Some(codex) = needs::codex() else { return };
    let project = Project::new();
    project.write(
        "tasks/one/repo/AGENTS.md",
        "The repository's own rule about egrets.",
    );
    project.write("notes/CLAUDE.md", "Read on. @more.md");
    project.write(
        "notes/more.md",
        "The imported rule is to wade slowly through the shallows.",
    );
    project.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    project.write(
        "kit/skills/stork/SKILL.md",
        &skill_file(
            "stork",
            "Explains how a stork delivers. Use for deliveries.",
        ),
    );
    project.write(
        "kit/agents/reviewer.md",
        "---\nname: reviewer\ndescription: Reviews.\n---\nReview.",
    );
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo The hook speaks of cranes."}]}]}});
    project.write("kit/hooks/hooks.json", &hook.to_string());
    project.write("setup/.claude/settings.json", &hook.to_string());
    project.write("setup/CLAUDE.md", BODY);
    let rule = |texts: &[&str], said: &str| json!({"when": texts, "replies": [{"say": said}]});
    let script = json!({"rules": [
        rule(&["egrets", "wade slowly"], "instructions"),
        rule(&["egrets", "stork delivers", "speaks of cranes"], "plugin"),
        rule(&["egrets", BODY], "project"),
        rule(&["egrets"], "bare"),
    ]});
    project
        .trial(&format!(
            "./kit ./notes ./setup {}",
            agent(&project, &codex, &script)
        ))
        .exits(0)
        .says("could not take the");
    assert_eq!(
        project.column("finalMessage"),
        json!(["bare", "plugin", "instructions", "project"])
    );
    assert_eq!(
        project.column("leftOut"),
        json!([
            [],
            ["subagents of kit"],
            [],
            ["hooks of setup", "settings of setup"]
        ])
    );

    project.write("hooks/.claude/settings.json", &hook.to_string());
    project
        .run(&format!(
            "rehearse ./hooks --agent codex --agent-bin {codex}"
        ))
        .exits(1)
        .says("has only hooks and settings, which codex cannot take");
    project.write("crew/.claude-plugin/plugin.json", r#"{"name": "crew"}"#);
    project.write(
        "crew/agents/reviewer.md",
        &project.read("kit/agents/reviewer.md"),
    );
    project
        .run(&format!(
            "rehearse ./crew --agent codex --agent-bin {codex}"
        ))
        .exits(1)
        .says("has only subagents, which codex cannot take");
}

#[test]
fn it_holds_a_conversation_with_a_workflows_tools_and_stops_at_its_limit() {
    let Some(codex) = needs::codex() else { return };
    let project = Project::new();
    let look_up = json!({"tool": "mcp__ferry__get_booking", "input": {"booking": "MF-48213"}});
    let script = json!({"rules": [
        {"when": ["You play a customer"], "replies": [{"say": "It is MF-48213."}]},
        {"replies": [{"say": "Which booking?"}, look_up]},
    ]});
    let line = format!(
        "calibrate --tasks ferry-cancellation --trials 1 --max-turns 3 --out out {}",
        agent(&project, &codex, &script)
    );
    project.run(&line).exits(0);
    assert_eq!(
        json!([project.column("limit"), project.column("turns")]),
        json!([["turns"], [3]])
    );
    assert_eq!(
        project.lines_in("out/transcripts/none__ferry-cancellation__1.records/calls.jsonl"),
        2
    );
    assert!(
        project
            .evidence(&project.rows()[0], "steps")
            .contains("mcp__ferry__get_booking")
    );
}
