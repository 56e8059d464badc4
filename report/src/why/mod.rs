//! What differs between an arm's trials and the baseline's. `docs/concepts/why.md` has the method.
//!
//! Invariant: if nothing differs, the chance of any finding is at most the verdict's own risk.

mod contrast;
mod feature;
mod sections;
mod wording;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    fmt,
};

use contrast::Contrast;
use feature::Feature;
pub use feature::FindingKind;
pub(crate) use sections::{WhySection, sections_on};
use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    SHELL_TOOL,
    text::{counted, listed},
};
use skilltrial_stats::{Association, threshold_of_findings};
use wording::Difference;

use crate::{Comparison, Row, Verdict, aggregate::graded};

const MOST_OF_A_KIND: usize = 3;

/// A sentence names this many of the skills that fired.
const MOST_SKILLS: usize = 5;

const PASSES: Feature = Feature {
    kind: FindingKind::Passes,
    subject: "",
};

/// How an arm's trials differ from the baseline's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Why {
    /// The differences that stand out from chance. Empty: none does.
    pub findings: Vec<Finding>,
    /// In how many of the arm's graded trials each skill fired.
    pub skills_fired: BTreeMap<String, usize>,
    /// Sentences on those skills, and that nothing stands out if that is so.
    pub remarks: Vec<String>,
}

/// One difference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// What kind of thing differs.
    pub kind: FindingKind,
    /// Which task, test, error and so on.
    pub subject: Option<String>,
    /// The mean in the trials of the pair's first group, and then in those of its second.
    pub means: [f64; 2],
    /// The chance of so large a difference if there were none, before allowing for the other tests.
    pub p_value: f64,
    /// The same for people.
    pub text: String,
    /// Two trials that show it.
    pub pair: TrialPair,
}

/// Two trials of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialPair {
    /// The task.
    pub task: String,
    /// The arm's trial, and the one to set beside it.
    pub trials: [TrialName; 2],
}

/// One of a task's trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialName {
    /// Its arm.
    pub arm: String,
    /// Its number.
    pub trial: u32,
}

impl fmt::Display for TrialPair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.trials;
        write!(
            formatter,
            "{}: {} trial {} and {} trial {}",
            self.task, first.arm, first.trial, second.arm, second.trial
        )
    }
}

/// A test that may become a finding.
struct Candidate<'a, 'rows> {
    kind: FindingKind,
    contrast: &'a Contrast<'rows>,
    feature: Feature<'rows>,
    test: Association,
}

impl<'a, 'rows> Candidate<'a, 'rows> {
    fn new(contrast: &'a Contrast<'rows>, feature: Feature<'rows>) -> Option<Self> {
        Some(Self {
            kind: feature.kind,
            contrast,
            feature,
            test: contrast.test(feature)?,
        })
    }

    /// `None` if the difference is too small to matter, or the means lean the other way.
    fn into_finding(self) -> Option<Finding> {
        let is_higher = self.test.is_higher;
        let means = self.contrast.means(self.feature);
        let [high, low] = if is_higher {
            means
        } else {
            [means[1], means[0]]
        };
        let (least, least_share) = self.kind.least_difference();
        if high - low <= least.max(least_share * low) {
            return None;
        }
        let difference = Difference {
            contrast: self.contrast,
            feature: self.feature,
            is_higher,
        };
        let subject = self.feature.subject;
        Some(Finding {
            kind: self.kind,
            subject: (!subject.is_empty()).then(|| subject.to_owned()),
            means,
            p_value: self.test.p,
            text: difference.text(self.kind),
            pair: self.contrast.pair(self.feature, is_higher)?,
        })
    }
}

impl Why {
    /// `comparison` is of those rows. `None` if it shows that they can't be compared.
    pub(crate) fn of(arm: &[&Row], baseline: &[&Row], comparison: &Comparison) -> Option<Self> {
        if comparison.verdict? == Verdict::Invalid {
            return None;
        }
        let arm = graded(arm);
        let contrast = Contrast::new(&arm, baseline);
        let (fired, unfired): (Vec<&Row>, Vec<&Row>) =
            arm.iter().partition(|row| row.skill_used == Some(true));
        let by_firing = Contrast::new(&fired, &unfired);

        // The pass rate is what the run is about, so it has half of the risk to itself.
        let risk = (1.0 - comparison.level?) / 2.0;
        let mut found = standing_out(candidates(&contrast, &by_firing, baseline), risk);
        let is_decided = matches!(comparison.verdict, Some(Verdict::Helps | Verdict::Hurts));
        if is_decided {
            found.extend(Candidate::new(&contrast, PASSES).filter(|passes| passes.test.p <= risk));
        }

        let mut why = Self {
            findings: shortened(found),
            ..Self::default()
        };
        for name in arm.iter().flat_map(|row| &row.skills_fired) {
            *why.skills_fired.entry(name.clone()).or_default() += 1;
        }
        if why.findings.is_empty() {
            let topics = contrast.reader.topics();
            why.remarks.push(format!(
                "In the {}, no difference is larger than chance would explain.",
                listed(&topics, topics.len())
            ));
        }
        why.remarks.extend(why.remark_on_skills(&arm));
        Some(why)
    }

