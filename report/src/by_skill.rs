//! A row for each skill of a repository, on its own evals.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    ArmSummary, Comparison, Row, Summary, Verdict,
    aggregate::{graded, rate_of},
    comparison::Look,
    figures::{self, or_dash},
    table::{self, Table},
};

pub(crate) const TITLE: &str = "Each skill on its own evals";

pub(crate) const LEGEND: &str = "Δ is in points of pass rate, and Δ score in points of the share of \
    checks that pass. The intervals allow for the number of skills.";

/// One skill, installed alone, against the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct SkillSummary {
    /// The skill.
    pub skill: String,
    /// Its graded trials.
    pub n: usize,
    /// Those that passed.
    pub passed: usize,
    /// The baseline's graded trials on its evals.
    pub baseline_n: usize,
    /// Those that passed.
    pub baseline_passed: usize,
    /// The share of its trials in which it fired.
    pub used_rate: Option<f64>,
    /// Its verdict and intervals.
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// Empty unless the tasks are the evals of a repository's skills. These share the risk of `level`.
pub(crate) fn summarize(look: &Look, level: f64, margin: f64) -> Vec<SkillSummary> {
    let own = by_owner(&look.skill);
    let mut of_baseline = by_owner(&look.baseline);
    let level = 1.0 - (1.0 - level) / own.len().max(1) as f64;
    let mut skills = Vec::new();
    for (name, rows) in own {
        let baseline = of_baseline.remove(name).unwrap_or_default();
        let mut comparison = Comparison::between(&rows, &baseline, level, margin);
        // Only a whole run can be given more trials.
        comparison.next_step = None;
        let rows = graded(&rows);
        let baseline = graded(&baseline);
        skills.push(SkillSummary {
            skill: name.to_owned(),
            n: rows.len(),
            passed: passes(&rows),
            baseline_n: baseline.len(),
            baseline_passed: passes(&baseline),
            used_rate: rate_of(&rows, |row| row.skill_used),
            comparison,
        });
    }
    skills
}

fn passes(rows: &[&Row]) -> usize {
    rows.iter().filter(|row| row.pass).count()
}

fn by_owner<'a>(rows: &[&'a Row]) -> BTreeMap<&'a str, Vec<&'a Row>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for &row in rows {
        if let Some(owner) = &row.eval_of {
            owners.entry(owner.as_str()).or_default().push(row);
        }
    }
    owners
}

/// `None` if no arm has such rows.
pub(crate) fn table(summary: &Summary) -> Option<Table> {
    let arms: Vec<&ArmSummary> = summary
        .skill_arms()
        .filter(|arm| !arm.by_skill.is_empty())
        .collect();
    let header = [
        "Skill", "Passed", "Baseline", "Fired", "Δ", "Δ score", "Tokens", "Verdict",
    ];
    let mut table = vec![table::row(&header)];
    for arm in &arms {
        for skill in &arm.by_skill {
            let mut cells = skill.cells();
            if arms.len() > 1 {
                cells[0] = format!("{} in {}", skill.skill, arm.skill);
            }
            table.push(cells);
        }
    }
    (table.len() > 1).then_some(table)
}

impl SkillSummary {
    fn cells(&self) -> Vec<String> {
        let comparison = &self.comparison;
        vec![
            self.skill.clone(),
            format!("{}/{}", self.passed, self.n),
            format!("{}/{}", self.baseline_passed, self.baseline_n),
            or_dash(self.used_rate, figures::percent),
            or_dash(comparison.delta, figures::estimate),
            or_dash(comparison.score_delta, figures::estimate),
            or_dash(comparison.token_ratio, |ratio| {
                figures::factor(ratio.ratio) + "×"
            }),
            or_dash(comparison.verdict.map(Verdict::name), str::to_owned),
        ]
    }
}
