//! An audit, for people.

use skilltrial_lint::Severity;
use skilltrial_report::{
    Block, Headline, Verdict,
    figures::{or_dash, percent},
};

use super::{Audit, Group, SecondRound, Status};
use crate::study::Score;

/// `lint` prints them all.
const MOST_FINDINGS: usize = 30;

const SCORES: &str =
    "Ten times the share of trials that passed every check, with its 95% interval.";

impl Audit {
    pub(super) fn headline(&self) -> Headline {
        let assessment = &self.overall_assessment;
        let tone = match assessment.status {
            status if status.passes() => Verdict::Helps,
            Status::Poor => Verdict::Hurts,
            _ => Verdict::Invalid,
        };
        let mut remarks = Vec::from_iter(self.round2.iter().flat_map(remarks));
        if assessment.status == Status::Fair && assessment.overall_score >= 6.0 {
            remarks.push(
                "A skill that fails over half of its trials is at best FAIR, whatever its text."
                    .to_owned(),
            );
        }
        Headline {
            tone,
            badge: assessment.status.name(),
            text: assessment.message.clone(),
            remarks,
        }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let first = &self.round1;
        let parts = [
            ("Quality", first.quality),
            ("Best practices", first.best_practices),
            ("Followability", first.followability / 10.0),
        ];
        let parts = parts
            .into_iter()
            .map(|(name, score)| vec![name.to_owned(), format!("{score:.1}")]);
        let findings = first.skills.iter().flat_map(|skill| {
            let serious = skill
                .findings
                .iter()
                .filter(|finding| finding.severity != Severity::Note);
            serious.map(|finding| {
                format!(
                    "{}:{}: {} ({})",
                    skill.path, finding.line, finding.message, finding.rule
                )
            })
        });
        let mut blocks = Vec::from_iter(self.round2.iter().flat_map(second_round));
        blocks.extend([
            Block::table("Its text", &["Part", "Of 10"], parts)
                .explained("The agent is run only if each of these scores is 5 or more."),
            Block::list(
                "Errors and warnings of `lint`",
                findings.take(MOST_FINDINGS),
            ),
            Block::list(
                "What to change",
                self.overall_assessment.recommendations.clone(),
            ),
        ]);
        blocks
    }
}

fn second_round(round: &SecondRound) -> [Block; 3] {
    let card = round.score_card.iter().map(|dimension| {
        group_row(
            format!("{} {}", dimension.id, dimension.group.name),
            &dimension.group,
        )
    });
    let groups = round
        .groups
        .iter()
        .chain([&round.overall])
        .map(|group| group_row(group.name.clone(), group));
    let mut failures = Vec::new();
    for failure in &round.failure_map {
        for evidence in &failure.evidence {
            failures.push(format!("{} {}: {evidence}", failure.id, failure.name));
        }
    }
    let card_legend = format!("{SCORES} D1 is of the trigger prompts.");
    let failures_legend = "Each is filed under the mode that its scenario was aimed at, or under F1 if the skill went unread.";
    [
        Block::table("Score card", &group_header("Dimension"), card).explained(card_legend),
        Block::table("Scenarios", &group_header("Purpose"), groups),
        Block::list("Failures", failures).explained(failures_legend),
    ]
}

fn group_header(first: &str) -> [&str; 4] {
    [first, "Tasks", "With the skill", "Bare agent"]
}

fn group_row(name: String, group: &Group) -> Vec<String> {
    vec![
        name,
        group.scenarios.to_string(),
        Score::cell(group.skill),
        Score::cell(group.bare),
    ]
}

fn remarks(round: &SecondRound) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(activation) = &round.activation {
        let precision = or_dash(activation.precision, percent);
        let recall = or_dash(activation.recall, percent);
        remarks.push(format!(
            "It triggers with precision {precision} and recall {recall}, which is not in the score."
        ));
    }
    if let Some(accuracy) = round.prediction_accuracy {
        let others = or_dash(round.unpredicted_failure_rate, percent);
        remarks.push(format!(
            "It failed {} of the scenarios aimed at `lint`'s predictions, and {others} of the others.",
            percent(accuracy)
        ));
    }
    if let Some(check) = &round.evaluator_validation {
        remarks.push(format!(
            "The judge got {} of {} known answers right.",
            check.right, check.asked
        ));
    }
    if !round.stress_not_run.is_empty() {
        remarks.push(format!(
            "No scenario had these kinds of stress: {}.",
            round.stress_not_run.join(", ")
        ));
    }
    remarks
}
