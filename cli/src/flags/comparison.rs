//! The flags that say which arms are compared, and what the result must be.

use clap::Args;
use skilltrial_client::{Gates, RunOptions, StoredRun};
use skilltrial_domain::Problem;
use skilltrial_report::Summary;

use crate::flags::{
    run::Flags,
    values::{margin, number_in, whole_percentage},
};

#[derive(Args)]
#[command(next_help_heading = "Arms")]
pub struct ArmArgs {
    /// Add an arm, which is a set-up to compare. The keys are agent, provider, model, effort,
    /// skills, mcp, prompt, deny-tools and without
    #[arg(long, value_name = "NAME:KEY=VALUE,…")]
    arm: Vec<String>,
    /// Run every arm with each of these values of an --arm key, as in effort=low,high
    #[arg(long, value_name = "KEY=A,B")]
    vary: Vec<String>,
    /// Add an arm of neutral text, as long as the skill's and installed in the same way
    #[arg(long)]
    placebo: bool,
}

impl Flags for ArmArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.arms.clone_from(&self.arm);
        options.variations.clone_from(&self.vary);
        options.placebo = self.placebo;
        // With arms, a lone --agent-bin may be any arm's agent.
        if !self.arm.is_empty() || !self.vary.is_empty() {
            options.other_agent_bins.extend(options.agent_bin.take());
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Verdict")]
pub struct VerdictArgs {
    /// The arm that the others are compared with [default: `none`, or the baseline that the run
    /// already had]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// A change in pass rate of up to this many points is too small to matter [default: 5]
    #[arg(long, value_name = "POINTS", value_parser = margin)]
    margin: Option<f64>,
    #[command(flatten)]
    pub gates: GateArgs,
}

impl VerdictArgs {
    /// The figures of a finished run, as these flags ask for them.
    pub fn summary_of(&self, run: &StoredRun) -> Result<Summary, Problem> {
        match &self.baseline {
            Some(baseline) => run.summary_against(baseline.trim(), self.margin),
            None => Ok(run.summary(self.margin)),
        }
    }
}

impl Flags for VerdictArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.baseline.clone_from(&self.baseline);
        options.margin = self.margin.unwrap_or(options.margin);
        self.gates.apply(options);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Gates")]
pub struct GateArgs {
    /// Exit with 1 if an arm's verdict is that it hurts
    #[arg(long)]
    fail_on_regression: bool,
    /// Exit with 1 if an arm's pass rate is below this
    #[arg(long, value_name = "PERCENT", value_parser = pass_rate)]
    min_pass_rate: Option<f64>,
    /// Exit with 1 if an arm costs more than this multiple of the baseline's cost
    #[arg(long, value_name = "X", value_parser = cost_ratio)]
    max_cost_ratio: Option<f64>,
    /// Exit with 1 if no trial of some task passes, or if an arm always fails a task that the
    /// baseline always passes
    #[arg(long)]
    fail_on_broken_task: bool,
}

impl GateArgs {
    pub fn gates(&self) -> Gates {
        let mut gates = Gates::default();
        gates.fail_on_regression = self.fail_on_regression;
        gates.min_pass_rate = self.min_pass_rate;
        gates.max_cost_ratio = self.max_cost_ratio;
        gates.fail_on_broken_task = self.fail_on_broken_task;
        gates
    }
}

impl Flags for GateArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.gates = self.gates();
    }
}

fn pass_rate(text: &str) -> Result<f64, String> {
    whole_percentage(text, 0.0)
}

fn cost_ratio(text: &str) -> Result<f64, String> {
    number_in(text.trim().trim_end_matches(['x', 'X', '×']), 0.001, 1000.0)
}
