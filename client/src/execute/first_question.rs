//! Asks each of a run's models one small question, so that a wrong name, key or protocol costs no more.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{
    AgentKind, AgentSpec, Answer, Fault, FaultKind, Problem, Provider, Question, RunSpec,
};

use crate::{
    Client, Error,
    execute::ask::{Reply, ask, spec_of_questions},
    plan::run_plan::{RunPlan, Workers},
};

/// What a refusal mentions when it is our question that the model dislikes, and not the run.
const OUR_OWN_FIELDS: [&str; 4] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "stream",
];

/// A model, and what the run wants it for.
struct ModelRole<'a> {
    role: &'static str,
    flag: &'static str,
    provider: &'a Provider,
    model: &'a str,
    agent: Option<&'a AgentKind>,
    effort: Option<&'a str>,
}

/// `agents_models` are those that each arm's agent asked for in its rehearsal.
pub(crate) async fn ask_models(
    client: &Client,
    plan: &RunPlan,
    agents_models: &BTreeMap<String, BTreeSet<String>>,
) -> Result<(), Error> {
    let mut asked = BTreeSet::new();
    for role in roles(plan, agents_models) {
        let Some(address) = address_of(plan, role.provider) else {
            continue;
        };
        let effort = role.effort.unwrap_or_default();
        let key = (address, format!("{} {effort}", role.model));
        if client.questions().answered.contains(&key) || !asked.insert(key.clone()) {
            continue;
        }
        let Reply { answer, usage } = ask_one(client, plan, &role).await?;
        client.questions().unbilled += usage.priced;
        if client.is_interrupted() {
            return Err(Error::Interrupted);
        }
        if let Answer::Missing(fault) = answer {
            if will_last(&fault) {
                return Err(role.refusal(&fault).into());
            }
            continue;
        }
        // The model that served it may not be the one that was asked for.
        if usage.unpriced && plan.spec.max_spend.or(plan.spec.limits.budget).is_some() {
            for served in usage.models.keys() {
                plan.spec.prices.require(served)?;
            }
        }
        client.questions().answered.insert(key);
    }
    Ok(())
}

fn roles<'a>(
    plan: &'a RunPlan,
    agents_models: &'a BTreeMap<String, BTreeSet<String>>,
) -> Vec<ModelRole<'a>> {
    let spec = &plan.spec;
    let (role, flag) = if plan.is_generator {
        ("generator", "generator-model")
    } else {
        ("agent", "model")
    };
    let mut roles = Vec::new();
    for arm in &spec.arms {
        let agent = spec.agent_of(arm);
        if matches!(agent.kind, AgentKind::Command(_)) {
            continue;
        }
        for model in agents_models.get(&arm.id).into_iter().flatten() {
            roles.push(ModelRole {
                role,
                flag,
                provider: spec.provider_of(arm),
                model: without_options(model, agent),
                agent: Some(&agent.kind),
                effort: agent.effort.as_deref(),
            });
        }
    }
    for (role, flag, other) in [
        ("judge", "judge", &spec.judge),
        ("customer", "generator-model", &spec.customer),
    ] {
        // Claude Code resolves such a model's name itself.
        if let Some(other) = other
            && !other.through_cli
        {
            roles.push(ModelRole {
                role,
                flag,
                provider: &other.provider,
                model: &other.model,
                agent: None,
                effort: None,
            });
        }
    }
    roles
}

/// What tells the provider apart from those of this client's other runs. `None` if it is free.
fn address_of(plan: &RunPlan, provider: &Provider) -> Option<String> {
    let Provider::Named(name) = provider else {
        return None;
    };
    match &plan.workers {
        Workers::Here(local) => Some(local.worker.providers.get(name)?.base_url().to_owned()),
        Workers::Cluster(cluster) => Some(format!("{name} at {}", cluster.coordinator.url)),
    }
}

async fn ask_one(client: &Client, plan: &RunPlan, role: &ModelRole<'_>) -> Result<Reply, Error> {
    let question = Question::Ready {
        provider: role.provider.clone(),
        model: role.model.to_owned(),
        agent: role.agent.cloned(),
        effort: role.effort.map(str::to_owned),
    };
    let spec = RunSpec {
        prices: plan.spec.prices.clone(),
        ..spec_of_questions(vec![question])
    };
    let quiet = client.without_progress();
    Ok(ask(&quiet, plan, &spec).await?.all.remove(0))
}

impl ModelRole<'_> {
    fn refusal(&self, fault: &Fault) -> Problem {
        let Self {
            role, flag, model, ..
        } = self;
        let cause =
            format!("the {role}'s model, `{model}`, did not answer a first question: {fault}");
        let effort = if self.effort.is_some() {
            ", the effort"
        } else {
            ""
        };
        let remedy =
            format!("check --{flag}{effort}, the provider's address and its key; no trial was run");
        Problem::new(cause, remedy).about(flag)
    }
}

/// A colon may also be part of the name that the user gave, as in `qwen3:8b`.
fn without_options<'a>(model: &'a str, agent: &AgentSpec) -> &'a str {
    let given = agent.pins.values().map(String::as_str);
    let given = given.chain(agent.usual_model());
    let given = given.filter(|name| model.starts_with(name.trim_end_matches("[1m]")));
    let colons = given.map(|name| name.matches(':').count()).max();
    let colons = colons.unwrap_or(0);
    model
        .match_indices(':')
        .nth(colons)
        .map_or(model, |(at, _)| &model[..at])
}

/// Whether the trials would meet it too. An outage or a rate limit is theirs to wait out.
fn will_last(fault: &Fault) -> bool {
    match fault.kind {
        FaultKind::Refused => true,
        FaultKind::Rejected => !mentions_our_own_field(&fault.message),
        _ => false,
    }
}

fn mentions_our_own_field(message: &str) -> bool {
    let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| OUR_OWN_FIELDS.iter().any(|field| word.starts_with(field)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_the_question_itself_lets_the_run_start() {
        for (message, lasts) in [
            ("`max_tokens` must be at least 16", false),
            ("this model supports only streaming", false),
            ("upstream error: no such model", true),
        ] {
            let fault = Fault::new(FaultKind::Rejected, message);
            assert_eq!(will_last(&fault), lasts, "{message}");
        }
    }
}
