//! An arm that cannot work is refused before any spend, unless the user allows it.

use serde_json::json;

use crate::{
    needs,
    project::{BODY, DESCRIPTION, KEY, Project, quoted, skill_file},
    provider::Provider,
};

pub const SERVER: &str = r#"import json, sys
for line in sys.stdin:
    call = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "count_birds", "inputSchema": {"type": "object"}}]},
    }
    if "id" in call:
        error = {"error": {"code": -32601, "message": "unknown"}}
        answer = {"result": results[call["method"]]} if call["method"] in results else error
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"#;

/// A plugin with a part of each kind that works, and one that does not.
fn marsh(project: &Project) {
    project.write("marsh/.claude-plugin/plugin.json", r#"{"name": "marsh"}"#);
    project.write(
        "marsh/skills/wade/SKILL.md",
        &skill_file("wade", DESCRIPTION),
    );
    let typed = "---\ndescription: For people.\ndisable-model-invocation: true\n---\nSwim to the far bank and back.\n";
    project.write("marsh/skills/swim/SKILL.md", typed);
    project.write(
        "marsh/skills/tide/SKILL.md",
        "---\ndescription: Tides.\n---\nNow: !`ls /no/tide`\n\nWait for the tide to turn.\n",
    );
    let hook = |command: &str| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let hooks = json!({"Stop": hook("true"), "PreCompact": hook("${CLAUDE_PLUGIN_ROOT}/save.sh")});
    project.write(
        "marsh/hooks/hooks.json",
        &json!({"hooks": hooks}).to_string(),
    );
    project.write(
        "marsh/save.sh",
        "#!/bin/bash\ntool=birdctl\n$tool save\nexit 0\n",
    );
    project.write("marsh/server.py", SERVER);
    let servers = json!({
        "alive": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]},
        "dead": {"command": "python3", "args": ["-c", "import no_such_sdk"]},
    });
    project.write("marsh/.mcp.json", &servers.to_string());
}

#[test]
fn the_rehearsal_opens_each_skill_fires_each_hook_and_starts_each_server() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    marsh(&project);
    let found = project
        .run(&format!("rehearse ./marsh --agent-bin {claude} --json"))
        .exits(1)
        .json();
    let skill = &found["skills"][0];
    let opened = skill["folders"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|folder| folder["opened"] == true);
    assert_eq!(
        Vec::from_iter(opened.map(|folder| &folder["name"])),
        ["marsh:swim", "marsh:wade"]
    );
    assert_eq!(
        skill["serverTools"],
        json!({"plugin:marsh:alive": ["count_birds"]})
    );

    let provider = Provider::serving(json!({"rules": [{"replies": [{"say": "Done."}]}]}));
    let line = format!(
        "./marsh --agent-bin {claude} --judge none --base-url {}",
        provider.url
    );
    project
        .trial(&format!("{line} --allow-broken tide"))
        .exits(2)
        .says("the hook `PreCompact` cannot run")
        .says("birdctl: command not found")
        .says("the MCP server `dead` does not start")
        .says("No module named 'no_such_sdk'")
        .says("--allow-broken PreCompact,dead");
    assert!(provider.requests().is_empty() && !project.path("out").exists());

    project
        .trial(&format!("{line} --allow-broken marsh"))
        .exits(0);
    let sentence = project.json("out/summary.json")["skills"][1]["sentence"].to_string();
    let parts = "the MCP server `dead`, the hook `PreCompact` and the skill `tide`";
    assert!(
        sentence.contains(&format!("as --allow-broken asked: {parts}")),
        "{sentence}"
    );
}

#[test]
fn a_typed_skill_that_cannot_be_opened_is_a_fault() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write(
        "heron/SKILL.md",
        &format!("---\ndescription: {DESCRIPTION}\n---\nNow: !`ls /no/tide`\n\n{BODY}\n"),
    );
    let task = project
        .read("tasks/one/task.yaml")
        .replace("Answer one.", "/heron go");
    project.write("tasks/one/task.yaml", &task);
    project
        .trial(&format!("./heron --agent-bin {claude} --provider scripted"))
        .exits(3)
        .says("cannot be opened");
    assert_eq!(project.column("status"), json!(["failed", "fault"]));
}

#[test]
fn a_missing_library_stops_even_a_free_run_and_one_that_only_a_trial_meets_voids_it() {
    let project = Project::new();
    project.write(
        "heron/SKILL.md",
        &format!(
            "{}Run `scripts/make.py`.\n",
            skill_file("heron", DESCRIPTION)
        ),
    );
    project.write(
        "heron/scripts/make.py",
        "import json\nimport no_such_sheets\n",
    );
    let run = json!({"run": "python3 \"$HOME\"/../../skills/heron/heron/scripts/make.py"});
    let script = json!({"rules": [{"when": [DESCRIPTION], "replies": [run, {"say": "No."}]}]});
    project.write("script.json", &script.to_string());
    let line = "./heron --agent builtin --provider scripted:script.json --sandbox process";
    project
        .trial(line)
        .exits(2)
        .says("the skill `heron` needs the Python module `no_such_sheets`, which");

    project.write("heron/scripts/make.py", "__import__('no_such_sheets')\n");
    project
        .trial(line)
        .exits(3)
        .says("heron: invalid")
        .says("No module named 'no_such_sheets'");
}

#[test]
fn one_skill_of_a_library_that_only_shows_a_missing_program_is_a_caveat() {
    let project = Project::new();
    let showing = format!(
        "{}```sh\nbirdctl count\n```\n",
        skill_file("count", "Counts birds.")
    );
    project.write("kit/skills/count/SKILL.md", &showing);
    let line = format!("./kit --sandbox process --agent-command {}", quoted("true"));
    project
        .trial(&line)
        .exits(2)
        .says("needs the program `birdctl`");
    project.write("kit/skills/wade/SKILL.md", &skill_file("wade", DESCRIPTION));
    project.trial(&line).exits(0);
    assert!(
        project
            .read("out/report.md")
            .contains("may use what the image lacks: the program \\`birdctl")
    );
}

#[test]
fn a_hook_that_crashes_is_broken_even_in_a_skills_front_matter() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let hook = json!([{"hooks": [{"type": "command", "command": "python3 -c 'int(\"x\")'"}]}]);
    let front_matter = format!("{DESCRIPTION}\nhooks: {}", json!({"PostToolUse": hook}));
    project.write("heron/SKILL.md", &skill_file("heron", &front_matter));
    project
        .run(&format!("rehearse ./heron --agent-bin {claude}"))
        .exits(1)
        .says("the hook `PostToolUse` cannot run: ValueError");
}
