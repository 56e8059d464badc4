//! Slows a whole run when its provider pushes back, so that no arm bears more of that than another.

use std::time::Duration;

use skilltrial_domain::Pause;

/// A week's usage window and a day. A provider that asks for longer is mistaken.
const LONGEST_PAUSE: Duration = Duration::from_secs(8 * 24 * 3600);

#[derive(Default)]
pub(super) struct Pace {
    /// The most trials at once; `None` until the provider first pushes back.
    window: Option<usize>,
    /// Trials that finished untroubled since the window last changed.
    untroubled: usize,
    paused: Option<(Duration, Pause)>,
}

impl Pace {
    pub fn allows(&self, running: usize) -> bool {
        self.paused.is_none() && self.window.is_none_or(|window| running < window)
    }

    pub fn pause(&self) -> Option<Pause> {
        self.paused.as_ref().map(|(_, pause)| pause.clone())
    }

    pub fn wake(&mut self, now: Duration) {
        self.paused.take_if(|(until, _)| *until <= now);
    }

    /// Leases nothing for `wait`.
    pub fn hold(&mut self, now: Duration, wait: Duration, reason: &str) {
        let wait = wait.min(LONGEST_PAUSE);
        if self
            .paused
            .as_ref()
            .is_none_or(|(until, _)| *until < now + wait)
        {
            self.paused = Some((
                now + wait,
                Pause {
                    seconds: wait.as_secs(),
                    reason: reason.to_owned(),
                },
            ));
        }
    }

    /// Halves the window after a throttled attempt, and widens it by one after a windowful of others.
    pub fn adjust(&mut self, was_throttled: bool, running: usize) {
        self.untroubled += 1;
        if was_throttled {
            self.window = Some((running / 2).max(1));
            self.untroubled = 0;
        } else if let Some(window) = self.window
            && self.untroubled >= window
        {
            self.window = Some(window + 1);
            self.untroubled = 0;
        }
    }
}
