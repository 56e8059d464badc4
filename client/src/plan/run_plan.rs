//! A run that is ready to submit, and the workers that it goes to.

use std::{path::Path, sync::OnceLock};

use serde::Serialize;
use skilltrial_bundle::{BlobStore, Scratch, Tree};
use skilltrial_domain::{Needs, Platform, Problem, RunSpec, Skill, Task};
use skilltrial_report::{Gates, Meta};
use skilltrial_worker::{WorkerConfig, guest};

use crate::{
    backends::SandboxKind,
    plan::{
        local_worker::LocalWorker,
        machines::Unfit,
        models::{choose_models, is_paid},
        task_fit::check_graders_can_work,
    },
    request::{
        assets,
        cache::CacheEntry,
        options::{ClusterOptions, RunOptions},
        provider::Keys,
    },
};

/// A run that is ready to submit.
pub(crate) struct RunPlan {
    /// Whether its agent is the generator, and not the tested one.
    pub is_generator: bool,
    pub spec: RunSpec,
    pub gates: Gates,
    pub workers: Workers,
    /// The run's bundles.
    pub bundles: BlobStore,
    /// On a cluster: what the first check ran on.
    pub checked_on: OnceLock<Platform>,
    /// For an unmetered run: all that such a worker offers, since the run may have named no provider.
    pub offered: OnceLock<Platform>,
    /// In a validation: the tasks that could not even be set up. `spec` is without them.
    pub unfit: Unfit,
    _scratch: Scratch,
}

/// Where a run's trials go.
pub(crate) enum Workers {
    Here(Box<LocalWorker>),
    Cluster(ClusterOptions),
}

impl RunPlan {
    /// Holds the run to the workers that passed its checks.
    pub fn keep_to_checked_platform(&mut self, options: &RunOptions) -> Result<(), Problem> {
        let Some(platform) = self.checked_on.get() else {
            return Ok(());
        };
        let mut platform = platform.clone();
        // The usual judge depends on the workers' providers, and no worker may have been there to ask.
        if is_paid(&self.spec) {
            let offered = self.offered.get().unwrap_or(&platform).clone();
            choose_models(&mut self.spec, options, &Keys::OnWorkers(offered.clone()))?;
            check_graders_can_work(&self.spec)?;
            if self.spec.is_unmetered() {
                platform = Needs::of(&self.spec).take_from(&offered).map_err(|lack| {
                    Problem::new(format!("the worker {lack}"), "name another --judge")
                })?;
            }
        }
        self.spec.platform = Some(platform);
        Ok(())
    }

    /// All that is pinned before the first trial.
    pub fn meta(&self) -> Meta {
        let spec = &self.spec;
        let mut meta = Meta::of(&self.spec);
        match &self.workers {
            Workers::Cluster(options) => meta.coordinator = Some(options.coordinator.url.clone()),
            Workers::Here(local_worker) => {
                let offered = local_worker.worker.platform();
                meta.note_platform(
                    spec,
                    &Needs::of(spec).take_from(&offered).unwrap_or(offered),
                );
                meta.docker_version.clone_from(&local_worker.docker_version);
                meta.images.clone_from(&local_worker.images);
                meta.guest_hash = Some(guest::digest());
                meta.concurrency = local_worker.worker.slots;
            }
        }
        meta
    }

    /// The files of one of its skills.
    pub fn files_of(&self, skill: &Skill) -> Result<Tree, Problem> {
        self.bundles
            .tree_or_empty(skill.bundle.as_ref())
            .map_err(|error| Problem::unreadable(self.bundles.folder(), error))
    }

    pub fn own_worker(&self) -> Option<&WorkerConfig> {
        match &self.workers {
            Workers::Here(local_worker) => Some(&local_worker.worker),
            Workers::Cluster(_) => None,
        }
    }

    /// The place of a free check's finding. It has none where images and agents can change unseen.
    pub fn cache_entry(&self, kind: &str, inputs: &impl Serialize) -> CacheEntry {
        match self.own_worker().map(|worker| worker.backend.name()) {
            Some(sandbox) if !SandboxKind::named(sandbox).is_some_and(SandboxKind::is_remote) => {
                CacheEntry::new(kind, &(sandbox, inputs))
            }
            _ => CacheEntry::default(),
        }
    }
}

/// Where a run's bundles gather while it is being read.
pub(crate) struct Draft {
    pub bundles: BlobStore,
    scratch: Scratch,
}

impl Draft {
    pub fn new() -> Result<Self, Problem> {
        let (scratch, bundles) = assets::scratch_store()?;
        Ok(Self { bundles, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Copies from `source` all that `spec` and its images are made of.
    pub fn take_bundles(&self, spec: &RunSpec, source: &BlobStore) -> Result<(), Problem> {
        let of_images = spec.tasks.iter().flat_map(Task::image_inputs);
        let of_images = of_images.filter(|digest| source.has(digest));
        for digest in spec.bundles().into_iter().chain(of_images) {
            let copied = self.bundles.copy_from(source, digest);
            copied.map_err(|error| Problem::unwritable(self.scratch(), error))?;
        }
        Ok(())
    }

    pub fn into_plan(self, spec: RunSpec, workers: Workers) -> RunPlan {
        RunPlan {
            is_generator: false,
            gates: Gates::default(),
            spec,
            workers,
            bundles: self.bundles,
            checked_on: OnceLock::new(),
            offered: OnceLock::new(),
            unfit: Unfit::new(),
            _scratch: self.scratch,
        }
    }
}
