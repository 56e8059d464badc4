//! Reads `--judge` and `--generator-model`, and finds their keys.

use std::path::Path;

use skilltrial_domain::{AgentKind, Judge, Problem, Provider, text::nearest};
use skilltrial_formats::read_script;
use skilltrial_llm::{
    anthropic::{is_alias, is_claude},
    default_models,
};
use skilltrial_worker::Endpoint;

use crate::request::{
    known_providers::{ANTHROPIC, KnownProvider},
    options::RunOptions,
    provider::{self, Keys},
};

/// The judge's provider in a local run's spec. It may be another endpoint than the agent's.
pub(crate) const PROVIDER: &str = "judge";

/// Likewise, the provider of the model that plays customers.
pub(crate) const CUSTOMER_PROVIDER: &str = "customer";

/// A cheap model that the provider is known to serve at its usual address.
pub(crate) fn small_model(provider: &str) -> Option<&'static str> {
    match provider {
        ANTHROPIC => Some(&default_models().judge),
        "openai" => Some(&default_models().small_openai),
        "gemini" => Some(&default_models().small_gemini),
        _ => None,
    }
}

/// The model for a role that the user left open, as `--judge` would name it. `claude` is the one
/// of Anthropic's that suits the role.
pub(crate) fn usual_model(
    options: &RunOptions,
    keys: &Keys,
    claude: &str,
) -> Result<Option<String>, Problem> {
    let own = provider::of_run(options)?;
    // What serves an agent around the gateway can't be asked through it.
    let is_metered = options.agent.direct_access().is_none();
    let account = keys.own_account(own, options.base_url.as_deref());
    if is_metered && let Some(account) = &account {
        let pinned = account.pin_for(claude).filter(|model| !is_alias(model));
        let is_tested = provider::tested_model(options).is_some_and(|model| !is_alias(model));
        // A cloud has Anthropic's models, though an account there may not have them all.
        let in_cloud = (account.access.cloud.is_some() && !is_tested).then_some(claude);
        if let Some(model) = pinned.or(in_cloud) {
            return Ok(Some(format!("{}:{model}", own.name)));
        }
    }
    // Another's endpoint is known to serve only the tested model.
    if let Some(model) = provider::tested_model(options)
        && is_metered
        && !is_alias(model)
        && !(own.is_anthropic() && has_usual_url(options, keys, own))
    {
        return Ok(Some(flag_value(options, keys, own, model)));
    }
    let others = [ANTHROPIC, "openai"]
        .into_iter()
        .filter_map(KnownProvider::named);
    for provider in [own].into_iter().chain(others) {
        // With no key for the run's own provider, the error should name that one.
        let has_key = keys.has(provider)
            || (is_metered && (goes_through_cli(options, keys, provider) || provider == own));
        if !has_key || !has_usual_url(options, keys, provider) {
            continue;
        }
        let model = if provider.is_anthropic() {
            Some(claude)
        } else {
            small_model(provider.name)
        };
        if let Some(model) = model {
            return Ok(Some(flag_value(options, keys, provider, model)));
        }
    }
    Ok(None)
}

/// The provider's model, as `--judge` would name it.
fn flag_value(options: &RunOptions, keys: &Keys, provider: &KnownProvider, model: &str) -> String {
    if goes_through_cli(options, keys, provider) && is_claude(model) {
        format!("claude:{model}")
    } else {
        format!("{}:{model}", provider.name)
    }
}

/// Whether the provider is reached with a subscription, and so through Claude Code.
fn goes_through_cli(options: &RunOptions, keys: &Keys, provider: &KnownProvider) -> bool {
    // A sandbox has one agent's program, so Claude Code can't be asked beside another.
    let kind = &options.agent.kind;
    let can_ask_cli = *kind == AgentKind::ClaudeCode || !kind.is_program();
    provider.is_anthropic() && keys.has_only_subscription() && can_ask_cli
}

fn has_usual_url(options: &RunOptions, keys: &Keys, provider: &KnownProvider) -> bool {
    keys.url(provider, address_flag(options, provider)) == provider.usual_url()
}

/// Where a worker in this process would ask that judge. A scripted one has no address.
pub(crate) fn address_of(judge: &Judge, options: &RunOptions) -> Option<String> {
    let name = if judge.through_cli {
        ANTHROPIC
    } else {
        judge.name.split_once(':')?.0
    };
    let known = KnownProvider::named(name)?;
    Some(
        known.url(
            options
                .judge_base_url
                .as_deref()
                .or(address_flag(options, known)),
        ),
    )
}

/// `--base-url`, if it is this provider's.
fn address_flag<'a>(options: &'a RunOptions, provider: &KnownProvider) -> Option<&'a str> {
    if provider::of_run(options).is_ok_and(|own| own == provider) {
        options.base_url.as_deref()
    } else {
        None
    }
}

/// A model, and the endpoint that a worker in this process serves it from.
pub(crate) type Chosen = (Judge, Option<Endpoint>);

