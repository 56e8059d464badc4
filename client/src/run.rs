//! The main job: skills against the baseline.

use std::path::PathBuf;

use skilltrial_domain::{
    Ending, Problem, Progress, Provider, RunSpec,
    text::{counted, slug},
};
use skilltrial_report::{Summary, summarize};

use crate::{
    Client, Error, Event, RunOptions, assets, meta::Meta, run_folder::RunFolder, setup::Setup,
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

impl FinishedRun {
    /// Whether it ran to its end, with few enough faults to be believed.
    pub fn is_sound(&self) -> bool {
        self.progress.ending == Some(Ending::Complete) && !self.summary.is_invalid()
    }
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
        let mut setup = self.set_up(options, &assets::BUILTIN_TASKS).await?;
        self.check_before_spending(&setup).await?;
        if self.interrupted.is_cancelled() {
            return Err(Error::Interrupted);
        }
        let (id, path) = name_run(options, &setup.spec, label);
        setup.spec.id = id;
        self.record(&setup, path).await
    }

    /// Runs the set-up's trials into a new run folder.
    pub(crate) async fn record(&self, setup: &Setup, path: PathBuf) -> Result<FinishedRun, Error> {
        let spec = &setup.spec;
        let mut meta = Meta::new(setup);
        let mut folder = RunFolder::create(&path, &meta)?;
        let title = format!(
            "running {} × {} × {}",
            counted(spec.arms.len(), "arm"),
            counted(spec.tasks.len(), "task"),
            counted(spec.rounds, "trial")
        );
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
        meta.annotate(&mut summary);
        folder.finish(&meta, &summary)?;
        Ok(FinishedRun { summary, progress, folder: path })
    }

    async fn check_before_spending(&self, setup: &Setup) -> Result<(), Error> {
        let spec = &setup.spec;
        if !matches!(spec.provider, Provider::Named(_)) {
            return Ok(());
        }
        let findings = self.rehearse_before_spending(setup).await?;
        let mut models = findings.iter().filter_map(|finding| finding.model.as_ref());
        if let Some(model) = models.find(|model| spec.prices.get(model).is_none()) {
            if spec.limits.budget.is_some() {
                let cause = format!("`{model}` has no price, so a dollar cap cannot hold");
                return Err(Problem::new(
                    cause,
                    "give its price with --prices FILE; docs/models.md shows how",
                )
                .into());
            }
            self.note(format!(
                "`{model}` has no price, so its cost will be unknown; --prices FILE gives it one"
            ));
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
