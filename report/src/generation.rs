//! What it costs to write tasks for a skill, beforehand and afterwards.

use std::fmt;

use serde::{Deserialize, Serialize};
use skilltrial_domain::{Progress, Usd, text::counted};

use crate::{figures, notice::PARTLY_SCRIPTED};

/// The spend on writing tasks. It is in no other figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct GenerationCost {
    /// All that was metered, whenever that was.
    pub spent_usd: f64,
    /// The part that counts toward the cap: none for a suite that was finished earlier.
    pub counted_usd: f64,
    /// Whether more was spent, on a model with no price or around the gateway.
    pub partial: bool,
    /// Whether any of it is the scripted model's.
    pub scripted: bool,
    /// Whether any of it is a real model's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub real: bool,
    /// Whether any of it is a subscription's.
    pub notional: bool,
}

impl From<&Progress> for GenerationCost {
    fn from(progress: &Progress) -> Self {
        Self {
            spent_usd: progress.spent.dollars(),
            counted_usd: progress.spent.dollars(),
            partial: progress.unpriced || progress.unmetered,
            scripted: progress.scripted,
            real: progress.real,
            notional: progress.notional,
        }
    }
}

impl std::iter::Sum for GenerationCost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            spent_usd: add_dollars(sum.spent_usd, cost.spent_usd),
            counted_usd: add_dollars(sum.counted_usd, cost.counted_usd),
            partial: sum.partial || cost.partial,
            scripted: sum.scripted || cost.scripted,
            real: sum.real || cost.real,
            notional: sum.notional || cost.notional,
        })
    }
}

/// Adds in [`Usd`], so that no rounding error builds up.
fn add_dollars(a: f64, b: f64) -> f64 {
    (Usd::from_dollars(a) + Usd::from_dollars(b)).dollars()
}

impl fmt::Display for GenerationCost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&figures::dollars(self.spent_usd))?;
        if self.scripted && !self.real {
            formatter.write_str(" of scripted spend")?;
        } else if self.notional {
            formatter.write_str(" of notional spend")?;
        }
        if self.scripted && self.real {
            formatter.write_str(PARTLY_SCRIPTED)?;
        }
        if self.partial {
            formatter.write_str(", plus an unknown amount")?;
        }
        Ok(())
    }
}

impl GenerationCost {
    /// The same, for a command that found the tasks finished.
    #[must_use]
    pub fn paid_earlier(self) -> Self {
        Self {
            counted_usd: 0.0,
            ..self
        }
    }

    /// What it leaves of a cap.
    pub fn left_of(self, cap: Usd) -> Usd {
        cap - Usd::from_dollars(self.counted_usd)
    }

    pub(crate) fn note(self) -> String {
        let when = if self.counted_usd < self.spent_usd {
            ", some or all of it earlier"
        } else {
            ""
        };
        format!(
            "Generating tasks cost {self}{when}. That cost is not included in any other figure."
        )
    }
}

/// A suite that is yet to be written.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GenerationPlan {
    /// The skill, or the repository whose history it comes from.
    pub source: String,
    /// The most tasks that it will have.
    pub tasks: u32,
    /// The agent and model that write it.
    pub generator: String,
    /// Whether that costs money.
    pub paid: bool,
    /// The sessions of an agent if every task is kept at once, and if each needs every rewrite.
    pub sessions: [u32; 2],
    /// What those would cost if they are of the assumed size. Unset: the model has no known price.
    pub estimate_usd: Option<[f64; 2]>,
}

impl GenerationPlan {
    /// For a terminal.
    pub fn sentence(&self) -> String {
        let Self {
            source,
            generator,
            sessions: [least, most],
            ..
        } = self;
        let tasks = counted(self.tasks, "task");
        if *most == 0 {
            return format!("Making {tasks} of {source} needs no model, and is free.");
        }
        let cost = if !self.paid {
            "The scripted model is free.".to_owned()
        } else if let Some([low, high]) = self.estimate_usd {
            format!(
                "That is very roughly {} to {}, from assumed sizes; --max-run-usd caps it.",
                figures::dollars(low),
                figures::dollars(high)
            )
        } else {
            "Its price is not known; set the model's price with --prices FILE.".to_owned()
        };
        format!(
            "Generating {tasks} for {source} with {generator} takes {least} to {most} agent sessions. {cost}"
        )
    }
}
