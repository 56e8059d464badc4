//! The set-up that a `meta.json` records.

use std::collections::BTreeSet;

use skilltrial_domain::{RunSpec, Setup, Use, portable_image_name};

use super::Meta;

impl Meta {
    /// What its trials ran under.
    pub fn setup(&self) -> Setup {
        Setup {
            agent: self.agent.clone(),
            agent_version: self.agent_version.clone(),
            asked_agent_version: self.asked_agent_version.clone(),
            agent_hash: self.agent_hash.clone(),
            agent_command: self.agent_command.clone(),
            agent_args: self.agent_args.clone(),
            other_agent_hashes: self.other_agent_hashes.clone(),
            effort: self.effort.clone(),
            other_base_urls: self.other_base_urls.clone(),
            asked_model: self.asked_model.clone(),
            model: self.model.clone(),
            pinned_models: self.pinned_models.clone(),
            scripted: self.scripted,
            provider: self.provider.clone(),
            base_url: self.base_url.clone(),
            script_hash: self.script_hash.clone(),
            unmetered: self.unmetered,
            subscription: self.subscription,
            judge: self.judge.clone(),
            judge_base_url: self.judge_base_url.clone(),
            judge_script_hash: self.judge_script_hash.clone(),
            customer: self.customer.clone(),
            customer_script_hash: self.customer_script_hash.clone(),
            sandbox: self.sandbox.clone(),
            open_network: self.open_network,
            prices: self.prices.clone(),
            limits: self.limits.of_trial(),
            no_isolation: !self.isolate,
            images: self.image_names(),
            release: self.skilltrial.clone(),
        }
    }

    /// Whether `regraded` had this run's judge and graders.
    pub fn is_graded_like(&self, regraded: &Self) -> bool {
        let change = self.setup().conflict(&regraded.setup(), Use::Regrade);
        change.is_none() && self.task_contents() == regraded.task_contents()
    }

    /// Fills in, from the run's own spec, the fields that the first release did not write.
    pub fn complete_from(&mut self, spec: &RunSpec) {
        let whole = Self::of(spec);
        self.asked_agent_version = whole.asked_agent_version;
        self.judge_script_hash = whole.judge_script_hash;
        if !spec.is_regrade() {
            self.customer_script_hash = whole.customer_script_hash;
        }
    }

    /// Takes the platform of a run on a cluster, which only the coordinator holds it to.
    pub fn take_platform_of(&mut self, other: &Self) {
        self.sandbox.clone_from(&other.sandbox);
        self.agent_hash.clone_from(&other.agent_hash);
        self.base_url.clone_from(&other.base_url);
        self.other_agent_hashes
            .clone_from(&other.other_agent_hashes);
        self.other_base_urls.clone_from(&other.other_base_urls);
        self.judge_base_url.clone_from(&other.judge_base_url);
        self.subscription = other.subscription;
        self.isolate = other.isolate;
        self.open_network = other.open_network;
    }

    /// Each machine builds its own images, so only their names can be the same.
    fn image_names(&self) -> BTreeSet<String> {
        if self.coordinator.is_none() {
            let names = self.images.keys().map(|name| portable_image_name(name));
            return names.map(str::to_owned).collect();
        }
        let named = self.tasks.iter().filter_map(|task| task.image.as_ref());
        let used = self.images_used.keys().filter(|name| *name != "default");
        named
            .chain(used)
            .chain(&self.default_image)
            .cloned()
            .collect()
    }
}
