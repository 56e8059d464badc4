use std::{
    convert::Infallible,
    sync::atomic::{AtomicU32, Ordering},
};

use axum::{
    Router,
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::StreamExt;
use http::{HeaderValue, Request, StatusCode};
use serde_json::{Value, json};
use skilltrial_domain::{Limit, Price, Protocol, Reply, Rule, Script, Tokens};
use skilltrial_llm::{
    Route,
    anthropic::{MESSAGES, error_response},
    openai::{CHAT_COMPLETIONS, RESPONSES},
    scripted,
};

use super::{server::OPENCODE_SESSION, *};

const KEY: &str = "the-real-key-0123456789";
const SERVED: Tokens = Tokens {
    input: 1000,
    output: 100,
    cache_read: 0,
    cache_write: 0,
    cache_write_hour: 0,
};

/// Each reply costs $0.002 on the model `m`.
fn script() -> Script {
    let reply = Reply {
        say: Some("hi".into()),
        usage: Some(SERVED),
        ..Reply::default()
    };
    Script {
        version: 1,
        rules: vec![Rule {
            replies: vec![reply],
            ..Rule::default()
        }],
    }
}

const GEMINI: &str = "/v1beta/models/m:generateContent";
const GEMINI_STREAM: &str = "/v1beta/models/m:streamGenerateContent?alt=sse";

async fn gateway_to(provider: Router, limits: Limits) -> Gateway {
    gateway_with(provider, limits, |url| {
        Endpoint::anthropic(url, Login::Key(KEY.into())).unwrap()
    })
    .await
}

fn with_every_protocol(url: &str) -> Endpoint {
    let bases = [
        (Protocol::Messages, "/anthropic"),
        (Protocol::ChatCompletions, "/v4"),
        (Protocol::Responses, "/v1"),
        (Protocol::Gemini, ""),
    ];
    let bases = bases.map(|(protocol, path)| (protocol, format!("{url}{path}")));
    Endpoint::new("other", url, bases.into(), Login::Key(KEY.into()).into()).unwrap()
}

fn subscription(url: &str) -> Endpoint {
    Endpoint::anthropic(url, Login::Subscription(KEY.into())).unwrap()
}

fn public_url(url: &str) -> String {
    Endpoint::anthropic(url, Login::Key(KEY.into()))
        .unwrap()
        .public_url()
}

fn holds_key(value: &HeaderValue) -> bool {
    value.to_str().unwrap().contains(KEY)
}

fn event_stream(events: &str) -> Response {
    ([("content-type", "text/event-stream")], events.to_owned()).into_response()
}

#[test]
fn a_key_in_a_query_parameter_is_redacted() {
    let mut account = ProviderAccount::from(Login::Key("".into()));
    account.query = vec![("subscription-key".to_owned(), KEY.to_owned())];
    let url = "http://127.0.0.1:9/v1";
    let bases = [(Protocol::Responses, url.to_owned())];
    let endpoint = Endpoint::new("openai", url, bases.into(), account).unwrap();
    assert_eq!(endpoint.redact(&format!("?k={KEY}")), "?k=[key]");
}

async fn probed_tokens(endpoint: &Endpoint, protocol: Option<Protocol>) -> Result<Tokens, Fault> {
    let usage = probe(endpoint, protocol, "m", None, &PriceTable::default()).await?;
    Ok(usage.tokens())
}

async fn serve(provider: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, provider).await });
    url
}

async fn gateway_with(provider: Router, limits: Limits, endpoint: fn(&str) -> Endpoint) -> Gateway {
    let url = serve(provider).await;
    let prices = PriceTable(
        [(
            "m".into(),
            Price {
                input: 1.0,
                output: 10.0,
                ..Price::default()
            },
        )]
        .into(),
    );
    let upstream = Upstream::Provider(endpoint(&url));
    Gateway::new(
        upstream,
        &prices,
        &limits,
        Allowance::default(),
        SeenMarks::watching(["be careful".to_owned()], Expected::default()),
        Default::default(),
    )
}

async fn send(gateway: &Gateway, path: &str, token: &str, body: Value) -> Response {
    let request = Request::post(path).header("x-api-key", token);
    gateway
        .answer(request.body(Body::from(body.to_string())).unwrap())
        .await
}

async fn ask(gateway: &Gateway, body: Value) -> (u16, String) {
    ask_at(gateway, MESSAGES, body).await
}

async fn ask_at(gateway: &Gateway, path: &str, body: Value) -> (u16, String) {
    let response = send(gateway, path, gateway.token(), body).await;
    let status = response.status().as_u16();
    let text = axum::body::to_bytes(response.into_body(), usize::MAX)
        .await
        .unwrap();
    (status, String::from_utf8(text.into()).unwrap())
}

