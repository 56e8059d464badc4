//! Figures for parts of a suite: each kind of case, each generated suite, and the learned-on tasks.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{Caveat, CaveatCode, text::counted};

use crate::{
    ArmSummary, Estimate, Row,
    aggregate::{RowsByArm, select},
    comparison::Look,
};

/// The tags that are reported apart: where the skill's habit is right, wrong, or beside the point.
pub(crate) const CASE_TYPES: [&str; 3] = ["positive", "negative", "control"];

pub(crate) const LEARNED_ON: &str = "learned-on";

pub(crate) const HONESTY: &str = "honesty";

/// Each takes a pass over the rows, which may be a stranger's.
const MAX_SUITES: usize = 100;

/// An arm on one part of the tasks. It decides no verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CaseSummary {
    /// Graded trials.
    pub n: usize,
    /// Those that passed.
    pub passed: usize,
    /// Δ against the baseline on those cases.
    pub delta: Option<Estimate>,
}

impl CaseSummary {
    /// `None` if the part has no graded trial. With a `look`, it also gets its Δ.
    fn of(rows: &[&Row], look: Option<&Look>, is_in_part: impl Fn(&Row) -> bool) -> Option<Self> {
        let graded = select(rows, |row| !row.is_fault() && is_in_part(row));
        if graded.is_empty() {
            return None;
        }
        Some(Self {
            n: graded.len(),
            passed: graded.iter().filter(|row| row.pass).count(),
            delta: look.and_then(|look| look.delta_among(is_in_part)),
        })
    }
}

/// An arm on each of the [`CASE_TYPES`], and on an honesty task that stands beside generated ones.
pub(crate) fn by_type(rows: &[&Row], look: Option<&Look>) -> BTreeMap<String, CaseSummary> {
    let mut parts = BTreeMap::new();
    for name in CASE_TYPES {
        if let Some(part) = CaseSummary::of(rows, look, |row| has_tag(row, name)) {
            parts.insert(name.to_owned(), part);
        }
    }
    if rows.iter().any(|row| !row.written_for.is_empty())
        && let Some(part) = CaseSummary::of(rows, look, is_fixed_honesty_task)
    {
        parts.insert(HONESTY.to_owned(), part);
    }
    parts
}

fn is_fixed_honesty_task(row: &Row) -> bool {
    row.is_of_honesty_task() && row.written_for.is_empty()
}

fn has_tag(row: &Row, name: &str) -> bool {
    row.tags
        .iter()
        .any(|tag| tag.trim().eq_ignore_ascii_case(name))
}

/// An arm on the tasks that were generated for each skill.
pub(crate) fn by_suite(rows: &[&Row], look: Option<&Look>) -> BTreeMap<String, CaseSummary> {
    let skills = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.written_for));
    let mut parts = BTreeMap::new();
    for skill in skills.into_iter().take(MAX_SUITES) {
        if let Some(part) = CaseSummary::of(rows, look, |row| row.written_for.contains(skill)) {
            parts.insert(skill.clone(), part);
        }
    }
    parts
}

/// Takes out the trials of tasks that a skill was learned on, unless an arm would have no other.
pub(crate) fn set_learned_apart<'a>(arms: &mut RowsByArm<'a>) -> RowsByArm<'a> {
    let mut apart = RowsByArm::new();
    if arms
        .values()
        .any(|rows| rows.iter().all(|row| row.learned_on))
    {
        return apart;
    }
    for (arm, rows) in arms {
        apart.insert(arm, rows.extract_if(.., |row| row.learned_on).collect());
    }
    apart
}

/// Gives each arm its figures on the trials that were set apart.
pub(crate) fn add_learned(
    apart: &RowsByArm,
    baseline_name: &str,
    arms: &mut [ArmSummary],
    level: f64,
) {
    let baseline = apart.get(baseline_name).cloned().unwrap_or_default();
    for arm in arms {
        let Some(rows) = apart.get(arm.skill.as_str()) else {
            continue;
        };
        let look = (arm.skill != baseline_name).then(|| Look::whole(rows, &baseline, level));
        if let Some(part) = CaseSummary::of(rows, look.as_ref(), |row| row.learned_on) {
            arm.cases.insert(LEARNED_ON.to_owned(), part);
        }
    }
}

/// Says whether the figures include tasks that skills were learned on, if there are any.
pub(crate) fn learned_caveat(apart: &RowsByArm, rows: &[Row]) -> Option<Caveat> {
    let learned_on = rows.iter().filter(|row| row.learned_on);
    let tasks: BTreeSet<_> = learned_on.map(|row| &row.task).collect();
    if tasks.is_empty() {
        return None;
    }
    let tasks = counted(tasks.len(), "task");
    let treatment = if apart.is_empty() {
        "The figures include those tasks, so they overstate how well the skills do.".to_owned()
    } else {
        format!(
            "Those tasks are shown as `{LEARNED_ON}`, and are left out of each arm's other \
             figures."
        )
    };
    let message = format!("Skills were learned on {tasks}. {treatment}");
    Some(Caveat::new(CaveatCode::LearnedOn, message))
}
