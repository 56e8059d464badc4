//! Turns a user's options into a [`RunPlan`]. Nothing is spent here.

use include_dir::Dir;
use skilltrial_domain::{Arm, BASELINE, Needs, Problem, Purpose, RunSpec, Task, TaskForm, format};
use skilltrial_proto::to_document;

use crate::{
    Client, Error,
    backends::SandboxKind,
    image_names::full_name,
    plan::{
        arm_agents::{check_agents, version_of},
        arm_models::note_overridden_models,
        dependencies::install_dependencies,
        files_taken_out::check_files_taken_out,
        local_worker::make_local_worker,
        machines::{Unfit, prepare_machines},
        models::choose_models,
        run_plan::{Draft, RunPlan, Workers},
        shadowed_scripts::check_shadowed_scripts,
        task_fit::{check_graders_can_work, sandbox_obstacle, warn_of_network},
        unfit_evals::UnfitEvals,
    },
    request::{
        agents::{get_agent, kind_named},
        answers::leave_out_answered_tasks,
        arms::{local_sources, read_arms},
        baseline::clean_workspaces,
        intake::read_with,
        options::{Prepared, RunOptions},
        prices::prices,
        provider::Keys,
        setups::arrange_arms,
        skill_sets,
        suites::read_tasks,
        withheld_keys::keys_to_withhold,
    },
};

/// Checks files first, then keys, then programs, so that the quickest checks speak first.
pub(crate) async fn make_plan(
    client: &Client,
    options: &RunOptions,
    usual_tasks: Option<&Dir<'_>>,
    purpose: Purpose,
) -> Result<RunPlan, Error> {
    let draft = Draft::new()?;
    let spec = read_run(client, &draft, options, usual_tasks, purpose);
    if client.interrupted.is_cancelled() {
        return Err(Error::Interrupted);
    }
    plan_from_spec(client, draft, spec?, options).await
}

/// The run as its files and flags describe it, with no model or image chosen yet.
pub(crate) fn read_run(
    client: &Client,
    draft: &Draft,
    options: &RunOptions,
    usual_tasks: Option<&Dir<'_>>,
    purpose: Purpose,
) -> Result<RunSpec, Problem> {
    let mut spec = read_arms_and_tasks(client, draft, options, usual_tasks, purpose)?;
    let known = spec.caveats.len();
    if purpose == Purpose::Measure {
        leave_out_answered_tasks(&mut spec, &draft.bundles)?;
    }
    clean_workspaces(client, &mut spec, &draft.bundles, &local_sources(options))?;
    check_files_taken_out(&mut spec, &draft.bundles)?;
    check_shadowed_scripts(&mut spec, &draft.bundles)?;
    note_overridden_models(&mut spec, &draft.bundles)?;
    for caveat in &spec.caveats[known..] {
        client.note(&caveat.message);
    }
    Ok(spec)
}

fn read_arms_and_tasks(
    client: &Client,
    draft: &Draft,
    options: &RunOptions,
    usual_tasks: Option<&Dir<'_>>,
    purpose: Purpose,
) -> Result<RunSpec, Problem> {
    if let Some(Prepared {
        arms,
        tasks,
        bundles,
    }) = options.prepared.clone()
    {
        let mut spec = spec_of(options, purpose, arms, tasks)?;
        // Its arms are stopped by their results against the first.
        if spec.until_decided {
            spec.baseline = Some(spec.arms[0].id.clone());
        }
        draft.take_bundles(&spec, &bundles)?;
        return Ok(spec);
    }
    let (mut arms, tasks, caveats) = read_with(client, &draft.bundles, options, |intake| {
        let mut tasks = read_tasks(client, options, usual_tasks, draft.scratch(), intake)?;
        let mut arms = read_arms(client, options, &tasks, intake)?;
        arms.extend(skill_sets::read_arms(
            &options.skill_sets,
            &mut tasks,
            intake,
        )?);
        let arms = arrange_arms(client, options, arms, &tasks, draft.scratch(), intake)?;
        Ok((arms, tasks, intake.caveats.clone()))
    })?;
    let is_trigger_set = purpose == Purpose::Measure && is_trigger_set(&tasks)?;
    if is_trigger_set {
        keep_arms_that_can_trigger(&mut arms, options)?;
    }
    let mut spec = spec_of(options, purpose, arms, tasks)?;
    if !is_trigger_set && spec.arms[0].id != BASELINE {
        spec.baseline = Some(spec.arms[0].id.clone());
    }
    spec.caveats.extend(caveats);
    Ok(spec)
}

