//! A comparison that first writes its own tasks.

use anyhow::anyhow;
use skilltrial_client::{Error, FinishedRun, GeneratedTasks, HONESTY_TASK, Planned, RunOptions};
use skilltrial_domain::{AgentKind, Problem, Provider, Task, Usd};
use skilltrial_report::{DryRun, Meta};

use crate::{GenerateOptions, Generation, Studio, generate::Commissions};

/// Whether a run's tasks are generated.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Named,
    /// With the honesty task, and with the default suite if none survives.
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
        let choice = self.choose(options, how)?;
        if choice == Choice::Named {
            let run = self.client.run(options).await?;
            self.update_counts(&run).await;
            return Ok(run);
        }
        let commissions = Commissions::new(&self.backstage, options, how)?;
        if !commissions.plans()?.is_empty() {
            if let Some(folder) = options.earlier_run() {
                let cause = "holds a run, and these flags and skills would generate other tasks than it has";
                let remedy =
                    "finish it with `skilltrial resume`, or start a new run in another --out";
                return Err(Problem::at(&folder, cause, remedy).into());
            }
            self.backstage.check_ready(&options.or_usual_skills()).await?;
        }
        let suites = commissions.carry_out().await?;
        let generated = self.tasks_of(&suites, choice)?;
        let cost = generated.cost;
        let advice = "the tasks are in the cache, so the same command does not pay for them again";
        if options.max_spend.is_some_and(|cap| cost.left_of(cap) == Usd(0)) {
            return Err(
                anyhow!("generation took all of --max-run-usd: {cost}\n\nhint: {advice}").into()
            );
        }
        let mut options = options.clone();
        // The skills must be the very ones that the tasks were written for.
        (options.suites, options.generated) = (Vec::new(), Some(generated));
        options.refresh &= how.from_repo.is_some();
        self.client.run(&options).await.map_err(|error| match error {
            _ if cost.counted_usd == 0.0 => error,
            Error::Input(it) => anyhow!("{it}\n\nhint: {}; {advice}", it.remedy).into(),
            Error::Interrupted => anyhow!("interrupted\n\nhint: {advice}").into(),
            other => other,
        })
    }

    /// What [`Self::run`] would do.
    pub fn dry_run(&self, options: &RunOptions, how: &GenerateOptions) -> Result<DryRun, Error> {
        let choice = self.choose(options, how)?;
        if choice == Choice::Named {
            return Ok(self.client.dry_run(options, Planned::Run)?);
        }
        let commissions = Commissions::new(&self.backstage, options, how)?;
        let (suites, plans) = (commissions.finished()?, commissions.plans()?);
        let mut generated =
            if plans.is_empty() { self.tasks_of(&suites, choice)? } else { gather(&suites) };
        // A run can't be planned with no task at all.
        generated.with_honesty |= !plans.is_empty();
        let mut options = options.clone();
        (options.suites, options.generated) = (Vec::new(), Some(generated));
        let plan = self.client.dry_run(&options, Planned::Run)?;
        Ok(plan.with_generation(plans, |task| choice == Choice::Auto || task.task != HONESTY_TASK))
    }

    fn tasks_of(
        &self,
        suites: &[(Generation, Vec<String>)],
        choice: Choice,
    ) -> Result<GeneratedTasks, Error> {
        let mut tasks = gather(suites);
        let empty = suites.iter().filter(|(suite, _)| suite.folder.is_none());
        let reasons = Vec::from_iter(empty.map(|(suite, _)| suite.why_empty()));
        if tasks.suites.is_empty() && choice == Choice::Generated {
            return Err(anyhow!(reasons.join("\n")).into());
        }
        reasons.iter().for_each(|reason| self.client.note(reason));
        if tasks.suites.is_empty() {
            self.client.note("the built-in suite runs instead");
        }
        for folder in tasks.suites.iter().map(|(folder, _)| folder.display()) {
            self.client.note(format!("generated tasks, with the record of each, are in {folder}"));
        }
        tasks.with_honesty = choice == Choice::Auto && !tasks.suites.is_empty();
        Ok(tasks)
    }

    fn choose(&self, options: &RunOptions, how: &GenerateOptions) -> Result<Choice, Problem> {
        let is_all = |name: &str| options.suites.iter().all(|it| it.eq_ignore_ascii_case(name));
        let picks = !options.skill_sets.is_empty()
            || options.tasks_dir.is_some()
            || !options.tasks.is_empty()
            || !options.tags.is_empty();
        let apart = "write them with `skilltrial generate --out DIR`, and give --tasks-dir DIR";
        if how.from_repo.is_some()
            || options.suites.iter().any(|it| it.eq_ignore_ascii_case("generated"))
        {
            return match (picks || !(is_all("generated") || is_all("auto")), options.shard) {
                (true, _) => Err(Problem::new("generated tasks run as a whole, and alone", apart)),
                (_, Some(_)) => {
                    Err(Problem::new("each shard would generate tasks of its own", apart))
                }
                _ => Ok(Choice::Generated),
            };
        }
        if picks || !is_all("auto") || !options.names_a_skill() {
            return Ok(Choice::Named);
        }
        let had_built_in = |folder: std::path::PathBuf| {
            !Meta::read(&folder.join("meta.json")).is_ok_and(|meta| meta.generation.is_some())
        };
        let obstacle = if options.earlier_run().is_some_and(had_built_in) {
            return Ok(Choice::Named);
        } else if options.shard.is_some() {
            "each shard would generate tasks of its own"
        } else if options.agent.kind == AgentKind::Oracle {
            "the oracle needs no tasks written for it"
        } else if options.generator_model.is_none() && self.has_no_model(options)? {
            "the run has no model that could write tasks; --generator-model names one"
        } else {
            return Ok(Choice::Auto);
        };
        self.client.note(format!("the built-in suite runs, as {obstacle}"));
        Ok(Choice::Named)
    }

    /// With no script of the user's, the scripted model does nothing.
    fn has_no_model(&self, options: &RunOptions) -> Result<bool, Problem> {
        let is_idle =
            options.provider.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("scripted"));
        let cast = self.client.cast(&options.for_side_run(), Task::default())?;
        Ok(is_idle || (cast.provider == Provider::None && !cast.is_unmetered()))
    }
}

fn gather(suites: &[(Generation, Vec<String>)]) -> GeneratedTasks {
    let mut tasks = GeneratedTasks::default();
    tasks
        .suites
        .extend(suites.iter().filter_map(|(it, arms)| Some((it.folder.clone()?, arms.clone()))));
    tasks.cost = suites.iter().map(|(suite, _)| suite.cost).sum();
    tasks
}
