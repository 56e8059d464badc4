//! A stand-in for a paid provider: the scripted model on a loopback port, behind a key.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};
use skilltrial_llm::{anthropic::error_response, scripted};

use crate::{loopback::Server, project::KEY};

pub struct Provider {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
    heads: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    questions: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    window_spent: Arc<AtomicBool>,
    _server: Server,
}

impl Provider {
    pub fn serving(script: Value) -> Self {
        Self::choosing(move |_| script.clone())
    }

    /// Each request's body decides its script, so that it can have a memory.
    pub fn choosing(script: impl Fn(&str) -> Value + Send + Sync + 'static) -> Self {
        Self::start(script, true, usize::MAX)
    }

    /// As a local server: it needs no key, and takes requests of only so many bytes. Since its
    /// responses are not marked as scripted, a run shows them as it would a real model's.
    pub fn local(script: Value, window_bytes: usize) -> Self {
        Self::start(move |_| script.clone(), false, window_bytes)
    }

    fn start(
        script: impl Fn(&str) -> Value + Send + Sync + 'static,
        needs_key: bool,
        window_bytes: usize,
    ) -> Self {
        let heads = Arc::<Mutex<Vec<_>>>::default();
        let seen_heads = heads.clone();
        let questions = Arc::<Mutex<Vec<_>>>::default();
        let seen_questions = questions.clone();
        let script = Arc::new(script);
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let window_spent = Arc::<AtomicBool>::default();
        let seen = requests.clone();
        let is_spent = window_spent.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let text = String::from_utf8_lossy(&body).into_owned();
            let head = (uri.path().to_owned(), headers.clone());
            let is_question = text.contains(r#""Say OK.""#);
            if is_question {
                seen_questions.lock().unwrap().push(head);
            } else {
                seen.lock().unwrap().push(text);
                seen_heads.lock().unwrap().push(head);
            }
            let bearer = format!("Bearer {KEY}");
            let has = |name, value: &str| headers.get(name).is_some_and(|sent| sent == value);
            let has_key = has("x-api-key", KEY)
                || has("x-goog-api-key", KEY)
                || has("authorization", &bearer);
            let mut response = if needs_key && !has_key {
                error_response(StatusCode::UNAUTHORIZED, "invalid x-api-key")
            } else if is_question {
                let script =
                    json!({"rules": [{"replies": [{"say": "OK", "usage": {"input": 1}}]}]});
                scripted::respond(&serde_json::from_value(script).unwrap(), uri.path(), &body).await
            } else if body.len() > window_bytes {
                error_response(
                    StatusCode::BAD_REQUEST,
                    "it exceeds the available context size",
                )
            } else if is_spent.swap(false, Ordering::SeqCst) {
                spent_window()
            } else {
                let script =
                    serde_json::from_value(script(&String::from_utf8_lossy(&body))).unwrap();
                scripted::respond(&script, uri.path(), &body).await
            };
            if !needs_key {
                response.headers_mut().remove(scripted::MARK);
            }
            // Spares the tests an agent's own backoff.
            response
                .headers_mut()
                .insert("x-should-retry", "false".parse().unwrap());
            response
        };
        let server = Server::of(Router::new().fallback(answer));
        Self {
            url: server.url.clone(),
            requests,
            heads,
            questions,
            window_spent,
            _server: server,
        }
    }

    /// Refuses the next request as a subscription does whose usage window is spent.
    pub fn after_a_spent_window(self) -> Self {
        self.window_spent.store(true, Ordering::SeqCst);
        self
    }

    /// The path and headers of each first question, which is one token and is not among the requests.
    pub fn questions(&self) -> Vec<(String, HeaderMap)> {
        self.questions.lock().unwrap().clone()
    }

    /// The path and headers of every request so far.
    pub fn heads(&self) -> Vec<(String, HeaderMap)> {
        self.heads.lock().unwrap().clone()
    }

    /// The body of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn spent_window() -> axum::response::Response {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 5;
    let mut response = error_response(StatusCode::TOO_MANY_REQUESTS, "come back later");
    response.headers_mut().insert(
        "anthropic-ratelimit-unified-status",
        "rejected".parse().unwrap(),
    );
    response
        .headers_mut()
        .insert("anthropic-ratelimit-unified-reset", reset.into());
    response
}
