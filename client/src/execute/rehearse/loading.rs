//! Starts every arm on every task, to see that its skills load and the baseline is clean.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    Arm, BrokenPart, Caveat, CaveatCode, Evidence, FaultKind, Outcome, Problem, Provider, RunSpec,
    SkillRecord, Task, TrialResult, Use,
};

use crate::{
    Client, Error,
    execute::{
        check::run_free_check,
        rehearse::{
            setups::{check_setups, denies_tools},
            spec::rehearsal_of,
        },
    },
    plan::{run_plan::RunPlan, unfit_evals::UnfitEvals},
    request::cache::{CacheEntry, REHEARSALS},
};

/// A hook that refuses to let the agent stop would otherwise talk to the script for ever.
const TURN_LIMIT: u32 = 6;

/// What the rehearsal of some tasks showed.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Loading {
    /// The models that each arm's agent asks for, with any alias resolved.
    pub models: BTreeMap<String, BTreeSet<String>>,
    /// What the trials will show too, and the user should hear before paying for them.
    warnings: BTreeSet<String>,
    pub caveats: Vec<Caveat>,
    /// By arm.
    pub broken: BTreeMap<String, Vec<BrokenPart>>,
}

impl Loading {
    fn add(&mut self, other: Self) {
        for (arm, models) in other.models {
            self.models.entry(arm).or_default().extend(models);
        }
        self.warnings.extend(other.warnings);
        for caveat in other.caveats {
            if !self.caveats.contains(&caveat) {
                self.caveats.push(caveat);
            }
        }
        for (arm, parts) in other.broken {
            self.broken.entry(arm).or_default().extend(parts);
        }
    }
}

/// For a paid run: refuses it if a skill does not load, or a cap could not hold for lack of a price.
pub(crate) async fn check_loading(
    client: &Client,
    plan: &RunPlan,
    unfit: &mut UnfitEvals,
) -> Result<Loading, Error> {
    let spec = &plan.spec;
    let is_paid = spec
        .agents_providers()
        .any(|provider| matches!(provider, Provider::Named(_)));
    if !is_paid {
        // No trial would show that a denied tool's name is misspelt.
        if denies_tools(spec) && !spec.is_unmetered() {
            rehearse_tasks(client, plan, &spec.tasks[..1], unfit).await?;
        }
        return Ok(Loading::default());
    }
    let loading = rehearse_tasks(client, plan, &spec.tasks, unfit).await?;
    for warning in &loading.warnings {
        client.note(warning);
    }
    for model in BTreeSet::from_iter(loading.models.values().flatten()) {
        let Err(problem) = spec.prices.require(model) else {
            continue;
        };
        if spec.limits.budget.or(spec.max_spend).is_some() {
            return Err(problem.into());
        }
        client.note(format!(
            "`{model}` has no price, so its cost will be unknown unless the provider gives it; \
             set a price with --prices FILE"
        ));
    }
    Ok(loading)
}

/// Rehearses every arm on each task that has not passed a rehearsal with this very content.
async fn rehearse_tasks(
    client: &Client,
    plan: &RunPlan,
    tasks: &[Task],
    unfit: &mut UnfitEvals,
) -> Result<Loading, Error> {
    let spec = &plan.spec;
    let fingerprint = plan.meta().setup().fingerprint(Use::Rehearse);

    let mut all = Loading::default();
    let mut unrehearsed = Vec::new();
    for task in tasks {
        match cache_entry(plan, &fingerprint, task).get() {
            Some(loading) => {
                tracing::debug!(task = ?task.id, "took a rehearsal from the cache");
                all.add(loading);
            }
            None => unrehearsed.push(task.clone()),
        }
    }
    if unrehearsed.is_empty() {
        return Ok(all);
    }
    let rehearsal = loading_spec(spec, unrehearsed);
    let results = run_free_check(client, plan, &rehearsal, "rehearsing, for free").await?;
    for (task, block) in rehearsal.tasks.iter().zip(results.chunks(spec.arms.len())) {
        let loading = match examine(&rehearsal, task, block) {
            Ok(loading) => loading,
            Err(problem) => {
                unfit.add(task, problem)?;
                continue;
            }
        };
        check_setups(spec, task, block)?;
        if loading.broken.is_empty() {
            cache_entry(plan, &fingerprint, task).put(&loading);
        }
        all.add(loading);
    }
    Ok(all)
}

