//! Lints a skill, and then puts it to scenarios, stress and trigger prompts beside the bare agent.

mod assessment;
mod dossier;
mod rounds;

pub use assessment::{Assessment, Status};
pub use rounds::{DimensionScore, Failure, FirstRound, Group, SecondRound};
use serde::Serialize;
use skilltrial_client::{Client, Error, RunOptions};
use skilltrial_domain::{Arm, Problem};
use skilltrial_lint::{LintOptions, Prediction};
use skilltrial_report::now;

use crate::{
    Studied, Studio,
    scenarios::aim::{STRESS_KINDS, Wanted},
    study::{Conclusion, Study, StudyInputs, StudyKind, StudyOptions, StudyPlan, Work},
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
        let PreparedAudit {
            inputs,
            round1,
            plan,
        } = prepare(&self.side_client, options, how)?;
        inputs
            .run(&plan, async |study| audit(study, round1, how).await)
            .await
    }

    /// What [`Self::audit`] would take. It needs no key.
    pub fn plan_audit(
        &self,
        options: &RunOptions,
        how: &AuditOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(prepare(&self.side_client, options, how)?.plan)
    }
}

struct PreparedAudit<'a> {
    inputs: StudyInputs<'a>,
    round1: FirstRound,
    plan: StudyPlan,
}

fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a AuditOptions,
) -> Result<PreparedAudit<'a>, Problem> {
    let own_flags = (how.per_requirement, &how.lint.disabled);
    let inputs = StudyInputs::read(client, StudyKind::Audit, options, &how.study, &own_flags)?;
    let counts = inputs.task_counts();
    if counts.scenarios == 0 || how.per_requirement == 0 {
        let remedy = "give --scenarios 1 or more; if you name your own tasks, include some that \
            are not a trigger set";
        return Err(Problem::new("an audit needs scenarios", remedy));
    }
    let round1 = FirstRound::of(inputs.subject.lint(&how.lint)?);
    let work = Work {
        scenario_trials: 2 * counts.scenarios,
        trigger_trials: counts.triggers,
        rewrites: 0,
    };
    let mut plan = inputs.plan(work, work);
    if !round1.passed && !how.force {
        client.note(
            "the skill's text fails the first round, so no agent runs; --force runs one anyway",
        );
        plan = plan.idle();
    }
    Ok(PreparedAudit {
        inputs,
        round1,
        plan,
    })
}

async fn audit(
    study: &mut Study<'_>,
    round1: FirstRound,
    how: &AuditOptions,
) -> Result<Conclusion<Audit>, Error> {
    let round2 = if round1.passed || how.force {
        Some(second_round(study, &round1, how).await?)
    } else {
        None
    };
    let mut assessment = Assessment::of(&round1, round2.as_ref());
    if let Some(caveat) = study.voiding_caveat() {
        assessment = assessment.withheld(caveat);
    }
    let inputs = study.inputs;
    let audit = Audit {
        skill_name: inputs.subject.arm.id.clone(),
        skill_path: inputs.subject.source.clone(),
        evaluation_date: now(),
        provider: inputs.tested.name(),
        two_round_evaluation: round2.is_some(),
        overall_assessment: assessment,
        round1,
        round2,
    };
    Ok(Conclusion {
        headline: audit.headline(),
        blocks: audit.blocks(),
        findings: audit,
    })
}

async fn second_round(
    study: &mut Study<'_>,
    round1: &FirstRound,
    how: &AuditOptions,
) -> Result<SecondRound, Error> {
    let judge_check = study.check_judge().await?;
    let suite = study.suite(&wanted_scenarios(round1, how)).await?;
    let arm = &study.inputs.subject.arm;
    let arms = vec![Arm::baseline(), arm.clone()];
    let scenarios = study
        .compare("scenarios", "auditing", arms, &suite.scenarios)
        .await?;
    let arms = vec![arm.clone()];
    let triggers = study
        .compare("triggers", "trying its triggers", arms, &suite.triggers)
        .await?;
    Ok(SecondRound::of(
        study.inputs,
        &scenarios,
        &triggers,
        judge_check,
    ))
}

/// Likely predictions get up to a quarter, and compliance and stress share the rest.
fn wanted_scenarios(round1: &FirstRound, how: &AuditOptions) -> Wanted {
    let most = how.study.scenarios as usize;
    let mut targeted: Vec<Prediction> = round1
        .skills
        .iter()
        .flat_map(|skill| &skill.predictions)
        .filter(|prediction| prediction.probability >= LIKELY)
        .cloned()
        .collect();
    targeted.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    targeted.truncate(most.div_ceil(4).min(most - 1));
    let rest = most - targeted.len();
    let stress = stress_share(rest);
    Wanted {
        targeted,
        compliance: rest - stress,
        stress,
        per_requirement: Some(how.per_requirement as usize),
    }
}

/// 40% of `count`, or as much as half if that lets every kind of stress run.
fn stress_share(count: usize) -> usize {
    let stress = count - (3 * count).div_ceil(5);
    let kinds = STRESS_KINDS.len();
    if count >= 2 * kinds {
        stress.max(kinds)
    } else {
        stress
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_split_is_60_to_40_and_the_usual_budget_has_every_kind_of_stress() {
        assert_eq!(
            [1, 5, 10, 15, 20, 50].map(super::stress_share),
            [0, 2, 4, 7, 8, 20]
        );
    }
}
