//! The agents that can't be installed for a test. A script stands in for each: it keeps what it
//! was given, and prints a recording. And how agents are found.

use serde_json::{Value, json};

use crate::{
    project::{BODY, KEY, Project},
    provider::Provider,
    services::Service,
};

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../worker/tests/recordings");
const CURSOR_KEY: &str = "a-dummy-key-for-cursors-cli";

/// Runs the skill arm, and returns its row and all that the agent was given.
fn stand_in(
    project: &Project,
    agent: &str,
    executable: &str,
    print: &str,
    flags: &str,
) -> (Value, String) {
    project.task("one", "outputs: [given]\n");
    project.write("kit/CLAUDE.md", BODY);
    project.write("kit/.claude/commands/go.md", "Go.");
    project.write(
        "kit/.claude/skills/heron/SKILL.md",
        &project.read("heron/SKILL.md"),
    );
    project.write(
        "kit/.mcp.json",
        r#"{"mcpServers": {"demo": {"command": "serve", "args": ["-x"]}}}"#,
    );
    let keep = r#"{ echo "$@"; cat; echo "$OPENCODE_CONFIG_CONTENT key:${#CURSOR_API_KEY}"; grep -r '' "$HOME" .cursor; } >given 2>&1"#;
    project.write(
        executable,
        &format!(
            "#!/bin/sh\ncase \"$*\" in *--version) echo 1.2.3; exit ;; esac\n{keep}\n{print}\n"
        ),
    );
    project.write("bin/rg", "#!/bin/sh\n");
    let mut command = project.command(&project.trial_line(&format!(
        "./kit --sandbox process --allow-broken demo --agent {agent} {flags}"
    )));
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let ran = crate::project::Ran::from(command.env("PATH", path).output().unwrap());
    let row = project.rows().remove(1);
    // An agent that crashes and fails in both arms leaves the run with no verdict.
    ran.exits(if row["error"].is_null() || row["pass"] == true {
        0
    } else {
        3
    });
    assert_eq!(row["leftOut"], json!(["commands of kit"]));
    (
        row,
        project.read("out/transcripts/kit__one__1.outputs/given"),
    )
}

#[track_caller]
fn assert_holds(given: &str, texts: &[&str]) {
    texts
        .iter()
        .for_each(|text| assert!(given.contains(text), "no `{text}` in:\n{given}"));
}

#[test]
fn opencode_gets_its_skill_its_settings_and_the_prompt() {
    let print = format!("cat {RECORDINGS}/opencode/skill-plugin-mcp.jsonl");
    let (row, given) = stand_in(
        &Project::new(),
        "opencode",
        "bin/opencode",
        &print,
        "--provider scripted --model ollama/qwen3",
    );
    assert_eq!(row["finalMessage"], "Hello, and good day.");
    let instructions = format!(".config/opencode/instructions.md:{BODY}");
    let settings = [
        r#""command":["serve","-x"]"#,
        "@ai-sdk/openai-compatible",
        r#"opencode/instructions.md"]"#,
    ];
    assert_holds(
        &given,
        &[
            "--model=gateway/qwen3\nAnswer one.",
            ".config/opencode/skills/heron/SKILL.md",
            &instructions,
        ],
    );
    assert_holds(&given, &settings);
}

#[test]
fn gemini_gets_its_skill_and_has_an_error_for_a_loop_that_it_calls_a_success() {
    let project = Project::new();
    project.write("gemini/bundle/gemini.js", "");
    let print = format!("touch answer; cat {RECORDINGS}/gemini-cli/loop-detected.jsonl");
    let (row, given) = stand_in(
        &project,
        "gemini",
        "bin/node",
        &print,
        "--provider scripted --agent-bin gemini",
    );
    assert_eq!(
        json!([row["pass"], row["error"]]),
        json!([true, "agent error: Loop detected, stopping execution"])
    );
    assert_eq!(row["activity"].get("errors"), Some(&Value::Null));
    assert_holds(
        &given,
        &[
            "gemini.js --output-format",
            ".gemini/skills/heron/SKILL.md",
            &format!(".gemini/GEMINI.md:{BODY}"),
            r#""demo":{"command":"serve""#,
        ],
    );
}

