//! Finding where a function crosses zero.

const MOST_STEPS: u32 = 100;

/// Where `function` turns positive on the way from `negative` to `positive`, to within
/// `tolerance`, by false position with the Illinois rule. The answer never leaves that range.
pub(crate) fn root_between(
    mut negative: f64,
    mut positive: f64,
    tolerance: f64,
    function: impl Fn(f64) -> f64,
) -> f64 {
    let mut below = function(negative);
    let mut above = function(positive);
    let mut last_was_positive = None;
    for _ in 0..MOST_STEPS {
        if (positive - negative).abs() <= tolerance {
            break;
        }
        // An end whose value is zero, or of the wrong sign through rounding, gives no usable line.
        let share = below / (below - above);
        let share = if share > 0.0 && share < 1.0 {
            share
        } else {
            0.5
        };
        // Stepping at least half the tolerance closes the range as soon as one end is on the root.
        let least = tolerance / (positive - negative).abs() / 2.0;
        let guess = negative + (positive - negative) * share.max(least).min(1.0 - least);

        let value = function(guess);
        let is_positive = value > 0.0;
        // Halving the value at an end that has stayed twice keeps it from staying for ever.
        let damping = if last_was_positive == Some(is_positive) {
            0.5
        } else {
            1.0
        };
        if is_positive {
            positive = guess;
            above = value;
            below *= damping;
        } else {
            negative = guess;
            below = value;
            above *= damping;
        }
        last_was_positive = Some(is_positive);
    }
    f64::midpoint(negative, positive)
}
