//! Simulated runs of a useless skill that makes attempts longer, against a provider that misbehaves.
//!
//! The meter, the retries, the ledger, the blame and the report are the real ones. The network, the
//! agent and the coordinator's three attempts are modelled here.

use std::time::{Duration, SystemTime};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use skilltrial_domain::{BASELINE, Fault, FaultKind, Price, PriceTable, Protocol, Usd};
use skilltrial_llm::{Metered, ResponseMeter};
use skilltrial_report::{Row, Status, Verdict, summarize};
use tokio::time::Instant;

use super::{
    billing::Billing,
    failure,
    ledger::{Ledger, Settlement, Ticket},
    retry::{Failure, Next, Tries},
};
use crate::{
    agent::Turn,
    blame::{self, Blame, Seen},
};

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Every prompt is 100 tokens, and every whole reply 10. A token costs a millionth of a dollar.
const REQUEST_BYTES: u64 = 400;

const START: &str = r#"{"type":"message_start","message":{"usage":{"input_tokens":100}}}"#;
const TEXT: &str =
    r#"{"type":"content_block_delta","delta":{"text":"forty bytes of text, or ten short tokens"}}"#;
const END: &str = r#"{"type":"message_delta","usage":{"output_tokens":10}}"#;
const STOP: &str = r#"{"type":"message_stop"}"#;
const PING: &str = r#"{"type":"ping"}"#;
const OVERLOADED: &str = r#"{"type":"error","error":{"type":"overloaded_error"}}"#;
const LIMITED: &str = r#"{"type":"error","error":{"type":"rate_limit_error"}}"#;

/// One way to answer a request, and what the gateway makes of it.
#[derive(Default)]
struct Answer {
    /// The tokens that the provider bills for it.
    billed: u64,
    metered: Metered,
    fault: Option<Fault>,
    was_accepted: bool,
    /// Whether its content began, so that it is too late to retry unseen.
    has_begun: bool,
    is_stall: bool,
}

fn refusal(status: u16, retry_after: Option<&str>, body: &str) -> Answer {
    let mut response = http::Response::builder().status(status);
    if let Some(wait) = retry_after {
        response = response.header("retry-after", wait);
    }
    let (head, ()) = response.body(()).unwrap().into_parts();
    Answer {
        fault: failure::of_response(&head, body, true, SystemTime::now()),
        ..Answer::default()
    }
}

fn accepted(billed: u64, is_stream: bool, body: &str) -> Answer {
    let mut meter = ResponseMeter::new(Protocol::Messages, is_stream);
    meter.feed(body.as_bytes());
    let has_begun = meter.has_begun();
    let metered = meter.finish(REQUEST_BYTES);
    let fault = if metered.complete {
        None
    } else {
        failure::of_unfinished(&metered, true)
    };
    Answer {
        billed,
        metered,
        fault,
        was_accepted: true,
        has_begun,
        is_stall: false,
    }
}

fn stream(billed: u64, events: &[&str]) -> Answer {
    let lines: Vec<_> = events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect();
    accepted(billed, true, &lines.concat())
}

fn stalled(answer: Answer) -> Answer {
    Answer {
        fault: None,
        is_stall: true,
        ..answer
    }
}

fn uncounted(usage: &Value) -> String {
    let content = json!([{"type": "text", "text": "forty bytes of text, or ten short tokens"}]);
    json!({"type": "message", "content": content, "usage": usage}).to_string()
}

fn misbehaviours() -> Vec<Answer> {
    vec![
        refusal(400, None, "an unknown field"),
        refusal(400, None, "The function call lacks its thought_signature."),
        refusal(
            400,
            None,
            r#"{"error":{"details":{"error_code":"request_body_timeout"}}}"#,
        ),
        refusal(402, Some("2"), "too much is in flight"),
        refusal(404, None, "no such route"),
        refusal(408, None, "timed out"),
        refusal(409, None, "conflict"),
        refusal(422, None, "unprocessable"),
        refusal(429, None, "slow down"),
        refusal(429, Some("40"), "slow down"),
        refusal(498, None, "no capacity"),
        refusal(500, None, ""),
        refusal(502, None, "<html>Bad Gateway</html>"),
        refusal(503, Some("5"), "unavailable"),
        refusal(529, None, OVERLOADED),
        accepted(100, false, ""),
        accepted(0, false, "<html>Please log in</html>"),
        accepted(0, false, OVERLOADED),
        accepted(
            0,
            false,
            r#"{"type":"message","content":[],"usage":{"input_tokens":0}}"#,
        ),
        accepted(110, false, &uncounted(&json!(null))),
        accepted(
            110,
            false,
            &uncounted(&json!({"input_tokens": 0, "output_tokens": 0})),
        ),
        stream(100, &[START]),
        stream(100, &[START, OVERLOADED]),
        stream(110, &[START, TEXT]),
        stream(110, &[START, TEXT, OVERLOADED]),
        stream(110, &[START, TEXT, LIMITED]),
        stalled(stream(100, &[PING, PING])),
        stalled(stream(110, &[START, TEXT, PING])),
    ]
}

struct World {
    random: StdRng,
    good: Answer,
    bad: Vec<Answer>,
    /// The share of requests that meet a misbehaviour.
    trouble: f64,
    served: Usd,
    reported: Usd,
}

