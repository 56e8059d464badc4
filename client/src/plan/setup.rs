//! The set-up of a request, as far as it is known with no key and no sandbox.

use std::collections::BTreeMap;

use skilltrial_domain::{Problem, Provider, RunSpec, Setup};
use skilltrial_report::Meta;
use skilltrial_worker::Endpoint;

use crate::{
    backends::SandboxKind,
    request::{agents, judge, options::RunOptions, prices::own_prices, provider},
};

/// What a study's runs with these options would run under. `spec` has their models.
///
/// Of the prices and images it has only the user's own, since ours change with each release.
pub fn setup_of(spec: &RunSpec, options: &RunOptions) -> Result<Setup, Problem> {
    let mut setup = Meta::of(spec).setup();
    setup.images = options.image.iter().cloned().collect();
    setup.prices = own_prices(options)?;
    if let Some(cluster) = &options.cluster {
        setup.sandbox = match cluster.sandbox {
            Some(sandbox) => sandbox.name().to_owned(),
            None => format!("whichever {} has", cluster.coordinator.url),
        };
    } else {
        setup.sandbox = options.sandbox.name().to_owned();
        if let Provider::Named(_) = spec.provider {
            let url = provider::of_run(options)?.url(options.base_url.as_deref());
            setup.base_url = Some(public_url(&url)?);
        }
        if let Some(url) = spec
            .judge
            .as_ref()
            .and_then(|chosen| judge::address_of(chosen, options))
        {
            setup.judge_base_url = Some(public_url(&url)?);
        }
    }
    // A program that can't be found is refused later, and only if there is work left for it.
    if let Some(named) = options.agent_bin.as_deref()
        && let Ok(path) = agents::find(&spec.agent.kind, Some(named), SandboxKind::Process)
    {
        setup.agent_hash = Some(agents::pin(&path)?.digest);
    }
    Ok(setup)
}

fn public_url(url: &str) -> Result<String, Problem> {
    Ok(Endpoint::new("", url, BTreeMap::new(), "".into())?.public_url())
}
