//! The main job: skills against the baseline.

use std::{collections::BTreeSet, path::PathBuf};

use skilltrial_domain::{
    AgentKind, Problem, Progress, Provider, Purpose, RunSpec,
    text::{counted, slug},
};
use skilltrial_report::{Calibration, Summary, summarize};

use crate::{
    Client, Error, Event, RunOptions, assets,
    meta::Meta,
    run_folder::{RunFolder, write_json},
    setup::Setup,
};

/// A run that has ended, completely or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FinishedRun {
    /// Its figures.
    pub summary: Summary,
    /// How far it got, and what it spent.
    pub progress: Progress,
    /// Its folder.
    pub folder: PathBuf,
}

impl Client {
    /// Compares each skill with the bare agent, and writes the run folder.
    pub async fn run(&self, options: &RunOptions) -> Result<FinishedRun, Error> {
        if options.skills.is_empty() {
            return Err(Problem::new(
                "no skill is named",
                "give its path, as in `skilltrial ./my-skill`",
            )
            .into());
        }
        let label = if options.skills.len() > 1 { Some("compare") } else { None };
        self.measure(options, label).await
    }

    /// `label` goes into the run's name, in place of the skill's.
    pub(crate) async fn measure(
        &self,
        options: &RunOptions,
        label: Option<&str>,
    ) -> Result<FinishedRun, Error> {
        if let Some(out) = &options.out {
            RunFolder::check_free(out)?;
        }
        let mut setup = self.set_up(options, &assets::BUILTIN_TASKS, Purpose::Measure).await?;
        // The oracle is how a user finds out whether the solutions pass.
        if setup.spec.agent.kind != AgentKind::Oracle {
            self.require_solutions_tests(&mut setup).await?;
        }
        self.check_before_spending(&setup).await?;
        if self.interrupted.is_cancelled() {
            return Err(Error::Interrupted);
        }
        let (id, path) = name_run(options, &setup.spec, label);
        setup.spec.id = id;
        self.record(&setup, Meta::new(&setup), path).await
    }

    /// Measures the bare agent alone, and adds `calibration.json` to the run folder.
    pub async fn calibrate(
        &self,
        options: &RunOptions,
    ) -> Result<(FinishedRun, Calibration), Error> {
        let run = self
            .measure(&RunOptions { skills: Vec::new(), ..options.clone() }, Some("calibrate"))
            .await?;
        let calibration = Calibration::new(&run.summary);
        write_json(&run.folder.join("calibration.json"), &calibration)
            .map_err(anyhow::Error::from)?;
        Ok((run, calibration))
    }

    /// Runs the set-up's trials into a new run folder.
    pub(crate) async fn record(
        &self,
        setup: &Setup,
        mut meta: Meta,
        path: PathBuf,
    ) -> Result<FinishedRun, Error> {
        let spec = &setup.spec;
        let mut folder = RunFolder::create(&path, &meta)?;
        let title = format!(
            "running {} × {} × {}",
            counted(spec.arms.len(), "arm"),
            counted(spec.tasks.len(), "task"),
            counted(spec.rounds, "trial")
        );
        let title = if spec.stored.is_empty() {
            title
        } else {
            format!("grading {} again", counted(spec.stored.len(), "trial"))
        };
        self.tell(Event::Stage { title: &title, scripted: meta.scripted });
        let mut rows = Vec::new();
        let state = folder.state();
        let mut keep = |result, blobs: &_| {
            let row = folder.add(spec, &result, blobs)?;
            meta.observe(spec, &result);
            self.tell(Event::Trial(&row));
            rows.push(row);
            Ok(())
        };
        let progress = self.execute(setup, spec, &state, &mut keep).await.map_err(|error| {
            error.context(format!(
                "the run broke off; the finished trials are in {}",
                path.display()
            ))
        })?;

        meta.finish(&progress);
        let mut summary = summarize(&rows, None);
        meta.annotate(&mut summary, rows.len());
        folder.finish(&meta, &summary)?;
        Ok(FinishedRun { summary, progress, folder: path })
    }

    async fn check_before_spending(&self, setup: &Setup) -> Result<(), Error> {
        let spec = &setup.spec;
        if !matches!(spec.provider, Provider::Named(_)) {
            return Ok(());
        }
        let findings = self.rehearse_before_spending(setup).await?;
        let models: BTreeSet<_> = findings.iter().flat_map(|finding| &finding.models).collect();
        for model in models {
            match spec.prices.require(model) {
                Err(problem) if spec.limits.budget.or(spec.max_spend).is_some() => {
                    return Err(problem.into());
                }
                Err(_) => self.note(format!(
                    "`{model}` has no price, so its cost will be unknown; --prices FILE gives \
                     it one"
                )),
                Ok(_) => {}
            }
        }
        Ok(())
    }
}

/// The run's id and folder. A made-up name that is taken gets a number.
pub(crate) fn name_run(
    options: &RunOptions,
    spec: &RunSpec,
    label: Option<&str>,
) -> (String, PathBuf) {
    let folder_of =
        |id: &str| options.out.clone().unwrap_or_else(|| PathBuf::from("results").join(id));
    if let Some(id) = &options.run_id {
        return (id.clone(), folder_of(&slug(id)));
    }
    let minute = jiff::Timestamp::now().strftime("%Y-%m-%d-%H-%M").to_string();
    let label = label.or(spec.arms.last().map(|arm| &*arm.id));
    let parts = [Some(&*minute), label, Some(spec.agent.kind.name()), spec.agent.model.as_deref()];
    let base = parts.into_iter().flatten().map(slug).collect::<Vec<_>>().join("-");
    let numbered = (2..).map(|number| format!("{base}-{number}"));
    let mut candidates = [base.clone()].into_iter().chain(numbered);
    let id =
        candidates.find(|id| options.out.is_some() || !folder_of(id).exists()).unwrap_or_default();
    (id.clone(), folder_of(&id))
}
