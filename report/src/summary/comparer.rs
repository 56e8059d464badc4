//! Gives each arm its verdict.

use skilltrial_domain::Caveat;
use skilltrial_stats::corrected_level;

use crate::{
    Activation, ArmSummary, Comparison, Purchase, Row, Why,
    aggregate::{RowsByArm, graded, mean_of, select},
    baselines::Rechecks,
    by_skill, cases, caveats,
    comparison::Look,
    fields::Fields,
    sentence,
};

/// Compares each arm of a run with its baseline.
pub(super) struct Comparer<'a> {
    pub baseline_name: &'a str,
    pub baseline: &'a [&'a Row],
    /// All the others.
    pub arms: &'a RowsByArm<'a>,
    pub rechecks: &'a Rechecks,
    pub fields: Fields<'a>,
    pub margin: f64,
    /// For a regraded run: each arm as it was first graded.
    pub originals: Vec<ArmSummary>,
}

impl<'a> Comparer<'a> {
    /// An arm's figures, and the caveats on its verdict.
    pub fn summarize(&self, name: &str, rows: &[&'a Row]) -> (ArmSummary, Vec<Caveat>) {
        if let Some(activation) = Activation::of(rows) {
            let caveats = caveats::of_lone_arm(name, rows);
            let mut arm = ArmSummary::of(name, rows);
            arm.sentence = Some(sentence::activation(name, &activation, &caveats));
            arm.activation = Some(activation);
            return (arm, caveats);
        }

        let field = self.fields.of_arm(rows);
        let in_field = |row: &Row| field.contains(row.task.as_str());
        let level = corrected_level(self.sharing_risk_with(rows));
        let mut baseline = self.rechecks.baseline_for(rows, self.baseline);
        if rows.iter().all(|row| !row.learned_on) {
            baseline.retain(|row| !row.learned_on);
        }
        let look = Look::of(rows, &baseline, in_field, level);
        let mut counted_rows = [&look.skill[..], &look.other_skill].concat();
        if counted_rows.is_empty() {
            counted_rows = rows.to_vec();
        }
        counted_rows.sort_by_key(|row| (&row.task, row.trial));

        let mut arm = ArmSummary::of(name, &counted_rows);
        arm.comparison = look.compare(self.margin);
        self.price_next_step(&mut arm.comparison);
        arm.why = Why::of(&look.skill, &look.baseline, &arm.comparison);
        let own_level = arm.comparison.level.unwrap_or(level);
        arm.by_skill = by_skill::summarize(&look, own_level, self.margin);
        arm.cases = cases::by_type(&counted_rows, Some(&look));
        arm.written_for = cases::by_suite(&counted_rows, Some(&look));
        if let Some(original) = self.originals.iter().find(|arm| arm.skill == name) {
            arm.original_verdict = Some(original.comparison.clone());
        }
        if let Some(placebo) = self.placebo_of(name, rows) {
            let own = select(rows, in_field);
            let against = Comparison::between(&own, &select(placebo, in_field), level, self.margin);
            if against.withheld.is_none() {
                arm.placebo_delta = against.delta;
            }
        }
        let missing_baseline = self.baseline.is_empty().then_some(self.baseline_name);
        let mut caveats = caveats::of_comparison(name, &look, &arm.comparison, missing_baseline);
        let of_recheck = caveats::of_recheck(name, rows, self.rechecks, &arm.comparison);
        caveats.extend(of_recheck.or_else(|| caveats::of_late_partners(name, &look)));
        arm.sentence = Some(sentence::verdict(&arm, &caveats, self.margin));
        (arm, caveats)
    }

    /// How many arms share the risk of a false verdict with this one, itself included.
    ///
    /// An arm with another field answers another question, with other trials of the baseline.
    pub fn sharing_risk_with(&self, rows: &[&Row]) -> usize {
        if let Some(history) = &rows[0].history {
            return history.skills as usize;
        }
        if let Some(stopping) = rows[0].until_decided {
            return stopping.skills as usize;
        }
        if !self.fields.are_generated() {
            return self.arms.len();
        }
        let field = self.fields.of_arm(rows);
        let others = self.arms.values();
        others
            .filter(|other| self.fields.of_arm(other) == field)
            .count()
    }

    /// The rows of an arm's placebo, if there is one that it can be compared with.
    fn placebo_of(&self, name: &str, rows: &[&Row]) -> Option<&[&'a Row]> {
        let mut arms = self.arms.values();
        let placebo = arms.find(|other| other[0].placebo_of.as_deref() == Some(name))?;
        // Arms that stopped at different rounds can't be compared with each other.
        if rows[0].until_decided.is_some() || self.rechecks.separate(rows, placebo) {
            return None;
        }
        Some(placebo)
    }

    fn price_next_step(&self, comparison: &mut Comparison) {
        let (Some(step), Some(more)) = (&mut comparison.next_step, comparison.more_trials) else {
            return;
        };
        let blocks = self.fields.task_count() as f64 * f64::from(more);
        let mut cost = trial_price(self.baseline).map(|price| price * blocks);
        for rows in self.arms.values() {
            let mut trials = blocks;
            // Such a run gets more tasks by way of a new one, which takes only its baseline.
            if step.buy == Purchase::Tasks && rows[0].until_decided.is_some() {
                trials += rows.len() as f64;
            }
            cost = cost
                .zip(trial_price(rows))
                .map(|(sum, price)| sum + price * trials);
        }
        step.cost_usd = cost;
    }
}

/// With the judge's and the customer's part.
fn trial_price(rows: &[&Row]) -> Option<f64> {
    mean_of(&graded(rows), |row| {
        let others = row.judge_cost_usd.unwrap_or(0.0) + row.customer_cost_usd.unwrap_or(0.0);
        Some(row.cost_usd? + others)
    })
}