/// With no skill, nothing can trigger, so those trials would only cost.
fn keep_arms_that_can_trigger(arms: &mut Vec<Arm>, options: &RunOptions) -> Result<(), Problem> {
    if options.baseline.is_some() {
        let problem = Problem::new("a trigger set has no baseline", "leave out --baseline");
        return Err(problem.about("baseline"));
    }
    arms.retain(|arm| arm.all_skills().next().is_some());
    if arms.is_empty() {
        return Err(Problem::new(
            "a trigger set measures a skill, and none is named",
            "use `skilltrial run SKILL`",
        ));
    }
    Ok(())
}

/// Gives `spec` its provider, judge and images, and makes its worker unless a cluster has them.
pub(crate) async fn plan_from_spec(
    client: &Client,
    draft: Draft,
    mut spec: RunSpec,
    options: &RunOptions,
) -> Result<RunPlan, Error> {
    spec.check()?;
    let keys = match &options.cluster {
        Some(cluster) => Keys::of_workers(options, &cluster.coordinator).await?,
        None => Keys::Here,
    };
    let endpoints = choose_models(&mut spec, options, &keys)?;
    if !matches!(spec.purpose, Purpose::Rehearse | Purpose::Validate) {
        check_graders_can_work(&spec)?;
    }
    check_holds_no_key(&spec)?;
    let unfit = prepare_sandboxes(client, &mut spec, &draft, options).await?;

    // A regraded run has its own place, whatever the first one's was.
    spec.platform = None;
    spec.max_running = None;
    spec.agent_hash = None;
    spec.other_agent_hashes.clear();
    let workers = match &options.cluster {
        Some(cluster) => {
            spec.sandbox = cluster.sandbox.map(|kind| kind.name().to_owned());
            spec.max_running = cluster.max_running;
            pin_named_agents(client, &mut spec, options).await?;
            Workers::Cluster(cluster.clone())
        }
        None => Workers::Here(Box::new(
            make_local_worker(client, &mut spec, endpoints, options).await?,
        )),
    };
    tracing::debug!(purpose = ?spec.purpose, arms = spec.arms.len(), tasks = spec.tasks.len(), sandbox = ?spec.sandbox, is_on_cluster = options.cluster.is_some(), "made a plan");
    let mut plan = draft.into_plan(spec, workers);
    plan.unfit = unfit;
    plan.is_generator = options.is_generator;
    plan.gates = options.gates;
    Ok(plan)
}

/// Holds a cluster's workers to each agent whose program or release the user has named.
async fn pin_named_agents(
    client: &Client,
    spec: &mut RunSpec,
    options: &RunOptions,
) -> Result<(), Error> {
    let needs = Needs::of(spec);
    for name in needs.agents() {
        let kind = kind_named(name);
        let named = options.program_of(&kind);
        let version = version_of(spec, &kind);
        if named.is_none() && version.is_none() {
            continue;
        }
        let program = get_agent(
            client,
            &kind,
            named,
            version.as_deref(),
            SandboxKind::Process,
        )
        .await?;
        if needs.agent() == Some(name) && (kind == spec.agent.kind || !spec.has_arm_setups()) {
            spec.agent_hash = Some(program.digest);
        } else {
            spec.other_agent_hashes
                .insert(name.to_owned(), program.digest);
        }
    }
    Ok(())
}

