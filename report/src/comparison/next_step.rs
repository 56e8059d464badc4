//! What to buy after an inconclusive run.

use serde::{Deserialize, Serialize};
use skilltrial_domain::{MAX_LOOKS, text::counted};
use skilltrial_stats::{self as stats, TaskPair};

use super::{Look, extent::Extent};
use crate::figures;

/// Past this many trials of each, a verdict says much about a few tasks and little about others.
const MOST_USEFUL_TRIALS: u32 = 30;

/// What would tell most for the money.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purchase {
    /// More trials of the same tasks.
    Trials,
    /// More tasks.
    Tasks,
}

/// Two ways to grow a run to a verdict, if its rates hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NextStep {
    /// The better of the two.
    pub buy: Purchase,
    /// The value for `--trials` that would decide it on the same tasks.
    pub trials: u32,
    /// How many further tasks would decide it with the same `--trials`.
    pub more_tasks: u32,
    /// What the better one would cost, for all of the run's arms.
    pub cost_usd: Option<f64>,
}

impl NextStep {
    /// For a look that `more` further rounds would decide.
    pub(super) fn of(look: &Look, passes: &[TaskPair], more: u32, margin: f64) -> Option<Self> {
        let (planned, needed) = match look.extent {
            Extent::Whole { .. } => {
                let done = look.skill.iter().map(|row| row.trial).max()?.max(1);
                (done, done.saturating_add(more))
            }
            Extent::Rounds {
                round, most_rounds, ..
            } => (most_rounds, (round + more).max(most_rounds + 1)),
        };
        let first = look.skill.first()?;
        // A regraded run can't grow.
        if first.original.is_some() || (first.until_decided.is_some() && needed > MAX_LOOKS) {
            return None;
        }
        let wants_tasks =
            needed > MOST_USEFUL_TRIALS || stats::tasks_disagree(passes, look.level, margin);
        Some(Self {
            buy: if wants_tasks {
                Purchase::Tasks
            } else {
                Purchase::Trials
            },
            trials: needed,
            more_tasks: (passes.len() as u32)
                .saturating_mul(needed - planned)
                .div_ceil(planned),
            cost_usd: None,
        })
    }

    /// `more` is the number of further rounds.
    pub(crate) fn sentence(&self, more: u32) -> String {
        let price = match self.cost_usd {
            Some(cost) if cost > 0.0 => format!(", for about {}", figures::dollars(cost)),
            _ => String::new(),
        };
        let trials = counted(more, "more trial");
        let command = format!("`resume --trials {}`", self.trials);
        match self.buy {
            Purchase::Trials => format!(
                "Add trials: at these pass rates, {trials} of each task would decide it{price}. \
                 {command} adds them."
            ),
            Purchase::Tasks => format!(
                "Add tasks: at these pass rates, {} would decide it{price}. So would {trials} of \
                 each task ({command}), but that verdict would say less about other tasks.",
                counted(self.more_tasks, "more task")
            ),
        }
    }
}
