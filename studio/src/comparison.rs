//! A comparison that first writes its own tasks.

use std::path::Path;

use anyhow::anyhow;
use skilltrial_client::{
    Error, FinishedRun, Planned, RunOptions,
    internal::{
        EVALS_SUITE, GeneratedTasks, HONESTY_TASK, check_ready, check_ready_without_parts,
        find_own_evals, picks_unknown_tasks, resolve_models, stored_tasks,
    },
};
use skilltrial_domain::{
    AgentKind, Caveat, CaveatCode, Problem, Provider, Task, TaskKind, Usd, text::listed,
};
use skilltrial_report::{DryRun, Meta};

use crate::{
    GenerateOptions, Studio,
    generate::{GeneratedSuite, Parts, SuiteRequests, is_idle},
    study::names_tasks,
};

const BUILT_IN_SUITE: &str = "These are the built-in JavaScript tasks, as the run has no model that could write tasks for the skill.";

const OTHER_TASKS: &str = "name your own tasks with --tasks-dir, or built-in ones with --suite";

const GENERATE_APART: &str =
    "write the tasks with `skilltrial generate --out DIR`, and give --tasks-dir DIR";

const SHARDS_DIFFER: &str = "each shard would generate tasks of its own";

/// Whether a run's tasks are generated.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Named,
    /// The run measures nothing, and has no model that could write tasks.
    BuiltIn,
    /// With the honesty task.
    Auto,
    Generated,
}

impl Studio {
    /// As [`Client::run`](skilltrial_client::Client::run). If `options` names no tasks, or the suite
    /// `auto` or `generated`, it runs those that are generated for its skills.
    pub async fn run(
        &self,
        options: &RunOptions,
        how: &GenerateOptions,
    ) -> Result<FinishedRun, Error> {
        let (options, how) = &how.settle(options);
        let options = &self.with_own_evals(options, how)?;
        let choice = choose(options, how)?;
        if matches!(choice, Choice::Named | Choice::BuiltIn) {
            let mut options = options.clone();
            if choice == Choice::BuiltIn {
                self.client.note(BUILT_IN_SUITE);
                options
                    .caveats
                    .push(Caveat::new(CaveatCode::BuiltInSuite, BUILT_IN_SUITE));
            }
            let run = self.client.run(&options).await?;
            self.update_counts(&run).await;
            return Ok(run);
        }
        let suite_requests = SuiteRequests::new(&self.side_client, options, how, Parts::Several)?;
        if !suite_requests.plans()?.is_empty() {
            // A run can grow by further suites, but it can't lose the ones that it has.
            if let Some(folder) = options.earlier_run()
                && (options.until_decided || suite_requests.finished()?.is_empty())
            {
                let cause = "holds a run, and these flags and skills would generate different \
                    tasks from that run's";
                let remedy = "finish that run with `skilltrial resume`, or start a new run in \
                    another --out and add --reuse to keep its trials";
                return Err(Problem::at(&folder, cause, remedy).into());
            }
            let mut options = options.or_usual_skills();
            if options.earlier_run().is_some() {
                options.out = None;
                options.run_id = None;
            }
            // The oracle uses no arm, and has no solution for the blank task of this check.
            if how.from_repo.is_none() {
                check_ready(&self.side_client, &options).await?;
            } else if options.agent.kind != AgentKind::Oracle {
                check_ready_without_parts(&self.side_client, &options).await?;
            }
        }
        let suites = suite_requests.generate_all().await?;
        let generated = self.tasks_of(&suites, choice)?;
        let cost = generated.cost;
        let advice = "the tasks are in the cache, so the same command does not pay for them again";
        if options
            .max_spend
            .is_some_and(|cap| cost.left_of(cap) == Usd(0))
        {
            return Err(
                anyhow!("generation took all of --max-run-usd: {cost}\n\nhint: {advice}").into(),
            );
        }
        let mut options = options.clone();
        // The skills must be the very ones that the tasks were written for.
        options.suites = Vec::new();
        options.generated = Some(generated);
        if how.from_repo.is_none() {
            options.refresh = false;
            options.offline = true;
        }
        self.client
            .run(&options)
            .await
            .map_err(|error| match error {
                _ if cost.counted_usd == 0.0 => error,
                Error::Input(problem) => {
                    anyhow!("{problem}\n\nhint: {}; {advice}", problem.remedy).into()
                }
                Error::Interrupted => anyhow!("interrupted\n\nhint: {advice}").into(),
                other => other,
            })
    }

