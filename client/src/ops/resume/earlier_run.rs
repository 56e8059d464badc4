//! Opens an earlier run's folder, and checks that its set-up has not changed.

use std::path::Path;

use skilltrial_domain::{Digest, PriceTable, Problem, RunSpec, Use};
use skilltrial_report::Meta;

use crate::{
    ops::same_setup::PastSetup,
    plan::{
        growth::{Growing, is_wider},
        run_plan::RunPlan,
    },
    store::{
        layout::STATE,
        reading::{read_meta, read_spec},
        run_folder::RunFolder,
    },
};

/// A run folder, taken up again.
pub(super) struct EarlierRun {
    pub folder: RunFolder,
    pub meta: Meta,
    pub spec: RunSpec,
    /// That of its spec.
    pub digest: Digest,
}

impl EarlierRun {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let mut meta = read_meta(path)?;
        RunFolder::check_has_no_link(path)?;
        let (spec, _) = read_spec(path, &meta).map_err(|error| {
            let remedy = if meta.merged_from.is_empty() {
                format!(
                    "a run can be resumed only if it still has its {STATE}/ folder; start a new \
                     run in another --out"
                )
            } else {
                "resume its shards in their own folders, and merge them again".to_owned()
            };
            Problem::at(path, format!("cannot be resumed: {error:#}"), remedy)
        })?;
        meta.complete_from(&spec);
        Ok(Self {
            folder: RunFolder::reopen(path, &meta)?,
            digest: meta
                .spec_hash
                .clone()
                .unwrap_or_else(|| Digest::of_json(&spec)),
            meta,
            spec,
        })
    }

    /// Refuses a plan whose trials would run under another set-up than the earlier ones did.
    /// `prices` are those that the user has named again.
    pub fn check_setup(&self, plan: &RunPlan, prices: PriceTable) -> Result<(), Problem> {
        let past = PastSetup {
            folder: &self.folder.path,
            meta: &self.meta,
            spec: &self.spec,
        };
        let wanted = if is_wider(&self.spec, &plan.spec) {
            Use::Extend
        } else {
            Use::Resume
        };
        match past.conflict(plan, prices, wanted) {
            Some(change) => Err(change.refusal("run").within(&self.folder.path)),
            None => past.check_default_model(),
        }
    }

    pub fn growing(&self) -> Growing<'_> {
        Growing {
            spec: &self.spec,
            digest: self.digest.clone(),
        }
    }

    pub fn refuse_change(&self, change: Option<String>, remedy: &str) -> Result<(), Problem> {
        if let Some(change) = change {
            let cause = format!("{change} has changed since its run began");
            return Err(Problem::at(&self.folder.path, cause, remedy));
        }
        Ok(())
    }
}
