//! Chooses who answers the agent's model calls.

mod endpoint;
mod keys;

use std::path::Path;

use skilltrial_domain::{
    AgentKind, AgentSpec, Problem, Protocol, Provider, Reply, Rule, Script, folder_probe,
};
use skilltrial_formats::read_script;
use skilltrial_llm::anthropic::{is_alias, is_claude};
use skilltrial_worker::Endpoint;

use crate::request::{
    known_providers::{KnownProvider, PROVIDERS},
    options::RunOptions,
    provider::keys::no_key,
};

pub(crate) use keys::{Keys, offered, refuse_addresses};

/// The scripted model, if `--provider` names it.
pub(crate) fn scripted(options: &RunOptions) -> Result<Option<Provider>, Problem> {
    let Some(file) = script_file(options) else {
        return Ok(None);
    };
    if options.base_url.is_some() {
        return Err(Problem::new(
            "the scripted model has no address",
            "leave out --base-url",
        ));
    }
    Ok(Some(Provider::Scripted(match file {
        "" => idle_script(&options.agent.kind),
        file => read_script(Path::new(file))?,
    })))
}

fn script_file(options: &RunOptions) -> Option<&str> {
    let named = options.provider.as_deref()?;
    let (name, file) = named.split_once(':').unwrap_or((named, ""));
    name.eq_ignore_ascii_case("scripted").then_some(file)
}

/// OpenCode names a model `PROVIDER/MODEL`. Beside `--provider`, another prefix is the model's own.
fn split_model(options: &RunOptions) -> Option<(&str, &str)> {
    let (prefix, model) = options.agent.model.as_deref()?.split_once('/')?;
    let agrees = options
        .provider
        .as_deref()
        .is_none_or(|name| KnownProvider::named(name) == KnownProvider::named(prefix));
    (options.agent.kind == AgentKind::OpenCode && agrees).then_some((prefix, model))
}

/// `--model`, as its provider knows it.
pub(crate) fn tested_model(options: &RunOptions) -> Option<&str> {
    split_model(options)
        .map(|(_, model)| model)
        .or(options.agent.model.as_deref())
        .or_else(|| options.agent.kind.acp()?.model.as_deref())
}

/// Gives the agent the models that the account which pays for it has.
pub(crate) fn pin_models(agent: &mut AgentSpec, options: &RunOptions, keys: &Keys) {
    if let Ok(provider) = of_run(options)
        && let Some(own) = keys.own_account(provider, options.base_url.as_deref())
    {
        own.pin_models(provider, agent);
    }
}

/// Who pays for the agent's requests, if it is a local run and they cost anything.
pub(crate) fn payer(options: &RunOptions) -> Result<Option<String>, Problem> {
    if options.cluster.is_some() {
        return Ok(None);
    }
    let (_, Some(endpoint)) = choose(options, &Keys::Here)? else {
        return Ok(None);
    };
    of_run(options)?
        .payer(endpoint.base_url(), endpoint.is_subscription())
        .map(Some)
}

/// The provider that `--model` and `--base-url` belong to, were the run not scripted.
pub(crate) fn of_run(options: &RunOptions) -> Result<&'static KnownProvider, Problem> {
    let usual = options.agent.kind.descriptor().usual_provider;
    let name = match options.provider.as_deref() {
        Some(_) if script_file(options).is_some() => usual,
        Some(named) => named,
        None => split_model(options).map_or(usual, |(prefix, _)| prefix),
    };
    if ["bedrock", "vertex", "foundry", "azure"].contains(&&*name.to_lowercase()) {
        return Err(Problem::new(
            format!("{name} is an account, and is not chosen with --provider"),
            "leave that out, and set it up as for Claude Code or Codex; docs/guides/accounts.md shows how",
        ));
    }
    KnownProvider::named(name).ok_or_else(|| {
        let remedy = format!(
            "use --provider with scripted[:FILE], {}; --base-url reaches any other endpoint that \
             speaks as one of them does",
            KnownProvider::names()
        );
        Problem::new(format!("there is no provider `{name}`"), remedy)
    })
}

impl RunOptions {
    /// These options with an arm's agent and `--provider`. An address never gets another's key.
    pub(crate) fn of_arm(&self, agent: &AgentSpec, provider: Option<&str>) -> Self {
        let mut options = Self {
            agent: agent.clone(),
            provider: provider.map(str::to_owned),
            ..self.clone()
        };
        if script_file(&options).is_some() || of_run(&options).ok() != of_run(self).ok() {
            options.base_url = None;
        }
        options
    }
}

