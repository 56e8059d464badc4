//! The exit codes.

use skilltrial_report::Gate;

/// What the process tells its caller.
#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    GateFailed = 1,
    /// Nothing was spent.
    BadInput = 2,
    Incomplete = 3,
}

impl Exit {
    pub fn of_gate(passed: bool) -> Self {
        if passed { Self::Done } else { Self::GateFailed }
    }

    pub fn of_work(is_complete: bool) -> Self {
        if is_complete {
            Self::Done
        } else {
            Self::Incomplete
        }
    }

    /// A verdict from an unsound run is no ground for failing a build as a regression.
    pub fn of_verdict(is_sound: bool, gates: &[Gate]) -> Self {
        if is_sound {
            Self::of_gate(gates.iter().all(|gate| gate.pass))
        } else {
            Self::Incomplete
        }
    }
}
