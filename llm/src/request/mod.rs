//! Reads a request on its way to the model.

#[cfg(test)]
mod tests;

use serde_json::Value;
use skilltrial_domain::{
    Protocol,
    json::items,
    text::{clip, squash},
};

use crate::{anthropic, gemini, openai};

/// Fields that have a provider search, run code, choose another model, work on after the response,
/// or keep or use state of the key's account.
const SERVER_SIDE_FIELDS: [&str; 14] = [
    "mcp_servers",
    "container",
    "billing_policy",
    "background",
    "store",
    "previous_response_id",
    "conversation",
    "prompt",
    "web_search_options",
    "search_parameters",
    "enable_search",
    "plugins",
    "preset",
    "models",
];

/// Parts of the names of models that search the web unasked.
const SEARCHING_MODELS: [&str; 6] = [
    ":online",
    "-search",
    "deep-research",
    "groq/compound",
    "perplexity/",
    "@preset/",
];

/// The fields that the model reads, over all protocols.
const READ_BY_MODEL: [&str; 8] = [
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "tools",
    "messages",
    "input",
    "contents",
];

/// One of the paths at which a model is asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// Its protocol.
    pub protocol: Protocol,
    /// Whether it only counts a prompt's tokens, which is free.
    pub only_counts: bool,
    /// Gemini says in the path what the others say in the body.
    in_path: Option<ModelCall>,
}

/// Which model is asked, and whether it streams.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ModelCall {
    model: String,
    streamed: bool,
}

impl Route {
    /// `None` for any path that is not a model's.
    pub fn of(path: &str) -> Option<Self> {
        match path {
            anthropic::MESSAGES => Some(Self::new(Protocol::Messages, false)),
            anthropic::COUNT_TOKENS => Some(Self::new(Protocol::Messages, true)),
            openai::CHAT_COMPLETIONS => Some(Self::new(Protocol::ChatCompletions, false)),
            openai::RESPONSES => Some(Self::new(Protocol::Responses, false)),
            _ => Self::of_gemini(path),
        }
    }

    fn new(protocol: Protocol, only_counts: bool) -> Self {
        Self {
            protocol,
            only_counts,
            in_path: None,
        }
    }

    fn of_gemini(path: &str) -> Option<Self> {
        let (model, method) = path.strip_prefix("/v1beta/models/")?.split_once(':')?;
        // Anything else in the name could lead to another path at the provider.
        let is_plain = model
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let streamed = method == "streamGenerateContent";
        let only_counts = method == "countTokens";
        let is_known = streamed || only_counts || method == "generateContent";
        let in_path = Some(ModelCall {
            model: model.to_owned(),
            streamed,
        });
        (is_plain && is_known).then_some(Self {
            protocol: Protocol::Gemini,
            only_counts,
            in_path,
        })
    }
}

/// A parsed request, in any protocol.
#[derive(Debug)]
pub struct ModelRequest {
    protocol: Protocol,
    model: String,
    streamed: bool,
    pub(crate) body: Value,
}

impl ModelRequest {
    /// Parses a request's body.
    pub fn parse(route: &Route, body: &[u8]) -> Result<Self, String> {
        let body: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let ModelCall { model, streamed } = match &route.in_path {
            Some(call) => call.clone(),
            None => ModelCall {
                model: body["model"]
                    .as_str()
                    .ok_or("the request names no model")?
                    .to_owned(),
                streamed: body["stream"] == true,
            },
        };
        Ok(Self {
            protocol: route.protocol,
            model,
            streamed,
            body,
        })
    }

    /// Its protocol.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The model that it asks for.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The reasoning effort that it asks for.
    pub fn effort(&self) -> Option<&str> {
        let places = [
            &self.body["output_config"]["effort"],
            &self.body["reasoning"]["effort"],
            &self.body["reasoning_effort"],
        ];
        places.into_iter().find_map(Value::as_str)
    }

