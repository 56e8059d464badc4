//! Where a run stands, and why it ended.

use serde::{Deserialize, Serialize};

use crate::{Platform, Usd, Waiting};

/// Where a run stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// When it was submitted, in milliseconds since 1970.
    pub started_ms: Option<u64>,
    /// When it last ended, likewise.
    pub ended_ms: Option<u64>,
    /// Trials in the run, or 0 if the run is too damaged to tell.
    pub total: u64,
    /// Trials with a result.
    pub finished: u64,
    /// Trials that a worker holds.
    pub running: u64,
    /// Everything metered so far, in billionths of a dollar, with retried and unfinished attempts.
    pub spent: Usd,
    /// Whether `spent` leaves out a model with no price.
    pub unpriced: bool,
    /// Whether `spent` leaves out the agent, which goes around the gateway.
    pub unmetered: bool,
    /// Attempts whose worker was lost, so that `spent` has only what they last reported.
    pub lost: u64,
    /// Whether any of the spend is the scripted model's.
    pub scripted: bool,
    /// Whether any of it is a real model's.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub real: bool,
    /// Whether any of it is a subscription's, which is not billed by the token.
    pub notional: bool,
    /// The most that the run may spend.
    pub cap: Option<Usd>,
    /// What its trials run on, once the first has started.
    pub platform: Option<Platform>,
    /// How often its faults were taken back to be tried again, which renumbers its results.
    pub revision: u32,
    /// Set while no connected worker can serve it.
    pub waiting: Option<Waiting>,
    /// Set while no trial is started, because the provider wants a rest.
    pub pause: Option<Pause>,
    /// The provider's error, while a running trial is waiting for it to pass.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub outage: Option<String>,
    /// Why the run ended, once it has.
    pub ending: Option<Ending>,
}

/// A wait that a provider has asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Its whole length.
    pub seconds: u64,
    /// Its cause.
    pub reason: String,
}

/// How much of its run's budget an attempt may spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grant {
    /// The run has no cap.
    #[default]
    Unlimited,
    /// This much in all, until the next heartbeat brings more.
    UpTo(Usd),
    /// The run's budget is spent.
    NoMore,
}

/// What becomes of a run's cap when the run is resumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CapChange {
    /// It stays as it was.
    #[default]
    Keep,
    /// This is the new cap on all that the run spends.
    Set(Usd),
    /// The run goes on with no cap.
    Lift,
}

impl CapChange {
    /// The cap that follows `cap`.
    pub fn apply(self, cap: Option<Usd>) -> Option<Usd> {
        match self {
            Self::Keep => cap,
            Self::Set(new) => Some(new),
            Self::Lift => None,
        }
    }
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Ending {
    /// Every trial has a result.
    Complete,
    /// A client stopped it.
    Cancelled,
    /// Its budget is spent.
    BudgetSpent,
    /// A fault that every further trial would meet too.
    Aborted(String),
}
