//! Gives each arm its verdict.

use skilltrial_domain::Caveat;

use crate::{
    Activation, ArmSummary, Comparison, Row, Stopping, cases, caveats, comparison::Look, sentence,
};

/// Compares each arm of a run with its baseline.
pub(super) struct Comparer<'a> {
    pub baseline_name: &'a str,
    pub baseline: &'a [&'a Row],
    pub stopping: Option<Stopping>,
    pub level: f64,
    pub margin: f64,
    /// For a regraded run: each arm as it was first graded.
    pub originals: Vec<ArmSummary>,
}

impl Comparer<'_> {
    /// An arm's figures, and the caveats on its verdict.
    pub fn summarize(
        &self,
        name: &str,
        rows: &[&Row],
        placebo: Option<&[&Row]>,
    ) -> (ArmSummary, Vec<Caveat>) {
        if let Some(activation) = Activation::of(rows) {
            let caveats = caveats::of_lone_arm(name, rows);
            let mut arm = ArmSummary::of(name, rows);
            arm.sentence = Some(sentence::activation(name, &activation, &caveats));
            arm.activation = Some(activation);
            return (arm, caveats);
        }

        let look = match self.stopping {
            Some(rule) => {
                // The run stopped by its own margin, whichever this report is given.
                let margin = rows[0].margin.unwrap_or(self.margin);
                Look::sequential(rows, self.baseline, rule, margin)
            }
            None => Look::whole(rows, self.baseline, self.level),
        };
        let counted_rows = if look.skill.is_empty() {
            rows
        } else {
            &look.skill
        };
        let mut arm = ArmSummary::of(name, counted_rows);
        arm.comparison = look.compare(self.margin);
        arm.cases = cases::by_type(counted_rows, Some(&look));
        arm.written_for = cases::by_suite(counted_rows, Some(&look));
        if let Some(original) = self.originals.iter().find(|arm| arm.skill == name) {
            arm.original_verdict = Some(original.comparison.clone());
        }
        // Arms that stopped at different rounds can't be compared with each other.
        if let (Some(placebo), None) = (placebo, self.stopping) {
            let against = Comparison::between(rows, placebo, self.level, self.margin);
            if against.withheld.is_none() {
                arm.placebo_delta = against.delta;
            }
        }
        let missing_baseline = self.baseline.is_empty().then_some(self.baseline_name);
        let caveats = caveats::of_comparison(name, &look, &arm.comparison, missing_baseline);
        arm.sentence = Some(sentence::verdict(&arm, &caveats, self.margin));
        (arm, caveats)
    }
}