    /// The names of the tools that it describes.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        items(&self.body["tools"])
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
    }

    /// Each option that it asks for and that changes its price, as in `:fast`, `:us` or `:flex`.
    pub fn price_options(&self) -> String {
        price_options(&self.body).unwrap_or_default()
    }

    /// Whether it asks for server-sent events.
    pub(crate) fn is_streamed(&self) -> bool {
        self.streamed
    }

    /// The most output that it allows. With no limit given, the most that any model writes.
    pub fn max_tokens(&self) -> u64 {
        let body = &self.body;
        let config = &self.body["generationConfig"];
        let limits = [
            &body["max_tokens"],
            &body["max_completion_tokens"],
            &body["max_output_tokens"],
            &config["maxOutputTokens"],
        ];
        let answers = body["n"]
            .as_u64()
            .or(config["candidateCount"].as_u64())
            .unwrap_or(1);
        limits
            .into_iter()
            .filter_map(Value::as_u64)
            .max()
            .unwrap_or(128_000)
            .saturating_mul(answers.max(1))
    }

    /// How many turns the model has already taken in this conversation.
    pub(crate) fn turns_taken(&self) -> usize {
        match self.protocol {
            Protocol::Responses => openai::response_turns(&self.body["input"]),
            Protocol::Gemini => {
                count_runs(items(&self.body["contents"]).map(|content| content["role"] == "model"))
            }
            _ => items(&self.body["messages"])
                .filter(|message| message["role"] == "assistant")
                .count(),
        }
    }

    /// The first thing in it that would have the provider do more than answer it.
    pub fn server_side_feature(&self) -> Option<&str> {
        let model = self.model.to_lowercase();
        let searches = SEARCHING_MODELS.iter().any(|part| model.contains(part));
        let own = match self.protocol {
            Protocol::Messages => anthropic::server_side_feature(&self.body),
            Protocol::Gemini => gemini::server_side_feature(&self.body),
            // Google's options, where it speaks Chat Completions.
            _ => openai::server_side_feature(&self.body)
                .or_else(|| gemini::server_side_feature(&self.body["extra_body"]["google"])),
        };
        own.or(SERVER_SIDE_FIELDS
            .into_iter()
            .find(|key| is_set(&self.body[key])))
            .or(searches.then_some("a model that searches the web"))
    }

    /// A chat stream has no counts unless it asks for them. The body that does, if this one doesn't.
    pub fn asking_for_usage(&self) -> Option<String> {
        let options = &self.body["stream_options"];
        let is_chat_stream = self.protocol == Protocol::ChatCompletions && self.streamed;
        if !is_chat_stream || options["include_usage"] == true {
            return None;
        }
        let mut options = options.as_object().cloned().unwrap_or_default();
        options.insert("include_usage".to_owned(), true.into());
        let mut body = self.body.clone();
        body["stream_options"] = options.into();
        Some(body.to_string())
    }

    /// All the text that the model would read, with white space [squashed](squash).
    pub fn text(&self) -> String {
        let mut text = String::new();
        for part in READ_BY_MODEL {
            gather_strings(&self.body[part], &mut text);
        }
        squash(&text)
    }
}

fn is_set(field: &Value) -> bool {
    match field {
        Value::Null | Value::Bool(false) => false,
        Value::Array(values) => !values.is_empty(),
        _ => true,
    }
}

/// The unusual options among `fields`, of a request or a reply. `None` if it has no such field.
pub(crate) fn price_options(fields: &Value) -> Option<String> {
    let usual = [
        "",
        "standard",
        "standard_only",
        "global",
        "not_available",
        "auto",
        "default",
        "on_demand",
        "unspecified",
        "traffic_type_unspecified",
    ];
    let keys = [
        "speed",
        "inference_geo",
        "service_tier",
        "serviceTier",
        "trafficType",
    ];
    let given: Vec<_> = keys
        .into_iter()
        .filter_map(|key| fields[key].as_str())
        .collect();
    if given.is_empty() {
        return None;
    }
    let unusual = given
        .iter()
        .map(|value| clip(value, 30).to_lowercase().replace("on_demand_", ""))
        .filter(|value| !usual.contains(&&**value));
    Some(unusual.map(|value| format!(":{value}")).collect())
}

/// How many unbroken runs of `true` there are.
pub(crate) fn count_runs(flags: impl Iterator<Item = bool>) -> usize {
    let mut previous = false;
    let mut runs = 0;
    for flag in flags {
        if flag && !previous {
            runs += 1;
        }
        previous = flag;
    }
    runs
}

/// The parser's limit on nesting bounds this recursion.
fn gather_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, " "]),
        Value::Array(values) => {
            for value in values {
                gather_strings(value, text);
            }
        }
        Value::Object(fields) => {
            for value in fields.values() {
                gather_strings(value, text);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Has the body of a request ask for that reasoning effort. Gemini's has no such field.
pub fn set_effort(body: &mut Value, protocol: Protocol, effort: &str) {
    match protocol {
        Protocol::Messages => body["output_config"]["effort"] = effort.into(),
        Protocol::Responses => body["reasoning"]["effort"] = effort.into(),
        Protocol::ChatCompletions => body["reasoning_effort"] = effort.into(),
        Protocol::Gemini => {}
    }
}
