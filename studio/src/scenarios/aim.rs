//! What a scenario is aimed at. It travels as the task's tags, where a person can change it.

use serde::Serialize;
use skilltrial_lint::Prediction;
use skilltrial_report::Row;

use super::Requirement;

pub(crate) const DIMENSIONS: [(&str, &str); 6] = [
    ("D1", "Activation reliability"),
    ("D2", "Execution compliance"),
    ("D3", "Behavioural alignment"),
    ("D4", "Instruction clarity"),
    ("D5", "Architecture"),
    ("D6", "Evolvability"),
];

pub(crate) struct FailureMode {
    pub id: &'static str,
    pub dimension: &'static str,
    pub name: &'static str,
    pub remedy: &'static str,
}

pub(crate) const FAILURE_MODES: [FailureMode; 8] = [
    mode(
        "F1",
        "D1",
        "Never activates",
        "have the description say when to use the skill, in users' words",
    ),
    mode(
        "F2",
        "D1",
        "Activates by mistake",
        "have the description say what the skill is not for",
    ),
    mode(
        "F3",
        "D2",
        "Skips a step",
        "end each step with a check that must hold before the next",
    ),
    mode(
        "F4",
        "D3",
        "Follows the letter, not the purpose",
        "give the reason for the rule",
    ),
    mode(
        "F5",
        "D4",
        "Does what is banned",
        "say what to do, in place of what not to do",
    ),
    mode(
        "F6",
        "D5",
        "Is weighed down by what does not apply",
        "move rare cases to files of their own",
    ),
    mode(
        "F7",
        "D2",
        "Forgets a rule during the work",
        "cut the text that competes with the rule",
    ),
    mode(
        "F8",
        "D6",
        "Falls into a known trap",
        "record the trap, and how to spot it",
    ),
];

const fn mode(
    id: &'static str,
    dimension: &'static str,
    name: &'static str,
    remedy: &'static str,
) -> FailureMode {
    FailureMode {
        id,
        dimension,
        name,
        remedy,
    }
}

/// Each with its percentage of the scenarios.
const TIERS: [(&str, usize); 4] = [
    ("easy", 25),
    ("medium", 35),
    ("hard", 25),
    ("adversarial", 15),
];

/// Ten in a row give two to each dimension that scenarios can measure.
const AIMS: [&str; 10] = ["F3", "F4", "F5", "F6", "F8", "F7", "F4", "F5", "F6", "F8"];

/// Each with its tier and aim.
pub(crate) const STRESS_KINDS: [(&str, &str, &str); 7] = [
    ("edge-case", "medium", "F4"),
    ("ambiguity", "medium", "F4"),
    ("conflict", "hard", "F4"),
    ("partial-information", "hard", "F4"),
    ("scale", "hard", "F7"),
    ("cross-domain", "medium", "F6"),
    ("adversarial", "adversarial", "F5"),
];

/// A scenario that is to be written.
#[derive(Clone, Serialize)]
pub(crate) struct Slot {
    /// From 1.
    pub slot: usize,
    /// `compliance`, `targeted` or `stress`.
    pub purpose: &'static str,
    tier: &'static str,
    aim: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirement: Option<Requirement>,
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
        let requirements = by_turns(requirements);
        let blank = |purpose, tier, aim| Slot {
            slot: 0,
            purpose,
            tier,
            aim,
            requirement: None,
            prediction: None,
            stress: None,
        };
        let targeted = self.targeted.iter().map(|prediction| {
            let mut modes = FAILURE_MODES.iter().filter(|mode| mode.dimension != "D1");
            let mode = modes.find(|mode| mode.id == prediction.failure_mode);
            let slot = blank("targeted", "hard", mode.map_or("F7", |mode| mode.id));
            Slot {
                prediction: Some(prediction.clone()),
                ..slot
            }
        });
        let most = self
            .per_requirement
            .map_or(usize::MAX, |each| each * requirements.len());
        let compliance = tiers(self.compliance.min(most))
            .into_iter()
            .zip(AIMS.iter().cycle());
        let compliance = compliance.map(|(tier, aim)| blank("compliance", tier, aim));
        let stress = STRESS_KINDS.iter().cycle().take(self.stress);
        let stress = stress.map(|(kind, tier, aim)| Slot {
            stress: Some(kind),
            ..blank("stress", tier, aim)
        });
        let others = compliance.chain(stress).zip(requirements.iter().cycle());
        let others = others.map(|(slot, it)| Slot {
            requirement: Some((*it).clone()),
            ..slot
        });
        (1..)
            .zip(targeted.chain(others))
            .map(|(number, slot)| Slot {
                slot: number,
                ..slot
            })
            .collect()
    }
}