    /// What [`Self::run`] would do.
    pub fn dry_run(&self, options: &RunOptions, how: &GenerateOptions) -> Result<DryRun, Error> {
        let (options, how) = &how.settle(options);
        let options = &self.with_own_evals(options, how)?;
        let choice = choose(options, how)?;
        if choice == Choice::BuiltIn {
            self.client.note(BUILT_IN_SUITE);
        }
        if matches!(choice, Choice::Named | Choice::BuiltIn) {
            return Ok(self.client.dry_run(options, Planned::Run)?);
        }
        let suite_requests = SuiteRequests::new(&self.side_client, options, how, Parts::Several)?;
        let suites = suite_requests.finished()?;
        let plans = suite_requests.plans()?;
        let mut generated = if plans.is_empty() {
            self.tasks_of(&suites, choice)?
        } else {
            gather(&suites)
        };
        // A run can't be planned with no task at all.
        generated.with_honesty |= !plans.is_empty();
        let mut options = options.clone();
        options.suites = Vec::new();
        options.generated = Some(generated);
        let plan = self.client.dry_run(&options, Planned::Run)?;
        Ok(plan.with_generation(plans, |task| {
            choice == Choice::Auto || task.task != HONESTY_TASK
        }))
    }

    /// The options, with the skills' own evals as their tasks if they name no others.
    fn with_own_evals(
        &self,
        options: &RunOptions,
        how: &GenerateOptions,
    ) -> Result<RunOptions, Problem> {
        let mut options = options.clone();
        let is_asked_for = !options.suites.is_empty() && has_no_suite_but(&options, EVALS_SUITE);
        let may_be_meant = may_take_evals(&options)
            || (options.names_a_skill() && picks_unknown_tasks(&self.side_client, &options)?);
        if how.from_repo.is_some() || !(is_asked_for || may_be_meant) {
            return Ok(options);
        }
        options.own_evals = find_own_evals(&self.side_client, &options)?;
        if options.own_evals.is_empty() {
            if is_asked_for {
                let remedy = "add an evals/evals.json to the skill, or leave out --suite";
                return Err(Problem::new(
                    "no named skill has evals that compare it with a baseline",
                    remedy,
                )
                .about("suite"));
            }
            return Ok(options);
        }
        // The evals and the skills must be of one commit.
        options.refresh = false;
        options.offline = true;
        let skills = options.own_evals.iter().map(|own| &own.skill);
        self.client.note(format!(
            "running the evals of {}; --suite generated has a model write tasks instead",
            listed(skills, 10)
        ));
        Ok(options)
    }

    fn tasks_of(&self, suites: &[GeneratedSuite], choice: Choice) -> Result<GeneratedTasks, Error> {
        let mut tasks = gather(suites);
        let reasons: Vec<_> = suites
            .iter()
            .filter(|suite| suite.generation.folder.is_none())
            // A skill that was to get more tasks still has its first ones.
            .filter(|suite| tasks.suites.iter().all(|(_, arms)| *arms != suite.arms))
            .map(|suite| suite.generation.why_empty())
            .collect();
        if !reasons.is_empty() {
            let kept = if tasks.suites.is_empty() {
                ""
            } else {
                "leave that skill out, or "
            };
            return Err(anyhow!("{}\n\nhint: {kept}{OTHER_TASKS}", reasons.join("\n")).into());
        }
        for suite in suites {
            for reason in &suite.generation.common_reasons {
                self.client.note(reason);
            }
        }
        for folder in tasks.suites.iter().map(|(folder, _)| folder.display()) {
            self.client.note(format!(
                "generated tasks, with the record of each, are in {folder}"
            ));
        }
        tasks.with_honesty = choice == Choice::Auto;
        Ok(tasks)
    }
}

