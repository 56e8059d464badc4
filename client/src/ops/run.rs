//! The main job: skills against the baseline.

use std::path::{Path, PathBuf};

use skilltrial_domain::{
    AgentKind, Problem, Purpose, RunSpec,
    text::{clip, slug},
};
use skilltrial_report::{Calibration, Meta};

use crate::{
    Client, Error,
    execute::{
        follow::Opening, rehearse::check_before_spending, required_tests::require_solutions_tests,
    },
    ops::resume::{Earlier, read_meta, run_again},
    plan::{prepare::set_up, run_plan::RunPlan},
    request::{assets::BLANK_TASK, options::RunOptions},
    store::{
        changes::Sources,
        kept::keep_workspaces,
        recording::{FinishedRun, record},
        run_folder::{META, RunFolder},
        trust_record::TrustRecord,
    },
};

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
        measure(self, &options, label).await
    }

    /// Measures the bare agent alone, and adds `calibration.json` to the run folder.
    pub async fn calibrate(
        &self,
        options: &RunOptions,
    ) -> Result<(FinishedRun, Calibration), Error> {
        let run = measure(
            self,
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

/// `label` goes into the run's name, in place of the skill's.
pub(crate) async fn measure(
    client: &Client,
    options: &RunOptions,
    label: Option<&str>,
) -> Result<FinishedRun, Error> {
    let run = match options.earlier_run() {
        Some(folder) => run_again(client, Earlier::open(&folder)?, options).await?,
        None => start(client, options, label).await?,
    };
    if options.keep && run.progress.ending.is_some() {
        // The results are paid for and stored, so this failure must not hide them.
        match keep_workspaces(&run.folder, &read_meta(&run.folder)?) {
            Ok(advice) => client.note(advice),
            Err(error) => client.note(format!("the workspaces could not be kept: {error:#}")),
        }
    }
    Ok(run)
}

async fn start(
    client: &Client,
    options: &RunOptions,
    label: Option<&str>,
) -> Result<FinishedRun, Error> {
    check_name_is_free(options).await?;
    let mut setup = set_up(client, options, None, Purpose::Measure).await?;
    // The oracle is how a user finds out whether the solutions pass.
    if setup.spec.agent.kind != AgentKind::Oracle {
        require_solutions_tests(client, &mut setup).await?;
    }
    check_before_spending(client, &mut setup).await?;
    setup.keep_to_checked_platform(options)?;
    setup.spec.spent_before = client.take_cost_of_questions();
    let (id, path) = name_run(options, &setup.spec, label);
    setup.spec.id = id;
    let mut meta = setup.meta();
    meta.generation = options.generated.as_ref().map(|generated| generated.cost);
    begin(client, &setup, meta, &path, options).await
}

/// Makes those free checks of a new run that don't depend on its tasks, for a caller that is
/// about to pay for writing them.
pub async fn check_ready(client: &Client, options: &RunOptions) -> Result<(), Error> {
    check_name_is_free(options).await?;
    let options = RunOptions {
        suites: Vec::new(),
        generated: None,
        ..options.clone()
    };
    let mut setup = set_up(client, &options, Some(&BLANK_TASK), Purpose::Measure).await?;
    check_before_spending(client, &mut setup).await
}

/// Runs the set-up's trials into a new run folder.
pub(crate) async fn begin(
    client: &Client,
    setup: &RunPlan,
    meta: Meta,
    path: &Path,
    options: &RunOptions,
) -> Result<FinishedRun, Error> {
    if client.interrupted.is_cancelled() {
        return Err(Error::Interrupted);
    }
    if let Some(cap) = setup.spec.default_cap {
        client.note(crate::plan::default_cap::notice(cap));
    }
    let folder = RunFolder::create(path, &meta, setup)?;
    Sources::of(options, &setup.spec.tasks).write(path)?;
    TrustRecord::write(&meta, options);
    record(client, setup, meta, folder, Opening::Submit).await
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
