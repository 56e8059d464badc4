//! The time that an agent spends waiting through no doing of its own.

use std::time::Duration;

use tokio::time::Instant;

/// Requests that wait through the same seconds count them once.
#[derive(Default)]
pub(super) struct Waits {
    total: Duration,
    counted_until: Option<Instant>,
    /// How many are waiting, and since when any has.
    open: Option<(u32, Instant)>,
}

impl Waits {
    pub fn begin(&mut self, now: Instant) {
        self.open.get_or_insert((0, now)).0 += 1;
    }

    pub fn end(&mut self, now: Instant) {
        self.add(now, now);
        self.open = self
            .open
            .and_then(|(count, since)| (count > 1).then_some((count - 1, since)));
    }

    /// Adds a stretch that turned out to be a wait, such as a request that failed.
    pub fn add(&mut self, from: Instant, now: Instant) {
        let from = self.open.map_or(from, |(_, since)| since.min(from));
        let from = self.counted_until.map_or(from, |counted| counted.max(from));
        self.total += now.saturating_duration_since(from);
        self.counted_until = Some(now);
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn total(&mut self, now: Instant) -> Duration {
        if self.open.is_some() {
            self.add(now, now);
        }
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_is_counted_once_however_many_wait_through_it() {
        let mut waits = Waits::default();
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        waits.add(at(1), at(3));
        waits.begin(at(3));
        waits.add(at(2), at(4));
        waits.begin(at(4));
        waits.end(at(5));
        assert_eq!(waits.total(at(6)).as_secs(), 5);
        waits.end(at(7));
        assert_eq!(waits.total(at(60)).as_secs(), 6);
    }
}
