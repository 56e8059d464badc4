//! Opens an earlier run's folder, and checks that its set-up has not changed.

use std::path::Path;

use skilltrial_domain::{AgentKind, PriceTable, Problem, RunSpec, Setup, Use};
use skilltrial_llm::default_models;
use skilltrial_report::Meta;

use crate::{
    plan::run_plan::{RunPlan, Workers},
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
}

impl EarlierRun {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let mut meta = read_meta(path)?;
        RunFolder::check_has_no_link(path)?;
        let (spec, _) = read_spec(path, &meta).map_err(|error| {
            let remedy = if meta.merged_from.is_empty() {
                format!(
                    "only a run that has its {STATE}/ can go on; start a new one in another --out"
                )
            } else {
                "resume its shards in their own folders, and merge them again".to_owned()
            };
            Problem::at(path, format!("cannot be resumed: {error:#}"), remedy)
        })?;
        meta.complete_from(&spec);
        Ok(Self {
            folder: RunFolder::reopen(path, &meta)?,
            meta,
            spec,
        })
    }

    /// Refuses a plan whose trials would run under another set-up than the earlier ones did.
    /// `prices` are those that the user has named again.
    pub fn check_setup(&self, plan: &RunPlan, prices: PriceTable) -> Result<(), Problem> {
        let mut before = self.meta.setup();
        before.prices = self.spec.prices.clone();
        before
            .prices
            .0
            .retain(|model, _| prices.0.contains_key(model));
        let mut now = Setup {
            prices,
            ..self.meta_under(plan).setup()
        };
        // How much of its network a task gets is no matter if none asks for any.
        if self.spec.tasks.iter().all(|task| task.network.is_closed()) {
            now.limits.network = before.limits.network;
        }
        match before.conflict(&now, Use::Resume) {
            Some(change) => Err(change.refusal("run").within(&self.folder.path)),
            None => self.check_default_model(),
        }
    }

    /// What its `meta.json` would be, had it begun with `plan`.
    fn meta_under(&self, plan: &RunPlan) -> Meta {
        let mut meta = plan.meta();
        if let Workers::Cluster(_) = plan.workers {
            meta.take_platform_of(&self.meta);
            // A run that no worker has taken yet has no platform.
            if !meta.sandbox.is_empty() {
                meta.sandbox = plan.spec.sandbox.clone().unwrap_or(meta.sandbox);
                meta.agent_hash = plan.spec.agent_hash.clone().or(meta.agent_hash);
                meta.other_agent_hashes
                    .extend(plan.spec.other_agent_hashes.clone());
            }
        }
        if self.spec.is_regrade() {
            meta = self.meta.clone().regraded(meta, &self.folder.path);
        }
        meta
    }

    /// Some agents get our default model where none is named, and that changes between releases.
    fn check_default_model(&self) -> Result<(), Problem> {
        let spec = &self.spec;
        let default = match spec.agent.kind {
            AgentKind::Builtin | AgentKind::OpenCode => &default_models().agent,
            AgentKind::GeminiCli => &default_models().gemini_cli,
            _ => return Ok(()),
        };
        let is_named =
            spec.agent.model.is_some() || spec.tasks.iter().any(|task| task.agent.model.is_some());
        match &self.meta.model {
            Some(model) if !is_named && !spec.is_regrade() && model != default => Err(Problem::at(
                &self.folder.path,
                format!(
                    "its run began on `{model}`, which was the default model, and would go on with `{default}`"
                ),
                format!(
                    "finish it with skilltrial {}, or start a new run in another --out",
                    self.meta.skilltrial
                ),
            )),
            _ => Ok(()),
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
