//! `comment`, against a mock of GitHub's API.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::{Value, json};

use crate::{loopback::Server, project::Project};

const THREAD: &str = "/repos/o/r/issues/7/comments";

/// The token `bot` is a workflow's, `fork` may only read, and any other is a user's of that name.
struct GitHub {
    server: Server,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl GitHub {
    fn start() -> Self {
        let comments = Arc::<Mutex<Vec<Value>>>::default();
        let stored = comments.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let token = &headers["authorization"].to_str().unwrap()["Bearer ".len()..];
            let sent = serde_json::from_str::<Value>(&body).unwrap_or_default();
            let (status, answer) = answer(
                &mut stored.lock().unwrap(),
                token,
                &method,
                &uri,
                &sent["body"],
            );
            (StatusCode::from_u16(status).unwrap(), answer.to_string())
        };
        Self {
            server: Server::of(Router::new().fallback(answer)),
            comments,
        }
    }

    fn project(&self, token: &str, tasks: usize, new_passes: bool) -> Project {
        let project = Project::new()
            .with("GITHUB_API_URL", &self.server.url)
            .with("GITHUB_TOKEN", token)
            .with("GITHUB_REPOSITORY", "o/r")
            .with("GITHUB_EVENT_PATH", "event.json");
        project.write(
            "event.json",
            r#"{"pull_request": {"number": 7, "head": {"sha": "c0ffee"}}}"#,
        );
        let block = |task| {
            [("none", false), ("old", true), ("new", new_passes)].map(|(skill, pass)| {
                format!("{}\n", json!({"skill": skill, "task": format!("task-{task}"), "trial": 1, "pass": pass}))
            })
        };
        project.write(
            "results.jsonl",
            &(0..tasks).flat_map(block).collect::<String>(),
        );
        project
    }
}

fn answer(
    comments: &mut Vec<Value>,
    token: &str,
    method: &Method,
    uri: &Uri,
    body: &Value,
) -> (u16, Value) {
    let is_workflow = ["bot", "fork"].contains(&token);
    let user = json!({"login": token, "type": if is_workflow { "Bot" } else { "User" }});
    let last_number = |text: &str| {
        text.rsplit(['/', '='])
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    match (method.as_str(), uri.path()) {
        ("GET", "/user") if !is_workflow => (200, user),
        ("GET", THREAD) => {
            let page = comments
                .chunks(100)
                .nth(last_number(uri.query().unwrap()) - 1);
            (200, json!(page.unwrap_or_default()))
        }
        _ if token == "fork" || method == Method::GET => {
            (403, json!({"message": format!("not for {token}")}))
        }
        _ if body.as_str().unwrap().chars().count() > 65_536 => {
            (422, json!({"message": "too long"}))
        }
        ("POST", THREAD) => {
            let id = comments.len();
            comments.push(json!({"id": id, "body": body, "user": user, "html_url": format!("https://x/{id}")}));
            (201, comments[id].clone())
        }
        ("PATCH", path) if path.starts_with("/repos/o/r/issues/comments/") => {
            comments[last_number(path)]["body"] = body.clone();
            (200, comments[last_number(path)].clone())
        }
        _ => (404, json!({"message": "Not Found"})),
    }
}

const COMMENT: &str = "comment results.jsonl --base old --fail-on-regression --json";

#[test]
fn a_second_comment_edits_the_first_and_nobody_elses() {
    let github = GitHub::start();
    let first = github
        .project("stranger", 8, true)
        .run(COMMENT)
        .exits(0)
        .json();
    assert!(
        first["body"]
            .as_str()
            .unwrap()
            .contains("### skilltrial: new at c0ffee\n")
    );
    let strangers = github.comments.lock().unwrap()[0].clone();
    github
        .comments
        .lock()
        .unwrap()
        .resize(150, strangers.clone());

    for (token, id) in [("bot", 150), ("maintainer", 151)] {
        let outcome = |project: Project, code| {
            let posted = project.run(COMMENT).exits(code).json();
            assert_eq!(posted["url"], format!("https://x/{id}"));
            assert_eq!(github.comments.lock().unwrap()[id]["body"], posted["body"]);
            posted["action"].clone()
        };
        assert_eq!(outcome(github.project(token, 8, true), 0), "created");
        assert_eq!(outcome(github.project(token, 8, true), 0), "unchanged");
        assert_eq!(outcome(github.project(token, 5000, false), 1), "updated");
    }
    let keyed = github
        .project("bot", 8, true)
        .run(&format!("{COMMENT} --key other"))
        .exits(0)
        .json();
    assert_eq!([&first["action"], &keyed["action"]], ["created", "created"]);
    assert_eq!(github.comments.lock().unwrap()[0], strangers);
}

#[test]
fn a_failure_to_post_leaves_the_exit_code_alone() {
    let github = GitHub::start();
    for (token, reason) in [
        ("fork", "403 (not for [token])"),
        ("", "neither GITHUB_TOKEN nor GH_TOKEN"),
    ] {
        for (new_passes, code) in [(true, 0), (false, 1)] {
            let ran = github
                .project(token, 8, new_passes)
                .run(COMMENT)
                .exits(code)
                .says(reason);
            assert_eq!(
                [&ran.json()["action"], &ran.json()["regression"]],
                [&json!("not-posted"), &json!(!new_passes)]
            );
        }
    }
    assert!(github.comments.lock().unwrap().is_empty());
}

#[test]
fn a_comment_that_makes_no_sense_is_refused() {
    let github = GitHub::start();
    let project = github.project("bot", 8, true);
    project
        .run("comment results.jsonl --base older")
        .exits(2)
        .says("choose from none, new, old");
    project
        .run("comment results.jsonl --base old --skill old")
        .exits(2)
        .says("--skill");
    project
        .run("comment results.jsonl --base none")
        .exits(2)
        .says("is the baseline");
    project
        .run("comment results.jsonl --repo o/..")
        .exits(2)
        .says("--repo OWNER/NAME");
    project.write("event.json", r#"{"issue": {"number": 7}}"#);
    project
        .run("comment results.jsonl")
        .exits(2)
        .says("--pr NUMBER");
    project
        .run("comment results.jsonl --dry-run")
        .exits(0)
        .says("**Against no skill:** new helps");
    assert!(github.comments.lock().unwrap().is_empty());
}
