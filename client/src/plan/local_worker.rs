//! Puts a worker together from what this machine has.

use std::{collections::BTreeMap, env::consts::ARCH};

use skilltrial_domain::{Needs, Problem, RunSpec};
use skilltrial_worker::{
    Endpoint, WorkerConfig,
    sandbox::{Docker, LocalProcess},
};

use crate::{
    Client, Error,
    backends::{Connected, connect},
    plan::{arm_agents::version_of, images::pin_images},
    request::{
        agents::{describe, get_agent, kind_named, own_key},
        options::RunOptions,
        variables,
    },
};

/// The worker of a run in this process.
pub(crate) struct LocalWorker {
    pub worker: WorkerConfig,
    /// Image ids by the names that the user gave.
    pub images: BTreeMap<String, String>,
    pub docker_version: Option<String>,
}

/// Makes the worker that can serve `spec`, and pins the spec's images where it can.
pub(crate) async fn make_local_worker(
    client: &Client,
    spec: &mut RunSpec,
    endpoints: BTreeMap<String, Endpoint>,
    options: &RunOptions,
) -> Result<LocalWorker, Error> {
    let needs = Needs::of(spec);
    let mut wanted = Vec::new();
    for name in needs.agents() {
        let kind = kind_named(name);
        let named = options.program_of(&kind);
        let version = version_of(spec, &kind);
        // A download is left until the quicker checks have passed.
        describe(&kind, named, version.as_deref(), options.sandbox)?;
        wanted.push((kind, named, version));
    }
    let needs_sandboxes = !spec.only_asks() || !wanted.is_empty();
    let Connected { backend, docker } = if needs_sandboxes {
        connect(client, options.sandbox, &options.kubernetes).await?
    } else {
        Connected::to(LocalProcess::new().map_err(anyhow::Error::from)?)
    };
    spec.sandbox = Some(backend.name().to_owned());
    let mut worker = WorkerConfig::new("local", options.concurrency.max(1), backend);
    worker.variables = variables::allowed(&options.limits.allowed_variables, &endpoints)?;
    if let Some((key, _)) = spec.direct_access() {
        worker
            .variables
            .insert(key.to_owned(), own_key(key)?.into());
        client.note(format!("{key} goes into the sandbox, where skills and tasks can read it, and nothing is metered"));
    }
    worker.providers = endpoints;
    worker.grants_network = true;
    for (kind, named, version) in wanted {
        let program = get_agent(client, &kind, named, version.as_deref(), options.sandbox).await?;
        worker.agents.insert(kind.name().to_owned(), program);
    }
    let mut local_worker = LocalWorker {
        worker,
        images: BTreeMap::new(),
        docker_version: None,
    };
    if let Some(docker) = docker {
        local_worker.images = pin_images(client, &docker, spec).await?;
        if needs.agent().is_some() {
            check_architectures(&docker, &local_worker.images).await?;
        }
        local_worker.docker_version = docker.version().map(str::to_owned);
    }
    Ok(local_worker)
}

/// The agent's program is built for this machine, so each image must be too.
async fn check_architectures(
    docker: &Docker,
    images: &BTreeMap<String, String>,
) -> Result<(), Error> {
    for (name, id) in images {
        if let Some(other) = docker.foreign_architecture(id).await? {
            let cause = format!("the image {name} is for {other}, and the agent for {ARCH}");
            return Err(Problem::new(cause, format!("run it on an {other} machine")).into());
        }
    }
    Ok(())
}
