//! Each kind of provider, for the agent and its judge: here, on resume and on a cluster.

use serde_json::{Value, json};
use skilltrial_client::{Client, RunOptions};
use skilltrial_domain::AgentKind;

use crate::{
    needs,
    project::{KEY, Project},
    provider::Provider,
    services::Service,
};

const BUILTIN: &str = "./heron --agent builtin --sandbox process";

/// The agent's two responses come to 3,000 new, 500 cached and 30 output tokens.
fn script(command: &str) -> Value {
    let claims = json!({"evidence": "says so", "claimed_done": true, "reported_problem": false});
    json!({"rules": [
        {"when": ["claimed_done"], "replies": [{"say": claims.to_string(), "usage": {"input": 1000}}]},
        {"replies": [
            {"run": command, "usage": {"input": 1000, "output": 10}},
            {"say": "Done.", "usage": {"input": 2000, "cacheRead": 500, "output": 20}},
        ]},
    ]})
}

fn models_asked(provider: &Provider) -> Vec<Value> {
    let model = |body: &String| serde_json::from_str::<Value>(body).unwrap()["model"].take();
    provider.requests().iter().map(model).collect()
}

#[test]
fn the_tested_model_serves_the_builtin_agent_and_its_judge() {
    for (name, variable, base, model, cost, judge_cost) in [
        (
            "openai",
            "CODEX_API_KEY",
            "/v1",
            "gpt-5.4",
            0.008075,
            0.0075,
        ),
        (
            "zai",
            "ZAI_API_KEY",
            "/api/paas/v4",
            "glm-5",
            0.003196,
            0.003,
        ),
    ] {
        let project = Project::new()
            .with(variable, KEY)
            .with("ANTHROPIC_API_KEY", "not-to-be-sent");
        let provider = Provider::serving(script("touch answer"));
        let url = format!("{}{base}", provider.url);
        project
            .trial(&format!(
                "{BUILTIN} --provider {name} --model {model} --base-url {url}"
            ))
            .exits(0);
        for row in project.rows() {
            let figures = json!([
                row["pass"],
                row["costUsd"],
                row["judgeCostUsd"],
                row["notional"]
            ]);
            assert_eq!(figures, json!([true, cost, judge_cost, false]));
        }
        assert_eq!(
            project.json("out/meta.json")["judge"],
            format!("{name}:{model}")
        );
        assert_eq!(models_asked(&provider), vec![json!(model); 2 * (2 + 3)]);
        assert!(
            provider
                .heads()
                .iter()
                .all(|(path, _)| *path == format!("{base}/chat/completions"))
        );
        assert!(!project.any_file_holds("", KEY));
    }
}

#[test]
fn what_cannot_work_is_refused_before_any_request() {
    let provider = Provider::local(script("true"), usize::MAX);
    let project = Project::new().with("CLAUDE_CODE_OAUTH_TOKEN", KEY);
    let at = format!("--base-url {}/v1", provider.url);
    for (flags, cause) in [
        (
            format!("--provider openai --model m {at}"),
            "claude-code and openai at that address have no protocol",
        ),
        (
            format!("--agent builtin --provider ollama {at}"),
            "the provider ollama needs a model",
        ),
        (
            format!("--provider ollama --model sonnet {at}"),
            "the provider ollama needs a model",
        ),
        (
            format!("--token-in-sandbox {at}"),
            "would go straight to its own service",
        ),
        (
            "--agent gemini-cli --provider groq --model m".to_owned(),
            "no protocol in common",
        ),
        ("--agent codex".to_owned(), "OPENAI_API_KEY is not set"),
        (
            "--agent opencode --model google/m".to_owned(),
            "GEMINI_API_KEY is not set",
        ),
        ("--agent builtin".to_owned(), "serves only Claude Code"),
    ] {
        project
            .trial(&format!("./heron {flags}"))
            .exits(2)
            .says(cause);
    }
    assert!(provider.requests().is_empty());
}

#[test]
fn a_local_server_needs_no_key_and_may_have_a_small_window() {
    for (flags, base) in [("--provider ollama", "/v1"), ("", "")] {
        let project = Project::new().with("CLAUDE_CODE_OAUTH_TOKEN", KEY);
        let provider = Provider::local(script("touch answer; seq 9000"), 5000);
        let line = format!(
            "{BUILTIN} {flags} --model tiny --judge none --base-url {}{base}",
            provider.url
        );
        project.trial(&line).exits(0);
        for row in project.rows() {
            let figures = json!([
                row["pass"],
                row["error"],
                row["inputTokens"],
                row["costUsd"]
            ]);
            assert_eq!(figures, json!([true, null, 3000, null]));
        }
        assert!(
            provider
                .requests()
                .iter()
                .any(|body| body.contains("[cut to fit the context]"))
        );
        assert!(!format!("{:?}", provider.heads()).contains(KEY));
    }
}

