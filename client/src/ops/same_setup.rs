//! Whether a plan's trials would run under the set-up that an earlier run's did.

use std::path::Path;

use skilltrial_domain::{AgentKind, Change, PriceTable, Problem, RunSpec, Setup, Use};
use skilltrial_llm::default_models;
use skilltrial_report::Meta;

use crate::plan::run_plan::{RunPlan, Workers};

/// What an earlier run recorded.
pub(super) struct PastSetup<'a> {
    pub folder: &'a Path,
    pub meta: &'a Meta,
    pub spec: &'a RunSpec,
}

impl PastSetup<'_> {
    /// The first difference that rules that use out. Only the models in `prices` have theirs compared.
    pub fn conflict(&self, plan: &RunPlan, prices: PriceTable, wanted: Use) -> Option<Change> {
        let mut before = self.meta.setup();
        before.prices = self.spec.prices.clone();
        before
            .prices
            .0
            .retain(|model, _| prices.0.contains_key(model));
        let mut now = Setup {
            prices,
            ..self.meta_under(plan, wanted).setup()
        };
        // How much of its network a task gets is no matter if none asks for any.
        if self.spec.tasks.iter().all(|task| task.network.is_closed()) {
            now.limits.network = before.limits.network;
        }
        before.conflict(&now, wanted)
    }

    /// What its `meta.json` would be, had it begun with `plan`.
    fn meta_under(&self, plan: &RunPlan, wanted: Use) -> Meta {
        let mut meta = plan.meta();
        if let Workers::Cluster(_) = plan.workers {
            meta.take_platform_of(self.meta);
            // A run that no worker has taken yet has no platform.
            if !meta.sandbox.is_empty() {
                meta.sandbox = plan.spec.sandbox.clone().unwrap_or(meta.sandbox);
                meta.agent_hash = plan.spec.agent_hash.clone().or(meta.agent_hash);
                meta.other_agent_hashes
                    .extend(plan.spec.other_agent_hashes.clone());
            }
        }
        // New arms have had their checks on workers that are there today.
        if wanted == Use::Extend
            && let Some(platform) = &plan.spec.platform
        {
            meta.note_platform(&plan.spec, platform);
        }
        if self.spec.is_regrade() {
            meta = self.meta.clone().regraded(meta, self.folder);
        }
        meta
    }

    /// Some agents get our default model where none is named, and that changes between releases.
    pub fn check_default_model(&self) -> Result<(), Problem> {
        let spec = self.spec;
        let default = match spec.agent.kind {
            AgentKind::Builtin | AgentKind::OpenCode => &default_models().agent,
            AgentKind::GeminiCli => &default_models().gemini_cli,
            _ => return Ok(()),
        };
        let is_named =
            spec.agent.model.is_some() || spec.tasks.iter().any(|task| task.agent.model.is_some());
        match &self.meta.model {
            Some(model) if !is_named && !spec.is_regrade() && model != default => Err(Problem::at(
                self.folder,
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
}
