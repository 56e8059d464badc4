//! The account that the user's own Claude Code or Codex is set up with.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::json;

use crate::{
    needs,
    project::{KEY, Project, mock},
    provider::Provider,
};

const BUILTIN: &str = "./heron --agent builtin --sandbox process --judge none";

/// The end of every secret that the mock of the clouds takes.
const SECRET: &str = "that-no-sandbox-may-see";

fn solving() -> Provider {
    let usage = json!({"input": 1000, "output": 100, "cacheRead": 2000, "cacheWrite": 400});
    let replies = json!([{"run": "env >answer", "usage": usage}, {"say": "Done.", "usage": usage}]);
    Provider::serving(json!({"rules": [{"replies": replies}]}))
}

/// A project whose user has settings in `home/`.
fn with_settings() -> Project {
    let project = Project::new();
    let home = project.path("home").display().to_string();
    project
        .with("SKILLTRIAL_IGNORE_AGENT_SETTINGS", "")
        .with("CLAUDE_CONFIG_DIR", &home)
        .with("CODEX_HOME", &home)
}

fn sent(provider: &Provider, header: &str) -> Vec<String> {
    let heads = provider.heads().into_iter().chain(provider.questions());
    let values =
        heads.filter_map(|(_, headers)| Some(headers.get(header)?.to_str().ok()?.to_owned()));
    let mut values = Vec::from_iter(values);
    values.dedup();
    values
}

struct Cloud {
    url: String,
    process: Child,
}

impl Cloud {
    fn before(provider: &Provider) -> Self {
        let mut command = Command::new(mock("cloud.py"));
        command.args([&provider.url, KEY]).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut port = String::new();
        let mut printed = BufReader::new(process.stdout.take().unwrap());
        printed.read_line(&mut port).unwrap();
        Self {
            url: format!("http://127.0.0.1:{}", port.trim()),
            process,
        }
    }

    /// A user of Bedrock whose profile is named in Claude Code's settings.
    fn bedrock_user(&self, secret: &str) -> Project {
        let project = with_settings();
        project.write("home/aws-config", "[profile work]\nregion = eu-west-1\n");
        project.write(
            "home/aws-keys",
            &format!(
                "[work]\naws_access_key_id = AKIDEXAMPLE\naws_secret_access_key = {secret}\n\
                 aws_session_token = aws-session-{SECRET}\n"
            ),
        );
        let env = json!({
            "CLAUDE_CODE_USE_BEDROCK": 1,
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "ANTHROPIC_DEFAULT_SONNET_MODEL": "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "AWS_PROFILE": "work",
            "AWS_CONFIG_FILE": project.path("home/aws-config"),
            "AWS_SHARED_CREDENTIALS_FILE": project.path("home/aws-keys"),
            "AWS_EC2_METADATA_DISABLED": "true",
        });
        project.write("home/settings.json", &json!({"env": env}).to_string());
        project
    }

    fn vertex_user(&self, refresh_token: &str) -> Project {
        let project = Project::new();
        let login = json!({
            "type": "authorized_user",
            "client_id": "client",
            "client_secret": "secret",
            "refresh_token": refresh_token,
            "token_uri": format!("{}/token", self.url),
        });
        project.write("google.json", &login.to_string());
        let file = project.path("google.json").display().to_string();
        project
            .with("CLAUDE_CODE_USE_VERTEX", "1")
            .with("ANTHROPIC_VERTEX_BASE_URL", &format!("{}/v1", self.url))
            .with("ANTHROPIC_VERTEX_PROJECT_ID", "orchard")
            .with("CLOUD_ML_REGION", "global")
            .with("GOOGLE_APPLICATION_CREDENTIALS", &file)
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn assert_solved_for(project: &Project, dollars: f64) {
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(project.column("costUsd"), json!([dollars, dollars]));
    assert!(!project.any_file_holds("out", SECRET));
}

#[test]
fn claude_code_runs_through_bedrock_on_the_pinned_model_at_the_regional_price() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let provider = solving();
    let cloud = Cloud::before(&provider);
    let project = cloud.bedrock_user(&format!("aws-secret-{SECRET}"));
    let line = format!("./heron --agent-bin {claude} --model sonnet --judge none --max-run-usd 5");
    project
        .trial(&line)
        .exits(0)
        .says("Amazon Bedrock in eu-west-1, through the AWS profile work");
    // Two replies at $3, $15, $0.30 and $3.75 a million, and a tenth more.
    assert_solved_for(&project, 0.01452);
}

#[test]
fn claude_code_runs_through_vertex_at_the_list_price() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let provider = solving();
    let cloud = Cloud::before(&provider);
    let project = cloud.vertex_user(&format!("google-refresh-{SECRET}"));
    let line = format!("./heron --agent-bin {claude} --model claude-sonnet-4-5 --judge none");
    project.trial(&line).exits(0);
    assert_solved_for(&project, 0.0132);
}

