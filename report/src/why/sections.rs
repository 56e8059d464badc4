//! The sections on why in a report, whatever its form.

use skilltrial_domain::text::listed;

use super::Why;
use crate::ArmSummary;

/// With more arms than this, those in which nothing stands out share one section.
const MOST_SECTIONS: usize = 3;

pub(crate) struct WhySection {
    pub title: String,
    pub why: Why,
}

pub(crate) fn sections_on<'a>(arms: impl IntoIterator<Item = &'a ArmSummary>) -> Vec<WhySection> {
    let mut explained = Vec::new();
    for arm in arms {
        explained.extend(arm.why.as_ref().map(|why| (&arm.skill, why)));
    }
    let mut quiet = Vec::new();
    if explained.len() > MOST_SECTIONS {
        quiet.extend(explained.extract_if(.., |(_, why)| why.findings.is_empty()));
    }
    let mut sections = Vec::new();
    for (arm, why) in explained {
        sections.push(WhySection {
            title: format!("Why: {arm} against the baseline"),
            why: why.clone(),
        });
    }
    if !quiet.is_empty() {
        let names = listed(quiet.iter().map(|(arm, _)| arm), 20);
        let title = if sections.is_empty() {
            "Why"
        } else {
            "Why: the other arms"
        };
        sections.push(WhySection {
            title: title.to_owned(),
            why: Why {
                remarks: vec![format!(
                    "No difference is larger than chance would explain in {names}."
                )],
                ..Why::default()
            },
        });
    }
    sections
}
