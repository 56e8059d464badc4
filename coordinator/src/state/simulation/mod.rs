//! Runs the real state and store through seeded fault schedules.
//!
//! Workers crash, freeze, are cut off, or stay up and fail every trial. The coordinator crashes
//! before and after its commits, and its store of evidence goes away.
//! Messages are lost, repeated and delivered late. Runs grow, reuse a baseline and stop early.
//! `SKILLTRIAL_TEST_SCHEDULES` sets how many.

mod designs;

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use skilltrial_domain::{
    CapChange, Evidence, Fault, FaultKind, Grant, Outcome, TrialId, TrialResult, Usage, Usd,
};
use skilltrial_proto::v1::{self, LeaseOrder, LeaseReport};

use super::{
    tests::{RUN, STEP, knowing, reopen},
    *,
};

const USUAL_SCHEDULES: u64 = 300;

/// The step at which the faults stop, and the one by which the run must be complete.
const CALM: u32 = 120;
const LAST_STEP: u32 = 3000;

/// Of one model request.
const PRICE: u64 = 10;

#[derive(Clone)]
enum Message {
    Lease { call: u32 },
    Heartbeat(Vec<LeaseReport>),
    Complete(Attempt, Box<Evidence>),
    Leased { call: u32, lease: LeaseResponse },
    Orders(Vec<(Attempt, LeaseOrder)>),
    Taken(Attempt),
}

struct Job {
    attempt: Attempt,
    grant: Grant,
    spent: u64,
    requests_left: u32,
    outcome: Option<Outcome>,
}

impl Job {
    fn report(&self) -> LeaseReport {
        LeaseReport {
            attempt: Some(self.attempt.clone()),
            spent: self.spent,
            ..LeaseReport::default()
        }
    }
}

#[derive(Default)]
struct Worker {
    id: WorkerId,
    jobs: Vec<Job>,
    /// The call for a job that it waits on, by the step at which it was made.
    asking: Option<u32>,
    cut_off_until: u32,
    frozen_until: u32,
    /// The fault that it gives every trial, until it crashes.
    flaw: Option<FaultKind>,
}

impl Worker {
    fn numbered(number: u32) -> Self {
        Self {
            id: WorkerId {
                name: number.to_string(),
                key: String::new(),
            },
            ..Self::default()
        }
    }
}

struct World {
    random: ChaCha8Rng,
    spec: RunSpec,
    /// The specs that it is still to grow to, the last first.
    growths: Vec<RunSpec>,
    state: State,
    step: u32,
    /// Until then no evidence can be stored, so no result is answered.
    storage_away_until: u32,
    slots: usize,
    workers: Vec<Worker>,
    /// Each message with its step of arrival, and the worker that it is from or for.
    network: Vec<(u32, WorkerId, Message)>,
    waiting: Vec<(WorkerId, u32, oneshot::Receiver<LeaseResponse>)>,
    really_spent: u64,
    acknowledged: BTreeMap<TrialId, u32>,
    started: BTreeSet<TrialId>,
    /// What a client that follows the run has.
    results: Vec<TrialResult>,
    /// The revision that those are of.
    revision: u32,
    tally: Tally,
}

/// Shows that the schedules reach the cases that they are there for.
#[derive(Debug, Default)]
struct Tally {
    restarts_with_leases: u64,
    refused_results: u64,
    resumes: u64,
    growths: u64,
    drifts: u64,
    uneven_allocations: u64,
    quarantines: u64,
}

