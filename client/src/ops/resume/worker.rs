//! Makes the worker of a local run again.

use std::{collections::BTreeMap, sync::Arc};

use skilltrial_domain::{Change, Field, Problem, RunSpec};
use skilltrial_worker::{Endpoint, WorkerConfig, sandbox::LocalProcess};

use crate::{
    Client, Error,
    backends::SandboxKind,
    ops::resume::{earlier_run::EarlierRun, options::ResumeOptions},
    plan::{
        local_worker::{LocalWorker, make_local_worker},
        models::endpoints_of,
        task_fit::warn_of_network,
    },
    request::options::RunOptions,
    store::trust_record::TrustRecord,
};

/// The worker that the run had, as far as the user's own record or flags confirm it.
pub(super) async fn restore_worker(
    client: &Client,
    earlier: &EarlierRun,
    asked: &ResumeOptions,
) -> Result<LocalWorker, Error> {
    let EarlierRun { meta, spec, .. } = earlier;
    let trust_record = TrustRecord::of(meta);
    let sandbox = SandboxKind::named(&meta.sandbox)
        .filter(|kind| *kind != SandboxKind::Process || trust_record.is_some());
    let sandbox = asked.sandbox.or(sandbox).ok_or_else(|| {
        let cause = "its agent ran with no isolation, and would run on your files";
        Problem::at(
            &earlier.folder.path,
            cause,
            "if you trust the folder, give --sandbox process",
        )
    })?;
    // A folder may be a stranger's, so it never decides which of the user's variables go in.
    if let Some(name) = spec
        .limits
        .allowed_variables
        .difference(&asked.allowed_variables)
        .next()
    {
        let remedy = format!(
            "if you trust the run's tasks with that variable, give --allow-env {name} again"
        );
        return Err(Problem::at(
            &earlier.folder.path,
            format!("its run had your variable {name}"),
            remedy,
        )
        .into());
    }
    let host = spec
        .limits
        .allowed_hosts
        .iter()
        .find(|host| host.is_private());
    let key = spec.direct_access();
    let grant = host
        .map(|host| format!("its agent may reach {host}"))
        .or(key.map(|(key, _)| format!("its agent would get your {key}")));
    if let (None, Some(grant)) = (&trust_record, grant) {
        let remedy =
            "if you trust the folder, repeat the command that started the run, with the same --out";
        return Err(Problem::at(&earlier.folder.path, grant, remedy).into());
    }
    warn_of_network(client, spec);
    let mut options = RunOptions {
        generator_model: spec.customer.as_ref().map(|customer| customer.name.clone()),
        limits: spec.limits.clone(),
        agent: spec.agent.clone(),
        provider: spec.provider.name().map(str::to_owned),
        base_url: asked
            .base_url
            .clone()
            .or(trusted_url(&meta.base_url, &trust_record)),
        judge_base_url: asked
            .judge_base_url
            .clone()
            .or(trusted_url(&meta.judge_base_url, &trust_record)),
        judge: spec.judge.as_ref().map(|judge| judge.name.clone()),
        concurrency: asked.concurrency.unwrap_or(meta.concurrency.min(1024)),
        kubernetes: asked.kubernetes.clone(),
        sandbox,
        ..RunOptions::default()
    };
    name_programs(&mut options, spec, asked, trust_record.unwrap_or_default());
    let endpoints = endpoints_of(spec, &options)?;
    if sandbox.name() != meta.sandbox {
        let change = Change {
            field: Field::Sandbox,
            before: Some(meta.sandbox.clone()),
            after: Some(sandbox.name().to_owned()),
        };
        return Err(change.refusal("run").within(&earlier.folder.path).into());
    }
    make_local_worker(client, &mut spec.clone(), endpoints, &options).await
}

/// Gives `options` the agents' programs that are named now, or else those that the run began with.
fn name_programs(
    options: &mut RunOptions,
    spec: &RunSpec,
    asked: &ResumeOptions,
    record: TrustRecord,
) {
    let named = asked.agent_bin.iter().chain(&asked.other_agent_bins);
    let earlier = record.agent_bin.iter().chain(&record.other_agent_bins);
    let programs: Vec<_> = named.chain(earlier).cloned().collect();
    if spec.has_arm_setups() {
        options.other_agent_bins = programs;
    } else if asked.agent_bin.is_some() {
        options.agent_bin.clone_from(&asked.agent_bin);
    } else {
        options.agent_bin = record.agent_bin;
        options.other_agent_bins = programs;
    }
}

/// A stored address, if it was stored whole and the keys that would go there are the same.
fn trusted_url(stored: &Option<String>, trust_record: &Option<TrustRecord>) -> Option<String> {
    let url = stored.as_ref()?;
    let record = trust_record.as_ref()?;
    let is_trusted =
        record.has_same_keys() && !record.was_of_account(url) && !Endpoint::is_partly_hidden(url);
    is_trusted.then(|| url.clone())
}

/// A worker that takes no job, for reading a local store.
pub(super) fn idle_worker() -> anyhow::Result<LocalWorker> {
    let worker = WorkerConfig::new("local", 0, Arc::new(LocalProcess::new()?));
    Ok(LocalWorker {
        worker,
        images: BTreeMap::new(),
        docker_version: None,
    })
}
