//! The set-up that trials run under, and what it means for two to be the same.
//!
//! Invariant: whatever pools, resumes, replays or ranks results asks this module. [`Setup::values`]
//! destructures the set-up, so a new field does not compile until it has a [`Field`] and its uses.

mod field;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use field::{Field, Use};
use serde::{Deserialize, Serialize};

use crate::{Digest, Limits, NetworkCap, Price, PriceTable, Problem, text::clip};

/// All that can change a trial's result or its cost, besides its arm and its task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(missing_docs, reason = "`Field` describes each")]
pub struct Setup {
    pub agent: String,
    pub agent_version: Option<String>,
    pub asked_agent_version: Option<String>,
    pub agent_hash: Option<Digest>,
    pub agent_command: Option<String>,
    pub agent_args: Vec<String>,
    pub other_agent_hashes: BTreeMap<String, Digest>,
    pub asked_model: Option<String>,
    pub model: Option<String>,
    pub pinned_models: BTreeMap<String, String>,
    pub effort: Option<String>,
    pub scripted: bool,
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub other_base_urls: BTreeMap<String, String>,
    pub script_hash: Option<Digest>,
    pub unmetered: bool,
    pub subscription: bool,
    pub judge: String,
    pub judge_base_url: Option<String>,
    pub judge_script_hash: Option<Digest>,
    pub customer: Option<String>,
    pub customer_script_hash: Option<Digest>,
    pub limits: Limits,
    pub sandbox: String,
    pub no_isolation: bool,
    pub open_network: bool,
    pub images: BTreeSet<String>,
    pub prices: PriceTable,
    pub release: String,
}

/// A field in which two set-ups differ, with its values in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The field.
    pub field: Field,
    /// Its value in the first set-up.
    pub before: Option<String>,
    /// Its value in the second.
    pub after: Option<String>,
}

/// The fields that have a value.
#[derive(Default)]
struct Values(BTreeMap<Field, String>);

impl Setup {
    /// Each field that has a value, with that value in words, in the order of [`Field`].
    pub fn values(&self) -> BTreeMap<Field, String> {
        let Self {
            agent,
            agent_version,
            asked_agent_version,
            agent_hash,
            agent_command,
            agent_args,
            other_agent_hashes,
            asked_model,
            model,
            pinned_models,
            effort,
            scripted,
            provider,
            base_url,
            other_base_urls,
            script_hash,
            unmetered,
            subscription,
            judge,
            judge_base_url,
            judge_script_hash,
            customer,
            customer_script_hash,
            limits,
            sandbox,
            no_isolation,
            open_network,
            images,
            prices,
            release,
        } = self;
        let mut values = Values::default();
        values.text(Field::Agent, agent);
        values.optional(Field::AgentVersion, agent_version);
        values.optional(Field::AskedAgentVersion, asked_agent_version);
        values.hash(Field::AgentExecutable, agent_hash);
        values.optional(Field::AgentCommand, agent_command);
        values.text(Field::AgentArguments, command_line(agent_args));
        for (name, hash) in other_agent_hashes {
            values.text(Field::OtherExecutable(name.clone()), hash.short());
        }
        values.optional(Field::AskedModel, asked_model);
        values.optional(Field::Model, model);
        for (name, model) in pinned_models {
            values.text(Field::PinnedModel(name.clone()), model);
        }
        values.optional(Field::Effort, effort);
        values.switch(Field::Scripted, *scripted);
        values.optional(Field::Provider, provider);
        values.optional(Field::ProviderAddress, base_url);
        for (name, url) in other_base_urls {
            values.text(Field::OtherAddress(name.clone()), url);
        }
        values.hash(Field::Script, script_hash);
        values.switch(Field::Unmetered, *unmetered);
        values.switch(Field::Subscription, *subscription);
        values.text(Field::Judge, judge);
        values.optional(Field::JudgeAddress, judge_base_url);
        values.hash(Field::JudgeScript, judge_script_hash);
        values.optional(Field::Customer, customer);
        values.hash(Field::CustomerScript, customer_script_hash);
        values.limits(limits);
        values.text(Field::Sandbox, sandbox);
        values.switch(Field::NoIsolation, *no_isolation);
        values.switch(Field::OpenNetwork, *open_network);
        values.text(Field::Images, images_in_words(images));
        for (model, price) in &prices.0 {
            values.text(Field::Price(model.clone()), price_in_words(price));
        }
        values.text(Field::Release, release);
        values.0
    }

    /// Every field in which `other` differs.
    pub fn diff(&self, other: &Self) -> Vec<Change> {
        let mut ours = self.values();
        let mut theirs = other.values();
        let fields: BTreeSet<_> = ours.keys().chain(theirs.keys()).cloned().collect();
        let mut changes = Vec::new();
        for field in fields {
            let before = ours.remove(&field);
            let after = theirs.remove(&field);
            if before != after {
                changes.push(Change {
                    field,
                    before,
                    after,
                });
            }
        }
        changes
    }

