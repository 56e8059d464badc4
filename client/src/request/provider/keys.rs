//! Who holds the providers' keys, and so what a run can count on.

use std::collections::BTreeMap;

use skilltrial_domain::{Platform, Problem};
use skilltrial_worker::Endpoint;

use crate::request::{
    account::OwnAccount,
    credentials::variable,
    known_providers::{ANTHROPIC, KnownProvider, PROVIDERS},
    options::RunOptions,
    remote::Remote,
    secret_names::SUBSCRIPTION_VARIABLE,
};

/// Who holds the providers' keys.
pub(crate) enum Keys {
    /// This process.
    Here,
    /// This process, for a plan: a key that is missing is taken to come in time.
    Promised,
    /// A cluster's workers, as far as they are known. A run names a provider, and never its address.
    OnWorkers(Platform),
}

impl Keys {
    pub async fn of_workers(options: &RunOptions, coordinator: &Remote) -> Result<Self, Problem> {
        refuse_addresses(
            options
                .base_url
                .as_ref()
                .or(options.judge_base_url.as_ref()),
        )?;
        let mut all = Platform::default();
        // The first worker with a provider speaks for it.
        for worker in coordinator.status(None).await?.workers.into_iter().rev() {
            let platform = worker.offer.platform;
            if platform.providers.contains_key(ANTHROPIC) {
                all.subscription = platform.subscription;
            }
            all.providers.extend(platform.providers);
        }
        Ok(Self::OnWorkers(all))
    }

    /// Where the provider is. `flag` is an address that the user gave for it.
    pub fn url(&self, provider: &KnownProvider, flag: Option<&str>) -> String {
        match self {
            Self::OnWorkers(platform) => platform
                .providers
                .get(provider.name)
                .cloned()
                .unwrap_or(provider.usual_url()),
            _ => provider.url(flag),
        }
    }

    /// Whether there is an API key or an account for it.
    pub fn has(&self, provider: &KnownProvider) -> bool {
        match self {
            Self::OnWorkers(platform) => {
                platform.providers.contains_key(provider.name)
                    && !(provider.is_anthropic() && platform.subscription)
            }
            _ => provider.can_pay(),
        }
    }

    /// Whether Anthropic can be reached only with a subscription's token.
    pub fn has_only_subscription(&self) -> bool {
        match self {
            Self::OnWorkers(platform) => platform.subscription,
            _ => {
                variable(SUBSCRIPTION_VARIABLE).is_some()
                    && !KnownProvider::named(ANTHROPIC).is_some_and(KnownProvider::can_pay)
            }
        }
    }

    /// The account of the user's own agent, if that pays for the provider's requests in this run.
    pub fn own_account(&self, provider: &KnownProvider, flag: Option<&str>) -> Option<OwnAccount> {
        match self {
            Self::OnWorkers(_) => None,
            _ => provider.own_account_at(&provider.url(flag)).ok()?,
        }
    }

    /// The endpoint for a worker in this process, if it is to have one. A subscription's token is
    /// only for Claude Code asking for a Claude model, which `takes_subscription` says.
    pub fn endpoint(
        &self,
        provider: &KnownProvider,
        url: &str,
        takes_subscription: bool,
        missing: impl FnOnce() -> Problem,
    ) -> Result<Option<Endpoint>, Problem> {
        let has_wrong_kind =
            provider.is_anthropic() && self.has_only_subscription() && !takes_subscription;
        let endpoint = match self {
            Self::Here => provider.endpoint(url, takes_subscription)?,
            Self::OnWorkers(_) if has_wrong_kind => None,
            _ => return Ok(None),
        };
        endpoint.map(Some).ok_or_else(|| match missing() {
            Problem { cause, remedy, .. } if has_wrong_kind => Problem::new(
                format!(
                    "{cause}, and {SUBSCRIPTION_VARIABLE} serves only Claude Code on a Claude model"
                ),
                remedy,
            ),
            problem => problem,
        })
    }
}

/// Each provider that this process is set up for, for a worker to offer. `base_url` is Anthropic's.
pub(crate) fn offered(base_url: Option<&str>) -> Result<BTreeMap<String, Endpoint>, Problem> {
    let mut endpoints = BTreeMap::new();
    for provider in PROVIDERS {
        let flag = if provider.is_anthropic() {
            base_url
        } else {
            None
        };
        let is_placed = flag.is_some() || provider.url_variable().is_some();
        // Every worker would offer it otherwise.
        if !provider.needs_key() && !is_placed && provider.key().is_none() {
            continue;
        }
        if !is_placed && let Err(problem) = provider.own_account() {
            tracing::warn!("{} is not offered: {problem}", provider.name);
            continue;
        }
        match provider.endpoint(&provider.url(flag), true)? {
            Some(endpoint) => {
                endpoints.insert(provider.name.to_owned(), endpoint);
            }
            None if flag.is_some() => return Err(no_key(provider)),
            None => {}
        }
    }
    Ok(endpoints)
}
pub(crate) fn refuse_addresses(address: Option<&String>) -> Result<(), Problem> {
    if address.is_some() {
        return Err(Problem::new(
            "a run on a cluster cannot choose where the workers' keys go",
            "leave out --base-url and --judge-base-url, and give the address to `skilltrial worker`",
        ));
    }
    Ok(())
}

pub(super) fn no_key(provider: &KnownProvider) -> Problem {
    let key = provider.key_variable();
    let remedy = format!(
        "export {key} or run `skilltrial login {key}`, or try the skill for free with `skilltrial rehearse`"
    );
    Problem::new(format!("{key} is not set"), remedy)
}
