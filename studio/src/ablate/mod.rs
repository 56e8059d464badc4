//! Finds what each section of a skill is worth, by running the skill without it.

mod design;
mod parts;
mod worth;

use std::path::Path;

pub use parts::{PartAblation, PartEffect};
use serde::Serialize;
use skilltrial_client::{Client, Error, RunOptions};
use skilltrial_domain::{Arm, BASELINE, Problem, text::nearest};
use skilltrial_report::{
    Block, Comparison, Effect, Estimate, Headline, Ratio, Row,
    figures::{self, or_dash},
};
use skilltrial_stats::corrected_level;
pub use worth::Worth;
use worth::{Outcome, headline, remark_on_scores, why_tasks_show_nothing};

use crate::{
    Studied, Studio,
    scenarios::aim::section_of,
    study::{
        Conclusion, JudgeCheck, Score, Section, Study, StudyInputs, StudyKind, StudyOptions,
        StudyPlan, Trials, Work,
    },
};

/// Each is an arm.
const MAX_SECTIONS: usize = 50;

const WHOLE: &str = "whole";

/// How a skill is ablated.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AblateOptions {
    /// Its sections and scenarios.
    pub study: StudyOptions,
    /// The ids of the sections or parts to take out. Empty: each of them.
    pub sections: Vec<String>,
}

/// What each section is worth.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Ablation {
    /// The skill.
    pub skill: String,
    /// The file that has the sections.
    pub file: String,
    /// The lowest level of the sections' intervals. Each allows for their number, and for its looks.
    pub level: f64,
    /// Within this fraction of zero, an effect counts as none.
    pub margin: f64,
    /// The whole skill's score.
    pub whole: Option<Score>,
    /// The bare agent's.
    pub bare: Option<Score>,
    /// The whole skill against the bare agent.
    pub against_bare: Comparison,
    /// Each section that was taken out.
    pub sections: Vec<SectionEffect>,
    /// How the judge did on known answers, if one was needed.
    pub judge_check: Option<JudgeCheck>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

/// The whole skill against the skill without one section.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SectionEffect {
    /// The section.
    #[serde(flatten)]
    pub section: Section,
    /// What the interval shows.
    pub worth: Worth,
    /// Why these trials could not show it to be dead, however many they were.
    pub cannot_be_dead: Option<&'static str>,
    /// The level of its intervals.
    pub level: f64,
    /// What the section adds to the pass rate.
    pub effect: Option<Estimate>,
    /// What it adds to the share of checks that pass.
    pub score_effect: Option<Estimate>,
    /// A trial's metered tokens with it, over those without.
    pub token_ratio: Option<Ratio>,
    /// The score without it.
    pub without: Option<Score>,
}

