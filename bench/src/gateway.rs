//! The delay between a provider's bytes and an agent, less that of a direct connection.

use std::{
    convert::Infallible,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    body::{Body, Bytes},
    serve::ListenerExt,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    figures::{Series, row},
    harness::{Harness, now_ms, output},
};

/// The word that makes this program an agent that only listens.
pub const LISTEN: &str = "listen";

const STREAMS: u32 = 64;
const REQUESTS: u32 = 3;

/// 50 events a second, as from a quick model.
const EVENTS: u32 = 50;
const GAP: Duration = Duration::from_millis(20);

/// The provider then thinks. A first byte that waited for more would be this late.
const THINKING: Duration = Duration::from_millis(300);

/// About what Claude Code sends with no skill.
const PROMPT_BYTES: usize = 60_000;

const STAMP: &str = "sent at ";

/// In milliseconds.
struct Delays {
    /// The median for an event.
    event: f64,
    /// The 99th percentile for an event.
    slow_event: f64,
    /// The median from a request to its first byte.
    request: f64,
    latest_first_byte: f64,
}

impl Delays {
    fn to_json(&self) -> Value {
        json!([
            self.event,
            self.slow_event,
            self.request,
            self.latest_first_byte
        ])
    }

    fn from_json(text: &str) -> Result<Self> {
        let (event, slow_event, request, latest_first_byte) = serde_json::from_str(text)?;
        Ok(Self {
            event,
            slow_event,
            request,
            latest_first_byte,
        })
    }
}

pub fn delay(harness: &Harness) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?.to_string();
    let listener = listener.tap_io(|socket| {
        let _ = socket.set_nodelay(true);
    });
    runtime.spawn(axum::serve(listener, Router::new().fallback(provide)).into_future());
    harness.task("streams", "Listen.")?;
    harness.write("streams/repo/.gitignore", "listener\n")?;
    std::fs::copy(
        std::env::current_exe()?,
        harness.path("streams/repo/listener"),
    )?;
    measure(harness, &address, "process", "The gateway and the guest")?;
    measure(
        harness,
        &address,
        "docker",
        "The same through Docker's relay",
    )
}

fn measure(harness: &Harness, address: &str, sandbox: &str, work: &str) -> Result<()> {
    let mut event = Series::default();
    let mut slow_event = Series::default();
    let mut request = Series::default();
    let mut first_byte = Series::default();
    for _ in 0..harness.repeats {
        let direct = listen(address, "none")?;
        let through = listen_in_trial(harness, address, sandbox)?;
        event.push(through.event - direct.event);
        slow_event.push(through.slow_event - direct.slow_event);
        request.push(through.request - direct.request);
        first_byte.push(through.latest_first_byte);
    }
    let thinking = THINKING.as_secs_f64() * 1000.0;
    let added = event.show(" ms");
    let rarely = slow_event.show(" ms");
    let asking = request.show(" ms");
    let latest = first_byte.show(" ms");
    row(
        &format!("{work}, {STREAMS} streams"),
        &format!(
            "{added} added to an event, {rarely} at the 99th percentile, and {asking} to a request. \
             The latest first byte took {latest}"
        ),
        "Under 1 ms at the median; no first byte held back",
        event.median() < 1.0 && first_byte.quantile(1.0) < thinking,
    );
    Ok(())
}

fn listen_in_trial(harness: &Harness, address: &str, sandbox: &str) -> Result<Delays> {
    let mut run = harness.skilltrial(&format!(
        "calibrate --tasks-dir streams --trials 1 --sandbox {sandbox} --judge none \
         --base-url http://{address} --agent-command './listener {LISTEN}' --out out"
    ));
    let key = format!("dummy-{:x}", rand::random::<u128>());
    output(run.env("ANTHROPIC_API_KEY", key))?;
    let trial = harness.passes(1)?.remove(0);
    ensure!(
        trial["outputTokens"] == STREAMS * REQUESTS * EVENTS,
        "they were not all metered: {trial}"
    );
    Delays::from_json(trial["finalMessage"].as_str().context("no delays")?)
}

