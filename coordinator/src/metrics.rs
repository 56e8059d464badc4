//! The coordinator's metrics. Their labels hold no name that a user chose, so they stay few.

use std::time::Duration;

use skilltrial_telemetry::{Counter, Gauge, Histogram, KeyValue, meter, seconds};

use crate::{schedule::Settled, traces::Facts};

/// The work and the workers, at one moment.
#[derive(Default)]
pub(crate) struct Load {
    /// Trials that a free slot would take, so not those of a run that is paused or stopping.
    pub queued: u64,
    pub running: u64,
    pub workers: u64,
    pub slots: u64,
}

pub(crate) struct Metrics {
    queued: Gauge<u64>,
    running: Gauge<u64>,
    wanted: Gauge<u64>,
    workers: Gauge<u64>,
    slots: Gauge<u64>,
    attempts: Counter<u64>,
    trials: Counter<u64>,
    tokens: Counter<u64>,
    dollars: Counter<f64>,
    overhead: Histogram<f64>,
}

impl Metrics {
    pub fn new() -> Self {
        let meter = meter();
        let gauge = |name, about| meter.u64_gauge(name).with_description(about).build();
        let counter = |name, about| meter.u64_counter(name).with_description(about).build();
        Self {
            queued: gauge("skilltrial.trials.queued", "Trials that wait for a slot"),
            running: gauge("skilltrial.trials.running", "Trials that a worker holds"),
            wanted: gauge("skilltrial.trials.wanted", "Queued and running trials"),
            workers: gauge("skilltrial.workers", "Connected workers"),
            slots: gauge("skilltrial.slots", "Slots of the connected workers"),
            attempts: counter("skilltrial.attempts", "Attempts that have ended"),
            trials: counter("skilltrial.results", "Trials that have their result"),
            tokens: counter("skilltrial.tokens", "Tokens of agents and judges"),
            dollars: meter
                .f64_counter("skilltrial.dollars")
                .with_description("Spend on models that have a price")
                .build(),
            overhead: seconds(
                "skilltrial.overhead",
                "A lease's length, less its agent's time",
            ),
        }
    }

    pub fn record_load(&self, load: &Load) {
        self.queued.record(load.queued, &[]);
        self.running.record(load.running, &[]);
        self.wanted.record(load.queued + load.running, &[]);
        self.workers.record(load.workers, &[]);
        self.slots.record(load.slots, &[]);
    }

    pub fn record_attempt(&self, settled: &Settled, run: &Facts, held_for: Option<Duration>) {
        let evidence = &settled.record.evidence;
        let usages = || evidence.usages(!run.is_regrade);
        let is_scripted = run.is_scripted || usages().any(|usage| usage.scripted);
        let scripted = KeyValue::new("scripted", is_scripted);
        let with = |key, value| [scripted.clone(), KeyValue::new(key, value)];
        // A task's solution that passes its check is no agent's pass.
        let outcome = with(
            "outcome",
            if run.is_check {
                "check"
            } else {
                evidence.outcome.name()
            },
        );
        self.attempts.add(1, &outcome);
        if settled.position.is_some() {
            self.trials.add(1, &outcome);
        }
        for tokens in usages().map(|usage| usage.tokens()) {
            self.tokens.add(tokens.input, &with("kind", "input"));
            self.tokens.add(tokens.output, &with("kind", "output"));
            self.tokens
                .add(tokens.cache_read, &with("kind", "cache_read"));
            self.tokens
                .add(tokens.cache_write, &with("kind", "cache_write"));
        }
        let labels = [scripted];
        self.dollars
            .add(settled.lease_budget.spent.dollars(), &labels);
        if let Some(held_for) = held_for.filter(|_| !settled.is_lost && !run.is_regrade) {
            let agent = Duration::from_millis(evidence.agent.duration_ms);
            self.overhead
                .record(held_for.saturating_sub(agent).as_secs_f64(), &labels);
        }
    }
}
