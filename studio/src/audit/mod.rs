//! Lints a skill, and then puts it to scenarios, stress and trigger prompts beside the bare agent.

mod assessment;
mod dossier;
mod rounds;

pub use assessment::{Assessment, Status};
pub use rounds::{DimensionScore, Failure, FirstRound, Group, SecondRound};
use serde::Serialize;
use skilltrial_client::{Error, RunOptions};
use skilltrial_domain::{Arm, Problem};
use skilltrial_lint::{LintOptions, Prediction};
use skilltrial_report::now;

use crate::{
    Studio,
    scenarios::aim::{STRESS_KINDS, Wanted},
    study::{Setting, Studied, Study, StudyOptions, StudyPlan, Work},
};

/// A prediction at least this likely gets a scenario of its own.
const LIKELY: f64 = 0.6;

/// How a skill is audited.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Its scenarios. Their number is the most that are written.
    pub study: StudyOptions,
    /// The most compliance scenarios of one requirement.
    pub per_requirement: u32,
    /// The first round's rules.
    pub lint: LintOptions,
    /// Whether the second round runs however the first went.
    pub force: bool,
}

impl Default for AuditOptions {
    fn default() -> Self {
        Self {
            study: StudyOptions::default(),
            per_requirement: 2,
            lint: LintOptions::default(),
            force: false,
        }
    }
}

/// An audit's findings, under skillbench's names.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Audit {
    /// The skill's id.
    pub skill_name: String,
    /// The skill as it was named.
    pub skill_path: String,
    /// When this was written.
    pub evaluation_date: String,
    /// The tested agent and model.
    pub provider: String,
    /// Whether the second round ran.
    pub two_round_evaluation: bool,
    /// What its text shows.
    pub round1: FirstRound,
    /// What its trials show.
    pub round2: Option<SecondRound>,
    /// Both together.
    pub overall_assessment: Assessment,
}

impl Studio {
    /// Audits the one skill of `options`. If its text is too poor, nothing is spent.
    pub async fn audit(
        &self,
        options: &RunOptions,
        how: &AuditOptions,
    ) -> Result<Studied<Audit>, Error> {
        let (setting, round1, plan) = self.prepare_audit(options, how)?;
        let work = async |study: &mut Study<'_>| {
            let round2 = match round1.passed || how.force {
                true => Some(second_round(study, &round1, how).await?),
                false => None,
            };
            let mut assessment = Assessment::of(&round1, round2.as_ref());
            if let Some(grave) = study.grave_caveat() {
                assessment = assessment.withheld(grave);
            }
            let audit = Audit {
                skill_name: setting.subject.arm.id.clone(),
                skill_path: setting.subject.source.clone(),
                evaluation_date: now(),
                provider: setting.tested.name(),
                two_round_evaluation: round2.is_some(),
                overall_assessment: assessment,
                round1,
                round2,
            };
            let headline = audit.headline();
            let blocks = audit.blocks();
            Ok((audit, headline, blocks))
        };
        setting.carry_out(&plan, work).await
    }

    /// What [`Self::audit`] would take. It needs no key.
    pub fn plan_audit(
        &self,
        options: &RunOptions,
        how: &AuditOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(self.prepare_audit(options, how)?.2)
    }

    fn prepare_audit<'a>(
        &'a self,
        options: &'a RunOptions,
        how: &'a AuditOptions,
    ) -> Result<(Setting<'a>, FirstRound, StudyPlan), Problem> {
        let own = (how.per_requirement, &how.lint.disabled);
        let setting = Setting::new((&self.backstage, "audit"), options, &how.study, &own)?;
        let [scenarios, triggers] = setting.task_counts();
        if scenarios == 0 || how.per_requirement == 0 {
            let remedy =
                "name tasks that are not a trigger set, or none, and give --scenarios 1 or more";
            return Err(Problem::new("an audit needs scenarios", remedy));
        }
        let round1 = FirstRound::of(setting.subject.lint(&how.lint)?);
        let plan = setting.plan(&Work {
            scenarios: [2 * scenarios; 2],
            triggers: [triggers; 2],
            ..Work::default()
        });
        if round1.passed || how.force {
            return Ok((setting, round1, plan));
        }
        setting.client.note(
            "the skill's text fails the first round, so no agent runs; --force runs one anyway",
        );
        Ok((setting, round1, plan.idle()))
    }
}

async fn second_round(
    study: &mut Study<'_>,
    round1: &FirstRound,
    how: &AuditOptions,
) -> Result<SecondRound, Error> {
    let judge_check = study.check_judge().await?;
    let predictions = round1.skills.iter().flat_map(|skill| &skill.predictions);
    let wanted = budget(how.study.scenarios as usize, predictions.cloned().collect());
    let wanted = Wanted {
        per_requirement: Some(how.per_requirement as usize),
        ..wanted
    };
    let suite = study.suite(&wanted).await?;
    let arm = &study.setting.subject.arm;
    let arms = vec![Arm::baseline(), arm.clone()];
    let scenarios = study
        .compare(("scenarios", "auditing"), arms, &suite.scenarios)
        .await?;
    let triggers = study
        .compare(
            ("triggers", "trying its triggers"),
            vec![arm.clone()],
            &suite.triggers,
        )
        .await?;
    Ok(SecondRound::of(
        study.setting,
        [&scenarios, &triggers],
        judge_check,
    ))
}

/// Likely predictions get up to a quarter. Of the rest, compliance gets 60% and stress 40%, or as
/// much as half if that lets every kind of stress run.
fn budget(most: usize, mut targeted: Vec<Prediction>) -> Wanted {
    targeted.retain(|it| it.probability >= LIKELY);
    targeted.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    targeted.truncate(most.div_ceil(4).min(most - 1));
    let [compliance, stress] = split(most - targeted.len());
    Wanted {
        targeted,
        compliance,
        stress,
        per_requirement: None,
    }
}

fn split(rest: usize) -> [usize; 2] {
    let stress = rest - (3 * rest).div_ceil(5);
    let kinds = STRESS_KINDS.len();
    let stress = if rest >= 2 * kinds {
        stress.max(kinds)
    } else {
        stress
    };
    [rest - stress, stress]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_split_is_60_to_40_and_the_usual_budget_has_every_kind_of_stress() {
        assert_eq!(
            [1, 5, 10, 15, 20, 50].map(super::split),
            [[1, 0], [3, 2], [6, 4], [8, 7], [12, 8], [30, 20]]
        );
    }
}
