//! Chooses who answers the agent's model calls, and what they charge.

mod keys;
mod known;

use std::path::Path;

pub(crate) use keys::{Keys, offered};
pub(crate) use known::{Known, PROVIDERS};
use skilltrial_domain::{AgentKind, PriceTable, Problem, Protocol, Provider, Reply, Rule, Script};
use skilltrial_formats::{read_prices, read_script};
pub(crate) use skilltrial_llm::anthropic::is_alias;
use skilltrial_llm::anthropic::is_claude;
use skilltrial_worker::Endpoint;

use crate::request::{
    cache::config_folder,
    options::RunOptions,
    remote::{CLIENT_TOKEN, WORKER_TOKEN},
};

pub(crate) const ANTHROPIC: &str = "anthropic";
pub(crate) const ANTHROPIC_URL: &str = "https://api.anthropic.com";
pub(crate) const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
pub(crate) const SUBSCRIPTION_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const CODEX_KEY: &str = "CODEX_API_KEY";

/// A shorter key is a placeholder, such as a local server's, and may be any word.
const SHORTEST_KEY: usize = 16;

/// The keys of every source, which no skill or task may carry into a sandbox.
pub(crate) fn keys() -> Vec<String> {
    let keys = crate::request::credentials::every_key()
        .into_iter()
        .map(|(_, key)| key);
    keys.filter(|key| key.len() >= SHORTEST_KEY).collect()
}

pub(crate) const OWN_SECRETS: [&str; 6] = [
    ANTHROPIC_KEY,
    "ANTHROPIC_AUTH_TOKEN",
    SUBSCRIPTION_TOKEN,
    CODEX_KEY,
    CLIENT_TOKEN,
    WORKER_TOKEN,
];

pub(crate) fn secret_variables() -> impl Iterator<Item = String> {
    // These are not among our own, since a worker must be able to hand each to its agent.
    let services = AgentKind::programs().filter_map(|kind| kind.descriptor().own_service);
    let of_agents = services
        .filter(|service| service.is_only_way)
        .map(|service| service.key_variable);
    let names = OWN_SECRETS.into_iter().chain(of_agents).map(str::to_owned);
    names.chain(crate::request::judge::key_variables())
}

pub(crate) fn refuse_addresses(address: Option<&String>) -> Result<(), Problem> {
    address.map_or(Ok(()), |_| {
        Err(Problem::new(
            "a run on a cluster cannot choose where the workers' keys go",
            "leave out --base-url and --judge-base-url, and give the address to `skilltrial worker`",
        ))
    })
}

fn no_key(provider: &Known) -> Problem {
    let key = provider.key_variable();
    let remedy = format!(
        "export {key} or run `skilltrial login {key}`, or try the skill for free with `skilltrial rehearse`"
    );
    Problem::new(format!("{key} is not set"), remedy)
}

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
        .is_none_or(|it| Known::named(it) == Known::named(prefix));
    (options.agent.kind == AgentKind::OpenCode && agrees).then_some((prefix, model))
}

/// `--model`, as its provider knows it.
pub(crate) fn tested_model(options: &RunOptions) -> Option<&str> {
    split_model(options)
        .map(|(_, model)| model)
        .or(options.agent.model.as_deref())
}

/// The provider that `--model` and `--base-url` belong to, were the run not scripted.
pub(crate) fn of_run(options: &RunOptions) -> Result<&'static Known, Problem> {
    let named = options
        .provider
        .as_deref()
        .filter(|_| script_file(options).is_none());
    let prefix = split_model(options)
        .map(|(prefix, _)| prefix)
        .filter(|_| options.provider.is_none());
    let name = named
        .or(prefix)
        .unwrap_or(options.agent.kind.descriptor().usual_provider);
    Known::named(name).ok_or_else(|| {
        let remedy = format!(
            "use --provider with scripted[:FILE], {}; --base-url reaches any other endpoint that \
             speaks as one of them does",
            Known::names()
        );
        Problem::new(format!("there is no provider `{name}`"), remedy)
    })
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
fn check_fit(options: &RunOptions, provider: &Known, url: &str) -> Result<(), Problem> {
    let agent = &options.agent.kind;
    let name = provider.name;
    let fits = |bases: std::collections::BTreeMap<_, _>| {
        protocol_of(agent, |protocol| bases.contains_key(&protocol)).is_some()
    };
    if !fits(provider.bases(url)) {
        let fitting = PROVIDERS
            .iter()
            .filter(|it| fits(it.bases(&it.usual_url())));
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
                Vec::from_iter(fitting.map(|it| it.name)).join(", ")
            ),
        ));
    }
    let has_model = tested_model(options).is_some_and(|model| !is_alias(model));
    if name != agent.descriptor().usual_provider
        && !has_model
        && !matches!(agent, AgentKind::Command(_))
    {
        let remedy = format!("give --model with the id of a model that {name} serves");
        return Err(Problem::new(
            format!("the provider {name} needs a model"),
            remedy,
        ));
    }
    Ok(())
}

/// A model that changes nothing. Where it can, it runs one command, so that tool hooks fire.
pub(crate) fn idle_script(agent: &AgentKind) -> Script {
    let run = Reply {
        run: Some("true".to_owned()),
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

/// The built-in prices, with the user's own laid over them.
pub(crate) fn prices(options: &RunOptions) -> Result<PriceTable, Problem> {
    let own = own_prices(options)?.0;
    let mut table = skilltrial_llm::list_prices();
    // The list price of `MODEL:us` says nothing of a model whose price the user has replaced.
    table.0.retain(|name, _| {
        name.split_once(':')
            .is_none_or(|(model, _)| !own.contains_key(model))
    });
    table.0.extend(own);
    Ok(table)
}

/// The user's configured prices, and then the run's.
pub(crate) fn own_prices(options: &RunOptions) -> Result<PriceTable, Problem> {
    let configured = config_folder()
        .map(|folder| folder.join("prices.yaml"))
        .filter(|path| path.exists());
    let mut table = PriceTable::default();
    for path in configured.iter().chain(&options.prices) {
        table.0.extend(read_prices(path)?.0);
    }
    Ok(table)
}
