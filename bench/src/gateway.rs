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
use serde_json::json;

use crate::{
    figures::{Series, row},
    workshop::{Workshop, now_ms},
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

/// In milliseconds: an event's median and 99th percentile, the median from a request to its first
/// byte, and the latest first byte.
type Delays = [f64; 4];

pub fn delay(shop: &Workshop) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?.to_string();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    runtime.spawn(axum::serve(listener, Router::new().fallback(provide)).into_future());

    shop.task("streams", "Listen.")?;
    shop.write("streams/repo/.gitignore", "listener\n")?;
    std::fs::copy(std::env::current_exe()?, shop.path("streams/repo/listener"))?;
    measure(shop, &address, "process", "The gateway and the guest")?;
    measure(shop, &address, "docker", "The same through Docker's relay")
}

fn measure(shop: &Workshop, address: &str, sandbox: &str, work: &str) -> Result<()> {
    let [event, slow_event, request, first_byte] = shop.repeat(|| {
        let direct = listen(address, "none")?;
        let mut run = shop.skilltrial(&format!(
            "calibrate --tasks-dir streams --trials 1 --sandbox {sandbox} --judge none --base-url http://{address} \
             --agent-command './listener {LISTEN}' --out out"
        ));
        crate::workshop::output(
            run.env("ANTHROPIC_API_KEY", format!("dummy-{:x}", rand::random::<u128>())),
        )?;
        let trial = shop.passes(1)?.remove(0);
        ensure!(
            trial["outputTokens"] == STREAMS * REQUESTS * EVENTS,
            "they were not all metered: {trial}"
        );
        let through: Delays =
            serde_json::from_str(trial["finalMessage"].as_str().context("no delays")?)?;
        Ok([through[0] - direct[0], through[1] - direct[1], through[2] - direct[2], through[3]])
    })?;
    let thinking = THINKING.as_secs_f64() * 1000.0;
    let [added, rarely, asking, latest] =
        [&event, &slow_event, &request, &first_byte].map(|it| it.show(" ms"));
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

/// Each event says when it was sent.
async fn provide(_request: Bytes) -> ([(&'static str, &'static str); 1], Body) {
    let event = async |number| {
        let pause = [Duration::ZERO, THINKING]
            .get(number as usize)
            .copied()
            .unwrap_or(GAP);
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let stamp = format!("{STAMP}{}", now_ms());
        let events = match number {
            0 => vec![
                json!({"type": "message_start", "message": {"id": stamp, "usage": {"input_tokens": 1}}}),
            ],
            1..=EVENTS => vec![
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": stamp}}),
            ],
            _ => vec![
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": EVENTS}}),
                json!({"type": "message_stop"}),
            ],
        };
        let write = |it: &serde_json::Value| {
            format!(
                "event: {}\ndata: {it}\n\n",
                it["type"].as_str().unwrap_or_default()
            )
        };
        Ok::<String, Infallible>(events.iter().map(write).collect())
    };
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(stream::iter(0..=EVENTS + 1).then(event)),
    )
}

pub fn listen_as_agent() -> Result<()> {
    let url = std::env::var("ANTHROPIC_BASE_URL")?;
    println!(
        "{}",
        json!(listen(
            url.trim_start_matches("http://"),
            &std::env::var("ANTHROPIC_API_KEY")?
        )?)
    );
    Ok(())
}

#[derive(Default)]
struct Heard {
    events: Series,
    requests: Series,
    first_bytes: Series,
}

fn listen(address: &str, key: &str) -> Result<Delays> {
    let mut all = Heard::default();
    std::thread::scope(|scope| {
        let start = |_| {
            // Real streams are not in step.
            std::thread::sleep(Duration::from_millis(17));
            scope.spawn(|| hear(address, key))
        };
        for stream in Vec::from_iter((0..STREAMS).map(start)) {
            let heard = stream.join().expect("it does not panic")?;
            all.events.0.extend(heard.events.0);
            all.requests.0.extend(heard.requests.0);
            all.first_bytes.0.extend(heard.first_bytes.0);
        }
        anyhow::Ok(())
    })?;
    Ok([
        all.events.median(),
        all.events.quantile(0.99),
        all.requests.median(),
        all.first_bytes.quantile(1.0),
    ])
}

fn hear(address: &str, key: &str) -> Result<Heard> {
    let mut socket = TcpStream::connect(address)?;
    let mut heard = Heard::default();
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
            heard.events.0.push(delay);
            if line.contains("message_start") {
                heard.first_bytes.0.push(delay);
                heard.requests.0.push(now_ms() - asked);
            }
        }
    }
    ensure!(
        heard.events.0.len() as u32 == REQUESTS * (EVENTS + 1),
        "events are missing"
    );
    Ok(heard)
}
