//! What a generation may cost.

use skilltrial_client::internal::SessionSize;
use skilltrial_report::GenerationPlan;

use super::{
    calibrate::{MOST_HARDENINGS, MOST_TRIALS},
    repo::MOST_MENDS,
};
use crate::{agent::ConfiguredAgent, prices::round_to_cents};

#[derive(Default)]
struct Sessions {
    writing: u32,
    reading: u32,
    solving: u32,
}

/// The sessions that bring one task up to its calibration. At worst it is repaired once.
const LEAST_TO_WRITE: Sessions = Sessions {
    writing: 1,
    reading: 1,
    solving: 0,
};
const MOST_TO_WRITE: Sessions = Sessions {
    writing: 2,
    reading: 2,
    solving: 0,
};

/// Those that calibrate it. At worst it is hardened each time, never solved, and repaired again,
/// with trials of every version.
const LEAST_TO_CALIBRATE: Sessions = Sessions {
    writing: 0,
    reading: 0,
    solving: 2,
};
const MOST_TO_CALIBRATE: Sessions = Sessions {
    writing: 1 + MOST_HARDENINGS,
    reading: 3 + MOST_HARDENINGS,
    solving: (2 + MOST_HARDENINGS) * MOST_TRIALS,
};

impl Sessions {
    fn add(&mut self, each: Self, tasks: u32) {
        self.writing += tasks * each.writing;
        self.reading += tasks * each.reading;
        self.solving += tasks * each.solving;
    }

    fn total(&self) -> u32 {
        self.writing + self.reading + self.solving
    }
}

/// Of one session of each kind.
struct Prices {
    writing: f64,
    reading: f64,
    solving: f64,
}

impl Prices {
    /// `None` if any of them is not known.
    fn of(generator: &ConfiguredAgent, calibrator: Option<&ConfiguredAgent>) -> Option<Self> {
        let solving = match calibrator {
            Some(agent) => agent.price_of(SessionSize::READING_OR_SOLVING)?,
            None => 0.0,
        };
        Some(Self {
            writing: generator.price_of(SessionSize::WRITING)?,
            reading: generator.price_of(SessionSize::READING_OR_SOLVING)?,
            solving,
        })
    }

    fn are_zero(&self) -> bool {
        self.writing == 0.0 && self.reading == 0.0 && self.solving == 0.0
    }

    fn cost_of(&self, sessions: &Sessions) -> f64 {
        round_to_cents(
            f64::from(sessions.writing) * self.writing
                + f64::from(sessions.reading) * self.reading
                + f64::from(sessions.solving) * self.solving,
        )
    }
}

/// With `is_written`, another suite has paid for all but the calibration.
pub(super) fn plan(
    source: &str,
    generator: &ConfiguredAgent,
    calibrator: Option<&ConfiguredAgent>,
    tasks: u32,
    is_written: bool,
    is_repository: bool,
) -> GenerationPlan {
    let mut least = Sessions::default();
    let mut most = Sessions::default();
    if !is_written && !generator.is_absent() {
        if is_repository {
            most.reading += MOST_MENDS;
        } else {
            // The analyst reads the skill once.
            least.reading += 1;
            most.reading += 1;
        }
        least.add(LEAST_TO_WRITE, tasks);
        most.add(MOST_TO_WRITE, tasks);
    }
    if calibrator.is_some() {
        least.add(LEAST_TO_CALIBRATE, tasks);
        most.add(MOST_TO_CALIBRATE, tasks);
    }
    let prices = Prices::of(generator, calibrator);
    let paid = !generator.is_absent() && !prices.as_ref().is_some_and(Prices::are_zero);
    let estimate_usd = match prices {
        Some(prices) if paid => Some([prices.cost_of(&least), prices.cost_of(&most)]),
        _ => None,
    };
    GenerationPlan {
        source: source.to_owned(),
        tasks,
        generator: generator.name(),
        paid,
        sessions: [least.total(), most.total()],
        estimate_usd,
    }
}
