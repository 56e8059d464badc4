//! The set-up of a request, as far as it is known with no key and no sandbox.

use std::{collections::BTreeMap, path::PathBuf};

use skilltrial_domain::{Digest, Needs, Problem, Provider, RunSpec, Setup};
use skilltrial_report::Meta;
use skilltrial_worker::Endpoint;

use crate::{
    backends::SandboxKind,
    request::{agents, judge, options::RunOptions, prices::own_prices, provider},
};

/// The hashes of agents' programs, so that each is read once. One may be hundreds of megabytes.
#[derive(Default)]
pub struct ProgramHashes(BTreeMap<PathBuf, Digest>);

impl ProgramHashes {
    fn of(&mut self, path: PathBuf) -> Result<Digest, Problem> {
        if let Some(digest) = self.0.get(&path) {
            return Ok(digest.clone());
        }
        let digest = agents::pin(&path)?.digest;
        self.0.insert(path, digest.clone());
        Ok(digest)
    }
}

/// Where a provider is, whether a flag, a variable or the default says so.
#[derive(Clone)]
pub struct ProviderAddress {
    /// The whole address.
    pub url: String,
    /// As results show it.
    pub public_url: String,
    /// Whether it is the provider's own.
    pub is_usual: bool,
}

/// Where a worker in this process would send the agent's model calls, if it sends them anywhere.
pub fn provider_address(
    spec: &RunSpec,
    options: &RunOptions,
) -> Result<Option<ProviderAddress>, Problem> {
    if options.cluster.is_some() || !matches!(spec.provider, Provider::Named(_)) {
        return Ok(None);
    }
    let provider = provider::of_run(options)?;
    let url = provider.url(options.base_url.as_deref());
    Ok(Some(ProviderAddress {
        public_url: Endpoint::public_url_of(&url)?,
        is_usual: url == provider.usual_url(),
        url,
    }))
}

/// What a study's runs with these options would run under. `spec` has their models.
///
/// Of the prices and images it has only the user's own, since ours change with each release.
pub fn setup_of(
    spec: &RunSpec,
    options: &RunOptions,
    hashes: &mut ProgramHashes,
) -> Result<Setup, Problem> {
    let mut setup = Meta::of(spec).setup();
    setup.images = options.image.iter().cloned().collect();
    if let Some(script) = &options.setup {
        setup.images.insert(format!("with --setup {script}"));
    }
    setup.prices = own_prices(options)?;
    setup.base_url = provider_address(spec, options)?.map(|address| address.public_url);
    if let Some(cluster) = &options.cluster {
        setup.sandbox = match cluster.sandbox {
            Some(sandbox) => sandbox.name().to_owned(),
            None => format!("whichever {} has", cluster.coordinator.url),
        };
    } else {
        setup.sandbox = options.sandbox.name().to_owned();
        if let Some(url) = spec
            .judge
            .as_ref()
            .and_then(|chosen| judge::address_of(chosen, options))
        {
            setup.judge_base_url = Some(Endpoint::public_url_of(&url)?);
        }
    }
    if let Some(path) = program_of(spec, options) {
        setup.agent_hash = Some(hashes.of(path)?);
    }
    Ok(setup)
}

/// The agent's program, unless it is a download or the workers' own.
///
/// One that can't be found is refused later, and only if there is work left for it.
fn program_of(spec: &RunSpec, options: &RunOptions) -> Option<PathBuf> {
    let kind = &spec.agent.kind;
    if let Some(named) = options.program_of(kind) {
        return agents::find(kind, Some(named), SandboxKind::Process).ok();
    }
    if options.cluster.is_some() || spec.agent.version.is_some() {
        return None;
    }
    agents::find(kind, None, options.sandbox).ok()
}

/// By name, each worker of the cluster that could take such a run now, with the set-up that the
/// run would have there. `agent_hash` is that of the program that the options name.
///
/// A coordinator that is away has none, since a finished study is read again without it.
pub async fn setups_on_workers(
    spec: &RunSpec,
    options: &RunOptions,
    agent_hash: Option<Digest>,
) -> Vec<(String, Setup)> {
    let Some(cluster) = &options.cluster else {
        return Vec::new();
    };
    let spec = RunSpec {
        sandbox: cluster.sandbox.map(|kind| kind.name().to_owned()),
        agent_hash,
        ..spec.clone()
    };
    let needs = Needs::of(&spec);
    let status = cluster.coordinator.status(None).await.unwrap_or_default();
    let mut setups = Vec::new();
    for worker in status.workers {
        if worker.offer.unavailable.is_none()
            && let Ok(mut platform) = needs.take_from(&worker.offer.platform)
        {
            // A run of a pinned release goes only to the workers that have it.
            if spec.agent.version.is_some() {
                platform.agents.clear();
            }
            let mut meta = Meta::of(&spec);
            meta.note_platform(&spec, &platform);
            setups.push((worker.name, meta.setup()));
        }
    }
    setups
}