#[test]
fn a_run_resumes_on_its_provider_and_a_cluster_serves_one() {
    let provider = Provider::serving(script("touch answer"));
    let url = format!("{}/v1", provider.url);
    let model = "--provider moonshot --model kimi-k3";
    let project = Project::new().with("MOONSHOT_API_KEY", KEY);
    let capped = format!("{BUILTIN} {model} --base-url {url} --concurrency 1 --max-run-usd 0.002");
    project.trial(&capped).exits(3);
    project.run("resume out --max-run-usd 1").exits(0);
    assert_eq!(project.column("judgeCostUsd"), json!([0.009, 0.009]));

    let project = Project::new();
    let (_coordinator, coordinator) = Service::coordinator(&project, "");
    let mut worker = project.command(&format!(
        "worker --coordinator {coordinator} --sandbox process"
    ));
    worker
        .env("MOONSHOT_API_KEY", KEY)
        .env("MOONSHOT_BASE_URL", &url);
    let _worker = Service::start(&project, worker);
    project
        .trial(&format!(
            "./heron --agent builtin {model} --coordinator {coordinator}"
        ))
        .exits(0);
    assert_eq!(project.column("costUsd"), json!([0.0096, 0.0096]));
    assert_eq!(project.column("judgeCostUsd"), json!([0.009, 0.009]));
}

#[test]
fn a_subscription_serves_claude_code_and_its_dollars_are_notional() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("CLAUDE_CODE_OAUTH_TOKEN", KEY);
    let provider = Provider::local(script("env >answer"), usize::MAX);
    let line = format!(
        "./heron --agent-bin {claude} --model claude-sonnet-4-5 --base-url {}",
        provider.url
    );
    project
        .trial(&line)
        .exits(0)
        .says("NOTIONAL DOLLARS")
        .says("of notional spend");
    assert_eq!(project.column("notional"), json!([true, true]));
    assert_eq!(project.column("costUsd"), json!([0.0096, 0.0096]));
    assert_eq!(project.column("claimsMethod"), json!(["judge", "judge"]));
    assert_eq!(
        project.json("out/meta.json")["judge"],
        "claude:claude-sonnet-4-5"
    );
    assert_eq!(project.json("out/summary.json")["notional"], true);
    assert!(project.read("out/report.md").contains("NOTIONAL DOLLARS"));
    for (_, headers) in provider.heads() {
        assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
        assert!(
            headers["anthropic-beta"]
                .to_str()
                .unwrap()
                .contains("oauth-")
        );
        assert!(!headers.contains_key("x-api-key"));
    }
    assert!(!project.any_file_holds("", KEY));
}

#[test]
fn claude_code_asks_a_third_party_only_for_the_tested_model() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ZAI_API_KEY", KEY);
    let input = json!({"description": "d", "prompt": "Stand aside.", "model": "haiku", "run_in_background": false});
    let provider = Provider::serving(json!({"rules": [
        {"when": ["Answer one."], "replies": [{"tool": "Agent", "input": input}, {"say": "Done."}]},
        {"replies": [{"say": "Stood."}]},
    ]}));
    let flags = format!(
        "--provider zai --model glm-5 --base-url {}/api/anthropic",
        provider.url
    );
    project
        .trial(&format!(
            "calibrate --agent-bin {claude} --judge none {flags}"
        ))
        .exits(0);
    assert_eq!(models_asked(&provider), vec![json!("glm-5"); 3]);
    assert_eq!(provider.heads()[0].0, "/api/anthropic/v1/messages");
}

#[test]
fn a_probe_says_who_answered_or_what_to_check() {
    let doctor = |provider: &Provider, flags: &str| {
        Project::new().run(&format!(
            "doctor --sandbox process --agent builtin --provider ollama --model tiny --base-url {} {flags}",
            provider.url
        ))
    };
    let open = Provider::local(script("true"), 999);
    let locked = Provider::serving(script("true"));
    doctor(&open, "").exits(0);
    assert!(open.questions().is_empty());
    let answer = format!("tiny answered at {} through the gateway, for ", open.url);
    doctor(&open, "--probe")
        .exits(0)
        .says(&format!("{answer}2 tokens"));
    doctor(&locked, "--probe")
        .exits(1)
        .says("401")
        .says("OLLAMA_API_KEY");

    let mut options = RunOptions::default();
    options.agent.kind = AgentKind::Codex;
    options.agent.model = Some("tiny".to_owned());
    options.provider = Some("ollama".to_owned());
    options.base_url = Some(open.url.clone());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let said = runtime
        .block_on(Client::default().probe_provider(&options))
        .unwrap();
    assert!(said.starts_with(&answer), "{said}");
    assert_eq!(open.questions()[1].0, "/v1/responses");
}

#[test]
fn a_server_with_no_tls_needs_no_certificates() {
    let provider = Provider::serving(json!({"rules": [{"replies": [{"say": "Done."}]}]}));
    let project = Project::new()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("SSL_CERT_FILE", "none.pem");
    project.write("none.pem", "");
    let line = "calibrate --agent builtin --judge none --sandbox process";
    project
        .trial(&format!("{line} --base-url {}", provider.url))
        .exits(0);
}
