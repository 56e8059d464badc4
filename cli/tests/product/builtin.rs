//! The built-in agent: what it takes of a skill, and what it makes of its commands.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, Uri},
};
use serde_json::{Value, json};
use skilltrial_llm::{anthropic::error_response, scripted};

use crate::{
    project::{BODY, DESCRIPTION, Project},
    provider::Provider,
};

const FLAGS: &str = "--agent builtin --sandbox process --judge none";

fn calls(project: &Project, row: &Value) -> Vec<Value> {
    let steps: Value = serde_json::from_str(&project.evidence(row, "steps")).unwrap();
    steps["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|step| step.get("tool").cloned())
        .collect()
}

#[test]
fn it_takes_all_of_a_projects_text_and_names_what_it_leaves_out() {
    let project = Project::new();
    project.write("tasks/one/repo/CLAUDE.md", "@AGENTS.md");
    project.write("tasks/one/repo/AGENTS.md", "The task's own.");
    project.write("kit/.claude/CLAUDE.md", BODY);
    project.write("kit/.claude/rules/wade.md", "Wade slowly.");
    project.write("kit/.claude/commands/go.md", "Go.");
    project.write(
        "kit/.mcp.json",
        r#"{"mcpServers": {"demo": {"command": "serve"}}}"#,
    );
    let provider = Provider::local(
        json!({"rules": [
            {"when": ["The task's own.", BODY, "Wade slowly."], "replies": [{"say": "All."}]},
            {"replies": [{"say": "Less."}]},
        ]}),
        usize::MAX,
    );
    project
        .trial(&format!("./kit {FLAGS} --base-url {}", provider.url))
        .exits(0);
    assert_eq!(project.column("finalMessage"), json!(["Less.", "All."]));
    assert_eq!(
        project.column("leftOut")[1],
        json!(["commands of kit", "MCP servers of kit"])
    );
    assert!(
        provider
            .requests()
            .iter()
            .all(|body| body.contains("cache_control"))
    );

    project.write("bare/.claude/commands/go.md", "Go.");
    let ran = project.run("rehearse ./bare --agent builtin --sandbox process");
    ran.exits(1)
        .says("has only commands, which the built-in agent cannot take");
}

#[test]
fn a_read_skill_is_a_skill_call_and_no_command_ends_the_trial() {
    let project = Project::new();
    project.write(
        "heron/SKILL.md",
        &(project.read("heron/SKILL.md") + &"Stand.\n".repeat(9000)),
    );
    let replies = json!([
        {"run": "cat ../skills/heron/heron/SKILL.md"},
        {"run": "echo \u{0}"},
        {"run": "seq 99999; echo The end. >&2; touch answer"},
        {"say": "Done."},
    ]);
    let rules = json!([{"when": [DESCRIPTION], "replies": replies}, {"replies": [{"say": "No."}]}]);
    project.write("script.json", &json!({"rules": rules}).to_string());
    project
        .trial(&format!("./heron {FLAGS} --provider scripted:script.json"))
        .exits(0);
    assert_eq!(project.column("pass"), json!([false, true]));
    let [skill, refused, long] = &calls(&project, &project.rows()[1])[..] else {
        panic!()
    };
    assert_eq!(
        json!([skill["name"], skill["input"]]),
        json!(["Skill", {"skill": "heron"}])
    );
    assert_eq!(
        skill["output"].as_str().unwrap().matches("Stand.").count(),
        9000
    );
    assert_eq!(refused["succeeded"], false);
    let output = long["output"].as_str().unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("99999\nThe end.\n\n[exit code 0]"));
    assert!(output.contains("[cut to fit the context]"));
}

#[test]
fn it_waits_as_long_as_a_rate_limit_asks_and_keeps_its_attempt() {
    static FIRST_ASKED: OnceLock<Instant> = OnceLock::new();
    let answer = async |uri: Uri, body: Bytes| {
        if FIRST_ASKED.get_or_init(Instant::now).elapsed() < Duration::from_secs(6) {
            let mut refusal = error_response(StatusCode::TOO_MANY_REQUESTS, "slow down");
            refusal.headers_mut().insert("retry-after", 6.into());
            return refusal;
        }
        let script = json!({"rules": [{"replies": [{"say": "Done."}]}]});
        scripted::respond(&serde_json::from_value(script).unwrap(), uri.path(), &body).await
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async move { axum::serve(listener, Router::new().fallback(answer)).await });

    let project = Project::new();
    project
        .trial(&format!("calibrate {FLAGS} --base-url {url}"))
        .exits(0);
    let row = project.rows().remove(0);
    assert_eq!(
        json!([row["attempt"], row["finalMessage"]]),
        json!([1, "Done."])
    );
}