/// Sees that each task can have the machine that it needs. A validation goes on without the rest.
async fn prepare_sandboxes(
    client: &Client,
    spec: &mut RunSpec,
    draft: &Draft,
    options: &RunOptions,
) -> Result<Unfit, Error> {
    let mut unfit = Unfit::new();
    let mut unfit_evals = UnfitEvals::default();
    for task in &spec.tasks {
        match sandbox_obstacle(task, spec, options) {
            Some(problem) if spec.purpose == Purpose::Validate => {
                unfit.insert(task.id.clone(), problem.with_remedy());
            }
            Some(problem) => unfit_evals.add(task, problem)?,
            None => {}
        }
    }
    unfit_evals.leave_out(client, spec)?;
    spec.tasks.retain(|task| !unfit.contains_key(&task.id));
    warn_of_network(client, spec);
    unfit.extend(prepare_machines(client, spec, &draft.bundles, options).await?);
    spec.tasks.retain(|task| !unfit.contains_key(&task.id));
    unfit.extend(install_dependencies(client, spec, &draft.bundles, options).await?);
    spec.tasks.retain(|task| !unfit.contains_key(&task.id));
    Ok(unfit)
}

/// A run of those arms and tasks with these options, with no model or image chosen yet.
pub(crate) fn spec_of(
    options: &RunOptions,
    purpose: Purpose,
    arms: Vec<Arm>,
    tasks: Vec<Task>,
) -> Result<RunSpec, Problem> {
    let generation = options
        .generated
        .as_ref()
        .map(|generated| generated.cost)
        .unwrap_or_default();
    let spec = RunSpec {
        format_version: format::RUN_SPEC,
        id: options
            .run_id
            .clone()
            .unwrap_or_else(|| "checks".to_owned()),
        rounds: options.trials,
        until_decided: options.until_decided,
        adaptive: options.until_decided,
        shard: options.shard,
        margin: options.margin,
        seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        agent: match arms.first().and_then(|arm| arm.setup.as_ref()) {
            Some(setup) => setup.agent.clone(),
            None => options.agent.clone(),
        },
        prices: prices(options)?,
        image: options.image.as_deref().map(full_name),
        limits: options.limits.clone(),
        max_spend: options.max_spend.map(|cap| generation.left_of(cap)),
        outage_wait_sec: options.outage_wait_sec,
        allow_broken: options.allow_broken.clone(),
        caveats: options.caveats.clone(),
        purpose,
        arms,
        tasks,
        ..RunSpec::default()
    };
    if options.reuse.is_some() && options.shard.is_some() {
        let problem = Problem::new(
            "a shard can't take another run's trials",
            "leave out --reuse",
        );
        return Err(problem.about("reuse"));
    }
    spec.check()?;
    check_agents(&spec)?;
    Ok(spec)
}

/// A shell puts the real key into `--agent-command "… $ANTHROPIC_API_KEY"`, and a spec is both
/// stored and sent into sandboxes.
fn check_holds_no_key(spec: &RunSpec) -> Result<(), Problem> {
    let document = to_document(spec);
    if keys_to_withhold().iter().any(|key| document.contains(key)) {
        return Err(Problem::new(
            "the agent's command or arguments, a prompt or a script holds your provider's key or your token",
            "remove the secret; write $ANTHROPIC_API_KEY in single quotes, and it expands to the \
             sandbox's own token",
        ));
    }
    Ok(())
}

/// A trigger set has no baseline, so other tasks beside it would be compared with nothing.
fn is_trigger_set(tasks: &[Task]) -> Result<bool, Problem> {
    let (triggers, others): (Vec<_>, Vec<_>) = tasks
        .iter()
        .partition(|task| task.form() == TaskForm::Trigger);
    let (Some(trigger), Some(other)) = (triggers.first(), others.first()) else {
        return Ok(!triggers.is_empty());
    };
    Err(Problem::new(
        format!(
            "task `{}` asks whether a skill triggers, which needs no baseline, and task `{}` needs one",
            trigger.id, other.id
        ),
        "run the two kinds of task separately: name the trigger set's file with --tasks-dir, and \
         choose the others with --tasks",
    ))
}