    /// The first difference that rules that use out.
    pub fn conflict(&self, other: &Self, wanted: Use) -> Option<Change> {
        self.diff(other)
            .into_iter()
            .find(|change| change.rules_out(wanted))
    }

    /// What has changed underneath two runs of one study: an agent's program, or the address of a
    /// provider or judge. The runs may be of different roles, so only what both use is compared.
    pub fn drift(&self, other: &Self) -> Option<Change> {
        for change in self.diff(other) {
            let is_shared = match change.field {
                Field::AgentExecutable => {
                    self.agent == other.agent
                        && self.asked_agent_version == other.asked_agent_version
                }
                Field::ProviderAddress => self.provider == other.provider,
                Field::JudgeAddress => self.judge == other.judge,
                _ => false,
            };
            if is_shared && change.before.is_some() && change.after.is_some() {
                return Some(change);
            }
        }
        None
    }

    /// The hash of the fields that matter for that use.
    ///
    /// Studies' folders are named by it, so their fields' labels and order must not change.
    pub fn fingerprint(&self, wanted: Use) -> Digest {
        let mut values = self.values();
        values.retain(|field, _| field.matters_for(wanted));
        let labelled: Vec<_> = values
            .iter()
            .map(|(field, value)| (field.label(), value))
            .collect();
        Digest::of_json(&labelled)
    }
}

impl Change {
    /// Whether results from before and after it must be kept apart in that use.
    pub fn rules_out(&self, wanted: Use) -> bool {
        let is_known = self.before.is_some() && self.after.is_some();
        self.field.matters_for(wanted) && (is_known || !self.field.may_be_unknown(wanted))
    }

    /// Refuses to go on with `work`, such as "run", and says what it began with.
    pub fn refusal(&self, work: &str) -> Problem {
        let cause = format!(
            "{} has changed since its {work} began: it was {}, and is now {}",
            self.field.noun(),
            shown(&self.before),
            shown(&self.after)
        );
        let afresh = format!("start a new {work} in another --out");
        match self.field.flag() {
            Some(flag) => Problem::new(
                cause,
                format!("give --{flag} what it had then, or {afresh}"),
            )
            .about(flag),
            None => Problem::new(cause, format!("put it back, or {afresh}")),
        }
    }
}

impl Values {
    fn text(&mut self, field: Field, value: impl ToString) {
        let value = value.to_string();
        if !value.is_empty() {
            self.0.insert(field, value);
        }
    }

    fn optional(&mut self, field: Field, value: &Option<impl ToString>) {
        if let Some(value) = value {
            self.text(field, value.to_string());
        }
    }

    fn hash(&mut self, field: Field, value: &Option<Digest>) {
        self.optional(field, &value.as_ref().map(Digest::short));
    }

    fn switch(&mut self, field: Field, is_on: bool) {
        if is_on {
            self.text(field, "yes");
        }
    }

    fn limits(&mut self, limits: &Limits) {
        let Limits {
            timeout_sec,
            background_wait_sec,
            budget,
            turns,
            memory_mb,
            cpus,
            processes,
            network,
            allowed_hosts,
            allowed_variables,
        } = limits;
        self.text(Field::TimeLimit, timeout_sec);
        self.optional(Field::TrialBudget, &budget.map(|budget| budget.dollars()));
        self.optional(Field::MostTurns, turns);
        self.text(Field::BackgroundWait, background_wait_sec);
        self.text(Field::Memory, memory_mb);
        self.text(Field::Processors, cpus);
        self.text(Field::MostProcesses, processes);
        let network = match network {
            NetworkCap::Task => "task",
            NetworkCap::Proxy => "proxy",
            NetworkCap::None => "none",
        };
        self.text(Field::Network, network);
        self.text(Field::AllowedHosts, joined(allowed_hosts));
        self.text(Field::AllowedVariables, joined(allowed_variables));
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// Quoted where need be, so that `a b` as one argument is not `a` and `b`.
fn command_line(arguments: &[String]) -> String {
    let mut words = Vec::new();
    for argument in arguments {
        if argument.is_empty() || argument.contains([' ', '"']) {
            words.push(format!("{argument:?}"));
        } else {
            words.push(argument.clone());
        }
    }
    words.join(" ")
}

/// The names or ids of some images. A suite may have one for each task, so many are given by a hash.
pub fn images_in_words(images: &BTreeSet<String>) -> String {
    match images.len() {
        ..=3 => joined(images),
        count => format!("{count} images ({})", Digest::of_json(images).short()),
    }
}

/// The hash stands for the rates of the cache and of long prompts.
fn price_in_words(price: &Price) -> String {
    let hash = Digest::of_json(price);
    format!(
        "${} in and ${} out for a million tokens ({})",
        price.input,
        price.output,
        &hash.short()[..6]
    )
}

fn shown(value: &Option<String>) -> String {
    match value {
        Some(value) => format!("`{}`", clip(value, 200)),
        None => "not set".to_owned(),
    }
}
