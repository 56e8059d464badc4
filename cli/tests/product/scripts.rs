//! What a scripted model needs to play the agents that write, review and rewrite.

use serde_json::{Value, json};

use crate::{
    project::{KEY, Project, quoted},
    provider::Provider,
};

pub fn is_opening(request: &str) -> bool {
    !request.contains(r#""role":"assistant""#)
}

pub fn project() -> Project {
    Project::new().with("ANTHROPIC_API_KEY", KEY)
}

pub fn models(provider: &Provider) -> String {
    format!("--base-url {} --model claude-sonnet-5-5", provider.url)
}

pub fn run(command: &str) -> Value {
    json!({"run": command})
}

/// A command that writes those files.
pub fn writing(files: &[(&str, &str)]) -> String {
    let write = |(path, text): &(&str, &str)| {
        format!(
            "mkdir -p \"$(dirname {path})\" && printf %s {} >{path}",
            quoted(text)
        )
    };
    Vec::from_iter(files.iter().map(write)).join(" && ")
}

pub fn replying(reply: &Value) -> String {
    writing(&[("reply.json", &reply.to_string())])
}

pub fn say(text: &str) -> Value {
    json!({"say": text})
}

pub fn replies<const N: usize>(replies: [Value; N]) -> Value {
    json!({"rules": [{"replies": Value::from_iter(replies)}]})
}

/// A session that leaves that reply.
pub fn answering(reply: &Value) -> Value {
    replies([run(&replying(reply)), say("Done.")])
}
