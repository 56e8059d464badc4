//! The main job: skills against the baseline.

use std::path::{Path, PathBuf};

use skilltrial_domain::{
    AgentKind, Problem, Progress, Purpose, RunSpec,
    text::{clip, slug},
};
use skilltrial_report::{Calibration, Summary};

use crate::{
    Client, Error, Meta, RunOptions,
    assets::BLANK_TASK,
    changes::Sources,
    follow::Opening,
    resume::Earlier,
    run_folder::{META, RunFolder},
    setup::RunPlan,
    trust_record::TrustRecord,
};

/// A run that has ended, completely or not, or that was left to go on on its cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FinishedRun {
    /// Its figures.
    pub summary: Summary,
    /// How far it got, and what it spent.
    pub progress: Progress,
    /// What it says of each task, if it ran the bare agent alone.
    pub calibration: Option<Calibration>,
    /// Its folder.
    pub folder: PathBuf,
    /// Whether it is [sound](Summary::is_sound), or for a shard, would be with the others.
    pub is_sound: bool,
    /// Whether any arm has a skill set for each task.
    pub has_skill_sets: bool,
}

impl Client {
    /// Compares each skill with the bare agent, and writes the run folder. With no skill named,
    /// it is those that the tasks ship with, or else each skill of the registry.
    pub async fn run(&self, options: &RunOptions) -> Result<FinishedRun, Error> {
        let options = options.or_usual_skills();
        let label = if options.skills.len() + options.skill_sets.len() > 1 {
            Some("compare")
        } else {
            None
        };
        self.measure(&options, label).await
    }

    /// `label` goes into the run's name, in place of the skill's.
    pub(crate) async fn measure(
        &self,
        options: &RunOptions,
        label: Option<&str>,
    ) -> Result<FinishedRun, Error> {
        if let Some(folder) = options.earlier_run() {
            return self.run_again(Earlier::open(&folder)?, options).await;
        }
        check_name_is_free(options).await?;
        let mut setup = self.set_up(options, None, Purpose::Measure).await?;
        // The oracle is how a user finds out whether the solutions pass.
        if setup.spec.agent.kind != AgentKind::Oracle {
            self.require_solutions_tests(&mut setup).await?;
        }
        self.check_before_spending(&mut setup).await?;
        setup.keep_to_checked_platform(options)?;
        setup.spec.spent_before = self.take_cost_of_questions().await;
        let (id, path) = name_run(options, &setup.spec, label);
        setup.spec.id = id;
        let mut meta = setup.meta();
        meta.generation = options.generated.as_ref().map(|generated| generated.cost);
        self.begin(&setup, meta, &path, options).await
    }

    /// Makes those free checks of a new run that don't depend on its tasks, for a caller that is
    /// about to pay for writing them.
    pub async fn check_ready(&self, options: &RunOptions) -> Result<(), Error> {
        check_name_is_free(options).await?;
        let options = RunOptions {
            suites: Vec::new(),
            generated: None,
            ..options.clone()
        };
        let mut setup = self
            .set_up(&options, Some(&BLANK_TASK), Purpose::Measure)
            .await?;
        self.check_before_spending(&mut setup).await
    }

    /// Runs the set-up's trials into a new run folder.
    pub(crate) async fn begin(
        &self,
        setup: &RunPlan,
        meta: Meta,
        path: &Path,
        options: &RunOptions,
    ) -> Result<FinishedRun, Error> {
        if self.interrupted.is_cancelled() {
            return Err(Error::Interrupted);
        }
        if let Some(cap) = setup.spec.default_cap {
            self.note(crate::default_cap::notice(cap));
        }
        let folder = RunFolder::create(path, &meta, setup)?;
        Sources::of(options, &setup.spec.tasks).write(path)?;
        TrustRecord::write(&meta, options);
        self.record(setup, meta, folder, Opening::Submit).await
    }

    /// Measures the bare agent alone, and adds `calibration.json` to the run folder.
    pub async fn calibrate(
        &self,
        options: &RunOptions,
    ) -> Result<(FinishedRun, Calibration), Error> {
        let run = self
            .measure(
                &RunOptions {
                    skills: Vec::new(),
                    ..options.clone()
                },
                Some("calibrate"),
            )
            .await?;
        let calibration = run
            .calibration
            .clone()
            .unwrap_or_else(|| Calibration::new(&run.summary));
        Ok((run, calibration))
    }
}

impl RunOptions {
    /// The folder that these options name, if it holds a run. [`Client::run`] goes on with that one.
    pub fn earlier_run(&self) -> Option<PathBuf> {
        self.named_folder()
            .filter(|folder| folder.join(META).is_file())
    }

    fn named_folder(&self) -> Option<PathBuf> {
        self.out
            .clone()
            .or(self.run_id.as_deref().map(usual_folder))
    }
}

async fn check_name_is_free(options: &RunOptions) -> Result<(), Problem> {
    options
        .named_folder()
        .map_or(Ok(()), |folder| RunFolder::check_free(&folder))?;
    if let Some((cluster, id)) = options.cluster.as_ref().zip(options.run_id.as_ref())
        && cluster.coordinator.run(id).await?.is_some()
    {
        let remedy = format!(
            "choose another --run-id, or fetch that run with `skilltrial resume {id} --collect --coordinator {}`",
            cluster.coordinator.url
        );
        return Err(Problem::new(
            format!("the coordinator already has a run `{id}`"),
            remedy,
        ));
    }
    Ok(())
}

pub(crate) fn usual_folder(run_id: &str) -> PathBuf {
    Path::new("results").join(slug(run_id))
}

/// Makes a name that other users of a coordinator are unlikely to have taken.
pub(crate) fn with_random_tail(name: &str) -> String {
    format!("{}-{:06x}", clip(name, 200), rand::random::<u32>() >> 8)
}

/// The run's id and folder. A made-up name that is taken gets a number.
fn name_run(options: &RunOptions, spec: &RunSpec, label: Option<&str>) -> (String, PathBuf) {
    if let Some(id) = &options.run_id {
        return (
            id.clone(),
            options.out.clone().unwrap_or_else(|| usual_folder(id)),
        );
    }
    let folder_of = |id: &str| {
        options
            .out
            .clone()
            .unwrap_or_else(|| Path::new("results").join(id))
    };
    let minute = jiff::Timestamp::now()
        .strftime("%Y-%m-%d-%H-%M")
        .to_string();
    let label = label
        .or((spec.arms.len() > 2).then_some("all"))
        .or(spec.arms.last().map(|arm| &*arm.id));
    let parts = [
        Some(&*minute),
        label,
        Some(spec.agent.kind.name()),
        spec.agent.model.as_deref(),
    ];
    let base = parts
        .into_iter()
        .flatten()
        .map(slug)
        .collect::<Vec<_>>()
        .join("-");
    let base = if options.cluster.is_some() {
        with_random_tail(&base)
    } else {
        base
    };
    let numbered = (2..).map(|number| format!("{base}-{number}"));
    let mut candidates = [base.clone()].into_iter().chain(numbered);
    let id = candidates
        .find(|id| options.out.is_some() || !folder_of(id).exists())
        .unwrap_or_default();
    (id.clone(), folder_of(&id))
}