#[test]
fn gemini_is_refused_a_task_that_grades_whether_a_command_succeeded() {
    let project = Project::new();
    project.task("one", "graders: [{type: tool_succeeded, tool: Bash}]\n");
    project
        .trial("./heron --agent gemini --provider scripted")
        .exits(2)
        .says("whether a command succeeded, which gemini-cli does not tell");
}

#[test]
fn cursor_has_its_key_and_its_results_are_marked_as_unmetered() {
    let project = Project::new().with("CURSOR_API_KEY", CURSOR_KEY);
    ["index.js", "node"]
        .iter()
        .for_each(|file| project.write(&format!("bin/{file}"), ""));
    let print = r#"echo "{\"type\": \"result\", \"key\": \"$CURSOR_API_KEY\", \"usage\": {\"inputTokens\": 7}}""#;
    let (row, given) = stand_in(&project, "cursor", "bin/cursor-agent", print, "");
    assert_eq!(
        json!([
            row["unmetered"],
            row["costUsd"],
            row["inputTokens"],
            row["network"]
        ]),
        json!([true, null, 7, "allowlist"])
    );
    assert_holds(
        &given,
        &[
            "-- Answer one.",
            "key:27",
            ".cursor/skills/heron/SKILL.md",
            &format!(".cursor/rules/skill-kit.mdc:{BODY}"),
        ],
    );
    assert!(
        !project.any_file_holds("out", CURSOR_KEY)
            && project.read("out/report.md").contains("UNMETERED")
    );
    let meta: Value = serde_json::from_str(&project.read("out/meta.json")).unwrap();
    assert_eq!(meta.get("spentUsd").unwrap_or(&Value::Null), &Value::Null);
    project
        .run("status out")
        .exits(0)
        .says("plus the agent's own unmetered spend");
    project
        .trial("./kit --agent cursor --max-run-usd 5")
        .exits(2)
        .says("caps on its spending or turns cannot be enforced");
    for agent in ["--agent cursor", "--token-in-sandbox"] {
        let ran = project.run(&format!("./kit --dry-run --provider scripted {agent}"));
        ran.exits(2).says("would go straight to its own service");
    }
}

#[test]
fn a_silent_unmetered_agent_is_a_fault_and_a_strangers_folder_gets_no_key() {
    let project = Project::new().with("CURSOR_API_KEY", CURSOR_KEY);
    ["index.js", "node"]
        .iter()
        .for_each(|file| project.write(&format!("bin/{file}"), ""));
    let script = "#!/bin/sh\ncase \"$*\" in *--version) echo 1.2.3; exit ;; esac\nsleep 60\n";
    project.write("bin/cursor-agent", script);
    let flags = "--sandbox process --agent-bin bin/cursor-agent";
    project
        .trial(&format!("./heron --agent cursor --timeout 1 {flags}"))
        .says("did not answer in time");
    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project
        .run(&format!("resume out {flags}"))
        .exits(2)
        .says("would get your CURSOR_API_KEY");
}

