//! What a run's page shows of how an arm's trials differ from the baseline's.

use serde::Serialize;
use skilltrial_domain::text::one_line;

use super::{one_line_each, report::distinct};
use crate::{TrialPair, why::WhySection};

#[derive(Debug, Serialize)]
pub(super) struct WhyCard {
    title: String,
    findings: Vec<LinkedFinding>,
    remarks: Vec<String>,
}

#[derive(Debug, Serialize)]
struct LinkedFinding {
    text: String,
    href: String,
}

impl WhyCard {
    pub fn of(WhySection { title, why }: &WhySection) -> Self {
        let findings = why.findings.iter().map(|finding| LinkedFinding {
            text: one_line(&finding.text),
            href: address_of(&finding.pair),
        });
        Self {
            title: one_line(title),
            findings: findings.collect(),
            remarks: one_line_each(&why.remarks),
        }
    }
}

/// The end of the URL at which the page shows those two trials side by side.
pub(crate) fn address_of(pair: &TrialPair) -> String {
    let [first, second] = &pair.trials;
    let choices = form_urlencoded::Serializer::new(String::new())
        .append_pair("task", &distinct(&pair.task))
        .append_pair("arm", &distinct(&first.arm))
        .append_pair("trial", &first.trial.to_string())
        .append_pair("vs", &distinct(&second.arm))
        .append_pair("vstrial", &second.trial.to_string())
        .finish();
    format!("#{choices}")
}
