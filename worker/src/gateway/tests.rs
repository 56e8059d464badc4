use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use futures::StreamExt;
use serde_json::{Value, json};
use skilltrial_domain::{Limit, Price, Reply, Rule, Script};
use skilltrial_llm::scripted;

use super::*;

const KEY: &str = "the-real-key-0123456789";
const SERVED: Tokens =
    Tokens { input: 1000, output: 100, cache_read: 0, cache_write: 0, cache_write_hour: 0 };

/// Each reply costs $0.002 on the model `m`.
fn script() -> Script {
    let reply = Reply { say: Some("hi".into()), usage: Some(SERVED), ..Reply::default() };
    Script { version: 1, rules: vec![Rule { replies: vec![reply], ..Rule::default() }] }
}

async fn gateway_to(provider: Router, limits: Limits) -> Gateway {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, provider).await });
    let prices =
        PriceTable([("m".into(), Price { input: 1.0, output: 10.0, ..Price::default() })].into());
    let upstream = Upstream::Provider(Endpoint::anthropic(&url, KEY.into()).unwrap());
    Gateway::new(
        upstream,
        &prices,
        &limits,
        Allowance::default(),
        Sightings::default(),
        Default::default(),
    )
}

async fn send(gateway: &Gateway, path: &str, token: &str, body: Value) -> Response {
    let request = Request::post(path).header("x-api-key", token);
    gateway.answer(request.body(Body::from(body.to_string())).unwrap()).await
}

async fn ask(gateway: &Gateway, body: Value) -> (u16, String) {
    let response = send(gateway, MESSAGES, gateway.token(), body).await;
    let status = response.status().as_u16();
    let text = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, String::from_utf8(text.into()).unwrap())
}

#[tokio::test]
async fn streamed_and_whole_responses_are_metered_until_the_budget_is_spent() {
    let limits = Limits { budget: Some(Usd::from_dollars(0.003)), ..Limits::default() };
    let gateway = gateway_to(scripted::router(script()), limits).await;
    assert_eq!(ask(&gateway, json!({"model": "m", "stream": true})).await.0, 200);
    assert_eq!(ask(&gateway, json!({"model": "m"})).await.0, 200);
    assert_eq!(ask(&gateway, json!({"model": "m"})).await.0, 402);
    let (Account { usage, limit, failure, .. }, _) = gateway.close().await;
    assert_eq!((usage.tokens().total(), usage.cost()), (2200, Some(Usd::from_dollars(0.004))));
    assert_eq!((usage.responses, usage.scripted, usage.estimated), (2, true, false));
    assert_eq!((limit, failure), (Some(Limit::Budget), None));
}

#[tokio::test]
async fn the_provider_gets_the_key_and_the_agent_never_does() {
    let echo = async |headers: http::HeaderMap| {
        error_response(
            StatusCode::UNAUTHORIZED,
            &format!("bad key {}", headers["x-api-key"].to_str().unwrap()),
        )
    };
    let gateway = gateway_to(Router::new().fallback(echo), Limits::default()).await;
    let (status, text) = ask(&gateway, json!({"model": "m"})).await;
    assert_eq!((status, text.contains("bad key [key]")), (401, true));
    let expected = Fault::new(FaultKind::Refused, "the provider answered 401: bad key [key]");
    assert_eq!(gateway.close().await.0.failure, Some(expected));
}

#[tokio::test]
async fn what_is_refused_never_reaches_the_provider() {
    let reached = Arc::new(AtomicU32::new(0));
    let counter = reached.clone();
    let count = async move || counter.fetch_add(1, Ordering::SeqCst).to_string();
    let limits = Limits { budget: Some(Usd(1)), ..Limits::default() };
    let gateway = gateway_to(Router::new().fallback(count), limits).await;
    let (token, plain) = (gateway.token(), json!({"model": "m"}));
    let search = json!({"model": "m", "tools": [{"type": "web_search_20250305"}]});
    assert_eq!(send(&gateway, MESSAGES, "guess", plain.clone()).await.status(), 401);
    assert_eq!(send(&gateway, "/v1/files", token, plain.clone()).await.status(), 404);
    assert_eq!(ask(&gateway, search).await.0, 403);
    assert!(ask(&gateway, json!({"model": "invented"})).await.1.contains("has no price"));
    assert!(ask(&gateway, json!({"model": "m", "speed": "fast"})).await.1.contains("`m:fast`"));
    gateway.close().await;
    assert_eq!(ask(&gateway, plain).await.0, 401);
    assert_eq!(reached.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_response_in_flight_at_the_close_still_counts() {
    let start = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":1000}}}"#;
    let stall = async move || {
        let first = futures::stream::iter([Ok::<_, Infallible>(format!("{start}\n\n"))]);
        (
            [("content-type", "text/event-stream")],
            Body::from_stream(first.chain(futures::stream::pending())),
        )
    };
    let gateway = gateway_to(Router::new().fallback(stall), Limits::default()).await;
    let response = send(&gateway, MESSAGES, gateway.token(), json!({"model": "m"})).await;
    let mut chunks = response.into_body().into_data_stream();
    assert!(chunks.next().await.unwrap().unwrap().starts_with(start.as_bytes()));
    let (Account { usage, failure, .. }, _) = gateway.close().await;
    assert_eq!(
        (usage.cost(), usage.estimated, failure),
        (Some(Usd::from_dollars(0.001)), true, None)
    );
}
