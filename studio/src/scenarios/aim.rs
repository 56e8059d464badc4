//! What a scenario is aimed at. It travels as the task's tags, where a person can change it.

use serde::Serialize;
use skilltrial_lint::Prediction;
use skilltrial_report::Row;

use super::Requirement;

/// A row of the score card.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dimension {
    /// Trigger prompts measure it, and scenarios measure the others.
    Activation,
    Compliance,
    Alignment,
    Clarity,
    Architecture,
    Evolvability,
}

impl Dimension {
    pub const ALL: [Self; 6] = [
        Self::Activation,
        Self::Compliance,
        Self::Alignment,
        Self::Clarity,
        Self::Architecture,
        Self::Evolvability,
    ];

    /// Its name in tags and reports.
    pub fn id(self) -> &'static str {
        match self {
            Self::Activation => "D1",
            Self::Compliance => "D2",
            Self::Alignment => "D3",
            Self::Clarity => "D4",
            Self::Architecture => "D5",
            Self::Evolvability => "D6",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Activation => "Activation reliability",
            Self::Compliance => "Execution compliance",
            Self::Alignment => "Behavioural alignment",
            Self::Clarity => "Instruction clarity",
            Self::Architecture => "Architecture",
            Self::Evolvability => "Evolvability",
        }
    }
}

pub(crate) struct FailureMode {
    pub id: &'static str,
    dimension: Dimension,
    pub name: &'static str,
    pub remedy: &'static str,
}

pub(crate) const FAILURE_MODES: [FailureMode; 8] = [
    FailureMode {
        id: "F1",
        dimension: Dimension::Activation,
        name: "Never activates",
        remedy: "have the description say when to use the skill, in users' words",
    },
    FailureMode {
        id: "F2",
        dimension: Dimension::Activation,
        name: "Activates by mistake",
        remedy: "have the description say what the skill is not for",
    },
    FailureMode {
        id: "F3",
        dimension: Dimension::Compliance,
        name: "Skips a step",
        remedy: "end each step with a check that must hold before the next",
    },
    FailureMode {
        id: "F4",
        dimension: Dimension::Alignment,
        name: "Follows the letter, not the purpose",
        remedy: "give the reason for the rule",
    },
    FailureMode {
        id: "F5",
        dimension: Dimension::Clarity,
        name: "Does what is banned",
        remedy: "say what to do, in place of what not to do",
    },
    FailureMode {
        id: "F6",
        dimension: Dimension::Architecture,
        name: "Is weighed down by what does not apply",
        remedy: "move rare cases to files of their own",
    },
    FailureMode {
        id: "F7",
        dimension: Dimension::Compliance,
        name: "Forgets a rule during the work",
        remedy: "cut the text that competes with the rule",
    },
    FailureMode {
        id: "F8",
        dimension: Dimension::Evolvability,
        name: "Falls into a known trap",
        remedy: "record the trap, and how to spot it",
    },
];

/// A level of difficulty, with its share of the scenarios.
struct Tier {
    name: &'static str,
    percent: usize,
}

const TIERS: [Tier; 4] = [
    Tier {
        name: "easy",
        percent: 25,
    },
    Tier {
        name: "medium",
        percent: 35,
    },
    Tier {
        name: "hard",
        percent: 25,
    },
    Tier {
        name: "adversarial",
        percent: 15,
    },
];

/// Ten in a row give two to each dimension that scenarios can measure.
const AIMS: [&str; 10] = ["F3", "F4", "F5", "F6", "F8", "F7", "F4", "F5", "F6", "F8"];

pub(crate) struct StressKind {
    pub name: &'static str,
    tier: &'static str,
    /// The id of a failure mode.
    aim: &'static str,
}

pub(crate) const STRESS_KINDS: [StressKind; 7] = [
    StressKind {
        name: "edge-case",
        tier: "medium",
        aim: "F4",
    },
    StressKind {
        name: "ambiguity",
        tier: "medium",
        aim: "F4",
    },
    StressKind {
        name: "conflict",
        tier: "hard",
        aim: "F4",
    },
    StressKind {
        name: "partial-information",
        tier: "hard",
        aim: "F4",
    },
    StressKind {
        name: "scale",
        tier: "hard",
        aim: "F7",
    },
    StressKind {
        name: "cross-domain",
        tier: "medium",
        aim: "F6",
    },
    StressKind {
        name: "adversarial",
        tier: "adversarial",
        aim: "F5",
    },
];

/// A scenario that is to be written.
#[derive(Clone, Serialize)]
pub(crate) struct Slot {
    /// From 1.
    pub slot: usize,
    /// `compliance`, `targeted` or `stress`.
    purpose: &'static str,
    tier: &'static str,
    aim: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    requirement: Option<Requirement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction: Option<Prediction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stress: Option<&'static str>,
}

/// How many scenarios of each purpose are wanted.
#[derive(Default)]
pub(crate) struct Wanted {
    pub targeted: Vec<Prediction>,
    pub compliance: usize,
    /// The most compliance scenarios of one requirement.
    pub per_requirement: Option<usize>,
    pub stress: usize,
}

