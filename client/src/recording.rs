//! Takes a run's results into its folder, and reports on them at the end.

use anyhow::anyhow;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Progress, RunSpec, TrialResult, text::counted};
use skilltrial_report::{Row, Status, summarize};

use crate::{
    Client, Error, Event, FinishedRun,
    follow::{Opening, Sink},
    meta::Meta,
    run_folder::{META, PROGRESS, RESULTS, RunFolder, write_json},
    setup::Setup,
};

struct Recording<'a> {
    client: &'a Client,
    spec: &'a RunSpec,
    folder: RunFolder,
    meta: Meta,
    rows: Vec<Row>,
    has_platform: bool,
}

impl Client {
    /// Runs the set-up's trials into `folder`.
    pub(crate) async fn record(
        &self,
        setup: &Setup,
        meta: Meta,
        folder: RunFolder,
        opening: Opening,
    ) -> Result<FinishedRun, Error> {
        let (spec, path, state) = (&setup.spec, folder.path.clone(), folder.state());
        self.tell(Event::Stage { title: &title(spec, opening), scripted: meta.scripted });
        let mut recording =
            Recording { client: self, spec, folder, meta, rows: Vec::new(), has_platform: false };
        let progress = self.execute(setup, spec, &state, opening, &mut recording).await;
        let progress = progress.map_err(|error| {
            let remedy =
                format!("`skilltrial resume {}` goes on from its stored trials", path.display());
            anyhow!("the run broke off: {error:#}\n\nhint: {remedy}")
        })?;

        let Recording { folder, mut meta, rows, .. } = recording;
        meta.note_progress(&progress);
        let mut summary = summarize(&rows, None);
        meta.annotate(&mut summary, rows.len());
        folder.finish(&meta, &summary)?;
        Ok(FinishedRun { summary, progress, folder: path })
    }
}

impl Sink for Recording<'_> {
    fn take(&mut self, result: TrialResult, blobs: &BlobStore) -> anyhow::Result<()> {
        let row = self.folder.add(self.spec, &result, blobs)?;
        self.meta.observe(self.spec, &result);
        if !self.folder.is_catching_up {
            self.client.tell(Event::Trial(&row));
        }
        self.rows.push(row);
        Ok(())
    }

    fn reach(&mut self, progress: &Progress) -> anyhow::Result<()> {
        let was_catching_up = self.folder.is_catching_up;
        if was_catching_up {
            self.catch_up(progress)?;
        }
        let platform = progress.platform.as_ref().filter(|_| !self.has_platform);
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
    fn catch_up(&mut self, progress: &Progress) -> anyhow::Result<()> {
        let graded = self.rows.iter().filter(|row| row.status != Some(Status::Fault)).count();
        let missing = self.folder.graded_before().saturating_sub(graded);
        self.folder.caught_up(missing > 0)?;
        if missing > 0 {
            let trials = counted(missing, "graded trial");
            self.client.note(format!("the store lacks {trials} that the folder had; the old rows are kept beside {RESULTS}"));
        }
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
            let (arms, tasks) =
                (counted(spec.arms.len(), "arm"), counted(spec.tasks.len(), "task"));
            format!("{verb} {arms} × {tasks} × {}", counted(spec.rounds, "trial"))
        }
        count => format!("grading {} again", counted(count, "trial")),
    }
}
