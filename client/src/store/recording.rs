//! Takes a run's results into its folder, and reports on them at the end.

use std::{collections::HashMap, path::PathBuf};

use anyhow::anyhow;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Arm, Problem, Progress, Purpose, RunSpec, TrialResult, text::counted};
use skilltrial_report::{Calibration, Meta, Row, Summary, summarize, time_of};

use crate::{
    Client, Error, Event,
    execute::follow::{Opening, Sink, execute},
    files::write_json,
    plan::run_plan::RunPlan,
    store::{
        layout::{META, PROGRESS},
        run_folder::RunFolder,
    },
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

struct Recording<'a> {
    client: &'a Client,
    spec: &'a RunSpec,
    folder: RunFolder,
    meta: Meta,
    has_platform: bool,
    /// The folder's graded rows that the store has yet to show again.
    unconfirmed: HashMap<(String, String, u32), Option<String>>,
}

/// Runs the plan's trials into `folder`.
pub(crate) async fn record(
    client: &Client,
    plan: &RunPlan,
    meta: Meta,
    folder: RunFolder,
    opening: Opening,
) -> Result<FinishedRun, Error> {
    let spec = &plan.spec;
    let path = folder.path.clone();
    let state = folder.state();
    client.tell(Event::Stage {
        title: &title(spec, opening),
        scripted: meta.scripted,
    });
    let mut recording = Recording {
        unconfirmed: folder.graded_before(),
        client,
        spec,
        folder,
        meta,
        has_platform: false,
    };
    let progress = execute(client, plan, spec, &state, opening, &mut recording).await;
    let progress = progress.map_err(|error| match error.downcast::<Problem>() {
        Ok(problem) => Error::Input(problem),
        Err(error) => {
            let remedy = format!(
                "`skilltrial resume {}` continues the run from its stored trials",
                path.display()
            );
            anyhow!("the run broke off: {error:#}\n\nhint: {remedy}").into()
        }
    })?;

    let Recording {
        folder, mut meta, ..
    } = recording;
    let rows = folder.rows()?;
    meta.note_progress(&progress);
    let mut summary = summarize(&rows, None);
    let is_sound = summary.is_sound() && meta.is_finished_with(rows.len());
    meta.annotate(&mut summary, rows.len());
    summary.gates = plan.gates.check(&summary);
    folder.finish(&meta, &summary, &rows)?;
    let is_calibration = spec.purpose == Purpose::Measure && spec.arms == [Arm::baseline()];
    let calibration = is_calibration.then(|| Calibration::new(&summary));
    if let Some(calibration) = &calibration {
        write_json(&path.join("calibration.json"), calibration).map_err(anyhow::Error::from)?;
    }
    let has_skill_sets = spec.arms.iter().any(|arm| !arm.per_task.is_empty())
        && spec.tasks.iter().all(|task| task.eval_of.is_none());
    Ok(FinishedRun {
        summary,
        progress,
        calibration,
        folder: path,
        is_sound,
        has_skill_sets,
    })
}

impl Sink for Recording<'_> {
    fn take(&mut self, result: TrialResult, blobs: &BlobStore) -> anyhow::Result<()> {
        if let Some(row) = Row::new(self.spec, &result)
            && let Some(ended) = self.unconfirmed.remove(&(row.skill, row.task, row.trial))
            && ended != time_of(result.finished_ms)
        {
            return Err(self.diverged().into());
        }
        let row = self.folder.add(self.spec, &result, blobs)?;
        tracing::debug!(arm = ?row.skill, task = ?row.task, trial = row.trial, "stored a result");
        self.meta.observe(self.spec, &result);
        if !self.folder.is_catching_up && row.reused_from.is_none() {
            self.client.tell(Event::Trial(&row));
        }
        Ok(())
    }

    fn reach(&mut self, progress: &Progress) -> anyhow::Result<()> {
        let was_catching_up = self.folder.is_catching_up;
        if was_catching_up {
            self.catch_up(progress)?;
        }
        let platform = if self.has_platform {
            None
        } else {
            progress.platform.as_ref()
        };
        if let Some(platform) = platform {
            self.meta.note_platform(self.spec, platform);
            self.has_platform = true;
        }
        // So that the folder tells the truth even if this process is killed.
        if was_catching_up || platform.is_some() {
            self.meta.note_progress(progress);
            write_json(&self.folder.path.join(META), &self.meta)?;
        }
        Ok(write_json(&self.folder.path.join(PROGRESS), progress)?)
    }
}

impl Recording<'_> {
    /// The folder's results may have been published, so they are never replaced by others.
    fn diverged(&self) -> Problem {
        Problem::at(
            &self.folder.path,
            "has graded trials that are missing from its store, as can happen after a restore \
             from a backup",
            format!(
                "the folder's results are unchanged; `skilltrial resume {} --coordinator URL \
                 --out NEW` fetches the coordinator's results into another folder",
                self.spec.id
            ),
        )
    }

    fn catch_up(&mut self, progress: &Progress) -> anyhow::Result<()> {
        if !self.unconfirmed.is_empty() {
            return Err(self.diverged().into());
        }
        self.folder.caught_up()?;
        self.client.note(format!(
            "{} of {} trials were finished already",
            progress.finished, progress.total
        ));
        Ok(())
    }
}

fn title(spec: &RunSpec, opening: Opening) -> String {
    let verb = match opening {
        Opening::Resume(_) => "resuming",
        Opening::Collect => "collecting",
        _ => "running",
    };
    match spec.stored.len() {
        0 => {
            let arms = counted(spec.arms.len(), "arm");
            let tasks = counted(spec.tasks.len(), "task");
            let shard = spec
                .shard
                .map(|shard| format!("shard {shard} of "))
                .unwrap_or_default();
            format!(
                "{verb} {shard}{arms} × {tasks} × {}",
                counted(spec.rounds, "trial")
            )
        }
        count => format!("grading {} again", counted(count, "trial")),
    }
}
