//! How far the log of a ratio of means may lie from the truth.
//!
//! Costs are skewed and a few costly tasks dominate each sum, so every single estimate of the spread
//! is too small somewhere. One from each task's own trials fails when the costly task's few trials
//! happen to agree; one pooled over tasks fails when costly tasks are also the noisy ones. The reach
//! is therefore always the larger of two. `examples/simulate` measures the result.

use crate::level::student_critical;

/// On the log scale, values count as no less than this share of their neighbours' mean. A trial
/// that cost next to nothing moves the mean little, but its log would swamp the variance.
const LOG_FLOOR: f64 = 0.05;
/// If leaving out one trial leaves less than this share of an arm, the arm was that trial.
const LEAST_REMAINDER: f64 = 1e-12;

/// Half the width of the ratio's interval on the log scale. Both arms list the same tasks.
pub(crate) fn log_reach(skill: &Arm, baseline: &Arm, level: f64) -> Option<f64> {
    if skill.total <= 0.0 || baseline.total <= 0.0 {
        return None;
    }
    let freedom_between = (skill.cells.len() - 1) as f64;
    let freedom_within = skill.freedom().min(baseline.freedom());
    if freedom_within >= freedom_between.max(1.0) {
        reach_within_tasks(skill, baseline, level)
    } else if freedom_between >= 1.0 {
        reach_between_tasks(skill, baseline, level)
    } else {
        None
    }
}

/// Spread from repeated trials of each task. What tasks cost, and how their effects differ, drops
/// out: that is the pairing.
fn reach_within_tasks(skill: &Arm, baseline: &Arm, level: f64) -> Option<f64> {
    let mut parts = skill.jackknife_parts()?;
    parts.extend(baseline.jackknife_parts()?);
    let variance: f64 = parts.iter().map(|part| part.variance).sum();
    if variance <= 0.0 {
        return None;
    }
    // Welch–Satterthwaite.
    let freedom = parts
        .iter()
        .map(|part| (part.variance / variance).powi(2) / part.freedom);
    let own = student_critical(level, freedom.sum::<f64>().recip())? * variance.sqrt();

    // The smaller arm's degrees of freedom, not the sum: skew cancels only between arms that are
    // equally noisy.
    let critical = student_critical(level, skill.freedom().min(baseline.freedom()))?;
    let pooled = skill.pooled_variance(|_| true) + baseline.pooled_variance(|_| true);
    Some(own.max(critical * pooled.sqrt()))
}

/// With too few repeats, noise shows only in how the tasks' ratios disagree. Real differences
/// between tasks then count as noise too, which errs on the wide side.
fn reach_between_tasks(skill: &Arm, baseline: &Arm, level: f64) -> Option<f64> {
    let pairs = skill.cells.iter().zip(&baseline.cells);
    let tasks = skill.cells.len() as f64;
    let own = tasks
        * sample_variance(
            pairs
                .clone()
                .map(|(with, without)| with.share - without.share),
        );

    let log_ratios = pairs
        .clone()
        .filter(|(with, without)| with.share + without.share > 0.0)
        .map(|(with, without)| {
            let middle = f64::midpoint(with.share, without.share);
            floored_log(with.share / middle) - floored_log(without.share / middle)
        });
    let concentration: f64 = pairs
        .map(|(with, without)| (with.share.powi(2) + without.share.powi(2)) / 2.0)
        .sum();
    let pooled = sample_variance(log_ratios) * concentration;
    Some(student_critical(level, tasks - 1.0)? * own.max(pooled).sqrt())
}

/// One arm's measurements over all tasks.
pub(crate) struct Arm<'a> {
    cells: Vec<Cell<'a>>,
    total: f64,
}

/// One arm of one task.
struct Cell<'a> {
    values: &'a [f64],
    mean: f64,
    /// The part of the arm's total that this task makes up.
    share: f64,
}

/// One independent contribution to the variance of the log ratio.
struct Part {
    variance: f64,
    freedom: f64,
}

impl<'a> Arm<'a> {
    /// Takes each task's values, none of them empty. `None` if one is negative or not finite.
    pub(crate) fn new(tasks: impl Iterator<Item = &'a [f64]>) -> Option<Self> {
        let mut cells = Vec::new();
        for values in tasks {
            if values.iter().any(|&value| value < 0.0) {
                return None;
            }
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            cells.push(Cell {
                values,
                mean,
                share: 0.0,
            });
        }
        let total: f64 = cells.iter().map(|cell| cell.mean).sum();
        for cell in cells.iter_mut().filter(|cell| cell.mean > 0.0) {
            cell.share = cell.mean / total;
        }
        total.is_finite().then_some(Self { cells, total })
    }

    /// The sum of the tasks' means.
    pub(crate) fn total(&self) -> f64 {
        self.total
    }

    /// Tasks that always measure zero say nothing about relative spread, so they do not count.
    fn repeated_cells(&self) -> impl Iterator<Item = &Cell<'a>> {
        self.cells
            .iter()
            .filter(|cell| cell.is_repeated() && cell.mean > 0.0)
    }

    fn freedom(&self) -> f64 {
        self.repeated_cells().map(Cell::freedom).sum()
    }

    /// What the chosen tasks add to the variance of the log total, if all of the arm's tasks are
    /// equally noisy for their size.
    fn pooled_variance(&self, is_chosen: impl Fn(&Cell) -> bool) -> f64 {
        let squares: f64 = self
            .repeated_cells()
            .map(|cell| cell.freedom() * cell.log_variance())
            .sum();
        let chosen = self.cells.iter().filter(|cell| is_chosen(cell));
        let concentration: f64 = chosen.map(|cell| cell.share.powi(2) / cell.trials()).sum();
        concentration * squares / self.freedom()
    }

    fn jackknife_parts(&self) -> Option<Vec<Part>> {
        // Tasks with a single trial borrow the spread of the others.
        let borrowed = self.pooled_variance(|cell| !cell.is_repeated());
        let mut parts = vec![Part {
            variance: borrowed,
            freedom: self.freedom(),
        }];
        for cell in self.repeated_cells() {
            let remainders = cell
                .values
                .iter()
                .map(|value| 1.0 + (cell.mean - value) / self.total / cell.freedom());
            if remainders
                .clone()
                .any(|remainder| remainder < LEAST_REMAINDER)
            {
                return None;
            }
            let spread = sample_variance(remainders.map(f64::ln));
            let variance = spread * cell.freedom().powi(2) / cell.trials();
            parts.push(Part {
                variance,
                freedom: cell.freedom(),
            });
        }
        Some(parts)
    }
}

impl Cell<'_> {
    fn trials(&self) -> f64 {
        self.values.len() as f64
    }

    fn freedom(&self) -> f64 {
        self.trials() - 1.0
    }

    fn is_repeated(&self) -> bool {
        self.values.len() > 1
    }

    fn log_variance(&self) -> f64 {
        sample_variance(
            self.values
                .iter()
                .map(|value| floored_log(value / self.mean)),
        )
    }
}

fn floored_log(relative: f64) -> f64 {
    relative.max(LOG_FLOOR).ln()
}

/// Welford's one-pass variance; zero for fewer than two values.
fn sample_variance(values: impl Iterator<Item = f64>) -> f64 {
    let mut count = 0.0;
    let mut mean = 0.0;
    let mut squares = 0.0;
    for value in values {
        count += 1.0;
        let step = value - mean;
        mean += step / count;
        squares += step * (value - mean);
    }
    if count > 1.0 {
        squares / (count - 1.0)
    } else {
        0.0
    }
}