async fn provide(_request: Bytes) -> ([(&'static str, &'static str); 1], Body) {
    let chunks = stream::iter(0..=EVENTS + 1).then(chunk);
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(chunks),
    )
}

/// One chunk of a response, once it is due. Each event says when it was sent.
async fn chunk(number: u32) -> Result<String, Infallible> {
    match number {
        0 => {}
        1 => tokio::time::sleep(THINKING).await,
        _ => tokio::time::sleep(GAP).await,
    }
    let stamp = format!("{STAMP}{}", now_ms());
    let events = match number {
        0 => vec![json!({
            "type": "message_start",
            "message": {"id": stamp, "usage": {"input_tokens": 1}},
        })],
        1..=EVENTS => vec![json!({
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": stamp},
        })],
        _ => vec![
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": {"output_tokens": EVENTS},
            }),
            json!({"type": "message_stop"}),
        ],
    };
    Ok(events.iter().map(framed).collect())
}

fn framed(event: &Value) -> String {
    let kind = event["type"].as_str().unwrap_or_default();
    format!("event: {kind}\ndata: {event}\n\n")
}

pub fn listen_as_agent() -> Result<()> {
    let url = std::env::var("ANTHROPIC_BASE_URL")?;
    let key = std::env::var("ANTHROPIC_API_KEY")?;
    let delays = listen(url.trim_start_matches("http://"), &key)?;
    println!("{}", delays.to_json());
    Ok(())
}

#[derive(Default)]
struct Samples {
    events: Series,
    requests: Series,
    first_bytes: Series,
}

fn listen(address: &str, key: &str) -> Result<Delays> {
    let mut all = Samples::default();
    std::thread::scope(|scope| {
        let mut streams = Vec::new();
        for _ in 0..STREAMS {
            // Real streams are not in step.
            std::thread::sleep(Duration::from_millis(17));
            streams.push(scope.spawn(|| sample_stream(address, key)));
        }
        for stream in streams {
            let samples = stream.join().expect("it does not panic")?;
            all.events.extend(samples.events);
            all.requests.extend(samples.requests);
            all.first_bytes.extend(samples.first_bytes);
        }
        anyhow::Ok(())
    })?;
    Ok(Delays {
        event: all.events.median(),
        slow_event: all.events.quantile(0.99),
        request: all.requests.median(),
        latest_first_byte: all.first_bytes.quantile(1.0),
    })
}

fn sample_stream(address: &str, key: &str) -> Result<Samples> {
    let mut socket = TcpStream::connect(address)?;
    let mut samples = Samples::default();
    socket.set_nodelay(true)?;
    let mut lines = BufReader::new(socket.try_clone()?).lines();
    let messages = [json!({"role": "user", "content": "word ".repeat(PROMPT_BYTES / 5)})];
    let body = json!({"model": "claude-sonnet-4-5", "max_tokens": 100, "stream": true, "messages": messages}).to_string();
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\nhost: {address}\r\nx-api-key: {key}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    for _ in 0..REQUESTS {
        let asked = now_ms();
        socket.write_all(request.as_bytes())?;
        // The last chunk of a response has the length 0.
        while let Some(line) = lines.next().transpose()?.filter(|line| line != "0") {
            ensure!(
                !line.starts_with("HTTP/") || line.contains(" 200 "),
                "the answer was {line}"
            );
            let Some((_, rest)) = line.split_once(STAMP) else {
                continue;
            };
            let delay = now_ms() - rest.split('"').next().unwrap_or_default().parse::<f64>()?;
            samples.events.push(delay);
            if line.contains("message_start") {
                samples.first_bytes.push(delay);
                samples.requests.push(now_ms() - asked);
            }
        }
    }
    ensure!(
        samples.events.len() as u32 == REQUESTS * (EVENTS + 1),
        "events are missing"
    );
    Ok(samples)
}
