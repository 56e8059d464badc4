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
        remarks.extend(
            (assessment.status == Status::Fair && assessment.overall_score >= 6.0).then(|| {
                "A skill that fails over half of its trials is at best FAIR, whatever its text."
                    .to_owned()
            }),
        );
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
            let weighty = skill
                .findings
                .iter()
                .filter(|it| it.severity != Severity::Note);
            weighty.map(|it| format!("{}:{}: {} ({})", skill.path, it.line, it.message, it.rule))
        });
        let mut blocks = Vec::from_iter(self.round2.iter().flat_map(second_round));
        blocks.extend([
            Block::table("Its text", &["Part", "Of 10"], parts)
                .explained("Each must be 5 or more for an agent to run."),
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
    let row = |name: String, group: &Group| {
        vec![
            name,
            group.scenarios.to_string(),
            Score::cell(group.skill),
            Score::cell(group.bare),
        ]
    };
    let header = |first| [first, "Tasks", "With the skill", "Bare agent"];
    let card = round
        .score_card
        .iter()
        .map(|it| row(format!("{} {}", it.id, it.group.name), &it.group));
    let groups = round
        .groups
        .iter()
        .chain([&round.overall])
        .map(|it| row(it.name.clone(), it));
    let failures = round.failure_map.iter().flat_map(|failure| {
        failure
            .evidence
            .iter()
            .map(|evidence| format!("{} {}: {evidence}", failure.id, failure.name))
    });
    [
        Block::table("Score card", &header("Dimension"), card).explained(format!("{SCORES} D1 is of the trigger prompts.")),
        Block::table("Scenarios", &header("Purpose"), groups),
        Block::list("Failures", failures).explained("Each is filed under the mode that its scenario was aimed at, or under F1 if the skill went unread."),
    ]
}

fn remarks(round: &SecondRound) -> Vec<String> {
    let activation = round.activation.as_ref().map(|it| {
        let [precision, recall] = [it.precision, it.recall].map(|rate| or_dash(rate, percent));
        format!(
            "It triggers with precision {precision} and recall {recall}, which is not in the score."
        )
    });
    let predictions = round.prediction_accuracy.map(|accuracy| {
        let others = or_dash(round.unpredicted_failure_rate, percent);
        format!("It failed {} of the scenarios aimed at `lint`'s predictions, and {others} of the others.", percent(accuracy))
    });
    let judge = round.evaluator_validation.as_ref().map(|it| {
        format!(
            "The judge got {} of {} known answers right.",
            it.right, it.asked
        )
    });
    let stress = Some(&round.stress_not_run).filter(|kinds| !kinds.is_empty());
    let stress = stress.map(|kinds| {
        format!(
            "No scenario had these kinds of stress: {}.",
            kinds.join(", ")
        )
    });
    [activation, predictions, judge, stress]
        .into_iter()
        .flatten()
        .collect()
}