impl Studio {
    /// Runs the one skill of `options` whole, without each section, and not at all.
    pub async fn ablate(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<Studied<Ablation>, Error> {
        let (inputs, plan) = prepare(&self.side_client, options, how)?;
        let arms = arms_of(&inputs, &plan.sections)?;
        inputs
            .run(&plan, async |study| {
                ablate(study, &plan.sections, arms).await
            })
            .await
    }

    /// What [`Self::ablate`] would take. It needs no key.
    pub fn plan_ablation(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<StudyPlan, Problem> {
        let (_, plan) = prepare(&self.side_client, options, how)?;
        Ok(plan)
    }
}

/// The plan has only the sections that are taken out.
fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a AblateOptions,
) -> Result<(StudyInputs<'a>, StudyPlan), Problem> {
    let inputs = StudyInputs::read(client, StudyKind::Ablate, options, &how.study, &())?;
    let sections = choose_sections(&inputs, &how.sections)?;
    let scenarios = inputs.task_counts().scenarios;
    if scenarios == 0 {
        let cause = "a trigger set measures the description, which can't be taken out";
        return Err(Problem::new(cause, "name other tasks"));
    }
    let work = Work {
        scenario_trials: scenarios * (sections.len() + 2),
        ..Work::default()
    };
    let plan = StudyPlan {
        sections,
        ..inputs.plan(work, work)
    };
    Ok((inputs, plan))
}

fn choose_sections(inputs: &StudyInputs, wanted: &[String]) -> Result<Vec<Section>, Problem> {
    let mut sections: Vec<_> = inputs.subject.document()?.sections().cloned().collect();
    let path = Path::new(inputs.subject.path()?);
    let ids: Vec<_> = sections.iter().map(|section| section.id.as_str()).collect();
    let wanted: Vec<_> = wanted.iter().map(|id| id.trim().to_lowercase()).collect();
    if let Some(unknown) = wanted.iter().find(|id| !ids.contains(&id.as_str())) {
        let remedy = match nearest(unknown, ids.into_iter()) {
            Some(id) => format!("did you mean `{id}`?"),
            None => "--dry-run alone lists them".to_owned(),
        };
        return Err(Problem::at(
            path,
            format!("has no section `{unknown}`"),
            remedy,
        ));
    }
    if sections.len() < 2 {
        return Err(Problem::at(
            path,
            "has no two sections",
            "give another --depth, or measure it whole with `skilltrial run`",
        ));
    }
    if !wanted.is_empty() {
        sections.retain(|section| wanted.contains(&section.id));
    }
    if sections.len() > MAX_SECTIONS {
        return Err(Problem::at(
            path,
            format!("has {} sections", sections.len()),
            format!("choose up to {MAX_SECTIONS} with --sections or --depth"),
        ));
    }
    Ok(sections)
}

fn arms_of(inputs: &StudyInputs, sections: &[Section]) -> Result<Vec<Arm>, Problem> {
    let subject = &inputs.subject;
    let whole = Arm {
        id: WHOLE.to_owned(),
        ..subject.arm.clone()
    };
    let mut arms = vec![Arm::baseline(), whole];
    for section in sections {
        let document = subject.document()?.without(&section.id);
        arms.push(subject.version(&arm_without(section), &document)?);
    }
    Ok(arms)
}

fn arm_without(section: &Section) -> String {
    format!("without-{}", section.id)
}

async fn ablate(
    study: &mut Study<'_>,
    sections: &[Section],
    arms: Vec<Arm>,
) -> Result<Conclusion<Ablation>, Error> {
    let judge_check = study.check_judge().await?;
    let suite = study.usual_suite().await?;
    let trials = study
        .decide("ablation", "ablating", arms, WHOLE, &suite.scenarios)
        .await?;
    let ablation = Ablation {
        judge_check,
        faults: study.faults,
        ..Ablation::of(study.inputs, sections, &trials)?
    };
    Ok(Conclusion {
        headline: ablation.headline(),
        blocks: ablation.blocks(),
        findings: ablation,
    })
}

/// Why no effect could show, however much the section matters.
fn why_undetectable(
    whole: &[&Row],
    bare: &[&Row],
    section: &str,
    is_loaded: bool,
) -> Option<&'static str> {
    let graded: Vec<_> = whole.iter().filter(|row| !row.is_fault()).collect();
    let unopened = graded
        .iter()
        .filter(|row| row.skill_used == Some(false))
        .count();
    let tested: Vec<_> = graded
        .iter()
        .filter_map(|row| section_of(&row.tags))
        .collect();
    if 2 * unopened > graded.len() {
        Some("the agent opened the skill in under half of its trials")
    } else if let Some(reason) = why_tasks_show_nothing(whole, bare) {
        Some(reason)
    } else if !is_loaded {
        Some("nothing shows that the agent opened this file")
    } else if !tested.is_empty() && tested.iter().all(|id| id != section) {
        Some("no scenario is aimed at it")
    } else {
        None
    }
}

impl Ablation {
    fn of(inputs: &StudyInputs, sections: &[Section], trials: &Trials) -> Result<Self, Problem> {
        let whole = trials.of(WHOLE);
        let bare = trials.of(BASELINE);
        let level = corrected_level(sections.len());
        let margin = inputs.options.margin;
        let is_loaded = inputs.subject.is_loaded_with_skill();
        let mut effects = Vec::new();
        for section in sections {
            let without = trials.of(&arm_without(section));
            let cannot_be_dead = why_undetectable(&whole, &bare, &section.id, is_loaded);
            let comparison = Comparison::between_versions([&whole, &without], &bare, level, margin);
            effects.push(SectionEffect {
                section: section.clone(),
                worth: Worth::of(&comparison, margin, cannot_be_dead.is_some()),
                cannot_be_dead,
                level: comparison.level.unwrap_or(level),
                effect: comparison.delta,
                score_effect: comparison.score_delta,
                token_ratio: comparison.token_ratio,
                without: Score::of(&without, |_| true),
            });
        }
        Ok(Self {
            skill: inputs.subject.arm.id.clone(),
            file: inputs.subject.path()?.to_owned(),
            level: effects
                .iter()
                .map(|effect| effect.level)
                .fold(1.0, f64::min),
            margin,
            whole: Score::of(&whole, |_| true),
            bare: Score::of(&bare, |_| true),
            against_bare: Comparison::between(&whole, &bare, 0.95, margin),
            sections: effects,
            judge_check: None,
            faults: 0,
        })
    }