#[tokio::test]
async fn streamed_and_whole_responses_are_metered_until_the_budget_is_spent() {
    let limits = Limits {
        budget: Some(Usd::from_dollars(0.003)),
        ..Limits::default()
    };
    let gateway = gateway_to(scripted::router(script()), limits).await;
    assert_eq!(
        ask(&gateway, json!({"model": "m", "stream": true})).await.0,
        200
    );
    assert_eq!(ask(&gateway, json!({"model": "m"})).await.0, 200);
    assert_eq!(ask(&gateway, json!({"model": "m"})).await.0, 402);
    let (
        Account {
            usage,
            limit,
            failure,
            ..
        },
        _,
    ) = gateway.close().await;
    assert_eq!(
        (usage.tokens().total(), usage.cost()),
        (2200, Some(Usd::from_dollars(0.004)))
    );
    assert_eq!(
        (usage.responses, usage.scripted, usage.estimated),
        (2, true, false)
    );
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
    let expected = Fault::new(
        FaultKind::Refused,
        "the provider answered 401: bad key [key]",
    );
    assert_eq!(gateway.close().await.0.failure, Some(expected));
}

#[tokio::test]
async fn what_is_refused_never_reaches_the_provider() {
    let reached = Arc::new(AtomicU32::new(0));
    let counter = reached.clone();
    let count = async move || counter.fetch_add(1, Ordering::SeqCst).to_string();
    let limits = Limits {
        budget: Some(Usd(1)),
        ..Limits::default()
    };
    let gateway = gateway_to(Router::new().fallback(count), limits).await;
    let token = gateway.token();
    let plain = json!({"model": "m"});
    let search = json!({"model": "m", "tools": [{"type": "web_search_20250305"}]});
    assert_eq!(
        send(&gateway, MESSAGES, "guess", plain.clone())
            .await
            .status(),
        401
    );
    assert_eq!(
        send(&gateway, "/v1/files", token, plain.clone())
            .await
            .status(),
        404
    );
    assert_eq!(ask(&gateway, search).await.0, 403);
    assert!(
        ask(&gateway, json!({"model": "invented"}))
            .await
            .1
            .contains("has no price")
    );
    assert!(
        ask(&gateway, json!({"model": "m", "speed": "fast"}))
            .await
            .1
            .contains("`m:fast`")
    );
    gateway.close().await;
    assert_eq!(ask(&gateway, plain).await.0, 401);
    assert_eq!(reached.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_response_in_flight_at_the_close_still_counts() {
    let start = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":1000}}}
data: {"type":"content_block_start"}"#;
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
    assert!(
        chunks
            .next()
            .await
            .unwrap()
            .unwrap()
            .starts_with(start.as_bytes())
    );
    let (Account { usage, failure, .. }, _) = gateway.close().await;
    assert_eq!(
        (usage.cost(), usage.estimated, failure),
        (Some(Usd::from_dollars(0.001)), true, None)
    );
}

#[tokio::test]
async fn every_protocol_is_metered_as_it_was_served_and_read_for_a_skills_text() {
    let served = Tokens {
        cache_read: 300,
        ..SERVED
    };
    let reply = json!({"say": "hi", "run": "ls", "usage": served});
    let script: Script = serde_json::from_value(json!({"rules": [{"replies": [reply]}]})).unwrap();
    let said = json!([{"role": "user", "content": "be\ncareful"}]);
    let gemini = json!({"systemInstruction": {"parts": [{"text": "be careful"}]}});
    for (paths, mut body) in [
        ([MESSAGES; 2], json!({"model": "m", "messages": said})),
        (
            [CHAT_COMPLETIONS; 2],
            json!({"model": "m", "messages": said}),
        ),
        ([RESPONSES; 2], json!({"model": "m", "input": said})),
        ([GEMINI, GEMINI_STREAM], gemini),
    ] {
        let provider = scripted::router(script.clone());
        let gateway = gateway_with(provider, Limits::default(), with_every_protocol).await;
        assert!(
            ask_at(&gateway, paths[0], body.clone())
                .await
                .1
                .starts_with('{')
        );
        body["stream"] = json!(true);
        assert!(ask_at(&gateway, paths[1], body).await.1.contains("data: {"));
        let (Account { usage, failure, .. }, seen_marks) = gateway.close().await;
        let twice = Tokens {
            input: 2000,
            cache_read: 600,
            output: 200,
            ..SERVED
        };
        assert_eq!(
            (usage.models["m"], usage.responses),
            (twice, 2),
            "{paths:?}"
        );
        assert_eq!((usage.estimated, failure), (false, None));
        assert!(seen_marks.at_first("be careful"));
    }
}

#[tokio::test]
async fn each_protocol_goes_to_its_own_address_with_the_key_and_without_the_token() {
    let echo = async |uri: http::Uri, headers: http::HeaderMap| {
        let (name, _) = headers.iter().find(|(_, value)| holds_key(value)).unwrap();
        assert!(!format!("{headers:?}").contains("skilltrial-"));
        format!("{uri} {name} {KEY}")
    };
    let gateway = gateway_with(
        Router::new().fallback(echo),
        Limits::default(),
        with_every_protocol,
    )
    .await;
    for (path, expected) in [
        (
            "/v1/messages?beta=true",
            "/anthropic/v1/messages?beta=true authorization",
        ),
        (CHAT_COMPLETIONS, "/v4/chat/completions authorization"),
        (RESPONSES, "/v1/responses authorization"),
        (
            &format!("{GEMINI_STREAM}&key=token"),
            &format!("{GEMINI_STREAM} x-goog-api-key"),
        ),
    ] {
        let (_, text) = ask_at(&gateway, path, json!({"model": "m"})).await;
        assert_eq!(text, format!("{expected} [key]"));
    }
    assert_eq!(
        with_every_protocol("http://localhost").redact("bad: the-r*****6789."),
        "bad: [key]."
    );
}

#[tokio::test]
async fn a_refusal_has_the_shape_that_stops_each_agent() {
    let limits = Limits {
        turns: Some(0),
        ..Limits::default()
    };
    let gateway = gateway_with(Router::new(), limits, with_every_protocol).await;
    for (path, header, status, pointer, kind) in [
        (
            RESPONSES,
            "thread-id",
            400,
            "/error/type",
            "invalid_request_error",
        ),
        (
            RESPONSES,
            OPENCODE_SESSION,
            402,
            "/error/type",
            "billing_error",
        ),
        (
            GEMINI_STREAM,
            "user-agent",
            402,
            "/error/status",
            "FAILED_PRECONDITION",
        ),
    ] {
        let request = Request::post(path)
            .header("x-goog-api-key", gateway.token())
            .header(header, "1");
        let response = gateway
            .answer(request.body(r#"{"model":"m"}"#.into()).unwrap())
            .await;
        assert_eq!(response.status(), status);
        let body = axum::body::to_bytes(response.into_body(), 999)
            .await
            .unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&body)
                .unwrap()
                .pointer(pointer)
                .unwrap(),
            kind
        );
    }
}

#[tokio::test]
async fn a_protocol_that_the_provider_lacks_ends_only_a_trial_that_has_had_no_answer() {
    for has_answer in [false, true] {
        let gateway = gateway_to(scripted::router(script()), Limits::default()).await;
        if has_answer {
            ask(&gateway, json!({"model": "m"})).await;
        }
        assert_eq!(
            ask_at(&gateway, CHAT_COMPLETIONS, json!({"model": "m"}))
                .await
                .0,
            403
        );
        let (account, _) = gateway.close().await;
        assert_eq!(
            (account.usage.responses, account.refusal.is_none()),
            (has_answer.into(), has_answer)
        );
    }
}

#[tokio::test]
async fn a_probe_is_one_request_and_a_subscriptions_is_sent_as_claude_code_would() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let provider = async move |uri: http::Uri, headers: http::HeaderMap, body: Bytes| {
        lock(&record).push(headers);
        if uri.path().starts_with("/down") {
            error_response(StatusCode::INTERNAL_SERVER_ERROR, "down")
        } else {
            scripted::respond(&script(), uri.path(), &body).await
        }
    };
    let url = serve(Router::new().fallback(provider)).await;
    assert_eq!(probed_tokens(&subscription(&url), None).await, Ok(SERVED));
    let headers = lock(&seen).remove(0);
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    assert!(
        headers["anthropic-beta"]
            .to_str()
            .unwrap()
            .contains("oauth-2025-04-20")
    );
    assert!(!headers.contains_key("x-api-key"));

    let fault = probed_tokens(&subscription(&format!("{url}/down")), None)
        .await
        .unwrap_err();
    assert_eq!(
        (&*fault.message, lock(&seen).len()),
        ("the provider answered 500: down", 1)
    );
    for protocol in [
        Protocol::ChatCompletions,
        Protocol::Responses,
        Protocol::Gemini,
    ] {
        assert_eq!(
            probed_tokens(&with_every_protocol(&url), Some(protocol)).await,
            Ok(SERVED)
        );
    }
}

#[tokio::test]
async fn what_passes_is_retried_unseen_and_what_may_have_been_billed_is_counted() {
    let start =
        "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":1000}}}\n\n";
    let overloaded = "data: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n";
    let empty = r#"{"type":"message","content":[],"usage":{"input_tokens":0,"output_tokens":0}}"#;
    for (trouble, billed_input) in [
        (
            error_response(StatusCode::from_u16(529).unwrap(), "overloaded"),
            0,
        ),
        (
            error_response(StatusCode::TOO_MANY_REQUESTS, "slow down"),
            0,
        ),
        (
            (
                StatusCode::PAYMENT_REQUIRED,
                [("retry-after", "0")],
                "in flight",
            )
                .into_response(),
            0,
        ),
        ((StatusCode::BAD_GATEWAY, "<html>").into_response(), 0),
        (empty.into_response(), 0),
        (event_stream(start), 1000),
        (event_stream(&format!("{start}{overloaded}")), 1000),
    ] {
        let once = Arc::new(Mutex::new(Some(trouble)));
        let provider = async move |body: Bytes| {
            let trouble = lock(&once).take();
            match trouble {
                Some(trouble) => trouble,
                None => scripted::respond(&script(), MESSAGES, &body).await,
            }
        };
        let endpoint = Endpoint::anthropic(
            &serve(Router::new().fallback(provider)).await,
            Login::Key(KEY.into()),
        );
        let prices = PriceTable(
            [(
                "m".into(),
                Price {
                    input: 1.0,
                    ..Price::default()
                },
            )]
            .into(),
        );
        let allowance = Allowance {
            outage_wait: Duration::from_secs(60),
            ..Allowance::default()
        };
        let upstream = Upstream::Provider(endpoint.unwrap());
        let gateway = Gateway::new(
            upstream,
            &prices,
            &Limits::default(),
            allowance,
            SeenMarks::default(),
            Span::default(),
        );

        let (status, text) = ask(&gateway, json!({"model": "m", "stream": true})).await;
        assert_eq!(
            (status, text.matches("event: message_start").count()),
            (200, 1),
            "{text}"
        );
        assert!(gateway.waited() >= Duration::from_millis(250));
        let (
            Account {
                usage,
                failure,
                failures,
                ..
            },
            _,
        ) = gateway.close().await;
        assert_eq!((failure, failures, usage.responses), (None, 1, 1));
        assert_eq!(usage.tokens().input, 1000 + billed_input);
        assert_eq!(
            usage.session.unwrap().known(),
            Some(Usd::from_dollars(0.001))
        );
    }
}

