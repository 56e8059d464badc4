//! Chooses the models of a run, and finds their endpoints.

use std::collections::BTreeMap;

use skilltrial_domain::{Problem, Provider, Purpose, Question, RunSpec, Task};
use skilltrial_llm::default_models;
use skilltrial_worker::Endpoint;

use crate::{
    plan::default_cap,
    request::{
        judge,
        options::RunOptions,
        provider::{self, Keys},
        setups::in_arm,
    },
};

/// Which of a run's models are to be chosen.
struct ModelRoles {
    agent: bool,
    judge: bool,
    customer: bool,
}

/// Gives `spec` the models that its purpose calls for, and returns their endpoints by provider.
pub(crate) fn choose_models(
    spec: &mut RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let roles = ModelRoles {
        agent: matches!(spec.purpose, Purpose::Measure | Purpose::Rehearse),
        judge: !matches!(spec.purpose, Purpose::Rehearse | Purpose::Validate),
        customer: spec.purpose == Purpose::Measure
            && spec.agents().any(|agent| !agent.kind.needs_no_model())
            && spec.tasks.iter().any(Task::has_customer),
    };
    let endpoints = fill(roles, spec, options, keys)?;
    pin_models(spec, options, keys);
    let has_paid_judge = spec.other_models().any(|other| is_named(&other.provider));
    let is_metered = (is_paid(spec) || has_paid_judge) && !spec.is_unmetered();
    let wants_cap = is_metered && spec.max_spend.is_none() && !options.uncapped;
    spec.default_cap = wants_cap.then(|| default_cap::of(spec));
    Ok(endpoints)
}

fn pin_models(spec: &mut RunSpec, options: &RunOptions, keys: &Keys) {
    if is_named(&spec.provider) {
        let of_baseline = options.of_arm(&spec.agent, spec.provider.name());
        provider::pin_models(&mut spec.agent, &of_baseline, keys);
    }
    for setup in spec.arms.iter_mut().filter_map(|arm| arm.setup.as_mut()) {
        if is_named(&setup.provider) {
            let of_arm = options.of_arm(&setup.agent, setup.provider.name());
            provider::pin_models(&mut setup.agent, &of_arm, keys);
        }
    }
}

/// The endpoints of a stored run's models, which `options` names again. A script is in the spec.
pub(crate) fn endpoints_of(
    spec: &RunSpec,
    options: &RunOptions,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let roles = ModelRoles {
        agent: spec.purpose == Purpose::Measure && spec.agents_providers().any(is_named),
        judge: spec
            .judge
            .as_ref()
            .is_some_and(|judge| is_named(&judge.provider)),
        customer: spec
            .customer
            .as_ref()
            .is_some_and(|customer| is_named(&customer.provider)),
    };
    fill(roles, &mut spec.clone(), options, &Keys::Here)
}

fn is_named(provider: &Provider) -> bool {
    matches!(provider, Provider::Named(_))
}

fn fill(
    roles: ModelRoles,
    spec: &mut RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let mut endpoints = BTreeMap::new();
    if roles.agent && spec.has_arm_setups() {
        endpoints = endpoints_of_arms(spec, options, keys)?;
        spec.provider = spec.provider_of(&spec.arms[0]).clone();
    } else if roles.agent {
        let (provider, endpoint) = provider::choose(options, keys)?;
        add_endpoint(&mut endpoints, &provider, endpoint);
        spec.provider = provider;
    }
    spec.judge = None;
    if roles.judge {
        let chosen = if matches!(spec.questions.first(), Some(Question::Fairness(_))) {
            Some(judge::auditor(options, keys)?)
        } else {
            judge::choose(
                &with_judge_of_arms(spec, options, keys)?,
                wants_usual_judge(spec),
                keys,
            )?
        };
        if let Some((judge, endpoint)) = chosen {
            add_endpoint(&mut endpoints, &judge.provider, endpoint);
            spec.judge = Some(judge);
        }
    }
    spec.customer = None;
    if roles.customer {
        let (customer, endpoint) = judge::choose_generator(
            options,
            "customer",
            judge::CUSTOMER_PROVIDER,
            &spec.provider,
            keys,
        )?;
        add_endpoint(&mut endpoints, &customer.provider, endpoint);
        spec.customer = Some(customer);
    }
    Ok(endpoints)
}

fn endpoints_of_arms(
    spec: &RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let mut endpoints = BTreeMap::new();
    let mut is_address_used = false;
    for arm in spec
        .arms
        .iter()
        .filter(|arm| is_named(spec.provider_of(arm)))
    {
        let of_arm = options.of_arm(spec.agent_of(arm), spec.provider_of(arm).name());
        is_address_used |= of_arm.base_url.is_some();
        let (provider, endpoint) =
            provider::choose(&of_arm, keys).map_err(|problem| in_arm(&arm.id, problem))?;
        add_endpoint(&mut endpoints, &provider, endpoint);
    }
    if options.base_url.is_some() && !is_address_used {
        let cause = format!(
            "--base-url is the address of {}, which no arm uses",
            provider::of_run(options)?.name
        );
        let remedy = "give each provider its address in its own variable, such as OPENAI_BASE_URL";
        return Err(Problem::new(cause, remedy));
    }
    Ok(endpoints)
}

/// One judge grades every arm. Unless it is named, it is the usual one of the first paid arm.
fn with_judge_of_arms(
    spec: &RunSpec,
    options: &RunOptions,
    keys: &Keys,
) -> Result<RunOptions, Problem> {
    let mut options = options.clone();
    let paid = spec
        .arms
        .iter()
        .find(|arm| arm.setup.is_some() && is_named(spec.provider_of(arm)));
    if let Some(arm) = paid
        && judge::named(&options).is_none()
        && wants_usual_judge(spec)
    {
        let of_arm = options.of_arm(spec.agent_of(arm), spec.provider_of(arm).name());
        let usual = judge::usual_model(&of_arm, keys, &default_models().judge)?;
        options.judge = Some(usual.unwrap_or("none".to_owned()));
    }
    Ok(options)
}

fn add_endpoint(
    endpoints: &mut BTreeMap<String, Endpoint>,
    provider: &Provider,
    endpoint: Option<Endpoint>,
) {
    if let Some((name, endpoint)) = provider.name().zip(endpoint) {
        endpoints.insert(name.to_owned(), endpoint);
    }
}

/// Whether its agent asks a real model.
pub(crate) fn is_paid(spec: &RunSpec) -> bool {
    spec.purpose == Purpose::Measure
        && (spec.agents_providers().any(is_named) || spec.is_unmetered())
}

/// A free run stays free, and a trigger set's final messages are not worth reading.
fn wants_usual_judge(spec: &RunSpec) -> bool {
    is_paid(spec)
        && spec
            .tasks
            .iter()
            .any(|task| task.should_trigger().is_none())
}
