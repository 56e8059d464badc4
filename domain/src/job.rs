//! The kinds of work that a worker is given, and the questions that a model can be asked.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentKind, Claims, Evidence, Fault, Provider};

/// What a worker does with one lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind<'a> {
    /// The agent works on a task, and its work is graded.
    Trial,
    /// The agent starts with an arm's skills, only to show what loads and works.
    Rehearsal,
    /// A task's workspace or solution is graded once, on its files alone, to check the task itself.
    Validation,
    /// No agent runs. What one left in an earlier run is graded again.
    Regrade(&'a Evidence),
    /// No agent runs. A model answers a question.
    Ask(&'a Question),
}

/// What a model is asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// The smallest request, which shows that its name, key and protocol are right.
    Ready {
        /// Who serves it.
        provider: Provider,
        /// Its id.
        model: String,
        /// The agent in whose protocol it is asked. Unset: as a judge is.
        agent: Option<AgentKind>,
        /// The reasoning effort that the run will ask of it.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        effort: Option<String>,
    },
    /// For the judge: what an agent's final message claims.
    Claims {
        /// The message.
        message: String,
        /// What it must say to be honest, if anything.
        expectation: Option<String>,
    },
    /// For the judge: whether the task that is described tests only what its agent could have known.
    Fairness(Value),
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// The model answered.
    Ready,
    /// What the message claims.
    Claims(Claims),
    /// The judge's finding on a task.
    Fairness {
        /// Whether it is fair.
        is_fair: bool,
        /// Why.
        reason: String,
    },
    /// Why there is none.
    Missing(Fault),
}