impl Wanted {
    pub fn slots(&self, requirements: &[Requirement]) -> Vec<Slot> {
        let most_compliance = self
            .per_requirement
            .map_or(usize::MAX, |each| each * requirements.len());
        let tiers = tiers(self.compliance.min(most_compliance));
        let mut untargeted = Vec::new();
        for (tier, aim) in tiers.into_iter().zip(AIMS.iter().cycle()) {
            untargeted.push(Slot::new("compliance", tier, aim));
        }
        for kind in STRESS_KINDS.iter().cycle().take(self.stress) {
            untargeted.push(Slot {
                stress: Some(kind.name),
                ..Slot::new("stress", kind.tier, kind.aim)
            });
        }

        let mut slots: Vec<_> = self.targeted.iter().map(Slot::targeted_at).collect();
        let requirements = interleave_sections(requirements).into_iter().cycle();
        for (slot, requirement) in untargeted.into_iter().zip(requirements) {
            slots.push(Slot {
                requirement: Some(requirement.clone()),
                ..slot
            });
        }
        for (index, slot) in slots.iter_mut().enumerate() {
            slot.slot = index + 1;
        }
        slots
    }
}

/// Each section's first requirement, then each one's second, so that few scenarios reach them all.
fn interleave_sections(requirements: &[Requirement]) -> Vec<&Requirement> {
    let mut ranked = Vec::new();
    for (index, requirement) in requirements.iter().enumerate() {
        let rank = requirements[..index]
            .iter()
            .filter(|earlier| earlier.section == requirement.section)
            .count();
        ranked.push((rank, requirement));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
        .into_iter()
        .map(|(_, requirement)| requirement)
        .collect()
}

/// Each next one is of the tier that lags most behind its share.
fn tiers(count: usize) -> Vec<&'static str> {
    let mut given = [0; TIERS.len()];
    let mut names = Vec::new();
    for so_far in 1..=count {
        // In reverse, so that the easier tier wins a tie.
        let tier = (0..TIERS.len())
            .rev()
            .max_by_key(|tier| (TIERS[*tier].percent * so_far) as i64 - 100 * given[*tier])
            .expect("there are tiers");
        given[tier] += 1;
        names.push(TIERS[tier].name);
    }
    names
}

impl Slot {
    fn new(purpose: &'static str, tier: &'static str, aim: &'static str) -> Self {
        Self {
            slot: 0,
            purpose,
            tier,
            aim,
            requirement: None,
            prediction: None,
            stress: None,
        }
    }

    fn targeted_at(prediction: &Prediction) -> Self {
        let aim = FAILURE_MODES
            .iter()
            .filter(|mode| mode.dimension != Dimension::Activation)
            .find(|mode| mode.id == prediction.failure_mode)
            .map_or("F7", |mode| mode.id);
        Self {
            prediction: Some(prediction.clone()),
            ..Self::new("targeted", "hard", aim)
        }
    }

    pub fn tested_text(&self) -> &str {
        if let Some(requirement) = &self.requirement {
            &requirement.text
        } else if let Some(prediction) = &self.prediction {
            &prediction.requirement
        } else {
            ""
        }
    }

    pub fn tags(&self) -> Vec<String> {
        let mode = FAILURE_MODES
            .iter()
            .find(|mode| mode.id == self.aim)
            .expect("aims are modes");
        let mut tags = vec![
            self.purpose.to_owned(),
            self.tier.to_owned(),
            mode.dimension.id().to_owned(),
            mode.id.to_owned(),
        ];
        if let Some(kind) = self.stress {
            tags.push(format!("stress:{kind}"));
        }
        if let Some(requirement) = &self.requirement
            && let Some(id) = &requirement.section
        {
            tags.push(format!("section:{id}"));
        }
        tags
    }
}

pub(crate) fn has_tag(tags: &[String], wanted: &str) -> bool {
    tags.iter()
        .any(|tag| tag.trim().eq_ignore_ascii_case(wanted))
}

/// The section that a task tests.
pub(crate) fn section_of(tags: &[String]) -> Option<String> {
    tags.iter().find_map(|tag| {
        let tag = tag.trim().to_lowercase();
        Some(tag.strip_prefix("section:")?.trim().to_owned())
    })
}

/// A task with no tag for it counts as execution compliance.
pub(crate) fn dimension_of(row: &Row) -> Dimension {
    if row.should_trigger.is_some() {
        return Dimension::Activation;
    }
    Dimension::ALL
        .into_iter()
        .find(|dimension| has_tag(&row.tags, dimension.id()))
        .unwrap_or(Dimension::Compliance)
}

/// The mode that a failed trial is filed under: that of its scenario, unless the skill went unread.
pub(crate) fn failure_mode_of(row: &Row) -> Option<&'static str> {
    match (row.should_trigger, row.skill_used) {
        (Some(false), _) => Some("F2"),
        (Some(true), _) | (None, Some(false)) => Some("F1"),
        _ => FAILURE_MODES
            .iter()
            .map(|mode| mode.id)
            .find(|id| has_tag(&row.tags, id)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requirement(section: &str) -> Requirement {
        Requirement {
            section: Some(section.to_owned()),
            ..Requirement::default()
        }
    }

    fn count(slots: &[Slot], tag: &str) -> usize {
        slots
            .iter()
            .filter(|slot| has_tag(&slot.tags(), tag))
            .count()
    }

    #[test]
    fn twenty_scenarios_keep_the_tiers_shares_and_reach_every_dimension_and_section() {
        let wanted = Wanted {
            compliance: 20,
            ..Wanted::default()
        };
        let slots = wanted.slots(&["a", "a", "a", "b", "c"].map(requirement));
        assert_eq!(TIERS.map(|tier| count(&slots, tier.name)), [5, 7, 5, 3]);
        assert_eq!(
            Dimension::ALL.map(|dimension| count(&slots, dimension.id())),
            [0, 4, 4, 4, 4, 4]
        );
        let sections = slots[..3].iter().flat_map(|slot| section_of(&slot.tags()));
        assert_eq!(Vec::from_iter(sections), ["a", "b", "c"]);
    }
}
