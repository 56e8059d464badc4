//! What a fault means for its trial, and for the whole run.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use skilltrial_domain::{Ending, Fault, FaultKind, Outcome, TrialResult, Usd};

use super::Schedule;

/// After this many faults, the last is the trial's result. A resume gives it as many again.
const MAX_FAULTS: usize = 3;

/// The wait before a first retry. Each further one waits four times as long.
pub(super) const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// Each of the provider's faults in a row doubles the pause of the whole run, up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// After this many in a row, the run ends while most of its trials are still unspent.
const MAX_PROVIDER_FAULTS: u32 = 15;

/// After this many like rejections in a row in one arm, the run ends.
const MAX_REJECTIONS: u32 = 4;

/// What a trial's earlier attempts left.
#[derive(Default)]
pub(super) struct History {
    pub attempts: u32,
    pub faults: Vec<Fault>,
    /// How many of those count against the trial.
    pub tries: usize,
    /// How many faults came after the agent's first step.
    pub lost: u32,
    pub spent: Usd,
}

impl History {
    pub fn add(&mut self, record: &TrialResult, spent: Usd) {
        let evidence = &record.evidence;
        self.spent += spent;
        let Outcome::Fault(fault) = &evidence.outcome else {
            return;
        };
        self.lost += u32::from(evidence.has_begun());
        // With these two, nothing is wrong with the trial, so it uses up none of its tries.
        if !matches!(fault.kind, FaultKind::Refused | FaultKind::UsageWindow) {
            self.faults.push(fault.clone());
            self.tries += usize::from(!record.is_excused);
        }
    }
}

/// By arm.
#[derive(Default)]
pub(super) struct Rejections(BTreeMap<u32, Streak>);

/// The rejection that an arm's latest attempts all met.
#[derive(Default)]
struct Streak {
    wording: String,
    count: u32,
    tasks: BTreeSet<u32>,
}

impl Rejections {
    /// Returns whether the rest of the arm's trials would meet it too.
    fn add(&mut self, record: &TrialResult, fault: &Fault, tasks_needed: usize) -> bool {
        // A message has the numbers of its own request in it.
        let wording: String = fault
            .message
            .split_whitespace()
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
            .collect();
        let streak = self.0.entry(record.trial.arm).or_default();
        if streak.wording != wording {
            *streak = Streak {
                wording,
                ..Streak::default()
            };
        }
        streak.count += 1;
        streak.tasks.insert(record.trial.task);
        streak.count >= MAX_REJECTIONS && streak.tasks.len() >= tasks_needed
    }
}

/// The attempts that the provider has failed since a trial was last graded.
#[derive(Default)]
pub(super) struct Outage {
    faults: u32,
    tasks: BTreeSet<u32>,
    /// One task's faults may be its own, and must not stop the others.
    tasks_needed: usize,
}

impl Outage {
    pub fn among(tasks: usize) -> Self {
        Self {
            tasks_needed: tasks.min(2),
            ..Self::default()
        }
    }

    /// Counts a fault, and returns how long the run should pause.
    fn add(&mut self, task: u32) -> Duration {
        self.tasks.insert(task);
        let most_doublings = if self.is_general() {
            MAX_PROVIDER_FAULTS
        } else {
            2
        };
        let doublings = self.faults.min(most_doublings);
        self.faults += 1;
        (FIRST_BACKOFF * 2u32.pow(doublings)).min(LONGEST_BACKOFF)
    }

    fn is_general(&self) -> bool {
        self.tasks.len() >= self.tasks_needed
    }
}

impl Schedule {
    /// The wait before the trial is tried again, or `None` if this attempt is its result.
    pub(super) fn next_try(
        &mut self,
        record: &TrialResult,
        history: &History,
        now: Duration,
    ) -> Option<Duration> {
        let evidence = &record.evidence;
        // Another worker's key may get an answer.
        if record.is_excused && evidence.unanswered().is_some() {
            return Some(Duration::ZERO);
        }
        // The trial stands, since its evidence can be graded again, but the next would fare no better.
        if let Some(fault) = &evidence.grading.judge_failure
            && fault.kind == FaultKind::Refused
            && !record.is_excused
        {
            self.stop(Ending::Aborted(format!("the judge is refused: {fault}")));
        }
        self.pace.adjust(
            evidence.agent.throttled && !self.is_regrade,
            self.leases.len() + 1,
        );
        let fault = match &evidence.outcome {
            Outcome::Passed | Outcome::Failed => {
                self.outage = Outage::among(self.outage.tasks_needed);
                self.rejections.0.remove(&record.trial.arm);
                return None;
            }
            Outcome::Unfinished => return Some(Duration::ZERO),
            Outcome::Fault(fault) => fault,
        };
        // A stored trial that can't be graded again is carried over, with whatever fault it had.
        if self.is_regrade && !evidence.can_be_regraded() && fault.kind != FaultKind::Worker {
            return None;
        }
        let asked_for = Duration::from_secs(fault.retry_after_sec.unwrap_or(0));
        match fault.kind {
            // Running the agent again would buy it another chance.
            FaultKind::Ungraded => return None,
            _ if record.is_excused => return Some(Duration::ZERO),
            FaultKind::Refused => {
                self.stop(Ending::Aborted(fault.message.clone()));
                return Some(Duration::ZERO);
            }
            FaultKind::UsageWindow => {
                self.pace.hold(
                    now,
                    asked_for.max(FIRST_BACKOFF),
                    "the usage window is spent",
                );
                return Some(Duration::ZERO);
            }
            // It faulted before the resume too, which says more of the trial than of the provider.
            FaultKind::Throttled | FaultKind::Provider if history.tries > MAX_FAULTS => {
                self.pace
                    .hold(now, asked_for.max(FIRST_BACKOFF), &fault.message);
            }
            FaultKind::Throttled | FaultKind::Provider => {
                let pause = self.outage.add(record.trial.task);
                self.pace.hold(now, pause.max(asked_for), &fault.message);
                if self.outage.is_general() && self.outage.faults >= MAX_PROVIDER_FAULTS {
                    let count = self.outage.faults;
                    let reason = format!("{count} attempts in a row met a fault; last, {fault}");
                    self.stop(Ending::Aborted(reason));
                }
            }
            FaultKind::Rejected if self.rejections.add(record, fault, self.outage.tasks_needed) => {
                self.stop(Ending::Aborted(format!(
                    "trial after trial met the same rejection: {fault}"
                )));
            }
            // What loads is the very thing that a rehearsal is there to find out.
            FaultKind::SkillNotLoaded | FaultKind::UncleanBaseline | FaultKind::WrongSetup
                if self.is_rehearsal =>
            {
                return None;
            }
            _ => {}
        }
        let earlier = (history.tries % MAX_FAULTS).checked_sub(1)?;
        Some(FIRST_BACKOFF * 4u32.pow(earlier as u32))
    }
}