impl World {
    fn new(seed: u64, tally: Tally) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut growths = designs::draw(seed, &mut random);
        let mut state = knowing(&growths);
        let spec = growths.remove(0);
        growths.reverse();
        state.submit(&spec, Digest::of_json(&spec)).unwrap();
        Self {
            state,
            growths,
            workers: (0..random.random_range(1..5))
                .map(Worker::numbered)
                .collect(),
            slots: random.random_range(1..4),
            step: 0,
            storage_away_until: 0,
            network: Vec::new(),
            waiting: Vec::new(),
            really_spent: 0,
            acknowledged: BTreeMap::new(),
            started: BTreeSet::new(),
            results: Vec::new(),
            revision: 0,
            random,
            spec,
            tally,
        }
    }

    fn happens(&mut self, chance: f64) -> bool {
        self.step < CALM && self.random.random_bool(chance)
    }

    fn send(&mut self, worker: &WorkerId, message: Message) {
        let copies = if self.happens(0.05) {
            0
        } else {
            1 + u32::from(self.happens(0.1))
        };
        for _ in 0..copies {
            let delay = if self.happens(0.08) {
                self.random.random_range(2..30)
            } else {
                1
            };
            self.network
                .push((self.step + delay, worker.clone(), message.clone()));
        }
    }

    fn run_worker(&mut self, worker: &mut Worker) {
        if self.happens(0.01) {
            let id = WorkerId {
                key: self.step.to_string(),
                ..worker.id.clone()
            };
            *worker = Worker {
                id,
                ..Worker::default()
            };
        } else if self.happens(0.01) {
            worker.cut_off_until = self.step + self.random.random_range(1..40);
        } else if self.happens(0.01) {
            worker.frozen_until = self.step + self.random.random_range(1..40);
        } else if worker.id.name != "0" && self.happens(0.005) {
            let flaws = [FaultKind::Refused, FaultKind::Sandbox, FaultKind::Provider];
            worker.flaw = Some(flaws[self.random.random_range(0..flaws.len())]);
        }
        if self.step < worker.frozen_until {
            return;
        }
        let mut outgoing = Vec::new();
        for job in &mut worker.jobs {
            if let Some(kind) = worker.flaw {
                job.outcome
                    .get_or_insert(Outcome::Fault(Fault::new(kind, "it is wrong")));
            }
            self.work_on(job);
            if let Some(outcome) = job.outcome.clone() {
                let usage = Usage {
                    priced: Usd(job.spent),
                    ..Usage::default()
                };
                let evidence = Evidence {
                    outcome,
                    usage,
                    ..Evidence::default()
                };
                outgoing.push(Message::Complete(job.attempt.clone(), Box::new(evidence)));
            }
        }

        outgoing.push(Message::Heartbeat(
            worker.jobs.iter().map(Job::report).collect(),
        ));
        if worker.jobs.len() < self.slots && worker.asking.is_none_or(|since| since + 6 < self.step)
        {
            worker.asking = Some(self.step);
            outgoing.push(Message::Lease { call: self.step });
        }
        if self.step >= worker.cut_off_until {
            for message in outgoing {
                self.send(&worker.id, message);
            }
        }
    }

    fn work_on(&mut self, job: &mut Job) {
        match job.grant {
            _ if job.outcome.is_some() => {}
            _ if job.requests_left == 0 => {
                let fault = Outcome::Fault(Fault::new(FaultKind::Sandbox, "it broke"));
                job.outcome = Some(if self.happens(0.1) {
                    fault
                } else {
                    designs::outcome_of(self.spec.seed, job.attempt.trial())
                });
            }
            Grant::NoMore => job.outcome = Some(Outcome::Unfinished),
            Grant::UpTo(granted) if job.spent >= granted.0 => {}
            _ => {
                job.requests_left -= 1;
                job.spent += PRICE;
                self.really_spent += PRICE;
            }
        }
    }

    fn deliver_to_worker(&mut self, id: &WorkerId, message: Message) {
        let step = self.step;
        let requests_left = self.random.random_range(0..5);
        let Some(worker) = self.workers.iter_mut().find(|worker| worker.id == *id) else {
            return;
        };
        if step < worker.cut_off_until.max(worker.frozen_until) {
            return;
        }
        match message {
            Message::Leased { call, lease }
                if worker.asking.take_if(|asked| *asked == call).is_some() =>
            {
                let attempt = lease.attempt.unwrap();
                let grant = v1::Grant::decode(lease.grant);
                worker.jobs.push(Job {
                    attempt,
                    grant,
                    spent: 0,
                    requests_left,
                    outcome: None,
                });
            }
            Message::Orders(orders) => {
                for (attempt, order) in orders {
                    for job in worker.jobs.iter_mut().filter(|job| job.attempt == attempt) {
                        job.grant = v1::Grant::decode(order.grant);
                        job.outcome = job
                            .outcome
                            .take()
                            .or(order.stop.then_some(Outcome::Unfinished));
                    }
                }
            }
            Message::Taken(attempt) => worker.jobs.retain(|job| job.attempt != attempt),
            _ => {}
        }
    }

    /// One batch, as the coordinator's thread runs it.
    fn run_coordinator(mut self) -> Self {
        self.state.advance_clock(STEP);
        self.state.tick();
        let step = self.step;
        if self.happens(0.005) {
            self.storage_away_until = step + self.random.random_range(1..30);
        }
        let mut answers = Vec::new();
        let mut accepted = Vec::new();
        self.waiting.retain(|(_, call, _)| step < call + 6);
        for (_, worker, message) in self
            .network
            .extract_if(.., |(arrival, ..)| *arrival <= step)
            .collect::<Vec<_>>()
        {
            match message {
                Message::Lease { call } => {
                    let (offer, offered) = oneshot::channel();
                    self.state.hear_from(&worker, None);
                    self.state.wait_for_job(worker.clone(), offer);
                    self.waiting.push((worker, call, offered));
                }
                Message::Heartbeat(reports) => {
                    self.state.hear_from(&worker, None);
                    let mut orders = Vec::new();
                    for report in reports {
                        let attempt = report.attempt.clone().unwrap();
                        orders.push((attempt, self.state.renew(&worker, report)));
                    }
                    answers.push((worker, Message::Orders(orders)));
                }
                Message::Complete(..) if step < self.storage_away_until => {}
                Message::Complete(attempt, evidence) => {
                    if !self.state.complete(&worker, &attempt, &evidence).unwrap() {
                        self.tally.refused_results += 1;
                    } else if evidence.outcome.is_graded() {
                        accepted.push(attempt.clone());
                    }
                    answers.push((worker, Message::Taken(attempt)));
                }
                answer => self.deliver_to_worker(&worker, answer),
            }
        }
        if self.happens(0.005) {
            self.state.cancel(RUN).unwrap();
        }
        if self.happens(0.02) {
            return self.restart();
        }

        self.state.commit().unwrap();
        for attempt in accepted {
            let earlier = self.acknowledged.insert(attempt.trial(), attempt.number);
            assert_eq!(earlier, None, "a trial was accepted twice");
        }
        for (worker, call, offered) in &mut self.waiting {
            if let Ok(lease) = offered.try_recv() {
                self.started.insert(lease.attempt.as_ref().unwrap().trial());
                answers.push((worker.clone(), Message::Leased { call: *call, lease }));
            }
        }
        if self.happens(0.02) {
            let before = self.figures();
            let world = self.restart();
            assert_eq!(world.figures(), before, "a restart changed the run");
            return world;
        }
        for (worker, answer) in answers {
            self.send(&worker, answer);
        }
        self
    }

    fn restart(mut self) -> Self {
        self.tally.restarts_with_leases += u64::from(self.progress().running > 0);
        Self {
            state: reopen(self.state),
            waiting: Vec::new(),
            ..self
        }
    }

    fn progress(&self) -> Progress {
        self.state.watch(RUN).unwrap().borrow().clone()
    }

    /// The part of its progress that a restart must not change.
    fn figures(&self) -> Progress {
        let Progress {
            total,
            finished,
            running,
            spent,
            lost,
            cap,
            ending,
            ..
        } = self.progress();
        Progress {
            total,
            finished,
            running,
            spent,
            lost,
            cap,
            ending,
            ..Progress::default()
        }
    }

    fn follow(&mut self) -> Progress {
        let progress = self.progress();
        if self.revision != progress.revision {
            self.revision = progress.revision;
            self.results.clear();
        }
        let have = self.results.len() as u64;
        let new = self
            .state
            .results(RUN, progress.revision, have, u32::MAX.into())
            .unwrap();
        self.results.extend(
            new.iter()
                .map(|result| serde_json::from_str(result).unwrap()),
        );
        assert_eq!(self.results.len() as u64, progress.finished);
        progress
    }

    /// How many more of these trials one arm has than another, at most.
    fn spread(&self, trials: &BTreeSet<TrialId>) -> usize {
        let mut counts = vec![0; self.spec.arms.len()];
        for trial in trials {
            counts[trial.arm as usize] += 1;
        }
        counts.iter().max().unwrap() - counts.iter().min().unwrap()
    }

    fn check_balance(&self) {
        let finished: BTreeSet<_> = self.results.iter().map(|result| result.trial).collect();
        assert_eq!(
            finished.len(),
            self.results.len(),
            "a trial has two results"
        );
        if self.spec.until_decided || !self.spec.rechecks.is_empty() {
            return;
        }
        assert!(
            self.spread(&self.started) <= 1 || !self.spec.grown_from.is_empty(),
            "a block was begun before the last was handed out"
        );
        let in_flight: BTreeSet<_> = self
            .started
            .difference(&finished)
            .map(|trial| (trial.round, trial.task))
            .collect();
        assert!(self.spread(&finished) <= in_flight.len() + self.spread(&self.started));
    }

    fn check_results(&mut self) {
        let paid = self
            .results
            .iter()
            .filter(|result| result.reused_from.is_none());
        let recorded: BTreeMap<_, _> = paid
            .filter(|result| result.evidence.outcome.is_graded())
            .map(|result| (result.trial, result.attempt))
            .collect();
        assert_eq!(
            self.acknowledged, recorded,
            "an acknowledged result was lost"
        );
        designs::check_complete(&self.spec, &self.results);

        let has_drift = self.results.iter().any(|result| result.found_drift);
        self.tally.drifts += u64::from(has_drift);
        let mut results = self.results.iter();
        let is_uneven =
            results.any(|result| result.look.is_some_and(|look| look != result.trial.round));
        self.tally.uneven_allocations += u64::from(is_uneven);
    }

    fn play(mut self) -> Tally {
        let mut cap = self.spec.max_spend;
        let mut finished = 0;
        while self.step < LAST_STEP {
            self.step += 1;
            let mut workers = std::mem::take(&mut self.workers);
            for worker in &mut workers {
                self.run_worker(worker);
            }
            self.workers = workers;
            self = self.run_coordinator();
            let progress = self.follow();
            self.check_balance();
            let Some(ending) = &progress.ending else {
                continue;
            };

            assert!(
                std::mem::replace(&mut finished, progress.finished) <= finished,
                "a resume lost a row"
            );
            let overshoot = PRICE * ((self.slots * self.workers.len()) as u64 + progress.lost);
            assert!(
                cap.is_none_or(|cap| self.really_spent <= cap.0 + overshoot),
                "the cap did not hold"
            );
            assert!(
                progress.spent.0 <= self.really_spent,
                "money was counted twice"
            );
            assert!(
                progress.lost > 0 || progress.spent.0 == self.really_spent,
                "money was not counted"
            );
            // A decided arm's faults are not tried again, so they may stay.
            let is_finished = *ending == Ending::Complete
                && (self
                    .results
                    .iter()
                    .all(|result| result.evidence.outcome.is_graded())
                    || (self.spec.until_decided && self.random.random_bool(0.3)));
            if is_finished {
                let workers = self.state.status(None).unwrap().workers;
                self.tally.quarantines +=
                    u64::from(workers.iter().any(|worker| worker.quarantine.is_some()));
                self.check_results();
                if self.growths.is_empty() {
                    return self.tally;
                }
            }
            if *ending == Ending::BudgetSpent {
                cap = cap.map(|cap| cap + Usd(500));
            }
            let change = cap.map_or(CapChange::Keep, CapChange::Set);
            if (is_finished || self.happens(0.3))
                && let Some(grown) = self.growths.pop()
            {
                self.spec = grown;
                self.tally.growths += 1;
            }
            // A client repeats the call if the answer is lost.
            for _ in 0..self.random.random_range(1..3) {
                let digest = Digest::of_json(&self.spec);
                self.state.grow(&self.spec, digest, change).unwrap();
            }
            self.tally.resumes += 1;
        }
        panic!("the run never ended: {:?}", self.progress());
    }
}