/// `fingerprint` is that of the plan's set-up.
fn cache_entry(plan: &RunPlan, fingerprint: &impl Serialize, task: &Task) -> CacheEntry {
    let spec = &plan.spec;
    let arms: Vec<_> = spec
        .arms
        .iter()
        .map(|arm| (&arm.id, arm.skills_for(&task.id), &arm.setup))
        .collect();
    let files = (&task.scaffold, &task.workspace, &task.without);
    let machine = (&task.image, &task.environment, spec.network_of(task));
    let request = (
        &task.agent,
        &task.mocks,
        &task.messages[..1],
        &task.workflow,
    );
    plan.cache_entry(REHEARSALS, &(fingerprint, arms, files, machine, request))
}

/// A run in which the agent gets each task's first message, and does next to nothing.
pub(crate) fn loading_spec(spec: &RunSpec, mut tasks: Vec<Task>) -> RunSpec {
    for task in &mut tasks {
        task.messages.truncate(1);
        task.timeout_sec = None;
    }
    rehearsal_of(spec, tasks, None, TURN_LIMIT)
}

/// `block` has one result for each arm.
fn examine(spec: &RunSpec, task: &Task, block: &[TrialResult]) -> Result<Loading, Problem> {
    let mut loading = Loading::default();
    for (arm, TrialResult { evidence, .. }) in spec.arms.iter().zip(block) {
        let models = evidence.usage.models.keys().cloned();
        loading.models.insert(arm.id.clone(), models.collect());
        if let Some((cause, remedy)) = obstacle(evidence, arm.skills_for(&task.id).is_empty()) {
            let cause = format!(
                "the free rehearsal of arm `{}` on task `{}` failed: {cause}",
                arm.id, task.id
            );
            return Err(Problem::new(cause, remedy));
        }
        let record = &evidence.skills;
        let warnings = warnings_of(record).into_iter();
        loading
            .warnings
            .extend(warnings.map(|warning| format!("in arm `{}`, {warning}", arm.id)));
        if let Some(caveat) = dropped_descriptions(arm, record) {
            loading.caveats.push(caveat);
        }
        if !record.broken.is_empty() {
            loading.broken.insert(arm.id.clone(), record.broken.clone());
        }
    }
    Ok(loading)
}

fn warnings_of(record: &SkillRecord) -> Vec<String> {
    let mut warnings = Vec::new();
    if !record.left_out.is_empty() {
        warnings.push(format!(
            "this agent goes without the {}",
            record.left_out.join(", the ")
        ));
    }
    if record.offered == Some(false) {
        warnings.push("none of the skill's text reached the model in the rehearsal".to_owned());
    }
    if record.instructions_cut {
        warnings.push(
            "the agent cuts off the end of the instructions, which are over its size cap"
                .to_owned(),
        );
    }
    for hook in record.hooks.iter().filter(|hook| !hook.could_not_run) {
        if let Some(failure) = &hook.failure {
            warnings.push(format!("the {} hook fails with {failure}", hook.name));
        }
    }
    warnings
}

fn dropped_descriptions(arm: &Arm, record: &SkillRecord) -> Option<Caveat> {
    let count = record
        .folders
        .iter()
        .filter(|folder| folder.is_description_dropped())
        .count();
    if count == 0 || record.offered != Some(true) {
        return None;
    }
    let message = format!(
        "In arm {}, the agent drops {count} of {} skill descriptions, so the model may not know when to use those skills.",
        arm.id,
        record.folders.len()
    );
    Some(Caveat::of_arm(
        CaveatCode::DescriptionsDropped,
        &arm.id,
        message,
    ))
}

/// Why paid trials would be wasted, and the remedy.
fn obstacle(evidence: &Evidence, is_bare: bool) -> Option<(String, &'static str)> {
    // A skill may forbid a command on purpose, and a user may take the shell away.
    if let Some(error) = &evidence.agent.shell_error
        && is_bare
        && !error.contains("No such tool")
    {
        return Some((
            format!("the agent's shell does not work: {error}"),
            "use an image that has bash",
        ));
    }
    if let Outcome::Fault(fault) = &evidence.outcome {
        let remedy = match fault.kind {
            FaultKind::SkillNotLoaded => "fix the skill; `skilltrial rehearse` shows what loads",
            FaultKind::WrongSetup => {
                "change the arm, or remove whatever overrides the arm's settings from its \
                 skills, the task and --agent-args"
            }
            FaultKind::UncleanBaseline => {
                "take the skill out of the task's repo/, its prompt, the image and --agent-args"
            }
            _ => "check the image, the agent and --agent-args",
        };
        return Some((fault.message.clone(), remedy));
    }
    // An agent may well give up on a model that does nothing, but it must get as far as asking.
    if evidence.usage.responses > 0 {
        return None;
    }
    let error = evidence.agent.error.clone()?;
    Some((
        error,
        "check that the agent's command runs in the sandbox's image",
    ))
}
