//! `--reuse`: takes an earlier run's trials of the arms and tasks that have not changed.

use std::path::{Path, PathBuf};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Problem, RunSpec, Task, Use, text::counted};
use skilltrial_report::{Meta, Summary};

use crate::{
    Client,
    ops::{run_names::usual_folder, same_setup::PastSetup},
    plan::{reuse::Source, run_plan::RunPlan},
    store::{
        reading::{read_evidence, read_meta},
        stored_run::StoredRun,
    },
};

const LEAVE_OUT: &str = "leave out --reuse, to run every trial afresh";

/// The run that `--reuse` names.
pub(crate) struct ReusedRun {
    pub summary: Summary,
    folder: PathBuf,
    meta: Meta,
    source: Source,
    blobs: BlobStore,
}

impl ReusedRun {
    /// `name` is its folder, or its id if it is in `results/`.
    pub fn open(name: &Path) -> Result<Self, Problem> {
        let usual = usual_folder(&name.to_string_lossy());
        let folder = if !name.exists() && usual.exists() {
            usual
        } else {
            name.to_owned()
        };
        Self::read(folder).map_err(|problem| problem.about("reuse"))
    }

    fn read(folder: PathBuf) -> Result<Self, Problem> {
        let mut meta = read_meta(&folder)?;
        let run = StoredRun::open(&folder)?;
        let (spec, blobs) = run.stored_spec()?;
        if spec.is_regrade() {
            let remedy = "name the original run that was regraded";
            return Err(Problem::at(&folder, "is a regraded run", remedy));
        }
        let results = read_evidence(&folder, &meta).map_err(|error| {
            Problem::at(
                &folder,
                format!("its trials can't be read: {error:#}"),
                LEAVE_OUT,
            )
        })?;
        meta.complete_from(&spec);
        Ok(Self {
            summary: run.summary(None),
            source: Source { spec, results },
            folder,
            meta,
            blobs,
        })
    }

    /// A run whose images and workers are not known yet, with the trials that it would get.
    pub fn foreseen_in(&self, spec: &RunSpec) -> Result<RunSpec, Problem> {
        let mut spec = spec.clone();
        self.source.lend_to(&mut spec, |_, _| true);
        self.check_gives_some(&spec)?;
        Ok(spec)
    }

    /// Refuses a plan that can take nothing from it.
    pub fn check_fits(&self, plan: &RunPlan) -> Result<(), Problem> {
        self.lent_to(plan).map(drop)
    }

    /// Gives the plan its trials, with their files.
    pub fn lend_to(&self, client: &Client, plan: &mut RunPlan) -> Result<(), Problem> {
        plan.spec = self.lent_to(plan)?;
        let spec = &plan.spec;
        for digest in spec
            .reused
            .iter()
            .flat_map(|one| one.evidence.files.digests())
        {
            let copied = plan.bundles.copy_from(&self.blobs, digest);
            copied.map_err(|error| {
                Problem::at(
                    &self.folder,
                    format!("a trial's file can't be read: {error}"),
                    LEAVE_OUT,
                )
            })?;
        }
        let mut note = format!(
            "{} of {} are taken from {}",
            spec.reused_count(),
            counted(spec.trial_count(), "trial"),
            self.folder.display()
        );
        if spec.check_count() > 0 {
            let checks = counted(spec.check_count(), "fresh trial");
            note += &format!("; {checks} of the baseline will show whether it has drifted");
        }
        client.note(note);
        Ok(())
    }

    fn lent_to(&self, plan: &RunPlan) -> Result<RunSpec, Problem> {
        let past = PastSetup {
            folder: &self.folder,
            meta: &self.meta,
            spec: &self.source.spec,
        };
        // A cost at one price can't be compared with a cost at another.
        let mut prices = plan.spec.prices.clone();
        prices
            .0
            .retain(|model, _| self.meta.prices.0.contains_key(model));
        if let Some(change) = past.conflict(plan, prices, Use::Extend) {
            let cause = change.refusal("run").cause;
            let remedy = format!("pass the options that the earlier run had, or {LEAVE_OUT}");
            return Err(Problem::at(&self.folder, cause, remedy).about("reuse"));
        }
        past.check_default_model()?;

        let mut spec = plan.spec.clone();
        self.source.lend_to(&mut spec, |old: &Task, new: &Task| {
            self.source.spec.image_of(old) == plan.spec.image_of(new)
        });
        self.check_gives_some(&spec)?;
        spec.check()?;
        Ok(spec)
    }

    fn check_gives_some(&self, spec: &RunSpec) -> Result<(), Problem> {
        if !spec.reused.is_empty() {
            return Ok(());
        }
        let cause = "has no trial to reuse: none ran this run's baseline on one of this run's \
            tasks with the same files and image";
        Err(Problem::at(&self.folder, cause, LEAVE_OUT).about("reuse"))
    }
}