fn play_all(seeds: impl Iterator<Item = u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let played = std::panic::catch_unwind(|| World::new(seed, tally).play());
        tally = played.unwrap_or_else(|_| panic!("with seed {seed}"));
    }
    tally
}

#[test]
fn every_trial_is_recorded_once_through_any_faults() {
    let count = std::env::var("SKILLTRIAL_TEST_SCHEDULES")
        .map_or(USUAL_SCHEDULES, |count| count.parse().unwrap());
    let mut tally = Tally::default();
    thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let shares: Vec<_> = (0..threads as u64)
            .map(|first| scope.spawn(move || play_all((first..count).step_by(threads))))
            .collect();
        for share in shares {
            let share = share.join().unwrap();
            tally.restarts_with_leases += share.restarts_with_leases;
            tally.refused_results += share.refused_results;
            tally.resumes += share.resumes;
            tally.growths += share.growths;
            tally.drifts += share.drifts;
            tally.quarantines += share.quarantines;
            tally.uneven_allocations += share.uneven_allocations;
        }
    });
    println!("{count} schedules: {tally:?}");
    assert!(
        [
            tally.restarts_with_leases,
            tally.refused_results,
            tally.resumes,
            tally.growths
        ]
        .iter()
        .all(|reached| *reached > count / 4),
        "{tally:?}"
    );
    assert!(
        tally
            .drifts
            .min(tally.uneven_allocations)
            .min(tally.quarantines)
            > count / 30,
        "{tally:?}"
    );
}
