//! `ablate --by skill`.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{Project, skill_file},
    scripts::say,
};

const SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "depth", "description": "Measures the pond.", "inputSchema": {"type": "object"}}]}
    if request.get("method") == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

fn add_skill(project: &Project, name: &str) {
    let text = skill_file(name, &format!("All about the {name}, for whoever asks."));
    project.write(&format!("birds/skills/{name}/SKILL.md"), &text);
}

fn column(findings: &Value, field: &str) -> Value {
    let parts = findings["parts"].as_array().unwrap().iter();
    parts
        .map(|part| part.pointer(field).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn claude_code_goes_without_just_one_skill_hook_or_server_in_each_arm() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    add_skill(&project, "egret");
    add_skill(&project, "stork");
    let hooks = ["echo the-first-hook", "echo the-second-hook"]
        .map(|command| json!({"type": "command", "command": command}));
    project.write(
        "birds/hooks/hooks.json",
        &json!({"hooks": {"SessionStart": [{"hooks": hooks}]}}).to_string(),
    );
    project.write("birds/server.py", SERVER);
    let server = json!({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]});
    let manifest = json!({"name": "birds", "mcpServers": {"pond": server}});
    project.write("birds/.claude-plugin/plugin.json", &manifest.to_string());
    let solve = json!([{"run": "touch answer"}, say("Done.")]);
    let script = json!({"rules": [
        {"when": ["All about the egret", "the-second-hook", "mcp__plugin_birds_pond__depth"], "replies": solve},
        {"replies": [say("No.")]},
    ]});
    project.write("script.json", &script.to_string());
    let line = format!(
        "ablate ./birds --by skill --tasks-dir tasks --trials 1 --json --judge none --agent-bin {claude} --model sonnet --provider scripted:script.json"
    );
    let findings = project.run(&line).exits(0).json();
    let ids = json!([
        "egret",
        "stork",
        "hook-sessionstart",
        "hook-sessionstart-2",
        "server-pond"
    ]);
    assert_eq!(column(&findings, "/id"), ids);
    assert_eq!(
        column(&findings, "/effect/delta"),
        json!([1.0, 0.0, 0.0, 1.0, 1.0])
    );
    assert_eq!(column(&findings, "/used"), json!([0, 0, 1, 1, 0]));
    assert!(findings["parts"][1]["contextBytes"].as_f64().unwrap() > 30.0);
}

#[test]
fn skills_with_evals_share_one_arm_and_each_is_measured_on_its_own() {
    let project = Project::new();
    for name in ["egret", "stork", "crane"] {
        add_skill(&project, name);
    }
    for name in ["egret", "stork"] {
        let eval = json!({"prompt": format!("Ask the {name}."), "assertions": [{"type": "contains", "value": "Yes"}]});
        project.write(
            &format!("birds/skills/{name}/evals/evals.json"),
            &eval.to_string(),
        );
    }
    let script = json!({"rules": [
        {"when": ["All about the egret"], "replies": [say("Yes.")]},
        {"replies": [say("No.")]},
    ]});
    project.write("script.json", &script.to_string());
    let line = "ablate ./birds --by skill --trials 6 --json --agent builtin --sandbox process --provider scripted:script.json";
    assert_eq!(
        project.run(&format!("{line} --dry-run")).exits(0).json()["trials"],
        json!([36, 36])
    );
    let findings = project
        .run(line)
        .exits(0)
        .says("have no evals of their own")
        .json();
    assert_eq!(
        column(&findings, "/worth"),
        json!(["helps", "inconclusive"])
    );
    assert_eq!(column(&findings, "/effect/delta"), json!([1.0, 0.0]));
}
