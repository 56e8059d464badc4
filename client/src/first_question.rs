//! Asks each of a run's models one small question, so that a wrong name, key or protocol costs no more.

use std::collections::BTreeSet;

use skilltrial_domain::{AgentKind, Fault, FaultKind, Problem, Protocol, Provider, Usd};
use skilltrial_worker::{Endpoint, probe};

use crate::{Client, Error, provider::protocol_of, setup::RunPlan};

/// What a refusal mentions when it is our question that the model dislikes, and not the run.
const OUR_OWN_FIELDS: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "stream",
];

/// What a client has asked so far.
#[derive(Default)]
pub(crate) struct Questions {
    /// Addresses, and their models.
    answered: BTreeSet<(String, String)>,
    /// The cost that no run has on its bill yet.
    unbilled: Usd,
}

struct ModelRole<'a> {
    role: &'static str,
    flag: &'static str,
    provider: &'a Provider,
    model: &'a str,
    /// `None` for the worker's own requests, which find their protocol.
    protocol: Option<Protocol>,
}

impl Client {
    /// `agents_models` are those that the agent asked for in its rehearsal.
    pub(crate) async fn ask_models(
        &self,
        setup: &RunPlan,
        agents_models: &BTreeSet<String>,
    ) -> Result<(), Error> {
        // A cluster's keys are on its workers.
        let Some(worker) = setup.own_worker() else {
            return Ok(());
        };
        let spec = &setup.spec;
        let endpoint_of = |provider: &Provider| worker.providers.get(provider.name()?);
        let mut seats = Vec::new();
        if !matches!(spec.agent.kind, AgentKind::Command(_)) {
            let protocol = endpoint_of(&spec.provider)
                .and_then(|endpoint| only_protocol(&spec.agent.kind, endpoint));
            for model in agents_models {
                let model = without_options(model, spec.agent.model.as_deref());
                seats.push(ModelRole {
                    role: "agent",
                    flag: "--model",
                    provider: &spec.provider,
                    model,
                    protocol,
                });
            }
        }
        for (role, flag, asked) in [
            ("judge", "--judge", &spec.judge),
            ("customer", "--generator-model", &spec.customer),
        ] {
            // Claude Code resolves such a model's name itself.
            if let Some(asked) = asked.as_ref().filter(|asked| !asked.through_cli) {
                seats.push(ModelRole {
                    role,
                    flag,
                    provider: &asked.provider,
                    model: &asked.model,
                    protocol: None,
                });
            }
        }
        for seat in seats {
            let Some(endpoint) = endpoint_of(seat.provider) else {
                continue;
            };
            let key = (endpoint.base_url().to_owned(), seat.model.to_owned());
            if self.questions.lock().await.answered.contains(&key) {
                continue;
            }
            let asking = probe(endpoint, seat.protocol, seat.model, &spec.prices);
            match self
                .interrupted
                .run_until_cancelled(asking)
                .await
                .ok_or(Error::Interrupted)?
            {
                Ok(usage) => {
                    // The model that served it may not be the one that was asked for.
                    if usage.unpriced && spec.max_spend.or(spec.limits.budget).is_some() {
                        for served in usage.models.keys() {
                            spec.prices.require(served)?;
                        }
                    }
                    let mut questions = self.questions.lock().await;
                    questions.unbilled += usage.priced;
                    questions.answered.insert(key);
                }
                Err(fault) if will_last(&fault) => {
                    let ModelRole {
                        role, model, flag, ..
                    } = seat;
                    let cause = format!(
                        "the {role}'s model, `{model}`, did not answer a first question: {fault}"
                    );
                    let remedy = format!(
                        "check {flag}, the provider's address and its key; no trial was run"
                    );
                    return Err(Problem::new(cause, remedy).into());
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// What the questions have cost since this was last called.
    pub(crate) async fn take_cost_of_questions(&self) -> Usd {
        std::mem::take(&mut self.questions.lock().await.unbilled)
    }
}

/// The one protocol that such an agent speaks, if it has only one.
fn only_protocol(kind: &AgentKind, endpoint: &Endpoint) -> Option<Protocol> {
    if kind.protocols().len() > 1 {
        return None;
    }
    protocol_of(kind, |protocol| endpoint.speaks(protocol))
}

/// A colon may also be part of the name that the user gave, as in `qwen3:8b`.
fn without_options<'a>(model: &'a str, given: Option<&str>) -> &'a str {
    let colons = given.unwrap_or_default().matches(':').count();
    model
        .match_indices(':')
        .nth(colons)
        .map_or(model, |(at, _)| &model[..at])
}

/// Whether the trials would meet it too. An outage or a rate limit is theirs to wait out.
fn will_last(fault: &Fault) -> bool {
    match fault.kind {
        FaultKind::Refused => true,
        FaultKind::Rejected => !OUR_OWN_FIELDS
            .iter()
            .any(|field| fault.message.contains(field)),
        _ => false,
    }
}
