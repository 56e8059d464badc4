//! The coordinator's metrics. Their labels hold no name that a user chose, so they stay few.

use std::time::Duration;

use skilltrial_telemetry::{Counter, Gauge, Histogram, KeyValue, meter, seconds};

use crate::{schedule::Settled, traces::RunLabels};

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
        Self {
            queued: gauge("skilltrial.trials.queued", "Trials that wait for a slot"),
            running: gauge("skilltrial.trials.running", "Trials that a worker holds"),
            wanted: gauge("skilltrial.trials.wanted", "Queued and running trials"),
            workers: gauge("skilltrial.workers", "Connected workers"),
            slots: gauge("skilltrial.slots", "Slots of the connected workers"),
            attempts: counter("skilltrial.attempts", "Attempts that have ended"),
            trials: counter("skilltrial.results", "Trials that have their result"),
            tokens: counter("skilltrial.tokens", "Tokens of agents and judges"),
            dollars: meter()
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

    pub fn record_attempt(&self, settled: &Settled, run: &RunLabels, held_for: Option<Duration>) {
        let evidence = &settled.record.evidence;
        let usages: Vec<_> = evidence.usages(!run.is_regrade).collect();
        let is_scripted = run.is_scripted || usages.iter().any(|usage| usage.scripted);
        let scripted = KeyValue::new("scripted", is_scripted);
        // A task's solution that passes its check is no agent's pass.
        let outcome = if run.is_check {
            "check"
        } else {
            evidence.outcome.name()
        };
        let labels = [scripted.clone(), KeyValue::new("outcome", outcome)];
        self.attempts.add(1, &labels);
        if settled.position.is_some() {
            self.trials.add(1, &labels);
        }
        for usage in usages {
            let tokens = usage.tokens();
            for (kind, count) in [
                ("input", tokens.input),
                ("output", tokens.output),
                ("cache_read", tokens.cache_read),
                ("cache_write", tokens.cache_write),
            ] {
                self.tokens
                    .add(count, &[scripted.clone(), KeyValue::new("kind", kind)]);
            }
        }
        let labels = [scripted];
        self.dollars
            .add(settled.lease_budget.spent.dollars(), &labels);
        if let Some(held_for) = held_for
            && !settled.is_lost
            && !run.is_regrade
        {
            let agent = Duration::from_millis(evidence.agent.duration_ms);
            self.overhead
                .record(held_for.saturating_sub(agent).as_secs_f64(), &labels);
        }
    }
}

fn gauge(name: &'static str, about: &'static str) -> Gauge<u64> {
    meter().u64_gauge(name).with_description(about).build()
}

fn counter(name: &'static str, about: &'static str) -> Counter<u64> {
    meter().u64_counter(name).with_description(about).build()
}
