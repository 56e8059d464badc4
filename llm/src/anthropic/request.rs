//! Reads a request on its way to the model.

use serde_json::Value;
use skilltrial_domain::{json::items, text::squash};

/// The versioned tool types that the client runs. Any other runs on the provider's servers.
const CLIENT_TOOLS: [&str; 5] = ["custom", "bash_", "text_editor_", "computer_", "memory_"];

/// A parsed Messages request.
#[derive(Debug)]
pub struct MessagesRequest(Value);

impl MessagesRequest {
    /// Parses a request's body.
    pub fn parse(body: &[u8]) -> Result<Self, String> {
        let request: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        match request["model"].is_string() {
            true => Ok(Self(request)),
            false => Err("the request names no model".to_owned()),
        }
    }

    /// The model that it asks for.
    pub fn model(&self) -> &str {
        self.0["model"].as_str().unwrap_or_default()
    }

    /// The model, with each option that changes its price: `MODEL:fast`, `MODEL:us`.
    pub fn billed_model(&self) -> String {
        let options = [("speed", "standard"), ("inference_geo", "global")];
        let chosen = options
            .iter()
            .filter_map(|(key, usual)| self.0[key].as_str().filter(|value| value != usual));
        chosen.fold(self.model().to_owned(), |model, option| format!("{model}:{option}"))
    }

    /// Whether it asks for server-sent events.
    pub fn is_streamed(&self) -> bool {
        self.0["stream"] == true
    }

    /// The most output that it allows. With no limit given, the most that any model writes.
    pub fn max_tokens(&self) -> u64 {
        self.0["max_tokens"].as_u64().unwrap_or(128_000)
    }

    /// How many turns the model has already taken in this conversation.
    pub fn turns_taken(&self) -> usize {
        items(&self.0["messages"]).filter(|message| message["role"] == "assistant").count()
    }

    /// The first thing in it that would have the provider reach the network for the sandbox.
    pub fn server_side_feature(&self) -> Option<&str> {
        let kinds = items(&self.0["tools"]).filter_map(|tool| tool["type"].as_str());
        // Tool search only looks through the request's own tools.
        let mut reaching = kinds.filter(|kind| !kind.starts_with("tool_search_"));
        let tool = reaching.find(|kind| !CLIENT_TOOLS.iter().any(|known| kind.starts_with(known)));
        tool.or_else(|| items(&self.0["mcp_servers"]).next().map(|_| "mcp_servers"))
            .or_else(|| has_url_source(&self.0["messages"]).then_some("a URL source"))
    }

    /// All the text that the model would read, with white space [squashed](squash).
    pub fn text(&self) -> String {
        let mut text = String::new();
        for part in ["system", "tools", "messages"] {
            gather_strings(&self.0[part], &mut text);
        }
        squash(&text)
    }
}

/// Follows only `content` and `source`: a tool's own input may use any keys that it likes.
fn has_url_source(blocks: &Value) -> bool {
    items(blocks).any(|block| {
        block["source"]["type"] == "url"
            || has_url_source(&block["content"])
            || has_url_source(&block["source"]["content"])
    })
}

/// The parser's limit on nesting bounds this recursion.
fn gather_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, " "]),
        Value::Array(values) => values.iter().for_each(|value| gather_strings(value, text)),
        Value::Object(fields) => fields.values().for_each(|value| gather_strings(value, text)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn feature(mut request: Value) -> Option<String> {
        request["model"] = "m".into();
        MessagesRequest(request).server_side_feature().map(str::to_owned)
    }

    #[test]
    fn every_way_to_the_web_is_seen() {
        let tools = json!({"tools": [{"name": "Bash"}, {"type": "web_search_20250305"}]});
        assert_eq!(feature(tools).unwrap(), "web_search_20250305");
        assert_eq!(feature(json!({"mcp_servers": [{}]})).unwrap(), "mcp_servers");
        let image = json!({"type": "image", "source": {"type": "url"}});
        let nested = json!({"messages": [{"content": [{"content": [image]}]}]});
        assert_eq!(feature(nested).unwrap(), "a URL source");
    }

    #[test]
    fn the_agents_own_tools_are_not() {
        let call = json!({"type": "tool_use", "input": {"source": {"type": "url"}}});
        let tools = json!([{"type": "custom"}, {"type": "bash_20250124"}]);
        assert_eq!(feature(json!({"tools": tools, "messages": [{"content": [call]}]})), None);
    }
}