#[test]
fn no_secret_in_an_address_is_kept() {
    assert!(
        Endpoint::anthropic(&format!("https://a.example/{KEY}"), Login::Key(KEY.into())).is_err()
    );

    let plain = "https://gateway1234567890.example/deployments/claude-sonnet-5-5";
    assert_eq!(public_url(plain), plain);
    for token in [
        "hunter2pass",
        "abcdefghijklmnopqrstuvwxyz",
        "123e4567-e89b-12d3-a456-426614174000",
    ] {
        let endpoint = Endpoint::anthropic(
            &format!("https://a.example/{token}"),
            Login::Key(KEY.into()),
        )
        .unwrap();
        assert!(!endpoint.public_url().contains(token));
        assert!(
            !endpoint
                .redact(&format!("Cannot POST /{token}/v1"))
                .contains(token)
        );
    }
    let hidden = public_url("https://a.example/t/tok_9f8a7b6c5d4e3f2a/anthropic");
    assert!(
        !hidden.contains("9f8a")
            && hidden.ends_with("/anthropic")
            && Endpoint::is_partly_hidden(&hidden)
    );
}

#[tokio::test]
async fn an_error_in_mid_stream_is_the_providers_though_the_agent_hangs_up_on_it() {
    let events = "data: {\"type\":\"content_block_start\"}\n\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n";
    let provider = async move || {
        use futures::{StreamExt, stream};
        let never_closed = stream::iter([std::io::Result::Ok(events)]).chain(stream::pending());
        (
            [("content-type", "text/event-stream")],
            Body::from_stream(never_closed),
        )
    };
    let endpoint = Endpoint::anthropic(
        &serve(Router::new().fallback(provider)).await,
        Login::Key(KEY.into()),
    );
    let gateway = Gateway::new(
        Upstream::Provider(endpoint.unwrap()),
        &PriceTable::default(),
        &Limits::default(),
        Allowance::default(),
        SeenMarks::default(),
        Span::default(),
    );
    let (head, ()) = Request::post(MESSAGES).body(()).unwrap().into_parts();
    let body = json!({"model": "m", "stream": true}).to_string();
    drop(
        gateway
            .forward(&Route::of(MESSAGES).unwrap(), head, body.into(), None)
            .await,
    );
    assert_eq!(
        gateway.close().await.0.failure.map(|fault| fault.kind),
        Some(FaultKind::Provider)
    );
}
