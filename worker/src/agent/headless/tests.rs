//! Each dialect against recordings of its real CLI.

use std::{fs, path::Path};

use serde_json::json;
use skilltrial_domain::{Limit, Tokens, json::items};

use super::*;

fn replay<D: Dialect>(recording: &[u8]) -> (Log, Transcript) {
    let mut dialect = D::default();
    let mut lines = JsonLines::default();
    let mut log = Log::default();
    let mut transcript = Transcript::default();
    log.servers = vec!["demo".to_owned()];
    for event in recording.chunks(97).flat_map(|chunk| lines.feed(chunk)) {
        dialect.read(&event, &mut log, &mut transcript);
    }
    (log, transcript)
}

fn expected_name(tool: &str, file: &str, log: &Log) -> String {
    match tool {
        "file_change" => "Write".to_owned(),
        "mcp_tool_call" => "mcp__shop__lookup_order".to_owned(),
        _ if file == "plugin_skill_used.jsonl" => "Skill".to_owned(),
        _ => log.neutral_name(tool),
    }
}

/// Each call's tool, its command or file, and whether it succeeded.
fn summary(transcript: Transcript) -> Value {
    let mut calls = Vec::new();
    for call in transcript.tool_calls() {
        let input = call.input.get("command").or(call.input.get("file_path"));
        calls.push(json!([call.name, input, call.succeeded]));
    }
    calls.into()
}

fn cursor_call(id: &str, call: Value) -> Value {
    json!({"type": "tool_call", "call_id": id, "tool_call": call})
}

fn check_recordings<D: Dialect>(agent: &str, count_of_cases: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/recordings")
        .join(agent);
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let cases = expected["cases"].as_object().unwrap();
    assert_eq!(cases.len(), count_of_cases);
    for (file, case) in cases {
        let (mut log, transcript) = replay::<D>(&fs::read(folder.join(file)).unwrap());
        let error = case["error"].as_str().or(case["error"]["message"].as_str());
        let exit = Exit {
            code: count(&case["exit_code"]) as u32,
            out_of_memory: false,
        };
        let turn = match text_of(&case["outcome"]) {
            "success" | "completed" => Turn::Replied,
            "turn_limit" => Turn::HitLimit(Limit::Turns),
            _ => Turn::Failed(error.unwrap_or("exit code 143").to_owned()),
        };
        assert_eq!(ending(log.ending.take(), exit, ""), turn, "{file}");
        if let Some(text) = case["final_text"].as_str() {
            assert_eq!(transcript.final_message, text, "{file}");
        }

        let expected = &case["tokens"];
        let tokens = Tokens {
            input: count(&expected["input"]),
            output: count(&expected["output"]) + count(&expected["reasoning"]),
            cache_read: count(&expected["cache_read"]),
            cache_write: count(&expected["cache_write"]),
            ..Tokens::default()
        };
        assert_eq!(log.tokens.unwrap_or_default(), tokens, "{file}");

        let used: Value = transcript
            .tool_calls()
            .filter(|call| call.name == "Skill" && call.succeeded == Some(true))
            .map(|call| call.input["skill"].clone())
            .collect();
        assert_eq!(used, case["skills_used"], "{file}");
        let tools: Vec<_> = items(&case["tools"])
            .chain(items(&case["tool_calls"]))
            .map(|tool| expected_name(text_of(tool), file, &log))
            .collect();
        assert_eq!(
            transcript
                .tool_calls()
                .map(|call| call.name.clone())
                .collect::<Vec<_>>(),
            tools,
            "{file}"
        );
    }
}

#[test]
fn every_recording_gives_its_expected_values() {
    check_recordings::<Codex>("codex", 10);
    check_recordings::<OpenCode>("opencode", 8);
    check_recordings::<Gemini>("gemini-cli", 8);
}

#[test]
fn tools_get_claude_codes_names_inputs_and_failures() {
    let codex = replay::<Codex>(include_bytes!(
        "../../../tests/recordings/codex/success_tools.jsonl"
    ))
    .1;
    assert_eq!(
        summary(codex),
        json!([
            ["Write", "/tmp/trial/repo/hello.txt", true],
            ["Bash", "cat hello.txt; exit 3", false]
        ])
    );
    let opencode = replay::<OpenCode>(include_bytes!(
        "../../../tests/recordings/opencode/openai-patch-tool-errors.jsonl"
    ))
    .1;
    assert_eq!(
        summary(opencode),
        json!([
            ["invalid", null, false],
            ["Read", "/tmp/repo/missing.py", false],
            ["Bash", "echo boom >&2; exit 3", false],
            ["Edit", null, true]
        ])
    );
    let gemini = replay::<Gemini>(include_bytes!(
        "../../../tests/recordings/gemini-cli/skill-plugin-mcp.jsonl"
    ))
    .1;
    assert_eq!(
        gemini.tool_calls().nth(3).unwrap().name,
        "mcp__demo__lookup"
    );

    // There is no recording of Cursor, so these follow its documentation.
    let events = [
        cursor_call(
            "a",
            json!({"readToolCall": {"args": {"path": "/h/.cursor/skills/s/SKILL.md"}, "result": {"success": {"content": "description: d"}}}}),
        ),
        cursor_call(
            "b",
            json!({"shellToolCall": {"args": {"command": "false"}}}),
        ),
        cursor_call(
            "b",
            json!({"id": 1, "shellToolCall": {"args": {"command": "false"}, "result": {"failure": {"exitCode": 1}}}}),
        ),
        json!({"type": "assistant", "message": {"content": [{"text": "Done."}]}}),
        json!({"type": "result", "result": "All its text. Done.", "usage": {"inputTokens": 3, "outputTokens": 4}}),
    ];
    let (log, cursor) = replay::<Cursor>(
        events
            .map(|event| format!("plain text\n{event}\n"))
            .concat()
            .as_bytes(),
    );
    assert_eq!(
        (
            log.ending,
            log.tokens.unwrap().total(),
            &*cursor.final_message
        ),
        (Some(Turn::Replied), 7, "Done.")
    );
    assert_eq!(
        summary(cursor),
        json!([["Skill", null, true], ["Bash", "false", false]])
    );
}