    fn remark_on_skills(&self, graded: &[&Row]) -> Option<String> {
        let known = graded.iter().filter(|row| row.skill_used.is_some()).count();
        if known == 0 {
            return None;
        }
        let used = graded
            .iter()
            .filter(|row| row.skill_used == Some(true))
            .count();
        let trials = counted(known, "trial");
        if used == 0 {
            return Some(format!(
                "No skill of this arm fired in any of its {trials}."
            ));
        }
        let mut fired = Vec::from_iter(&self.skills_fired);
        fired.sort_by_key(|(_, count)| Reverse(**count));
        Some(match fired[..] {
            [] => format!("A skill fired in {used} of {trials}."),
            [(name, count)] => format!("The skill {name} fired in {count} of {trials}."),
            _ => {
                let counts = fired
                    .iter()
                    .map(|(name, count)| format!("{name} in {count}"));
                format!(
                    "Of {trials}, these skills fired: {}.",
                    listed(counts, MOST_SKILLS)
                )
            }
        })
    }
}

fn candidates<'a, 'rows>(
    contrast: &'a Contrast<'rows>,
    by_firing: &'a Contrast<'rows>,
    baseline: &[&Row],
) -> Vec<Candidate<'a, 'rows>> {
    let baseline_has_skills = baseline.iter().any(|row| row.skill_used.is_some());
    let mut all = Vec::new();
    for (feature, splits) in &contrast.splits {
        let is_telling = match feature.kind {
            FindingKind::Passes => false,
            // That a skill fires only in the arm that has it explains nothing.
            FindingKind::Skill => {
                baseline_has_skills || splits.iter().any(|split| split.present[1] > 0)
            }
            _ => true,
        };
        if is_telling {
            all.extend(Candidate::new(contrast, *feature));
        }
    }
    if let Some(passes) = Candidate::new(by_firing, PASSES) {
        all.push(Candidate {
            kind: FindingKind::Firing,
            ..passes
        });
    }
    all
}

fn standing_out<'a, 'rows>(
    mut all: Vec<Candidate<'a, 'rows>>,
    risk: f64,
) -> Vec<Candidate<'a, 'rows>> {
    let mut distinct = HashMap::new();
    for candidate in &all {
        let pattern = candidate.contrast.pattern(candidate.feature);
        let is_within_arm = candidate.kind == FindingKind::Firing;
        distinct.insert((is_within_arm, pattern), candidate.test);
    }
    let threshold = threshold_of_findings(&Vec::from_iter(distinct.into_values()), risk);
    all.retain(|candidate| candidate.test.p <= threshold);
    all
}

/// The strongest of each kind, without those that another says better.
fn shortened(mut found: Vec<Candidate>) -> Vec<Finding> {
    found.sort_by(|a, b| a.kind.cmp(&b.kind).then(a.test.p.total_cmp(&b.test.p)));
    let passes = found.iter().find(|one| one.kind == FindingKind::Passes);
    let passes_lean = passes.map(|passes| passes.test.is_higher);
    let names_failure = found.iter().any(|one| one.feature.is_failure());
    let names_command = found.iter().any(|one| one.kind == FindingKind::Command);

    let mut findings = Vec::<Finding>::new();
    for candidate in found {
        let is_said = match candidate.kind {
            FindingKind::Task => passes_lean == Some(candidate.test.is_higher),
            FindingKind::Failures => names_failure,
            FindingKind::Tool => names_command && candidate.feature.subject == SHELL_TOOL,
            _ => false,
        };
        // Each direction has its own places, so that gains can't crowd out a loss.
        let of_its_kind = findings.iter().filter(|one| {
            one.kind == candidate.kind && (one.means[0] > one.means[1]) == candidate.test.is_higher
        });
        if !is_said && of_its_kind.count() < MOST_OF_A_KIND {
            findings.extend(candidate.into_finding());
        }
    }
    findings
}
