//! What a run would do, and what it might cost.

use std::collections::BTreeSet;

use serde::Serialize;
use skilltrial_domain::{
    Shard,
    text::{counted, one_line},
};
use skilltrial_stats::corrected_level;

use crate::{
    GenerationPlan, NOTIONAL_NOTICE, Sensitivity, draw, figures,
    plan::ASSUMED_RATE,
    table::{self, Table},
};

/// The plan of a run that was not started.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DryRun {
    /// The version of this document.
    pub format_version: u32,
    /// The arms.
    pub arms: Vec<String>,
    /// Trials of each arm on each task.
    pub rounds: u32,
    /// The only share of them that it would run.
    pub shard: Option<Shard>,
    /// All the trials that it would run.
    pub trials: u64,
    /// How many of those it would take from the run that it reuses or grows, if its set-up is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused: Option<u64>,
    /// Whether any of its models costs money.
    pub paid: bool,
    /// What it would cost if its trials cost as much as those of `estimated_from`.
    pub estimate_usd: Option<f64>,
    /// A past run's id, or `assumed session sizes`.
    pub estimated_from: Option<String>,
    /// Whether that run's dollars were a subscription's.
    pub notional: bool,
    /// What it could find, if it gives a verdict.
    pub sensitivity: Option<Sensitivity>,
    /// Its cap.
    pub max_run_usd: Option<f64>,
    /// The tasks.
    pub tasks: Vec<PlannedTask>,
    /// The suites that would be written first. `trials` and `estimate_usd` count the trials on their tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub generation: Vec<GenerationPlan>,
}

/// One task of a [`DryRun`].
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedTask {
    /// Its id.
    pub task: String,
    /// Its image. Unset: the default one.
    pub image: Option<String>,
    /// Whether that is built from the task's Dockerfile.
    pub builds: bool,
    /// Whether a set-up adds to that image.
    pub has_setup: bool,
    /// What its agent and its tests could reach.
    pub network: [&'static str; 2],
    /// Whether it has a reference solution.
    pub has_solution: bool,
    /// The host's variables that it asks for.
    pub variables: BTreeSet<String>,
    /// Why the run would be refused on its account.
    pub refusal: Option<String>,
}

impl DryRun {
    /// Adds suites that are yet to be written, and keeps of its own tasks those that `stays` accepts.
    pub fn with_generation(
        mut self,
        plans: Vec<GenerationPlan>,
        stays: impl Fn(&PlannedTask) -> bool,
    ) -> Self {
        let before = self.tasks.len() as u64;
        self.tasks.retain(stays);
        self.paid |= plans.iter().any(|plan| plan.paid);
        if let Some(tasks) = plans.iter().map(|plan| plan.tasks).min() {
            let fields = plans.len();
            let level = corrected_level(self.arms.len().saturating_sub(1).div_ceil(fields));
            let rates = vec![ASSUMED_RATE; tasks as usize];
            self.sensitivity = Some(Sensitivity::at_rates(&rates, self.rounds, level));
        }
        self.generation = plans;
        self.trials = self.trials / before * self.task_count();
        self.estimate_usd = self
            .estimate_usd
            .map(|cost| cost / before as f64 * self.task_count() as f64);
        self
    }

    fn task_count(&self) -> u64 {
        let generated: u64 = self
            .generation
            .iter()
            .map(|plan| u64::from(plan.tasks))
            .sum();
        generated + self.tasks.len() as u64
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut text = self.sentences();
        if let Some(cap) = self.max_run_usd {
            text += &format!("It would stop at {}.\n", figures::dollars(cap));
        }
        text += "Nothing was run.\n";
        if self.tasks.is_empty() {
            return text;
        }
        format!("{}\n\n{text}", draw(&self.task_table()))
    }

    /// Its size, its price and what it could find, a sentence a line.
    pub fn sentences(&self) -> String {
        let mut lines = Vec::new();
        for refusal in self.tasks.iter().filter_map(|task| task.refusal.as_ref()) {
            lines.push(format!("WOULD BE REFUSED: {refusal}"));
        }
        lines.extend(self.generation.iter().map(GenerationPlan::sentence));
        lines.push(self.size_sentence());
        if let Some(reused) = self.reused {
            lines.push(format!(
                "It would reuse {reused} of them, if the agent and the images are still the same."
            ));
        }
        let with_dockerfile = self.tasks.iter().filter(|task| task.builds);
        let images: BTreeSet<_> = with_dockerfile.map(|task| &task.image).collect();
        if !images.is_empty() {
            let images = counted(images.len(), "image");
            lines.push(format!(
                "The Dockerfiles come to {images}, each built once."
            ));
        }
        if self.tasks.iter().any(|task| task.has_setup) {
            lines.push("Each set-up would run once, with a network, before the trials.".to_owned());
        }
        lines.push(self.cost_sentence());
        lines.extend(self.sensitivity.as_ref().map(Sensitivity::sentence));
        if self.notional {
            lines.push(NOTIONAL_NOTICE.to_owned());
        }
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }

    fn task_table(&self) -> Table {
        let header = [
            "Task",
            "Image",
            "Network: agent, tests",
            "Solution",
            "Your variables",
        ];
        let mut table = vec![table::row(&header)];
        for task in &self.tasks {
            let image = if task.builds {
                "its Dockerfile"
            } else {
                task.image.as_deref().unwrap_or("default")
            };
            let network = task.network.join(", ");
            let solution = if task.has_solution { "yes" } else { "no" };
            let variables = Vec::from_iter(task.variables.iter().cloned()).join(" ");
            table.push(table::row(&[
                &task.task, image, &network, solution, &variables,
            ]));
        }
        table
    }

    fn size_sentence(&self) -> String {
        let size = format!(
            "{} ({}) × {} × {} = {}.",
            counted(self.arms.len(), "arm"),
            self.arms.join(", "),
            counted(self.task_count(), "task"),
            self.rounds,
            counted(self.trials, "trial"),
        );
        match self.shard {
            Some(shard) => format!("Shard {shard} of {size}"),
            None => size,
        }
    }

    fn cost_sentence(&self) -> String {
        if !self.paid {
            return "It would call no paid model.".to_owned();
        }
        let Some(cost) = self.estimate_usd else {
            return "It would call a paid model, whose price is not known.".to_owned();
        };
        format!(
            "Its trials would cost about {}, going by {}.",
            figures::dollars(cost),
            self.estimated_from.as_deref().unwrap_or("the last run")
        )
    }
}