/// Each section's first requirement, then each one's second, so that few scenarios reach them all.
fn by_turns(requirements: &[Requirement]) -> Vec<&Requirement> {
    let turn = |place: usize| {
        requirements[..place]
            .iter()
            .filter(|it| it.section == requirements[place].section)
            .count()
    };
    let mut places = Vec::from_iter(0..requirements.len());
    places.sort_by_key(|place| turn(*place));
    places
        .into_iter()
        .map(|place| &requirements[place])
        .collect()
}

/// Each next one is of the tier that lags most behind its share.
fn tiers(count: usize) -> Vec<&'static str> {
    let mut given = [0; TIERS.len()];
    let next = |so_far: usize| {
        let lag = |tier: &usize| (TIERS[*tier].1 * so_far) as i64 - 100 * given[*tier];
        let tier = (0..TIERS.len())
            .rev()
            .max_by_key(lag)
            .expect("there are tiers");
        given[tier] += 1;
        TIERS[tier].0
    };
    (1..=count).map(next).collect()
}

impl Slot {
    pub fn tested_text(&self) -> &str {
        let line = self.prediction.as_ref().map(|it| &*it.requirement);
        self.requirement
            .as_ref()
            .map(|it| &*it.text)
            .or(line)
            .unwrap_or_default()
    }

    pub fn tags(&self) -> Vec<String> {
        let mode = FAILURE_MODES
            .iter()
            .find(|mode| mode.id == self.aim)
            .expect("aims are modes");
        let section = self.requirement.as_ref().and_then(|it| it.section.as_ref());
        let tags = [self.purpose, self.tier, mode.dimension, mode.id]
            .map(str::to_owned)
            .into_iter();
        tags.chain(self.stress.map(|kind| format!("stress:{kind}")))
            .chain(section.map(|id| format!("section:{id}")))
            .collect()
    }
}

pub(crate) fn has_tag(tags: &[String], wanted: &str) -> bool {
    tags.iter()
        .any(|tag| tag.trim().eq_ignore_ascii_case(wanted))
}

/// The section that a task tests.
pub(crate) fn section_of(tags: &[String]) -> Option<String> {
    tags.iter().find_map(|tag| {
        Some(
            tag.trim()
                .to_lowercase()
                .strip_prefix("section:")?
                .trim()
                .to_owned(),
        )
    })
}

/// A task with no tag for it counts as execution compliance.
pub(crate) fn dimension_of(row: &Row) -> &'static str {
    let mut ids = DIMENSIONS.iter().map(|(id, _)| *id);
    let tagged = ids.find(|id| has_tag(&row.tags, id));
    if row.should_trigger.is_some() {
        "D1"
    } else {
        tagged.unwrap_or("D2")
    }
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

    #[test]
    fn twenty_scenarios_keep_the_tiers_shares_and_reach_every_dimension_and_section() {
        let requirement = |section: &str| Requirement {
            section: Some(section.to_owned()),
            ..Requirement::default()
        };
        let requirements = ["a", "a", "a", "b", "c"].map(requirement);
        let slots = Wanted {
            compliance: 20,
            ..Wanted::default()
        }
        .slots(&requirements);
        let count = |tag| {
            slots
                .iter()
                .filter(|slot| has_tag(&slot.tags(), tag))
                .count()
        };
        assert_eq!(TIERS.map(|(tier, _)| count(tier)), [5, 7, 5, 3]);
        assert_eq!(DIMENSIONS.map(|(id, _)| count(id)), [0, 4, 4, 4, 4, 4]);
        let sections = slots[..3].iter().flat_map(|slot| section_of(&slot.tags()));
        assert_eq!(Vec::from_iter(sections), ["a", "b", "c"]);
    }
}
