//! Turns findings into scores.

use crate::{Family, Finding, Prediction, Risk, Severity, rules};

/// No skill that is invalid or dangerous may look good.
const BEST_WITH_AN_ERROR: f64 = 5.0;
/// A long skill repeats a fault more often, and is already marked down for its length.
const COUNTED_PER_RULE: usize = 2;

pub(crate) struct Scores {
    pub overall: f64,
    pub quality: f64,
    pub best_practices: f64,
    pub followability: f64,
    pub substance: f64,
}

impl Scores {
    pub fn of(findings: &[Finding], predictions: &[Prediction], substance: f64) -> Self {
        let mut quality = 10.0;
        let mut best_practices = 10.0;
        let mut followability = 100.0;
        for rule in rules() {
            let count = findings
                .iter()
                .filter(|finding| finding.rule == rule.id)
                .count();
            let points = match rule.severity {
                Severity::Error => 4.0,
                Severity::Warning => 2.0,
                Severity::Note => 0.5,
            };
            let lost = points * count.min(COUNTED_PER_RULE) as f64;
            match rule.family {
                Family::Safety | Family::Practices => best_practices -= lost,
                Family::Followability => {}
                _ => quality -= lost,
            }
            let own = predictions
                .iter()
                .filter(|prediction| prediction.check_name == rule.id);
            for prediction in own.take(COUNTED_PER_RULE) {
                followability -= if prediction.severity == Risk::High {
                    8.0
                } else {
                    4.0
                };
            }
        }
        let quality = f64::max(quality, 0.0) * substance;
        let best_practices = f64::max(best_practices, 0.0) * substance;
        let followability = f64::max(followability, 0.0) * substance;
        let mut overall = 0.3 * quality + 0.3 * best_practices + 0.4 * followability / 10.0;
        if findings
            .iter()
            .any(|finding| finding.severity == Severity::Error)
        {
            overall = overall.min(BEST_WITH_AN_ERROR);
        }

        Self {
            overall: round_to_tenths(overall),
            quality: round_to_tenths(quality),
            best_practices: round_to_tenths(best_practices),
            followability: followability.round(),
            substance: (substance * 100.0).round() / 100.0,
        }
    }
}

fn round_to_tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
