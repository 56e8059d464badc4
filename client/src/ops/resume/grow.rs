//! Gives an earlier run more trials, tasks or arms.

use std::cmp::Ordering;

use skilltrial_domain::{PriceTable, Problem, RunSpec};
use skilltrial_report::{Row, summarize};

use crate::{
    Client, Error,
    execute::preflight::check_plan,
    ops::resume::earlier_run::EarlierRun,
    plan::{forecast, run_plan::RunPlan},
    request::options::RunOptions,
    store::{
        changes::Sources, reading::has_rows, stored_run::StoredRun, trust_record::TrustRecord,
    },
};

impl EarlierRun {
    /// Its spec with that many trials of each arm on each task.
    pub fn with_trials(&self, trials: u32) -> Result<RunSpec, Problem> {
        let rounds = self.spec.rounds;
        let spec = match trials.cmp(&rounds) {
            Ordering::Equal => Ok(self.spec.clone()),
            Ordering::Greater => self.growing().with_rounds(trials),
            Ordering::Less => Err(Problem::new(
                format!("its run has --trials {rounds}, and can only grow"),
                format!(
                    "give --trials {rounds}, or a new total such as --trials {}",
                    rounds.saturating_add(trials)
                ),
            )),
        };
        spec.map_err(|problem| problem.within(&self.folder.path))
    }

    /// Checks a plan that has more arms or tasks, as a new run's is, and makes it this run's.
    pub async fn widen(
        &mut self,
        client: &Client,
        plan: &mut RunPlan,
        options: &RunOptions,
        prices: PriceTable,
    ) -> Result<(), Error> {
        let path = &self.folder.path;
        let growing = self.growing();
        growing
            .check_can_grow(true)
            .map_err(|problem| problem.within(path))?;
        if self.meta.coordinator.is_some() && self.meta.ending.is_none() {
            let remedy = "finish the run with `skilltrial resume`, and then add to it";
            return Err(Problem::at(path, "lacks some of its run's results", remedy).into());
        }
        check_plan(client, plan, options).await?;
        self.check_setup(plan, prices)?;
        plan.spec = growing.with_all_of(&plan.spec, &self.rows()?)?;

        Sources::of(options, &plan.spec.tasks).write(path)?;
        if TrustRecord::of(&self.meta).is_some() {
            TrustRecord::write(&self.meta, options);
        }
        if let Some(generated) = &options.generated {
            let mut cost = generated.cost;
            cost.counted_usd += self.meta.generation.unwrap_or_default().counted_usd;
            self.meta.generation = Some(cost);
        }
        Ok(())
    }

    /// Says what the larger plan buys, and makes it the folder's.
    pub fn store_growth(&mut self, client: &Client, plan: &RunPlan) -> Result<(), Problem> {
        // Rows that a kill has damaged only make the estimate rougher. The store has them all.
        let rows = self.rows().unwrap_or_default();
        let spec = &plan.spec;
        let graded = rows.iter().filter(|row| !row.is_fault()).count() as u64;
        let to_run = (spec.trial_count() + spec.check_count()).saturating_sub(graded);
        if let Some(notice) = forecast::notice(spec, to_run, Some(&summarize(&rows, None))) {
            client.note(notice);
        }
        let grown = self.meta.clone().grown(plan.meta());
        TrustRecord::carry(&self.meta, &grown);
        self.folder.grow(&grown, plan)?;
        self.meta = grown;
        Ok(())
    }

    fn rows(&self) -> Result<Vec<Row>, Problem> {
        if !has_rows(&self.folder.path) {
            return Ok(Vec::new());
        }
        Ok(StoredRun::open(&self.folder.path)?.results.rows)
    }
}