    fn headline(&self) -> Headline {
        let verdicts = self.sections.iter().map(|effect| Outcome {
            id: &effect.section.id,
            worth: effect.worth,
            cannot_be_dead: effect.cannot_be_dead,
        });
        let scores = remark_on_scores(self.whole, self.bare, &self.against_bare);
        headline("section", &self.file, &Vec::from_iter(verdicts), scores)
    }

    fn blocks(&self) -> Vec<Block> {
        let legend = format!(
            "The whole skill's pass rate minus the pass rate without the section, with {} \
             intervals.",
            figures::levels(self.sections.iter().map(|effect| effect.level))
        );
        let effects = self.sections.iter().filter_map(SectionEffect::plotted);
        let rows = self.sections.iter().map(SectionEffect::row);
        let header = [
            "Section",
            "Lines",
            "Verdict",
            "Δ points",
            "Tokens",
            "A trial's tokens",
        ];
        vec![
            Block::effects("What each section adds", self.margin, effects).explained(&legend),
            Block::table("Sections", &header, rows).explained(format!(
                "Δ: {legend} Tokens: the section's estimated size. A trial's tokens: the metered \
                 tokens with the section, divided by those without it."
            )),
        ]
    }
}

impl SectionEffect {
    fn plotted(&self) -> Option<Effect> {
        Some(Effect {
            label: self.section.title.clone(),
            badge: self.worth.word().to_owned(),
            tone: self.worth.tone(),
            estimate: self.effect?,
        })
    }

    fn row(&self) -> Vec<String> {
        vec![
            self.section.id.clone(),
            self.section.line_range(),
            self.worth.word().to_owned(),
            or_dash(self.effect, figures::estimate),
            format!("~{}", self.section.tokens),
            or_dash(self.token_ratio, figures::ratio),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `pass`, one trial in a hundred fails.
    fn rows(trials: u32, pass: bool, score_of_failure: f64, used: bool) -> Vec<Row> {
        let mut rows = Vec::new();
        for trial in 1..=trials {
            let mut row = Row::default();
            row.trial = trial;
            row.pass = pass && trial % 100 > 0;
            row.skill_used = Some(used);
            row.score = Some(if row.pass { 1.0 } else { score_of_failure });
            rows.push(row);
        }
        rows
    }

    fn worth(trials: u32, pass: bool, score_without: f64, used: bool) -> Worth {
        let whole = rows(trials, pass, 0.5, used);
        let whole: Vec<_> = whole.iter().collect();
        let without = rows(trials, pass, score_without, used);
        let without: Vec<_> = without.iter().collect();
        Worth::of(
            &Comparison::between(&whole, &without, 0.95, 0.05),
            0.05,
            why_undetectable(&whole, &[&Row::default()], "a", true).is_some(),
        )
    }

    #[test]
    fn text_is_dead_only_when_both_intervals_show_it_and_an_effect_could_have() {
        assert_eq!(worth(400, true, 0.5, true), Worth::Dead);
        assert_eq!(worth(6, true, 0.5, true), Worth::Inconclusive);
        assert_eq!(worth(400, true, 0.5, false), Worth::Inconclusive);
        assert_eq!(worth(400, false, 0.0, true), Worth::Inconclusive);

        let failed = Row::default();
        let mut passed = Row::default();
        passed.pass = true;
        passed.tags = vec!["section:a".to_owned()];
        assert!(why_undetectable(&[&passed], &[&failed], "a", true).is_none());
        assert!(why_undetectable(&[&passed], &[&passed], "a", true).is_some());
        assert!(why_undetectable(&[&passed], &[&failed], "b", true).is_some());
        assert!(why_undetectable(&[&passed], &[&failed], "a", false).is_some());
    }
}
