//! Groups rows, and takes shares and averages over them.

use std::collections::BTreeMap;

use skilltrial_stats::Tally;

use crate::Row;

pub(crate) type RowsByArm<'a> = BTreeMap<&'a str, Vec<&'a Row>>;

pub(crate) fn by_arm<'a>(rows: impl IntoIterator<Item = &'a Row>) -> RowsByArm<'a> {
    let mut arms = RowsByArm::new();
    for row in rows {
        arms.entry(&row.skill).or_default().push(row);
    }
    arms
}

/// The rows that `is_chosen` accepts.
pub(crate) fn select<'a>(rows: &[&'a Row], is_chosen: impl Fn(&Row) -> bool) -> Vec<&'a Row> {
    rows.iter().copied().filter(|row| is_chosen(row)).collect()
}

/// The rows that are not faults.
pub(crate) fn graded<'a>(rows: &[&'a Row]) -> Vec<&'a Row> {
    select(rows, |row| !row.is_fault())
}

/// The share of all the rows of which something holds. It is 0 if there are none.
pub(crate) fn share(rows: &[&Row], holds: fn(&Row) -> bool) -> f64 {
    rows.iter().filter(|row| holds(row)).count() as f64 / rows.len().max(1) as f64
}

/// The share of which something holds, among the rows for which that is known.
pub(crate) fn rate_of(rows: &[&Row], holds: fn(&Row) -> Option<bool>) -> Option<f64> {
    mean_of(rows, |row| holds(row).map(f64::from))
}

/// The mean over the rows that have the figure.
///
/// Where a run gave more trials to the tasks with middling results, that would misstate the suite.
/// So there it is the mean of the tasks' means.
pub(crate) fn mean_of(rows: &[&Row], measure: impl Fn(&Row) -> Option<f64>) -> Option<f64> {
    if !rows.first()?.is_allocated() {
        return mean(rows.iter().filter_map(|row| measure(row)));
    }
    let tasks = by_task(rows).into_values();
    mean(tasks.filter_map(|rows| mean(rows.into_iter().filter_map(&measure))))
}

/// The graded rows' passes, as evenly spread trials would give the same rate and interval.
pub fn pass_tally(rows: &[&Row]) -> Tally {
    let graded = graded(rows);
    let trials = effective_trials(&graded);
    let rate = rate_of(&graded, |row| Some(row.pass)).unwrap_or(0.0);
    Tally {
        passes: rate * f64::from(trials),
        trials,
    }
}

/// How many evenly spread trials would give a mean as exact as [`mean_of`] these.
pub(crate) fn effective_trials(rows: &[&Row]) -> u32 {
    if !rows.first().is_some_and(|row| row.is_allocated()) {
        return rows.len() as u32;
    }
    let tasks = by_task(rows);
    let spread: f64 = tasks.values().map(|rows| 1.0 / rows.len() as f64).sum();
    ((tasks.len() as f64).powi(2) / spread).round() as u32
}

fn by_task<'a>(rows: &[&'a Row]) -> BTreeMap<&'a str, Vec<&'a Row>> {
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    for &row in rows {
        tasks.entry(row.task.as_str()).or_default().push(row);
    }
    tasks
}

/// The median over the rows that have the figure.
pub(crate) fn median_of(rows: &[&Row], measure: fn(&Row) -> Option<f64>) -> Option<f64> {
    let mut values: Vec<_> = rows.iter().filter_map(|row| measure(row)).collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    let lower = values[(values.len() - 1) / 2];
    Some((upper + lower) / 2.0)
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value;
        count += 1.0;
    }
    (count > 0.0).then(|| sum / count)
}
