//! The worker's own model calls. They are admitted and metered like an agent's.

use http::Request;
use serde_json::{Value, json};
use skilltrial_domain::{Protocol, json::items, text::clip};
use skilltrial_llm::{
    ApiError, Route,
    anthropic::{MESSAGES, VERSION},
    openai::{CHAT_COMPLETIONS, RESPONSES},
    responses,
};

use super::{Gateway, MAX_REQUEST_BYTES};

/// Room for a short answer, and for the thinking of models that do so unasked.
const ANSWER_TOKENS: u32 = 4096;

/// For an answer that did not fit.
const LONG_ANSWER_TOKENS: u32 = 16_384;

/// Why a request got no answer.
#[derive(Debug, Default)]
pub(crate) struct Unanswered {
    pub message: String,
    /// Whether it did not fit the model's context window.
    pub is_too_long: bool,
    /// Whether the provider found something else wrong with the request itself.
    pub is_invalid: bool,
    /// Whether the provider says that the model is to be asked in Responses.
    wants_responses: bool,
}

/// Whether a reply, in Messages or Chat Completions, ended at the most that the model may write.
pub(crate) fn is_cut_off(response: &Value) -> bool {
    response["stop_reason"] == "max_tokens" || response["choices"][0]["finish_reason"] == "length"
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
        let mut messages: Vec<_> = roles
            .zip(turns)
            .map(|(role, text)| json!({"role": role, "content": text}))
            .collect();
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
        let mut response = self.ask(&request).await?;
        if !is_chat && is_cut_off(&response) {
            request["max_tokens"] = LONG_ANSWER_TOKENS.into();
            response = self.ask(&request).await?;
        }
        let texts = items(&response["content"]).map(|block| &block["text"]);
        let texts = texts.chain([&response["choices"][0]["message"]["content"]]);
        Ok(texts.filter_map(Value::as_str).collect())
    }

    /// Sends a request in the upstream's own protocol, and returns the whole reply. A model that
    /// wants Responses is asked in that, and its reply is given as if it were not.
    pub async fn ask(&self, request: &Value) -> Result<Value, Unanswered> {
        if self.0.upstream.own_protocol() != Protocol::ChatCompletions {
            return self.ask_once(MESSAGES, &[], request).await;
        }
        let model = request["model"].as_str().unwrap_or_default();
        let endpoint = self
            .0
            .upstream
            .endpoint()
            .filter(|endpoint| endpoint.speaks(Protocol::Responses));
        let Some(endpoint) = endpoint else {
            return self.ask_once(CHAT_COMPLETIONS, &[], request).await;
        };
        if !endpoint.account.has_only_responses && !endpoint.health.wants_responses(model) {
            match self.ask_once(CHAT_COMPLETIONS, &[], request).await {
                Err(Unanswered {
                    wants_responses: true,
                    ..
                }) => endpoint.health.note_wants_responses(model),
                answer => return answer,
            }
        }
        self.ask_once(RESPONSES, &[], &responses::request_from_chat(request))
            .await
    }

    pub(super) async fn ask_once(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        request: &Value,
    ) -> Result<Value, Unanswered> {
        let mut head = Request::post(path).header("content-type", "application/json");
        for (name, value) in headers {
            head = head.header(*name, *value);
        }
        if path == MESSAGES {
            head = head.header("anthropic-version", VERSION);
        }
        let (Some(route), Ok(head)) = (Route::of(path), head.body(())) else {
            let message = format!("no model is at {path}");
            return Err(Unanswered {
                message,
                ..Unanswered::default()
            });
        };
        let response = self
            .forward(
                &route,
                head.into_parts().0,
                request.to_string().into(),
                None,
            )
            .await;
        let (head, body) = response
            .unwrap_or_else(|refusal| refusal.into_response(route.protocol))
            .into_parts();
        let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES)
            .await
            .unwrap_or_default();
        let reply = if path == RESPONSES {
            responses::reply_as_chat(&body)
        } else {
            serde_json::from_slice(&body).ok()
        };
        // OpenRouter reports a failure that comes late with a 200.
        if let Some(reply) = reply
            && head.status.is_success()
            && ApiError::of(&reply).is_none()
        {
            return Ok(reply);
        }
        let body = String::from_utf8_lossy(&body);
        let error = ApiError::in_body(&body);
        let is_too_long = head.status != 429 && error.is_too_long();
        Err(Unanswered {
            message: format!("{}: {}", head.status, clip(&body, 300)),
            is_too_long,
            is_invalid: !is_too_long && [400, 422].contains(&head.status.as_u16()),
            wants_responses: head.status.is_client_error()
                && error.mentions(&["/responses", "responses api"]),
        })
    }
}
