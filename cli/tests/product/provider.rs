//! A stand-in for a paid provider: the scripted model on a loopback port, behind a key.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::Value;
use skilltrial_llm::{anthropic::error_response, scripted};

use crate::project::KEY;

pub struct Provider {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Provider {
    pub fn serving(script: Value) -> Self {
        let script = Arc::new(serde_json::from_value(script).unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            seen.lock().unwrap().push(String::from_utf8_lossy(&body).into_owned());
            match headers.get("x-api-key").is_some_and(|key| key == KEY) {
                true => scripted::respond(&script, uri.path(), &body).await,
                false => error_response(StatusCode::UNAUTHORIZED, "invalid x-api-key"),
            }
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { url, requests, _runtime: runtime }
    }

    /// The body of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