impl World {
    /// One request with all its tries. Returns how the agent ends, if this ends it.
    fn request(&mut self, ledger: &mut Ledger) -> Option<Turn> {
        let mut tries = Tries::new(Duration::from_secs(3600));
        let now = Instant::now();
        loop {
            let is_bad = self.random.random_bool(self.trouble);
            let answer = if is_bad {
                &self.bad[self.random.random_range(0..self.bad.len())]
            } else {
                &self.good
            };
            let ticket = Ticket {
                model: "m".to_owned(),
                options: String::new(),
                conversation: String::new(),
                reserve: Usd(0),
                sent: now,
            };
            ledger.admit(&ticket, Default::default());
            let settlement = Settlement {
                metered: answer.metered.clone(),
                failure: answer.fault.clone(),
                silence: if answer.is_stall {
                    TIME_LIMIT
                } else {
                    Duration::ZERO
                },
                scripted: false,
            };
            ledger.settle(ticket, settlement, now);
            self.served += Usd(answer.billed * 1000);
            if answer.metered.complete {
                return None;
            }
            // This agent never tries again by itself, which is the worst case.
            let ending = Some(Turn::Failed("API error".to_owned()));
            let fault = match &answer.fault {
                Some(fault) if !answer.has_begun => fault.clone(),
                _ => return ending,
            };
            let failure = Failure {
                fault,
                was_accepted: answer.was_accepted,
                is_final: false,
            };
            if !matches!(tries.after(&failure, Some(now), now), Next::RetryAfter(_)) {
                return ending;
            }
        }
    }

    /// Whether it passed, or its fault. An attempt that is going to fail is three times as long.
    fn attempt(&mut self, length: u32) -> (Result<bool, FaultKind>, u32) {
        let prices = PriceTable(
            [(
                "m".into(),
                Price {
                    input: 1.0,
                    output: 1.0,
                    ..Price::default()
                },
            )]
            .into(),
        );
        let mut ledger = Ledger::new(
            Billing {
                prices,
                ..Billing::default()
            },
            None,
            None,
        );
        let would_pass = self.random.random_bool(0.5);
        let requests = if would_pass { length } else { 3 * length };
        let turn = (0..requests)
            .find_map(|_| self.request(&mut ledger))
            .unwrap_or(Turn::Replied);
        let account = ledger.close();
        self.reported += account.usage.priced;
        let outcome = match blame::decide(Seen::Ended {
            turn,
            account: &account,
            time_limit: TIME_LIMIT,
        }) {
            Blame::Nobody => Ok(would_pass),
            Blame::Fault(fault) => Err(fault.kind),
            other => panic!("the provider's trouble was taken for {other:?}"),
        };
        (outcome, account.usage.responses)
    }

    fn trial(&mut self, length: u32) -> Row {
        let mut row = Row::default();
        for attempt in 1..=3 {
            let (outcome, turns) = self.attempt(length);
            row.turns = Some(turns);
            match outcome {
                Ok(pass) => {
                    row.pass = pass;
                    break;
                }
                Err(_) if attempt == 3 => row.status = Some(Status::Fault),
                Err(_) => row.lost_attempts += u32::from(turns > 0),
            }
        }
        row
    }

    /// Eight tasks, with five trials of each arm. The skill makes every attempt five times as long.
    fn run(&mut self) -> Vec<Row> {
        let mut rows = Vec::new();
        for (skill, length) in [(BASELINE, 1), ("useless", 5)] {
            for index in 0..40 {
                let mut row = self.trial(length);
                row.skill = skill.to_owned();
                row.task = format!("task-{}", index % 8);
                row.trial = index / 8 + 1;
                rows.push(row);
            }
        }
        rows
    }
}

fn has_verdict(rows: &[Row]) -> bool {
    let summary = summarize(rows, None);
    summary.has_verdict(Verdict::Helps) || summary.has_verdict(Verdict::Hurts)
}

#[test]
fn a_useless_skill_gets_few_verdicts_and_no_spend_is_lost() {
    let mut world = World {
        random: StdRng::seed_from_u64(19),
        good: stream(110, &[START, TEXT, END, STOP]),
        bad: misbehaviours(),
        trouble: 0.0,
        served: Usd(0),
        reported: Usd(0),
    };

    let mut false_verdicts = 0;
    let mut if_losses_were_ignored = 0;
    for trouble in [0.0, 0.02, 0.05, 0.1, 0.2].repeat(200) {
        world.trouble = trouble;
        world.served = Usd(0);
        world.reported = Usd(0);
        let mut rows = world.run();
        assert!(
            world.reported >= world.served,
            "{} < {}",
            world.reported,
            world.served
        );
        false_verdicts += u32::from(has_verdict(&rows));
        rows.retain(|row| !row.is_fault());
        for row in &mut rows {
            row.lost_attempts = 0;
        }
        if_losses_were_ignored += u32::from(has_verdict(&rows));
    }
    println!(
        "of 1,000 runs: {false_verdicts}, or {if_losses_were_ignored} if lost attempts were ignored"
    );
    assert!(false_verdicts <= 60);
    assert!(
        if_losses_were_ignored > 60,
        "this provider is too mild to test anything"
    );
}
