//! A workflow's tools, its customer, and the records that its tests read.

mod customer;
mod tools;

pub(crate) use customer::Customer;
use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
pub(crate) use tools::{LiveTools, ToolsDidNotStart, ToolsError};

/// `chat` has the agent's replies and the customer's answers, in turn.
pub(crate) async fn records(tools: &LiveTools, chat: &[String]) -> Result<Tree, ToolsError> {
    let (db, calls) = tools.finish().await?;
    let replies: Vec<_> = chat.iter().step_by(2).map(String::as_str).collect();
    let roles = ["agent", "customer"].into_iter().cycle();
    let conversation: Value = roles
        .zip(chat)
        .map(|(role, text)| json!({"role": role, "text": text}))
        .collect();
    Ok(Tree::from_iter([
        ("db.json", Node::file(db)),
        ("calls.jsonl", Node::file(calls)),
        ("reply.md", Node::file(replies.join("\n\n---\n\n"))),
        (
            "conversation.json",
            Node::file(format!("{conversation:#}\n")),
        ),
    ]))
}
