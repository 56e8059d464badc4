//! The worker's own model calls. They are admitted and metered like an agent's.

use std::time::Duration;

use http::Request;
use serde_json::{Value, json};
use skilltrial_domain::{Protocol, json::items, text::clip};
use skilltrial_llm::{
    ApiError, Route,
    anthropic::{MESSAGES, VERSION},
    openai::CHAT_COMPLETIONS,
};

use super::{Gateway, MAX_REQUEST_BYTES, failure::seconds, refusal};

/// The pauses between tries, when the provider is busy or failing.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

/// The longest wait that a provider may ask for. A limit on tokens lasts a minute.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Room for a short answer, and for the thinking of models that do so unasked.
const ANSWER_TOKENS: u32 = 4096;

/// Why a request got no answer.
#[derive(Debug, Default)]
pub(crate) struct Unanswered {
    pub message: String,
    /// Whether it did not fit the model's context window.
    pub is_too_long: bool,
    /// Whether the provider found something else wrong with the request itself.
    pub is_invalid: bool,
    may_pass: bool,
    /// How long the provider asks us to wait.
    wait: Duration,
}

impl Gateway {
    /// The model's text in answer to `turns`, in whichever protocol its provider speaks. The first and
    /// last turns are the user's.
    pub async fn complete(
        &self,
        model: &str,
        system: &str,
        turns: &[String],
        schema: Option<&Value>,
    ) -> Result<String, Unanswered> {
        let roles = ["user", "assistant"].into_iter().cycle();
        let mut messages: Vec<_> =
            roles.zip(turns).map(|(role, text)| json!({"role": role, "content": text})).collect();
        let is_chat = self.0.upstream.own_protocol() == Protocol::ChatCompletions;
        let mut request = if is_chat {
            messages.insert(0, json!({"role": "system", "content": system}));
            // Providers disagree on the name of the output limit, so none is sent.
            json!({"model": model, "messages": messages})
        } else {
            json!({"model": model, "max_tokens": ANSWER_TOKENS, "system": system, "messages": messages})
        };
        match schema {
            Some(schema) if is_chat => {
                let format = json!({"name": "answer", "strict": true, "schema": schema});
                request["response_format"] = json!({"type": "json_schema", "json_schema": format});
            }
            Some(schema) => {
                request["output_config"] =
                    json!({"format": {"type": "json_schema", "schema": schema}});
            }
            None => {}
        }
        let response = self.ask(&request).await?;
        let texts = items(&response["content"]).map(|block| &block["text"]);
        let texts = texts.chain([&response["choices"][0]["message"]["content"]]);
        Ok(texts.filter_map(Value::as_str).collect())
    }

    /// Sends a request in the upstream's own protocol, not streamed, with a few tries.
    pub async fn ask(&self, request: &Value) -> Result<Value, Unanswered> {
        let is_chat = self.0.upstream.own_protocol() == Protocol::ChatCompletions;
        let path = if is_chat { CHAT_COMPLETIONS } else { MESSAGES };
        let mut pauses = PAUSES.iter();
        loop {
            match (self.ask_once(path, &[], request).await, pauses.next()) {
                (Err(Unanswered { may_pass: true, wait, .. }), Some(pause))
                    if wait <= LONGEST_PAUSE =>
                {
                    tokio::time::sleep(wait.max(*pause)).await;
                }
                (answer, _) => return answer,
            }
        }
    }

    pub(super) async fn ask_once(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        request: &Value,
    ) -> Result<Value, Unanswered> {
        let version = (path == MESSAGES).then_some(("anthropic-version", VERSION));
        let head = Request::post(path).header("content-type", "application/json");
        let head = headers
            .iter()
            .chain(&version)
            .fold(head, |head, (name, value)| head.header(*name, *value));
        let (Some(route), Ok(head)) = (Route::of(path), head.body(())) else {
            let message = format!("no model is at {path}");
            return Err(Unanswered { message, ..Unanswered::default() });
        };
        let response = self.forward(&route, head.into_parts().0, request.to_string().into()).await;
        let (head, body) =
            response.unwrap_or_else(|refused| refusal(route.protocol, refused)).into_parts();
        let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await.unwrap_or_default();
        // OpenRouter reports a failure that comes late with a 200.
        let is_answer = |json: &Value| head.status.is_success() && ApiError::of(json).is_none();
        if let Some(response) = serde_json::from_slice(&body).ok().filter(is_answer) {
            return Ok(response);
        }
        let body = String::from_utf8_lossy(&body);
        let is_too_long = head.status != 429 && ApiError::in_body(&body).is_too_long();
        Err(Unanswered {
            message: format!("{}: {}", head.status, clip(&body, 300)),
            is_too_long,
            is_invalid: !is_too_long && [400, 422].contains(&head.status.as_u16()),
            wait: Duration::from_secs(seconds(&head.headers, "retry-after").unwrap_or(0)),
            may_pass: (!head.status.is_client_error() || head.status == 429)
                && !is_too_long
                && head.headers.get("x-should-retry").is_none_or(|advice| advice != "false"),
        })
    }
}
