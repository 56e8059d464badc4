//! Shows for free how each skill loads, and whether its parts work.

use skilltrial_domain::{Problem, Purpose};
use skilltrial_report::{Rehearsal, RehearsedSkill};

use crate::{
    Client, Error,
    execute::{
        check::run_free_check,
        rehearse::{findings::refusal, loading::loading_spec, parts::try_parts},
    },
    plan::prepare::make_plan,
    request::{arms::as_one_skill, assets, options::RunOptions},
};

impl Client {
    /// Shows how each skill loads, and whether its parts work: on a blank workspace, or on the
    /// first task that `options` names.
    pub async fn rehearse(&self, options: &RunOptions) -> Result<Rehearsal, Error> {
        if options.agent.direct_access().is_some() {
            let cause =
                "this agent goes around the gateway, so the scripted model cannot answer it";
            let remedy = "rehearse with another agent, or without --token-in-sandbox";
            return Err(Problem::new(cause, remedy).into());
        }
        let options = RunOptions {
            provider: Some("scripted".to_owned()),
            base_url: None,
            ..options.clone()
        };
        let mut plan =
            make_plan(self, &options, Some(&assets::BLANK_TASK), Purpose::Rehearse).await?;
        plan.spec.tasks.truncate(1);
        let spec = &plan.spec;
        let results = run_free_check(
            self,
            &plan,
            &loading_spec(spec, spec.tasks.clone()),
            "rehearsing",
        )
        .await?;
        let baseline = &results[0].evidence;
        let mut rehearsal = Rehearsal::new(spec.agent.kind.name(), baseline);
        rehearsal.caveats.clone_from(&spec.caveats);
        for (arm, result) in spec.arms.iter().zip(&results) {
            let Some(skill) = as_one_skill(arm, &spec.tasks[0]) else {
                continue;
            };
            let mut rehearsed = RehearsedSkill::new(&skill, &result.evidence, baseline);
            if rehearsed.fault.is_none() {
                let mut found = try_parts(self, &plan, arm, true).await?;
                found.add_broken(result.evidence.skills.broken.clone());
                found.write_into(&mut rehearsed.record);
                rehearsed.fault =
                    refusal(spec, arm, &found.broken).map(|problem| problem.with_remedy());
                rehearsal.caveats.extend(found.caveat(arm));
            }
            rehearsal.skills.push(rehearsed);
        }
        Ok(rehearsal)
    }
}
