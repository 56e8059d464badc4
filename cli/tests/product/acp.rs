//! An agent that a file describes, and that speaks the Agent Client Protocol.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{BODY, DESCRIPTION, KEY, Project, mock},
    provider::Provider,
};

fn agent_file(program: &str) -> Value {
    json!({
        "name": "plover",
        "command": format!("python3 {program} {{{{model}}}}"),
        "protocol": "chat-completions",
        "model": "gpt-5.4-mini",
        "env": {"PLOVER_KEY": "{{key}}"},
        "files": {"~/.plover/settings.json": r#"{"url": "{{url}}/v1"}"#},
    })
}

fn project_with(script: &Value) -> Project {
    let project = Project::new();
    project.write(
        "plover.yaml",
        &agent_file(&mock("acp_agent.py")).to_string(),
    );
    project.write("model.json", &script.to_string());
    project
}

const FLAGS: &str = "--agent-file plover.yaml --provider scripted:model.json --sandbox process";

#[test]
fn it_is_installed_rehearsed_and_metered_and_its_calls_are_graded() {
    if !needs::docker() {
        return;
    }
    let project = Project::new().with("OPENAI_API_KEY", KEY);
    let program = std::fs::read_to_string(mock("acp_agent.py")).unwrap();
    let mut file = agent_file("/opt/plover.py");
    file["install"] = format!("cat >/opt/plover.py <<'END'\n{program}END").into();
    project.write("plover.yaml", &file.to_string());
    let usage = json!({"input": 1000, "output": 100});
    let provider = Provider::serving(json!({"rules": [
        {"when": [DESCRIPTION], "replies": [
            {"run": "cat ~/.agents/skills/heron/SKILL.md", "usage": usage},
            {"run": "touch answer", "usage": usage},
            {"say": "Done.", "usage": usage},
        ]},
        {"replies": [{"say": "No idea.", "usage": usage}]},
    ]}));
    let line = format!(
        "./heron --agent-file plover.yaml --judge none --base-url {}/v1",
        provider.url
    );
    project.trial(&line).exits(0).says("rehearsing");

    assert_eq!(project.column("agent"), json!(["plover", "plover"]));
    assert_eq!(project.column("pass"), json!([false, true]));
    assert_eq!(project.column("costUsd"), json!([0.0012, 0.0036]));
    assert_eq!(project.column("finalMessage"), json!(["No idea.", "Done."]));
    let row = &project.rows()[1];
    assert_eq!(row["skillCalls"], json!(["heron"]));
    assert_eq!(row["activity"].get("errors"), Some(&Value::Null));
    assert!(project.evidence(row, "steps").contains("touch answer"));
    assert!(
        provider
            .requests()
            .iter()
            .any(|request| request.contains(BODY))
    );
    assert_eq!(project.json("out/meta.json")["agentVersion"], "1.2");
}

#[test]
fn one_session_takes_every_message_and_instructions_stay_out_of_the_diff() {
    let replies = json!([{"say": "Ready."}, {"run": "touch answer"}, {"say": "Done."}]);
    let project = project_with(&json!({"rules": [{"replies": replies}]}));
    project.task("one", "followUps: [Now do it.]\n");
    project.write(
        "rules/CLAUDE.md",
        "Always stand very still before you answer.\n",
    );
    project.trial(&format!("./rules {FLAGS}")).exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(project.column("filesChanged"), json!([1, 1]));
    assert_eq!(project.rows()[1]["skillOffered"], true);
}

#[test]
fn its_commands_can_be_run_for_it_and_killed() {
    let replies = json!([
        {"run": "sleep 600; touch late"},
        {"run": "touch answer; echo out; echo err >&2; exit 3"},
        {"say": "Done."},
    ]);
    let project = project_with(&json!({"rules": [{"replies": replies}]}));
    project.task("one", "graders: [{type: tool_succeeded, tool: Bash}]\n");
    let refused = project.trial(&format!("./heron {FLAGS}"));
    refused.exits(2).says("set `terminal: true`");

    let mut file = agent_file(&mock("acp_agent.py"));
    file["terminal"] = true.into();
    project.write("plover.yaml", &file.to_string());
    project.trial(&format!("./heron {FLAGS}")).exits(0);
    assert_eq!(project.column("filesChanged"), json!([1, 1]));
    assert_eq!(project.column("pass"), json!([false, false]));
    let steps = project.evidence(&project.rows()[0], "steps");
    assert!(steps.contains("ended with SIGKILL"), "{steps}");
    assert!(steps.contains(r"out\nerr\nended with 3"), "{steps}");
    let errors = &project.rows()[0]["activity"]["errors"];
    assert_eq!(errors.as_object().unwrap().len(), 2, "{errors}");
}

#[test]
fn a_commands_success_is_not_graded_if_the_agent_runs_any_command_by_itself() {
    let replies = json!([
        {"run": "exit 1"},
        {"run": "touch answer; exit 3 # by itself"},
        {"say": "Done."},
    ]);
    let project = project_with(&json!({"rules": [{"replies": replies}]}));
    project.task("one", "graders: [{type: tool_succeeded, tool: Bash}]\n");
    let mut file = agent_file(&mock("acp_agent.py"));
    file["terminal"] = true.into();
    project.write("plover.yaml", &file.to_string());
    project
        .trial(&format!("./heron {FLAGS}"))
        .exits(3)
        .says("does not use the terminal");

    // The same if it never uses the terminal.
    let by_itself = json!({"rules": [{"replies": [replies[1], replies[2]]}]});
    let other = project_with(&by_itself);
    other.task("one", "graders: [{type: tool_succeeded, tool: Bash}]\n");
    other.write("plover.yaml", &file.to_string());
    other
        .trial(&format!("./heron {FLAGS}"))
        .exits(3)
        .says("does not use the terminal");

    // An indicator that can't be known is left out.
    let graders = "[{name: ran, type: tool_used, tool: Bash, scored: false}, \
        {name: worked, type: tool_succeeded, tool: Bash, scored: false}]";
    project.task("one", &format!("graders: {graders}\n"));
    project.trial(&format!("./heron {FLAGS}")).exits(0);
    let grades = project.rows()[0]["graders"].to_string();
    assert!(
        grades.contains("\"ran\"") && !grades.contains("\"worked\""),
        "{grades}"
    );
}

#[test]
fn a_crash_is_the_agents_error_and_an_edited_file_is_another_set_up() {
    let project = project_with(&json!({"rules": [{"replies": [{"run": "crash"}]}]}));
    let line = format!("./heron {FLAGS}");
    project.trial(&line);
    let error = project.rows()[0]["error"].to_string();
    assert!(error.contains("the plover fell over"), "{error}");

    let edited = project
        .read("plover.yaml")
        .replace(r#""env":{"#, r#""env":{"A":"b","#);
    project.write("plover.yaml", &edited);
    project
        .run(&project.trial_line(&line))
        .exits(2)
        .says("agent file");
}

#[test]
fn an_agent_that_cannot_start_or_misses_the_skill_or_the_workspace_is_refused_before_any_trial() {
    let project = Project::new().with("OPENAI_API_KEY", KEY);
    let provider = Provider::serving(json!({"rules": []}));
    for (key, value, message) in [
        (
            "command",
            "no-such-agent {{model}}",
            "plover did not start a session",
        ),
        (
            "skills",
            "~/elsewhere",
            "none of its text reached the model",
        ),
        (
            "command",
            &format!(
                "sh -c 'cd / && exec {} {{{{model}}}}'",
                mock("acp_agent.py")
            ),
            "runs its commands outside the task's folder",
        ),
    ] {
        let mut file = agent_file(&mock("acp_agent.py"));
        file[key] = value.into();
        project.write("plover.yaml", &file.to_string());
        let line = "./heron --agent-file plover.yaml --sandbox process --judge none";
        let line = format!("{line} --base-url {}/v1", provider.url);
        project.trial(&line).exits(2).says(message);
    }
}

#[test]
fn it_can_be_one_arm_beside_another_agent() {
    let replies = json!([{"run": "touch answer"}, {"say": "Done."}]);
    let project = project_with(&json!({"rules": [{"replies": replies}]}));
    let flags = "--agent builtin --provider scripted:model.json --sandbox process";
    project
        .trial(&format!("--arm own:agent=./plover.yaml {flags}"))
        .exits(0);
    assert_eq!(project.column("agent"), json!(["builtin", "plover"]));
    assert_eq!(project.column("pass"), json!([true, true]));
}

#[test]
fn the_example_files_are_sound() {
    let project = Project::new();
    for name in ["vibe", "fast-agent"] {
        let file = format!("{}/../agents/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        let line = format!("./heron --agent-file {file} --provider scripted --dry-run");
        project.trial(&line).exits(0);
    }
}