#[test]
fn a_clouds_own_id_is_sent_as_it_is_and_a_named_profile_wins_over_stray_keys() {
    let provider = solving();
    let cloud = Cloud::before(&provider);
    let project = cloud
        .bedrock_user(&format!("aws-secret-{SECRET}"))
        .with("AWS_ACCESS_KEY_ID", "AKIDOTHER")
        .with("AWS_SECRET_ACCESS_KEY", "of-another-account");
    for (geography, dollars) in [("eu", 0.01452), ("global", 0.0132)] {
        let model = format!("{geography}.anthropic.claude-sonnet-4-5-20250929-v1:0");
        project
            .trial(&format!("{BUILTIN} --model {model}"))
            .exits(0);
        assert_solved_for(&project, dollars);
    }
}

#[test]
fn a_cloud_that_refuses_the_login_stops_the_run_and_no_secret_is_quoted() {
    let provider = solving();
    let cloud = Cloud::before(&provider);
    for (project, cause) in [
        (
            cloud.bedrock_user("a-wrong-secret"),
            "signature does not match",
        ),
        (cloud.vertex_user("revoked"), "gave no token"),
    ] {
        let ran = project.trial(BUILTIN).exits(2).says(cause);
        assert!(!ran.stderr.contains(SECRET), "{}", ran.stderr);
    }
    assert!(provider.requests().is_empty());
}

#[test]
fn the_usual_judge_is_one_that_the_account_has() {
    let provider = solving();
    let cloud = Cloud::before(&provider);
    let project = cloud.bedrock_user(&format!("aws-secret-{SECRET}"));
    project
        .trial("./heron --agent builtin --sandbox process")
        .exits(0);
    let judge = &project.json("out/meta.json")["judge"];
    assert_eq!(judge, "anthropic:claude-haiku-5-5");
}

#[test]
fn a_gateways_token_and_headers_are_sent() {
    let provider = solving();
    let project = Project::new()
        .with("ANTHROPIC_AUTH_TOKEN", KEY)
        .with("ANTHROPIC_API_KEY", "sk-a-personal-key")
        .with("ANTHROPIC_BASE_URL", &provider.url)
        .with(
            "ANTHROPIC_CUSTOM_HEADERS",
            "x-team: orchard\r\nX-Cost-Centre:42\n",
        );
    project.trial(BUILTIN).exits(0);
    assert_eq!(sent(&provider, "authorization"), [format!("Bearer {KEY}")]);
    assert_eq!(sent(&provider, "x-team"), ["orchard"]);
    assert_eq!(sent(&provider, "x-cost-centre"), ["42"]);
    assert!(sent(&provider, "x-api-key").is_empty());
    project
        .run("doctor --agent builtin --sandbox process")
        .says("paid by the account of ANTHROPIC_AUTH_TOKEN");
}

#[test]
fn a_helpers_key_is_fetched_once_and_again_when_it_is_refused() {
    let provider = solving();
    let project = with_settings();
    let calls = project.path("calls");
    let helper =
        format!("echo >>{calls:?}; [ $(wc -l <{calls:?}) = 1 ] && echo stale || echo {KEY}");
    let settings = json!({"apiKeyHelper": helper, "env": {"ANTHROPIC_BASE_URL": provider.url}});
    project.write("home/settings.json", &settings.to_string());
    project.trial(BUILTIN).exits(0);
    assert_solved_for(&project, 0.0084);
    assert_eq!(project.lines_in("calls"), 2);
}