/// The first protocol of the agent's that is spoken.
pub(crate) fn protocol_of(
    agent: &AgentKind,
    is_spoken: impl Fn(Protocol) -> bool,
) -> Option<Protocol> {
    agent
        .protocols()
        .iter()
        .copied()
        .find(|protocol| is_spoken(*protocol))
}

/// The provider that the run names, and the endpoint that the worker serves it from.
pub(crate) fn choose(
    options: &RunOptions,
    keys: &Keys,
) -> Result<(Provider, Option<Endpoint>), Problem> {
    let agent = &options.agent.kind;
    if *agent == AgentKind::Absent {
        return Ok((Provider::None, None));
    }
    if options.agent.direct_access().is_some() {
        let provider = of_run(options)?;
        // The results would name a provider that was never asked.
        let is_anthropics = *agent == AgentKind::ClaudeCode
            && provider.is_anthropic()
            && script_file(options).is_none();
        if options.base_url.is_some() || (options.provider.is_some() && !is_anthropics) {
            let cause = format!("{} would go straight to its own service", agent.name());
            return Err(Problem::new(cause, "leave out --provider and --base-url"));
        }
        return Ok((Provider::None, None));
    }
    if let Some(scripted) = scripted(options)? {
        return Ok((scripted, None));
    }
    let provider = of_run(options)?;
    // A command may well need no model. If it calls one, the run stops and says what is missing.
    let may_do_without = matches!(agent, AgentKind::Command(_))
        && options.provider.is_none()
        && options.base_url.is_none()
        && !keys.has(provider);
    if may_do_without || agent.needs_no_model() {
        return Ok((Provider::None, None));
    }
    let url = keys.url(provider, options.base_url.as_deref());
    check_fit(options, provider, &url)?;
    let takes_subscription =
        *agent == AgentKind::ClaudeCode && tested_model(options).is_none_or(is_claude);
    let endpoint = keys.endpoint(provider, &url, takes_subscription, || no_key(provider))?;
    Ok((Provider::Named(provider.name.to_owned()), endpoint))
}

/// Refuses an agent and a provider that could not work together.
fn check_fit(options: &RunOptions, provider: &KnownProvider, url: &str) -> Result<(), Problem> {
    let agent = &options.agent.kind;
    let name = provider.name;
    if !share_a_protocol(agent, provider, url) {
        let fitting = PROVIDERS
            .iter()
            .filter(|other| share_a_protocol(agent, other, &other.usual_url()));
        let place = if url == provider.usual_url() {
            ""
        } else {
            " at that address"
        };
        return Err(Problem::new(
            format!(
                "{} and {name}{place} have no protocol in common",
                agent.name()
            ),
            format!(
                "use --agent builtin, or a provider that this agent can ask: {}",
                Vec::from_iter(fitting.map(|other| other.name)).join(", ")
            ),
        ));
    }
    let has_model = tested_model(options).is_some_and(|model| !is_alias(model));
    let knows_models = name == agent.descriptor().usual_provider && agent.acp().is_none();
    if !knows_models && !has_model && !matches!(agent, AgentKind::Command(_)) {
        let remedy = format!("give --model with the id of a model that {name} serves");
        return Err(Problem::new(
            format!("the provider {name} needs a model"),
            remedy,
        ));
    }
    Ok(())
}

fn share_a_protocol(agent: &AgentKind, provider: &KnownProvider, url: &str) -> bool {
    let bases = provider.bases(url);
    protocol_of(agent, |protocol| bases.contains_key(&protocol)).is_some()
}

/// A model that changes nothing. Where it can, it runs one command, so that tool hooks fire.
pub(crate) fn idle_script(agent: &AgentKind) -> Script {
    let command = match agent {
        AgentKind::Acp(_) => folder_probe(),
        _ => "true".to_owned(),
    };
    let run = Reply {
        run: Some(command),
        ..Reply::default()
    };
    let say = Reply {
        say: Some("The scripted model changed nothing.".to_owned()),
        ..Reply::default()
    };
    let replies = if matches!(agent, AgentKind::Command(_)) {
        vec![say]
    } else {
        vec![run, say]
    };
    Script {
        version: 1,
        rules: vec![Rule {
            replies,
            ..Rule::default()
        }],
    }
}
