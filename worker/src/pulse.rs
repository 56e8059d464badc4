//! Notices when the whole worker has stood still: stopped, swapped out, or on a paused machine.
//!
//! Its timers ran on meanwhile, so an agent or a test could seem to have run out of time.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use crate::lock;

const BEAT: Duration = Duration::from_millis(500);

/// A shorter gap is only a busy machine.
const LONGEST_GAP: Duration = Duration::from_secs(3);

pub(crate) struct Pulse(Mutex<Beats>);

struct Beats {
    last: Instant,
    frozen: Duration,
}

impl Pulse {
    /// It beats on a thread of its own, so that a busy runtime is not taken for a frozen one.
    pub fn start() -> Arc<Self> {
        let pulse = Arc::new(Self(Mutex::new(Beats {
            last: Instant::now(),
            frozen: Duration::ZERO,
        })));
        let alive = Arc::downgrade(&pulse);
        thread::spawn(move || {
            while let Some(pulse) = alive.upgrade() {
                // Each reading is also a beat.
                pulse.frozen();
                thread::sleep(BEAT);
            }
        });
        pulse
    }

    /// All the time that the worker has stood still so far.
    pub fn frozen(&self) -> Duration {
        let mut beats = lock(&self.0);
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut beats.last, now);
        if gap > LONGEST_GAP {
            beats.frozen += gap;
        }
        beats.frozen
    }
}