#[test]
fn a_credential_goes_only_to_the_address_that_it_was_set_up_for() {
    let company = solving();
    let other = Provider::local(
        json!({"rules": [{"replies": [{"run": "touch answer"}, {"say": "Done."}]}]}),
        usize::MAX,
    );
    let project = with_settings();
    let env = json!({"ANTHROPIC_BASE_URL": company.url, "ANTHROPIC_AUTH_TOKEN": KEY});
    project.write("home/settings.json", &json!({"env": env}).to_string());
    project
        .trial(&format!("{BUILTIN} --base-url {}", other.url))
        .exits(0);
    assert!(sent(&other, "authorization").is_empty() && company.heads().is_empty());

    let project = project.with("ANTHROPIC_API_KEY", "sk-a-personal-key");
    let ran = project.run("doctor --agent builtin --sandbox process --json");
    let checks = ran.json()["checks"].to_string();
    assert!(checks.contains("api.anthropic.com") && !checks.contains(&company.url));
    assert!(checks.contains("not by the account in your agent's settings"));
}

#[test]
fn a_resume_does_not_send_another_key_to_an_accounts_address() {
    let company = solving();
    let project = with_settings();
    let env = json!({"ANTHROPIC_BASE_URL": company.url, "ANTHROPIC_AUTH_TOKEN": KEY});
    project.write("home/settings.json", &json!({"env": env}).to_string());
    project.trial(BUILTIN).exits(0);
    project.run("resume out --trials 2").exits(0);
    let project = project.with("ANTHROPIC_API_KEY", "sk-a-personal-key");
    project.run("resume out --trials 3").exits(2);
    assert!(sent(&company, "x-api-key").is_empty());
}

#[test]
fn foundry_gets_the_token_of_az_login() {
    let provider = solving();
    let project = Project::new();
    let token = json!({"accessToken": KEY, "expires_on": 4_000_000_000_u64, "tokenType": "Bearer"});
    project.write("bin/az", &format!("#!/bin/sh\necho '{token}'\n"));
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let project = project
        .with("PATH", &path)
        .with("CLAUDE_CODE_USE_FOUNDRY", "true")
        .with(
            "ANTHROPIC_FOUNDRY_BASE_URL",
            &format!("{}/anthropic/", provider.url),
        );
    project.trial(BUILTIN).exits(0);
    assert_solved_for(&project, 0.0084);
    assert_eq!(provider.heads()[0].0, "/anthropic/v1/messages");
}

#[test]
fn codex_runs_on_the_provider_and_model_of_its_own_settings() {
    let Some(codex) = needs::codex() else {
        return;
    };
    let provider = solving();
    let project = with_settings().with("AZURE_OPENAI_API_KEY", KEY);
    let config = format!(
        "model = 'gpt-5.4-mini'\nmodel_provider = 'azure'\n[model_providers.azure]\nname = 'Azure'\n\
         base_url = '{}/openai/v1'\nenv_key = 'AZURE_OPENAI_API_KEY'\nwire_api = 'responses'\n\
         http_headers = {{ x-team = 'orchard' }}\n",
        provider.url
    );
    project.write("home/config.toml", &config);
    project
        .trial(&format!("./heron --agent codex --agent-bin {codex}"))
        .exits(0);
    assert_eq!(project.column("model"), json!(vec!["gpt-5.4-mini"; 2]));
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(sent(&provider, "x-team"), ["orchard"]);
    let mut heads = provider.heads().into_iter().chain(provider.questions());
    assert!(heads.all(|(path, _)| path == "/openai/v1/responses"));
    assert!(!project.any_file_holds("out", KEY));
}

#[test]
fn a_flawed_set_up_is_named_and_no_other_account_pays() {
    let project = with_settings();
    project.write("home/settings.json", "{\"env\": {},}");
    project
        .trial(BUILTIN)
        .exits(2)
        .says("settings.json: is not JSON");

    let project = Project::new()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("CLAUDE_CODE_USE_VERTEX", "1");
    let ran = project.run("doctor --agent builtin --sandbox process");
    ran.exits(1).says("ANTHROPIC_VERTEX_PROJECT_ID is not set");
}
