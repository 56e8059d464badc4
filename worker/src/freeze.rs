//! Notices when the whole worker has stood still: stopped, swapped out, or on a paused machine.
//!
//! Its timers ran on meanwhile, so an agent or a test could seem to have run out of time.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use crate::lock;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A shorter gap is only a busy machine.
const LONGEST_GAP: Duration = Duration::from_secs(3);

pub(crate) struct FreezeDetector(Mutex<Readings>);

struct Readings {
    last: Instant,
    frozen: Duration,
}

impl FreezeDetector {
    /// It has a thread of its own, so that a busy runtime is not taken for a frozen one.
    pub fn start() -> Arc<Self> {
        let detector = Arc::new(Self(Mutex::new(Readings {
            last: Instant::now(),
            frozen: Duration::ZERO,
        })));
        let weak = Arc::downgrade(&detector);
        thread::spawn(move || {
            while let Some(detector) = weak.upgrade() {
                // Asking for the total also reads the clock.
                detector.total();
                thread::sleep(CHECK_INTERVAL);
            }
        });
        detector
    }

    /// All the time that the worker has stood still so far.
    pub fn total(&self) -> Duration {
        let mut readings = lock(&self.0);
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut readings.last, now);
        if gap > LONGEST_GAP {
            readings.frozen += gap;
        }
        readings.frozen
    }
}
