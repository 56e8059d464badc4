//! Serves a task's mock tools over MCP, through a tunnel. The agent never has their files.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{Method, Request, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value, json};
use skilltrial_domain::{Expected, MockServer, MockTool, as_text, field_of, text::clip};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    grade::pattern::{Search, search},
    guest::{GuestError, Tunnel},
    job::Job,
    sandbox::Sandbox,
    workflow::LiveTools,
};

const MAX_REQUEST_BYTES: usize = 4 << 20;

/// The mock servers of one attempt. Dropping this ends them.
pub(crate) struct Mocks {
    shared: Arc<Shared>,
    listening: Option<(u32, AbortOnDropHandle<()>)>,
}

struct Shared {
    servers: Vec<MockServer>,
    /// A workflow's tools, which answer in place of fixed replies.
    live: Option<Arc<LiveTools>>,
    broken: watch::Sender<Option<String>>,
}

impl Mocks {
    pub async fn serve(
        job: &Job<'_>,
        sandbox: &Sandbox,
        live: Option<LiveTools>,
    ) -> Result<Self, GuestError> {
        let shared = Arc::new(Shared {
            servers: job
                .mocks()
                .chain(live.as_ref().map(|live| &live.server))
                .cloned()
                .collect(),
            live: live.map(Arc::new),
            broken: watch::Sender::new(None),
        });
        if shared.servers.is_empty() {
            return Ok(Self {
                shared,
                listening: None,
            });
        }
        let tunnel = sandbox.guest.listen().await?;
        let port = tunnel.port;
        let accept = tokio::spawn(shared.clone().accept_connections(tunnel).in_current_span());
        Ok(Self {
            shared,
            listening: Some((port, AbortOnDropHandle::new(accept))),
        })
    }

    pub fn live(&self) -> Option<&LiveTools> {
        self.shared.live.as_deref()
    }

    /// The `mcpServers` of an agent's configuration, or `None` if the arm has no mocks.
    pub fn configuration(&self) -> Option<Map<String, Value>> {
        let (port, _) = self.listening.as_ref()?;
        let mut servers = Map::new();
        for (index, server) in self.shared.servers.iter().enumerate() {
            let url = format!("http://127.0.0.1:{port}/{index}");
            servers.insert(server.full_name(), json!({"type": "http", "url": url}));
        }
        Some(servers)
    }

    /// Waits until a call breaks its mock's `expect`, and says how.
    pub async fn broken_expectation(&self) -> String {
        let mut broken = self.shared.broken.subscribe();
        broken
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone())
            .unwrap_or_default()
    }

    pub fn is_broken(&self) -> bool {
        self.shared.broken.borrow().is_some()
    }
}

impl Shared {
    async fn accept_connections(self: Arc<Self>, mut tunnel: Tunnel) {
        let mut connections = JoinSet::new();
        while let Some(connection) = tunnel.accept().await {
            let shared = self.clone();
            let service = service_fn(move |request| {
                let shared = shared.clone();
                async move { Ok::<_, Infallible>(shared.answer(request.map(Body::new)).await) }
            });
            let serving = http1::Builder::new().serve_connection(TokioIo::new(connection), service);
            connections.spawn(serving.in_current_span());
            while connections.try_join_next().is_some() {}
        }
    }

    async fn answer(&self, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        // Some agents add `/mcp` to any address.
        let index = head.uri.path().split('/').nth(1).unwrap_or_default();
        let server = index
            .parse()
            .ok()
            .and_then(|index: usize| self.servers.get(index));
        let (Some(server), Method::POST) = (server, head.method) else {
            return respond(StatusCode::METHOD_NOT_ALLOWED, String::new());
        };
        let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES)
            .await
            .unwrap_or_default();
        let Ok(call) = serde_json::from_slice::<Value>(&body) else {
            return respond(StatusCode::BAD_REQUEST, String::new());
        };
        let Some(id) = call.get("id") else {
            return respond(StatusCode::ACCEPTED, String::new());
        };
        let method = call["method"].as_str().unwrap_or_default();
        let reply = match self.result(server, method, &call["params"]).await {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method or tool"}})
            }
        };
        respond(StatusCode::OK, reply.to_string())
    }

    async fn result(&self, server: &MockServer, method: &str, parameters: &Value) -> Option<Value> {
        Some(match method {
            "initialize" => json!({
                "protocolVersion": parameters["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": server.name, "version": "1"},
            }),
            "ping" => json!({}),
            "tools/list" => json!({"tools": server.tools.iter().map(describe).collect::<Vec<_>>()}),
            "tools/call" if let Some(live) = self.live.clone() => {
                // A call that has begun is finished, even if the agent hangs up.
                let call = parameters.clone();
                let calling = async move { live.call(&call["name"], &call["arguments"]).await };
                let (text, succeeded) = tokio::spawn(calling.in_current_span()).await.ok()?;
                tool_result(&text, !succeeded)
            }
            "tools/call" => {
                let tool = server
                    .tools
                    .iter()
                    .find(|tool| parameters["name"] == tool.name)?;
                let input = &parameters["arguments"];
                for (field, expected) in &tool.expect {
                    if !is_as_expected(field_of(input, field), expected).await {
                        let reason = format!(
                            "its call to {} broke the mock's `expect` for `{}`",
                            tool.name,
                            clip(field, 100)
                        );
                        self.broken.send_replace(Some(reason));
                        // The trial ends here, so the agent must not go on from a reply.
                        std::future::pending::<()>().await;
                    }
                }
                tool_result(&tool.answer(input), tool.is_error)
            }
            _ => return None,
        })
    }
}

fn respond(status: StatusCode, body: String) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

fn describe(tool: &MockTool) -> Value {
    json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema})
}

fn tool_result(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

async fn is_as_expected(value: Option<&Value>, expected: &Expected) -> bool {
    let Some(value) = value else { return false };
    match expected {
        Expected::Type(name) => matches!(
            (name.as_str(), value),
            ("string", Value::String(_))
                | ("number", Value::Number(_))
                | ("boolean", Value::Bool(_))
                | ("array", Value::Array(_))
                | ("object", Value::Object(_))
        ),
        Expected::OneOf(options) => options.contains(&as_text(value)),
        Expected::Matching(pattern) => {
            search(pattern, vec![as_text(value)], Search::Texts).await == Ok(1)
        }
        _ => false,
    }
}