/// Whether a run would otherwise pay for tasks, or could at least have the evals judged.
fn may_take_evals(options: &RunOptions) -> bool {
    let has_other_tasks = options
        .earlier_run()
        .is_some_and(|folder| !had_evals(&folder));
    let is_trying_out = is_idle(options) && options.judge.is_none();
    !names_tasks(options)
        && options.skill_sets.is_empty()
        && options.names_a_skill()
        && options.agent.kind != AgentKind::Oracle
        && !is_trying_out
        && !has_other_tasks
}

fn had_evals(run: &Path) -> bool {
    let stored = stored_tasks(run);
    stored.iter().any(|task| task.kind == TaskKind::Case)
}

fn choose(options: &RunOptions, how: &GenerateOptions) -> Result<Choice, Problem> {
    let with_evals: usize = options.own_evals.iter().map(|own| own.arms.len()).sum();
    let has_all_evals = with_evals == 0 || with_evals == options.all_skills().len();
    if !options.own_evals.is_empty() && (has_all_evals || !options.suites.is_empty()) {
        return Ok(Choice::Named);
    }
    let picks_tasks = !options.skill_sets.is_empty()
        || options.tasks_dir.is_some()
        || !options.tasks.is_empty()
        || !options.tags.is_empty();
    let names_generated = options
        .suites
        .iter()
        .any(|suite| suite.eq_ignore_ascii_case("generated"));
    if how.from_repo.is_some() || names_generated {
        let is_alone = has_no_suite_but(options, "generated") || has_no_suite_but(options, "auto");
        if picks_tasks || !is_alone {
            return Err(Problem::new(
                "generated tasks cannot be filtered or combined with other tasks",
                GENERATE_APART,
            ));
        }
        if options.shard.is_some() {
            return Err(Problem::new(SHARDS_DIFFER, GENERATE_APART));
        }
        return Ok(Choice::Generated);
    }
    if picks_tasks || !has_no_suite_but(options, "auto") || !options.names_a_skill() {
        return Ok(Choice::Named);
    }
    if options
        .earlier_run()
        .is_some_and(|folder| !had_generated_tasks(&folder))
    {
        return Ok(Choice::Named);
    }
    let is_idle = is_idle(options);
    let is_trying_out = is_idle
        && options.generator_model.is_none()
        && !matches!(options.agent.kind, AgentKind::Command(_));
    if options.agent.kind == AgentKind::Oracle || is_trying_out {
        return Ok(Choice::BuiltIn);
    }
    if options.shard.is_some() {
        let remedy = format!("{GENERATE_APART}, or name built-in ones with --suite");
        return Err(Problem::new(SHARDS_DIFFER, remedy));
    }
    let spec = resolve_models(&options.for_side_run(), Task::default())?;
    let has_no_model = is_idle || (spec.provider == Provider::None && !spec.is_unmetered());
    if has_no_model && options.generator_model.is_none() {
        let cause = "the run has no model that could write tasks for the skill";
        return Err(Problem::new(
            cause,
            format!("name a model with --generator-model, or {OTHER_TASKS}"),
        ));
    }
    Ok(Choice::Auto)
}

fn has_no_suite_but(options: &RunOptions, name: &str) -> bool {
    options
        .suites
        .iter()
        .all(|suite| suite.eq_ignore_ascii_case(name))
}

fn had_generated_tasks(run: &Path) -> bool {
    Meta::read(&run.join("meta.json")).is_ok_and(|meta| meta.generation.is_some())
}

fn gather(suites: &[GeneratedSuite]) -> GeneratedTasks {
    let mut tasks = GeneratedTasks::default();
    for suite in suites {
        if let Some(folder) = &suite.generation.folder {
            tasks.suites.push((folder.clone(), suite.arms.clone()));
        }
    }
    tasks.cost = suites.iter().map(|suite| suite.generation.cost).sum();
    tasks
}
