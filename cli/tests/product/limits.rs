//! A limit that the agent hits is graded and paid for. A provider's failure is not its fault.

use serde_json::{Value, json};
use tokio::signal::unix;

use crate::{
    needs,
    project::{KEY, Project, eventually, signal},
    provider::Provider,
};

const LOCAL: &str = "./heron --agent builtin --sandbox process";

/// A model that never stops, at two cents a turn on the default model.
fn endless() -> Value {
    json!({"rules": [{"replies": [{"run": "touch answer", "usage": {"input": 10_000}}]}]})
}

#[test]
fn a_budget_is_overshot_by_one_request_and_the_work_is_graded() {
    let project = Project::new();
    project.write("script.json", &endless().to_string());
    project
        .trial(&format!(
            "{LOCAL} --provider scripted:script.json --max-budget-usd 0.11"
        ))
        .exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        json!([row["limit"], row["costUsd"], row["pass"]]),
        json!(["budget", 0.12, true])
    );

    project
        .trial(&format!(
            "{LOCAL} --provider scripted:script.json --max-turns 2"
        ))
        .exits(0);
    assert_eq!(
        (project.column("limit"), project.column("turns")),
        (json!(["turns", "turns"]), json!([2, 2]))
    );
}

#[test]
fn claude_code_is_stopped_by_the_gateways_budget() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.write("script.json", &endless().to_string());
    let line = format!(
        "./heron --agent-bin {claude} --model claude-sonnet-4-5 --provider scripted:script.json --max-budget-usd 0.05"
    );
    project.trial(&line).exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        json!([row["limit"], row["costUsd"], row["status"], row["attempt"]]),
        json!(["budget", 0.06, "passed", 1])
    );
}

#[test]
fn an_unpriced_model_costs_an_unknown_amount_until_it_is_priced() {
    let project = Project::new();
    project.write("script.json", &endless().to_string());
    let line = format!("{LOCAL} --provider scripted:script.json --max-turns 1 --model Local-7B");
    project.trial(&line).exits(0).says("the cost is unknown");
    assert_eq!(
        (
            project.column("costUsd"),
            &project.json("out/meta.json")["spentUsd"]
        ),
        (json!([null, null]), &Value::Null)
    );

    project.write(
        "config/prices.yaml",
        "\u{feff}models:\r\n  local-7b: {input: 2, output: 1}\r\n",
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("costUsd"), json!([0.02, 0.02]));
}

#[test]
fn a_bad_key_stops_the_run_at_once() {
    let project = Project::new().with("ANTHROPIC_API_KEY", "a-key-that-is-wrong");
    let provider = Provider::serving(endless());
    let ran = project.trial(&format!(
        "{LOCAL} --base-url {} --trials 20 --concurrency 1",
        provider.url
    ));
    ran.exits(2)
        .says("the provider answered 401: invalid x-api-key");
    assert_eq!(
        (provider.questions().len(), provider.requests().len()),
        (1, 0)
    );
    assert!(!project.path("out").exists());
}

#[test]
fn a_timed_out_agents_spend_counts_and_it_makes_no_later_request() {
    if !needs::docker() {
        return;
    }
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.task("one", "timeoutSec: 5\n");
    // It ignores polite signals, and would call again the moment that the hidden tests appear.
    project.write(
        "tasks/one/hidden/test.sh",
        "sleep 1; test -f answer && echo 'ok - answered'\n",
    );
    project.write("tasks/one/repo/agent.py", r#"
import json, os, signal, time, urllib.request
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)
def call(text):
    body = json.dumps({"model": "claude-sonnet-4-5", "system": text}).encode()
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
    return urllib.request.urlopen(urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers)).read()
if b"scripted model changed nothing" not in call("early"):
    os.fork() and os.wait() or os.setsid()
    while not os.path.exists(".skillarena-hidden"):
        time.sleep(0.01)
    call("late")
"#);
    let provider = Provider::serving(endless());
    project
        .trial(&format!(
            "./heron --agent-command 'python3 agent.py' --base-url {}",
            provider.url
        ))
        .exits(0);
    assert_eq!(
        (project.column("limit"), project.column("costUsd")),
        (json!(["time", "time"]), json!([0.03, 0.03]))
    );
    assert!(
        provider.requests().len() == 2
            && provider
                .requests()
                .iter()
                .all(|body| body.contains("early"))
    );
}

#[test]
fn running_out_of_memory_is_the_agents_own_doing() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project
        .trial("./heron --memory-mb 64 --agent-command \"python3 -c 'b\\\"x\\\" * 2**30'\"")
        .exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        json!([row["limit"], row["status"], row["attempt"]]),
        json!(["memory", "failed", 1])
    );
}

#[test]
fn output_past_the_cap_is_cut_and_marked() {
    let project = Project::new();
    let flood = "'[ -z \"$SKILLTRIAL_SKILL_DIR\" ] || head -c 12000000 /dev/zero; touch answer'";
    project
        .trial(&format!(
            "./heron --sandbox process --agent-command {flood}"
        ))
        .exits(0);
    assert_eq!(
        (project.column("transcriptCut"), project.column("pass")),
        (json!([false, true]), json!([true, true]))
    );
}

#[test]
fn a_paid_run_has_a_cap_unless_it_is_lifted() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let dear =
        json!({"rules": [{"replies": [{"run": "touch answer", "usage": {"input": 2_000_000}}]}]});
    let provider = Provider::serving(dear);
    let line = format!(
        "{LOCAL} --judge none --max-turns 4 --concurrency 1 --base-url {}",
        provider.url
    );
    project
        .trial(&line)
        .exits(3)
        .says("the run stops at $10.00");
    assert_eq!(provider.requests().len(), 3, "at $4 each");

    project
        .trial(&format!("{line} --max-run-usd none"))
        .exits(0);
    assert_eq!(project.column("costUsd"), json!([16.0, 16.0]));
}

#[test]
fn a_closed_terminal_stops_a_run_cleanly_and_what_was_in_flight_is_metered() {
    // Under `nohup` the run would inherit an ignored signal. It does not inherit a handler.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _handler = runtime.block_on(async { unix::signal(unix::SignalKind::hangup()).unwrap() });
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let slow = json!({"run": "sleep 600", "delayMs": 1500, "usage": {"input": 500_000}});
    let provider = Provider::serving(json!({"rules": [{"replies": [slow]}]}));
    let line = format!(
        "{LOCAL} --judge none --concurrency 1 --base-url {}",
        provider.url
    );
    let mut run = project.spawn(&project.trial_line(&line));
    eventually("the agent asks", || provider.requests().len() == 1);
    signal(&run, "HUP");
    assert_eq!(run.wait().unwrap().code(), Some(3));
    let spent = project.json("out/meta.json")["spentUsd"].as_f64().unwrap();
    assert!((spent - 1.0).abs() < 1e-5, "{spent}");
}
