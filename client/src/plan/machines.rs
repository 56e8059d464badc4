//! Gets the images of tasks that have their own machine, and makes them reachable for a cluster.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Environment, Problem, Purpose, RunSpec, Task};
use skilltrial_worker::sandbox::Docker;

use crate::{
    Client, Error,
    image_names::is_own_image,
    plan::{
        builder::{build_image, built_name, pull_image, push_image},
        images::get_image,
    },
    request::options::RunOptions,
};

/// Why each task that can't be run can't, by its id.
pub(crate) type Unfit = BTreeMap<String, String>;

struct ImageBuilder<'a> {
    client: &'a Client,
    docker: Docker,
    bundles: &'a BlobStore,
    /// Whether trials run on other engines than this one.
    is_remote: bool,
    push_to: Option<&'a str>,
    /// The names that images have been given in that repository, by id.
    pushed: BTreeMap<String, String>,
    /// A build that has failed is not tried again for the next task that shares it.
    failed: BTreeMap<String, String>,
}

/// Gives each such task its image and that image's defaults. In a validation, a task whose
/// image fails is only returned; otherwise it is the error.
pub(crate) async fn prepare_machines(
    client: &Client,
    spec: &mut RunSpec,
    bundles: &BlobStore,
    options: &RunOptions,
) -> Result<Unfit, Error> {
    let is_remote = options.is_remote();
    let push_to = if is_remote {
        options.push_to.as_deref()
    } else {
        None
    };
    let has_unread_image = spec
        .tasks
        .iter()
        .flat_map(Task::machines)
        .any(|(_, machine)| machine.defaults.is_none());
    let may_push = push_to.is_some() && spec.tasks.iter().any(|task| task.image.is_some());
    if !has_unread_image && !may_push {
        return Ok(Unfit::new());
    }
    if is_remote
        && push_to.is_none()
        && let Some(task) = spec.tasks.iter().find(|task| needs_build(task))
    {
        return Err(Problem::new(
            format!(
                "task `{}` has a Dockerfile, and the cluster could not get its image",
                task.id
            ),
            "name a repository that the cluster can pull from, as in --push-to \
             registry.example.com/tasks",
        )
        .into());
    }
    let docker = Docker::connect().await?;
    let mut builder = ImageBuilder {
        client,
        docker,
        bundles,
        is_remote,
        push_to,
        pushed: BTreeMap::new(),
        failed: BTreeMap::new(),
    };
    let mut unfit = Unfit::new();
    let count = spec.tasks.len();
    for (index, task) in spec.tasks.iter_mut().enumerate() {
        let label = format!("{} ({} of {count})", task.id, index + 1);
        let prepared = client
            .interrupted
            .run_until_cancelled(builder.prepare(task, &label))
            .await;
        let Err(error) = prepared.ok_or(Error::Interrupted)? else {
            continue;
        };
        if spec.purpose != Purpose::Validate {
            let remedy = "fix the task's image, or leave the task out with --tasks";
            return Err(Problem::new(
                format!("task `{}` has no image: {error:#}", task.id),
                remedy,
            )
            .into());
        }
        unfit.insert(task.id.clone(), format!("{error:#}"));
    }
    Ok(unfit)
}

impl ImageBuilder<'_> {
    async fn prepare(&mut self, task: &mut Task, label: &str) -> anyhow::Result<()> {
        // An image that needs no looking at is left for the workers to pull, unless it is only here.
        let is_seen = task
            .environment
            .as_ref()
            .is_none_or(|machine| machine.defaults.is_some());
        if self.push_to.is_some()
            && is_seen
            && let Some(name) = &mut task.image
        {
            let id = if is_own_image(name) {
                Some(get_image(self.client, &self.docker, name).await?)
            } else {
                self.docker.image_id(name).await?
            };
            if let Some(id) = id {
                *name = self.name_for_workers(name, &id).await?;
            }
        }
        for (image, machine) in task
            .machines_mut()
            .filter(|(_, machine)| machine.defaults.is_none())
        {
            let name = image
                .clone()
                .or(machine.build.as_ref().map(built_name))
                .context("it names none")?;
            if let Some(failure) = self.failed.get(&name) {
                bail!("{failure}");
            }
            let got = self.get(&name, machine, label).await;
            let id = got.inspect_err(|error| {
                self.failed.insert(name.clone(), format!("{error:#}"));
            })?;
            machine.defaults = Some(self.docker.describe(&id).await?.0);
            *image = Some(if self.is_remote {
                self.name_for_workers(&name, &id).await?
            } else {
                name
            });
        }
        Ok(())
    }

    /// The image's id.
    async fn get(&self, name: &str, machine: &Environment, label: &str) -> anyhow::Result<String> {
        if let Some(id) = self.docker.image_id(name).await? {
            return Ok(id);
        }
        match machine
            .build
            .as_ref()
            .filter(|build| built_name(build) == name)
        {
            Some(build) => {
                self.client
                    .note(format!("building the image of {label}, once"));
                let context = self.bundles.tree(&build.context)?;
                let built = build_image(self.client, &self.docker, build, context).await;
                built.context("its Dockerfile cannot be built")?;
            }
            None => {
                self.client
                    .note(format!("pulling the image of {label}, once"));
                pull_image(self.client, name)
                    .await
                    .with_context(|| format!("{name} cannot be pulled"))?;
            }
        }
        self.docker
            .image_id(name)
            .await?
            .context("the Docker engine did not keep the image")
    }

    /// A name that gives other engines this very image, where there is one.
    async fn name_for_workers(&mut self, name: &str, id: &str) -> anyhow::Result<String> {
        let (_, published) = self.docker.describe(id).await?;
        if let Some(own) = published
            .into_iter()
            .find(|other| is_in_same_repository(name, other))
        {
            return Ok(own);
        }
        let Some(repository) = self.push_to else {
            return Ok(name.to_owned());
        };
        if !self.pushed.contains_key(id) {
            let pushed = push_image(self.client, &self.docker, id, repository).await;
            self.pushed.insert(
                id.to_owned(),
                pushed.with_context(|| format!("it cannot be pushed to {repository}"))?,
            );
        }
        Ok(self.pushed[id].clone())
    }
}

fn needs_build(task: &Task) -> bool {
    task.machines().any(|(image, _)| image.is_none())
}

/// `by_digest` is `REPOSITORY@DIGEST`.
fn is_in_same_repository(name: &str, by_digest: &str) -> bool {
    let repository = by_digest.split('@').next().unwrap_or_default();
    name.strip_prefix(repository)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']))
}
