//! The caveats on a run that grew, or that took trials from another.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use skilltrial_domain::{
    Caveat, CaveatCode,
    text::{counted, listed},
};
use skilltrial_stats::MAX_FAULT_SHARE;

use super::arms::MOST_NAMES;
use crate::{
    Comparison, Row,
    baselines::{Finding, Rechecks},
    comparison::Look,
    figures,
};

/// The two trials of a block end closer together than this, unless a resume ran one of them.
const FAR_APART: SignedDuration = SignedDuration::from_hours(12);

pub(super) fn of_growth(rows: &[Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let grown = rows.iter().filter(|row| !row.earlier_looks().is_empty());
    let grown: BTreeSet<_> = grown.map(|row| &row.skill).collect();
    if !grown.is_empty() {
        let message = format!(
            "The results of {} could already be read before the run grew. Each further look is \
             another chance of a fluke, so the confidence level is raised.",
            listed(grown, MOST_NAMES)
        );
        caveats.push(Caveat::new(CaveatCode::Grown, message));
    }
    let sources = Vec::from_iter(rows.iter().filter_map(|row| row.reused_from.as_ref()));
    if !sources.is_empty() {
        let message = format!(
            "The run took {} from {}. Their costs are included in the figures, but not in what \
             this run spent.",
            counted(sources.len(), "trial"),
            listed(BTreeSet::from_iter(&sources), MOST_NAMES)
        );
        caveats.push(Caveat::new(CaveatCode::Reused, message));
    }
    caveats
}

/// For an arm that was not interleaved with the baseline that the run shows.
pub(crate) fn of_recheck(
    arm: &str,
    rows: &[&Row],
    rechecks: &Rechecks,
    comparison: &Comparison,
) -> Option<Caveat> {
    let (code, message) = match rechecks.finding_for(rows) {
        Some(Finding::Drift) => (
            CaveatCode::BaselineDrifted,
            format!(
                "The baseline's older trials could not be confirmed, so it was run again beside {arm}."
            ),
        ),
        _ if rechecks.has_drift() => (
            CaveatCode::BaselineDrifted,
            format!(
                "The baseline has drifted, so {arm} is compared with the baseline's trials that \
                 ran at the same time. Their pass rate was {}.",
                figures::or_dash(comparison.baseline_pass_rate, figures::percent)
            ),
        ),
        Some(Finding::NoDrift(0)) => (
            CaveatCode::OlderBaseline,
            format!(
                "The baseline's trials are older than those of {arm}, and this run did not check them for drift."
            ),
        ),
        Some(Finding::NoDrift(checks)) => (
            CaveatCode::OlderBaseline,
            format!(
                "The baseline's trials are older than those of {arm}. {} showed no drift, but \
                 only a large drift would be detected.",
                counted(checks, "fresh trial")
            ),
        ),
        None => return None,
    };
    Some(Caveat::of_arm(code, arm, message))
}

/// For an arm many of whose trials ran long before or after their partners in the baseline.
pub(crate) fn of_late_partners(arm: &str, look: &Look) -> Option<Caveat> {
    let baseline = look.baseline.iter();
    let ends: HashMap<_, _> = baseline
        .map(|row| ((&row.task, row.trial), end_of(row)))
        .collect();
    let mut apart = 0;
    for row in &look.skill {
        if let (Some(own), Some(Some(other))) = (end_of(row), ends.get(&(&row.task, row.trial)))
            && own.duration_since(*other).abs() > FAR_APART
        {
            apart += 1;
        }
    }
    if f64::from(apart) <= MAX_FAULT_SHARE * look.skill.len() as f64 {
        return None;
    }
    let message = format!(
        "{apart} of the trials of {arm} ran over 12 hours apart from the baseline's, so a change \
         in the model between them would look like an effect."
    );
    Some(Caveat::of_arm(CaveatCode::OlderBaseline, arm, message))
}

fn end_of(row: &Row) -> Option<Timestamp> {
    row.ts.as_ref()?.parse().ok()
}