/// `--judge`, unless it leaves the choice open.
pub(crate) fn named(options: &RunOptions) -> Option<&str> {
    let name = options.judge.as_deref()?.trim();
    (!name.eq_ignore_ascii_case("auto")).then_some(name)
}

/// The judge, or `None` for keywords. `is_paid` says that the agent's model is.
pub(crate) fn choose(
    options: &RunOptions,
    is_paid: bool,
    keys: &Keys,
) -> Result<Option<Chosen>, Problem> {
    let name = match named(options) {
        Some(name) if name.eq_ignore_ascii_case("none") => return Ok(None),
        Some(name) => name.to_owned(),
        // A free run stays free.
        None if !is_paid => return Ok(None),
        None => match usual_model(options, keys, &default_models().judge)? {
            Some(name) => name,
            None => return Ok(None),
        },
    };
    if let Some(meant) = nearest(&name, ["none", "auto"].into_iter()) {
        return Err(Problem::new(
            format!("there is no judge `{name}`"),
            format!("did you mean `{meant}`?"),
        ));
    }
    let role = ModelRole {
        name: "judge",
        flag: "--judge",
        keyless_value: "none",
        provider: PROVIDER,
        base_url: options.judge_base_url.clone(),
    };
    resolve(&name, role, options, keys).map(Some)
}

/// The model that plays `role`, in a run whose agent has `provider`.
///
/// `provider_name` is what a local run's spec calls the model's own provider.
pub(crate) fn choose_generator(
    options: &RunOptions,
    role: &str,
    provider_name: &str,
    provider: &Provider,
    keys: &Keys,
) -> Result<Chosen, Problem> {
    let name = match (&options.generator_model, provider) {
        (Some(name), _) => name.trim().to_owned(),
        (None, Provider::Scripted(_)) => {
            let scripted = Judge {
                name: "scripted".to_owned(),
                model: default_models().generator.clone(),
                provider: provider.clone(),
                through_cli: false,
            };
            return Ok((scripted, None));
        }
        (None, _) => usual_model(options, keys, &default_models().generator)?.ok_or_else(|| {
            let cause = format!("the {role} needs a model, and the provider's are not known");
            Problem::new(cause, "name one with --generator-model PROVIDER:MODEL")
        })?,
    };
    let role = ModelRole {
        name: role,
        flag: "--generator-model",
        keyless_value: "scripted:FILE",
        provider: provider_name,
        base_url: None,
    };
    resolve(&name, role, options, keys)
}

/// What a model is wanted for.
struct ModelRole<'a> {
    name: &'a str,
    flag: &'a str,
    /// A value of that flag that needs no key.
    keyless_value: &'a str,
    /// Its provider's name in a local run's spec.
    provider: &'a str,
    base_url: Option<String>,
}

fn resolve(
    name: &str,
    role: ModelRole,
    options: &RunOptions,
    keys: &Keys,
) -> Result<Chosen, Problem> {
    let ModelRole {
        name: role,
        flag,
        keyless_value,
        provider,
        base_url,
    } = role;
    let (family, model) = name.split_once(':').unwrap_or(("claude", name));
    let family = family.to_lowercase();
    if model.is_empty() || name.eq_ignore_ascii_case("scripted") {
        return Err(Problem::new(
            format!("the {role} `{name}` is incomplete"),
            "give PROVIDER:MODEL or scripted:FILE",
        ));
    }
    let mut judge = Judge {
        provider: Provider::Named(provider.to_owned()),
        model: model.to_owned(),
        through_cli: family == "claude",
        name: name.to_owned(),
    };
    if family == "scripted" {
        judge.provider = Provider::Scripted(read_script(Path::new(model))?);
        judge.model = default_models().judge.clone();
        return Ok((judge, None));
    }
    let provider_name = if judge.through_cli {
        ANTHROPIC
    } else {
        &family
    };
    let known = KnownProvider::named(provider_name).ok_or_else(|| {
        let remedy = format!("use claude, scripted, {}", KnownProvider::names());
        Problem::new(format!("there is no {role} provider `{family}`"), remedy)
    })?;
    if let Keys::OnWorkers(_) = keys {
        judge.provider = Provider::Named(known.name.to_owned());
    }
    let url = keys.url(known, base_url.as_deref().or(address_flag(options, known)));
    let endpoint = keys.endpoint(known, &url, judge.through_cli && is_claude(model), || {
        let remedy =
            format!("export it, or choose another {flag}; `{flag} {keyless_value}` needs no key");
        Problem::new(
            format!("the {role} `{name}` needs {}", known.key_variable()),
            remedy,
        )
    })?;
    Ok((judge, endpoint))
}

/// `--generator-model`, or else a `--judge` that is named, or else one of the provider's.
pub(crate) fn auditor(options: &RunOptions, keys: &Keys) -> Result<Chosen, Problem> {
    if options.generator_model.is_none()
        && let Some(chosen) = choose(options, false, keys)?
    {
        return Ok(chosen);
    }
    let provider = provider::scripted(options)?.unwrap_or_default();
    choose_generator(options, "auditor", PROVIDER, &provider, keys)
}
