//! Decides whether a request that failed is sent again, and when.
//!
//! Invariant: it does no I/O, and time is an argument.

use std::time::Duration;

use skilltrial_domain::{Fault, FaultKind};
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The tries that a request gets where waiting is unlikely to help, or each try may be billed.
const FEW_TRIES: u32 = 4;

/// A request that fails this often while others are answered is itself the trouble.
const TRIES_AMONG_ANSWERS: u32 = 8;

/// One try that failed.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub fault: Fault,
    /// Whether the provider took the request, and so may charge for it.
    pub was_accepted: bool,
    /// Whether the provider says that another try is of no use.
    pub is_final: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    RetryAfter(Duration),
    /// The agent gets the error.
    GiveUp,
    /// The provider has been down for as long as the run will wait.
    EndRun,
}

/// The tries of one request.
pub(super) struct Tries {
    outage_wait: Duration,
    failures: u32,
    accepted_failures: u32,
    first_failure: Option<Instant>,
    last_failure: Option<Instant>,
}

impl Tries {
    pub fn new(outage_wait: Duration) -> Self {
        Self {
            outage_wait,
            failures: 0,
            accepted_failures: 0,
            first_failure: None,
            last_failure: None,
        }
    }

    /// Whether it has failed often enough for the user to be told.
    pub fn is_outage(&self) -> bool {
        self.failures >= FEW_TRIES
    }

    /// `last_answer` is when the provider last answered any trial's request.
    pub fn after(&mut self, failure: &Failure, last_answer: Option<Instant>, now: Instant) -> Next {
        let Failure {
            fault,
            was_accepted,
            is_final,
        } = failure;
        self.failures += 1;
        self.accepted_failures += u32::from(*was_accepted);
        let waited = now - *self.first_failure.get_or_insert(now);
        let answers_others = last_answer > self.last_failure.replace(now);
        let will_pass = matches!(fault.kind, FaultKind::Provider | FaultKind::Throttled);
        let is_hopeless = self.accepted_failures >= FEW_TRIES
            || (fault.kind == FaultKind::Provider
                && last_answer.is_none()
                && self.failures >= FEW_TRIES)
            || (fault.kind == FaultKind::Provider
                && answers_others
                && self.failures >= TRIES_AMONG_ANSWERS);
        if !will_pass || *is_final || is_hopeless || self.outage_wait.is_zero() {
            return Next::GiveUp;
        }
        let backoff = FIRST_PAUSE
            .saturating_mul(1 << (self.failures - 1).min(16))
            .min(LONGEST_PAUSE);
        let pause = backoff.max(Duration::from_secs(fault.retry_after_sec.unwrap_or(0)));
        if waited >= self.outage_wait {
            Next::EndRun
        } else {
            Next::RetryAfter(pause.min(self.outage_wait - waited))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// How often a request that always fails so is tried, for how many seconds, and to what end.
    fn play(
        failure: &Failure,
        answers: fn(Instant, Instant) -> Option<Instant>,
    ) -> (u32, u64, Next) {
        let start = Instant::now();
        let mut tries = Tries::new(HOUR);
        let mut now = start;
        loop {
            match tries.after(failure, answers(start, now), now) {
                Next::RetryAfter(pause) => now += pause,
                end => return (tries.failures, (now - start).as_secs(), end),
            }
        }
    }

    fn failure(kind: FaultKind) -> Failure {
        Failure {
            fault: Fault::new(kind, ""),
            was_accepted: false,
            is_final: false,
        }
    }

    /// The provider's last answer came just before the first try.
    fn went_down(start: Instant, _now: Instant) -> Option<Instant> {
        Some(start)
    }

    #[test]
    fn only_an_outage_or_a_rate_limit_is_waited_out() {
        let down = failure(FaultKind::Provider);
        let throttled = failure(FaultKind::Throttled);

        assert_eq!(play(&down, went_down), (127, 3600, Next::EndRun));
        assert_eq!(
            play(&throttled, |_, now| Some(now)),
            (127, 3600, Next::EndRun)
        );
        assert_eq!(play(&down, |_, _| None), (4, 1, Next::GiveUp));
        assert_eq!(play(&down, |_, now| Some(now)), (8, 31, Next::GiveUp));
        assert_eq!(
            play(
                &Failure {
                    was_accepted: true,
                    ..down.clone()
                },
                went_down
            )
            .0,
            4
        );
        assert_eq!(
            play(
                &Failure {
                    is_final: true,
                    ..down
                },
                went_down
            )
            .0,
            1
        );
        assert_eq!(play(&failure(FaultKind::Rejected), went_down).0, 1);
        let fault = Fault {
            retry_after_sec: Some(1800),
            ..throttled.fault.clone()
        };
        assert_eq!(
            play(&Failure { fault, ..throttled }, went_down),
            (3, 3600, Next::EndRun)
        );
    }
}
