//! The range that every estimate is reported with.

/// A confidence interval, ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub lo: f64,
    /// The upper end.
    pub hi: f64,
}

impl Interval {
    /// Whether `value` lies between the ends, or on one.
    pub fn contains(self, value: f64) -> bool {
        self.lo <= value && value <= self.hi
    }
}