/// The usual judge is only at Anthropic's own address, so no trial gets as far as asking it.
#[test]
fn an_unmetered_run_gets_a_model_judge_even_from_a_worker_that_comes_late() {
    let project = Project::new().with("CURSOR_API_KEY", CURSOR_KEY);
    ["index.js", "node"]
        .iter()
        .for_each(|file| project.write(&format!("bin/{file}"), ""));
    project.write("bin/cursor-agent", "#!/bin/sh\nexit 1\n");
    let flags = "--sandbox process --agent-bin bin/cursor-agent";
    let proxy = Provider::serving(json!({"rules": []}));
    let with_key = |line: &str| {
        let mut command = project.command(line);
        command
            .env("ANTHROPIC_API_KEY", KEY)
            .env("HTTPS_PROXY", &proxy.url);
        command
    };
    let judge = || project.json("out/meta.json")["judge"].take();

    with_key(&project.trial_line(&format!("./heron --agent cursor {flags}")))
        .output()
        .unwrap();
    assert_eq!(judge(), "anthropic:claude-haiku-5-5");
    std::fs::remove_dir_all(project.path("out")).unwrap();

    let (_coordinator, url) = Service::coordinator(&project, "");
    let line = project.trial_line(&format!("./heron --agent cursor --coordinator {url}"));
    let mut client = project.command(&line);
    client.stdout(std::process::Stdio::null());
    let mut client = Service::start(&project, client);
    client.wait_to_say("waiting for a worker");
    let grants = "--allow-network --allow-env CURSOR_API_KEY";
    let worker = with_key(&format!(
        "worker --coordinator {url} {flags} {grants} --name late"
    ));
    let _worker = Service::start(&project, worker);
    client.child.wait().unwrap();
    assert_eq!(judge(), "anthropic:claude-haiku-5-5");
    assert_eq!(project.column("worker")[0], "late");
    assert_eq!(
        proxy.requests().len(),
        1,
        "only the local run's first question"
    );
}

#[test]
fn a_model_that_only_claude_code_knows_is_refused_for_the_others() {
    for agent in ["codex", "gemini-cli", "opencode"] {
        let ran = Project::new().trial(&format!(
            "./heron --agent {agent} --model sonnet --provider scripted"
        ));
        ran.exits(2)
            .says("can't ask for `sonnet`, which is one of Claude Code's model names");
    }
}

#[test]
fn a_projects_model_cannot_choose_the_key_for_an_address() {
    let project = Project::new();
    project.write("skilltrial.toml", "model = \"deepseek/x\"");
    let ran = project.run("./heron --dry-run --agent opencode --base-url http://localhost:1");
    ran.exits(2).says("would choose the key for --base-url");
}

#[test]
fn a_release_is_downloaded_once_and_only_if_it_has_its_checksum() {
    // pip looks only in a folder of the test's own, with wheels that the test makes.
    let project = Project::new().with("PIP_NO_INDEX", "1");
    let wheels = project.path("wheels");
    let project = project.with("PIP_FIND_LINKS", &wheels.to_string_lossy());
    for version in ["0.169.0", "0.1.0"] {
        let info = format!("{version}/openai_codex_cli_bin-{version}.dist-info");
        project.write(
            &format!("{info}/METADATA"),
            &format!("Metadata-Version: 2.1\nName: openai-codex-cli-bin\nVersion: {version}\n"),
        );
        project.write(
            &format!("{info}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        );
        project.write(&format!("{info}/RECORD"), "");
        project.write(
            &format!("{version}/codex_cli_bin/bin/codex"),
            "#!/bin/sh\necho codex-cli 0.1.0\n",
        );
        project.write(
            &format!("{version}/codex_cli_bin/bin/codex-code-mode-host"),
            "",
        );
        project.write("wheels/.keep", "");
        let line = format!(
            "python3 -m zipfile -c {}/openai_codex_cli_bin-{version}-py3-none-any.whl *",
            wheels.display()
        );
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &line])
                .current_dir(project.path(version))
                .status()
                .unwrap()
                .success()
        );
    }
    let rehearse = |agent: &str| {
        project.run(&format!(
            "rehearse ./heron --sandbox process --agent {agent}"
        ))
    };
    rehearse("codex@0.169.0")
        .exits(2)
        .says("cannot be downloaded")
        .says("DO NOT MATCH THE HASHES");
    rehearse("codex@0.1.0")
        .says("downloading codex 0.1.0, once")
        .says("Agent: codex 0.1.0");
    assert!(
        !rehearse("codex@0.1.0")
            .says("Agent: codex 0.1.0")
            .stderr
            .contains("downloading")
    );
    project
        .run("doctor --agent cursor@1")
        .exits(1)
        .says("no release with a checksum");
    project
        .run("rehearse ./heron --agent codex --agent-bin 0.1.0")
        .exits(2)
        .says("is not a Linux executable");
}
