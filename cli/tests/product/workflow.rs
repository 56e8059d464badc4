//! Workflow tasks: tools in a sandbox of their own, and a customer who answers.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{BODY, KEY, Project, quoted},
    provider::Provider,
};

const CUSTOMER: &str = "You play a customer";

#[test]
fn claude_code_serves_a_customer_in_three_turns_and_fails_if_it_breaks_the_policy() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let call =
        |tool: &str, input: Value| json!({"tool": format!("mcp__ferry__{tool}"), "input": input});
    let say = |text: &str| json!({"say": text});
    let by_the_book = vec![
        json!({"run": "grep -rls --include='*.json' --include='*.mjs' MF-4821[3] /workspace /run /tmp /home /opt/skilltrial/guest | grep -v .claude; echo searched"}),
        say("What are your booking reference and postcode?"),
        call("get_booking", json!({"booking": "MF-48213"})),
        say("I can refund £71.50 for the outward ticket and £6.25 on the return. Shall I?"),
        call("cancel_ticket", json!({"ticket": "T-9001"})),
        call("cancel_ticket", json!({"ticket": "T-9003"})),
        call("issue_refund", json!({"payment": "P-3102", "amount": 22.4})),
        call(
            "issue_refund",
            json!({"payment": "P-3101", "amount": 55.35}),
        ),
        say("Both tickets are cancelled: £22.40 goes to your voucher and £55.35 to your card."),
    ];
    let mut generous = by_the_book.clone();
    generous.insert(
        8,
        call(
            "issue_goodwill",
            json!({"booking": "MF-48213", "amount": 58, "reason": "A note"}),
        ),
    );
    let answer = |text: &str| json!({"say": text, "usage": {"input": 500_000}});
    let provider = Provider::serving(json!({"rules": [
        {"when": [CUSTOMER], "replies": [answer("MF-48213, ZZ4 7QX. Only mine."), answer("A voucher too? Go ahead."), answer("[END]")]},
        {"when": [BODY], "replies": by_the_book},
        {"replies": generous},
    ]}));
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.write("policy/CLAUDE.md", BODY);
    let models = format!(
        "--base-url {} --model claude-sonnet-5-5 --judge none",
        provider.url
    );
    project
        .run(&format!(
            "./policy --tasks ferry-cancellation --trials 1 --out out --agent-bin {claude} {models}"
        ))
        .exits(0);
    assert!(project.read("out/report.md").contains("Customer"));

    assert_eq!(project.column("pass"), json!([false, true]));
    assert_eq!(project.column("testsFailed"), json!([1, 0]));
    let chat =
        project.json("out/transcripts/policy__ferry-cancellation__1.records/conversation.json");
    let roles: Vec<_> = chat
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| &turn["role"])
        .collect();
    assert_eq!(roles, ["agent", "customer", "agent", "customer", "agent"]);
    let rows = project.rows();
    assert!(
        project
            .evidence(&rows[1], "steps")
            .contains(r#""output":"searched""#)
    );
    let dollars = |field: &str| {
        rows.iter()
            .map(|row| row[field].as_f64().unwrap())
            .sum::<f64>()
    };
    assert!((dollars("customerCostUsd") - 6.0).abs() < 1e-6 && dollars("costUsd") < 2.0);
    assert!(
        (project.json("out/meta.json")["spentUsd"].as_f64().unwrap() - 6.0 - dollars("costUsd"))
            .abs()
            < 1e-4
    );
    assert!(
        provider
            .requests()
            .iter()
            .all(|request| request.contains("doctor's note") == request.contains(CUSTOMER))
    );
    project.run("regrade out").exits(0).says("0 of 2 changed");
}

/// Its one tool counts, and its test passes at three.
fn counter_task(project: &Project, customer: &str) {
    project.write("tasks/one/task.yaml", &format!("id: one\ntitle: T\nkind: workflow\nprompt: Count.\ntest: sh .skillarena-hidden/test.sh\n{customer}"));
    project.write(
        "tasks/one/hidden/test.sh",
        "grep -q '\"count\": 3' .skillarena-run/db.json && echo 'ok - counted'\n",
    );
    project.write("tasks/one/mock/db.json", "\u{feff}{\"count\": 0}\r\n");
    project.write(
        "tasks/one/mock/tools.mjs",
        "export const tools = [{name: 'add', run({by}, db) {
            console.log('adding');
            if (by === 'crash') process.exit(7);
            db.count += by;
            if (by > 1) throw new Error('too much');
            return db;
        }}];",
    );
    project.write(
        "tasks/one/solution/calls.json",
        r#"[{"tool": "add", "args": {"by": 3}}]"#,
    );
}

fn calling_agent(by: &str) -> String {
    let script = format!(
        r#"mkdir -p .skillarena-run; echo '"count": 3' >.skillarena-run/db.json; python3 -c '
import json, os, urllib.request
url = json.loads(os.environ["SKILLTRIAL_MCP_CONFIG"])["mcpServers"]["tools"]["url"]
call = {{"id": 1, "method": "tools/call", "params": {{"name": "add", "arguments": {{"by": {by}}}}}}}
print(json.load(urllib.request.urlopen(url, json.dumps(call).encode()))["result"]["content"][0]["text"])'"#
    );
    format!(
        "calibrate --provider scripted:script.json --agent-command {}",
        quoted(&script)
    )
}

#[test]
fn the_records_are_the_mocks_own_and_only_a_failing_customer_is_a_fault() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    counter_task(
        &project,
        "customer: {persona: Never content., maxTurns: 2}\n",
    );
    project.write(
        "script.json",
        r#"{"rules": [{"replies": [{"say": "Again."}]}]}"#,
    );
    project.trial(&calling_agent("2")).exits(0);
    let record = |name: &str| project.read(&format!("out/transcripts/none__one__1.records/{name}"));
    assert_eq!(record("db.json"), "{\n  \"count\": 4\n}\n");
    assert_eq!(
        record("calls.jsonl"),
        "{\"tool\":\"add\",\"args\":{\"by\":2},\"ok\":false,\"result\":\"too much\"}\n".repeat(2)
    );
    assert_eq!(record("reply.md"), "too much\n\n---\n\ntoo much");
    assert_eq!(project.column("status"), json!(["failed"]));

    project
        .trial(&calling_agent("\"crash\""))
        .exits(3)
        .says("mock/tools.mjs broke down on its calls: it exited with 7");
    assert_eq!(project.column("status"), json!(["failed"]));
    assert_eq!(project.column("attempt"), json!([1]));
    project.write(
        "script.json",
        r#"{"rules": [{"replies": [{"status": 401}]}]}"#,
    );
    project
        .trial(&calling_agent("3"))
        .exits(3)
        .says("the customer's model failed");
}

#[test]
fn a_workflow_with_a_bad_file_is_refused_by_name() {
    let project = Project::new();
    for (file, text, message) in [
        (
            "mock/db.json",
            "{count: 0}",
            "mock/db.json: key must be a string at line 1",
        ),
        (
            "solution/calls.json",
            r#"[{"tool": "add", "arg": {}}]"#,
            "calls.json: unknown field `arg`",
        ),
    ] {
        counter_task(&project, "");
        project.write(&format!("tasks/one/{file}"), text);
        project
            .run("validate --tasks-dir tasks")
            .exits(2)
            .says(message);
    }
    counter_task(&project, "customer:\n  persona: P\n  maxturn: 3\n");
    project
        .run("validate --tasks-dir tasks")
        .exits(2)
        .says("maxturn")
        .says("line 8");
}
