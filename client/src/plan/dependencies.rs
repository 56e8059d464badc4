//! Gives each task an image that has its dependencies: its Dockerfile, then `--setup`, then the
//! agents that files describe, then its own `setup`, and then what the skills declare.
//!
//! Each step makes an image that is named by all that went into it, and so runs only once.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    Build, Caveat, CaveatCode, Digest, Limits, Problem, Purpose, RunSpec, SETUP_REPOSITORY, Task,
    portable_image_name,
    text::{clip, listed, one_line},
};
use skilltrial_formats::Packages;
use skilltrial_worker::{
    image_setup::{ImageSetup, PackageAccess, output_of},
    sandbox::Docker,
};

use crate::{
    Client, Error,
    image_names::default_image,
    plan::{
        builder::{build_image, built_name, push_image},
        dockerfile::adapt,
        images::get_image,
        machines::Unfit,
        skill_packages::{install_script, packages_by_task},
        unfit_evals::UnfitEvals,
    },
    request::{options::RunOptions, package_access::package_access},
};

/// Raised when a set-up is run in another way, so that no image outlives that.
const VERSION: u32 = 1;

const PUSH_TO: &str =
    "name a repository that the cluster can pull from, as in --push-to registry.example.com/tasks";

/// An image that the engine has.
struct Image {
    name: String,
    id: String,
}

enum Failure {
    /// No task can run.
    OfRun(Error),
    OfTask(anyhow::Error),
}

struct Installer<'a> {
    client: &'a Client,
    docker: Docker,
    bundles: &'a BlobStore,
    options: &'a RunOptions,
    /// The script that installs each agent, by its name.
    agents: BTreeMap<String, String>,
    limits: Limits,
    run_image: String,
    access: PackageAccess,
    /// A step that has failed is not tried again for the next task that shares it.
    failed: BTreeMap<String, String>,
    /// The names that images have been given for a cluster, by id.
    pushed: BTreeMap<String, String>,
    /// Why the skills' packages are missing from some image.
    package_failure: Option<String>,
}

/// In a validation, a task whose own set-up fails is only returned; otherwise it is the error.
pub(crate) async fn install_dependencies(
    client: &Client,
    spec: &mut RunSpec,
    bundles: &BlobStore,
    options: &RunOptions,
) -> Result<Unfit, Error> {
    let packages = packages_to_install(client, spec, bundles, options)?;
    let agents = agents_to_install(spec, options);
    let has_shared_steps = options.setup.is_some() || !agents.is_empty();
    let mut due = Vec::new();
    for (task, packages) in spec.tasks.iter_mut().zip(packages) {
        if has_own_steps(task) || has_shared_steps || !packages.is_empty() {
            due.push((task, packages));
        }
    }
    let Some((first, _)) = due.first() else {
        return Ok(Unfit::new());
    };
    check_has_images(first, options)?;
    let mut installer = Installer {
        client,
        docker: Docker::connect().await?,
        bundles,
        options,
        agents,
        limits: spec.limits.clone(),
        run_image: spec.image.clone().unwrap_or_else(default_image),
        access: package_access(client, &spec.limits.allowed_variables),
        failed: BTreeMap::new(),
        pushed: BTreeMap::new(),
        package_failure: None,
    };
    let mut unfit = Unfit::new();
    let mut unfit_evals = UnfitEvals::default();
    for (task, packages) in due {
        let installing = installer.install(task, &packages);
        let installed = client.interrupted.run_until_cancelled(installing).await;
        match installed.ok_or(Error::Interrupted)? {
            Ok(()) => {}
            Err(Failure::OfRun(error)) => return Err(error),
            Err(Failure::OfTask(error)) if spec.purpose == Purpose::Validate => {
                unfit.insert(task.id.clone(), format!("{error:#}"));
            }
            Err(Failure::OfTask(error)) => {
                let cause = format!("task `{}` has no image: {error:#}", task.id);
                let remedy = "fix the task's image, or leave the task out with --tasks";
                unfit_evals.add(task, Problem::new(cause, remedy))?;
            }
        }
    }
    unfit_evals.leave_out(client, spec)?;
    if let Some(failure) = installer.package_failure {
        note_missing_packages(client, spec, &failure);
    }
    Ok(unfit)
}

/// The process sandbox runs the agent that is on `PATH`.
fn agents_to_install(spec: &RunSpec, options: &RunOptions) -> BTreeMap<String, String> {
    if options.has_no_images() || spec.is_regrade() {
        return BTreeMap::new();
    }
    let described = spec.agents().filter_map(|agent| agent.kind.acp());
    described
        .filter_map(|agent| Some((agent.name.clone(), agent.install.clone()?)))
        .collect()
}

/// A run that is graded again has its images already.
fn has_own_steps(task: &Task) -> bool {
    task.setup_output.is_none() && (task.dockerfile.is_some() || task.setup.is_some())
}

fn check_has_images(task: &Task, options: &RunOptions) -> Result<(), Problem> {
    if options.has_no_images() {
        let cause = "--setup adds to an image, and the process sandbox has none";
        return Err(Problem::new(cause, "use Docker, or leave --setup out").about("setup"));
    }
    if options.is_remote() && options.push_to.is_none() {
        let cause = format!(
            "task `{}` has a set-up, and the cluster could not get its image",
            task.id
        );
        return Err(Problem::new(cause, PUSH_TO));
    }
    Ok(())
}

/// By task. Where they can't be installed there are none, and the rehearsal decides what that means.
fn packages_to_install(
    client: &Client,
    spec: &mut RunSpec,
    bundles: &BlobStore,
    options: &RunOptions,
) -> Result<Vec<Packages>, Problem> {
    let none = vec![Packages::default(); spec.tasks.len()];
    if options.has_no_images() || spec.is_regrade() {
        return Ok(none);
    }
    let packages = packages_by_task(&spec.arms, &spec.tasks, bundles)
        .map_err(|error| Problem::unreadable(bundles.folder(), error))?;
    if packages.iter().all(Packages::is_empty) {
        return Ok(none);
    }
    if options.skips_skill_packages {
        note_missing_packages(client, spec, "the run keeps the images that it began with");
        return Ok(none);
    }
    if options.is_remote() && options.push_to.is_none() {
        note_missing_packages(client, spec, "a cluster needs --push-to to get them");
        return Ok(none);
    }
    Ok(packages)
}

fn note_missing_packages(client: &Client, spec: &mut RunSpec, cause: &str) {
    let start = "The packages that the skills declare were not installed";
    client.note(format!("{start}: {cause}"));
    let last_line = cause.rsplit("\n  | ").next().unwrap_or(cause);
    let message = format!("{start}: {}", one_line(clip(last_line, 200)));
    spec.caveats
        .push(Caveat::new(CaveatCode::MayLackTool, message));
}

impl Installer<'_> {
    async fn install(&mut self, task: &mut Task, packages: &Packages) -> Result<(), Failure> {
        let has_own_steps = has_own_steps(task);
        let mut output = task.setup_output.clone().unwrap_or_default();
        let mut image = match &task.dockerfile {
            Some(build) if has_own_steps => {
                let built = self.build(build, &task.id).await;
                built.map_err(Failure::OfTask)?
            }
            _ => self.base_of(task).await.map_err(Failure::OfRun)?,
        };
        if let Some(script) = &self.options.setup {
            let added = self.add(&image, script, None, "--setup").await;
            image = added.map_err(|error| Failure::OfRun(setup_problem(&error).into()))?;
        }
        for (agent, script) in self.agents.clone() {
            let label = format!("the install of {agent}");
            let added = self.add(&image, &script, None, &label).await;
            image =
                added.map_err(|error| Failure::OfRun(install_problem(&agent, &error).into()))?;
        }
        if has_own_steps && let Some(setup) = &task.setup {
            let label = format!("the set-up of {}", task.id);
            let added = self.add(&image, &setup.script, Some(&setup.files), &label);
            let added = added.await.context("its set-up failed");
            image = added.map_err(Failure::OfTask)?;
            let read = output_of(&self.docker, &image.id).await;
            output = read.map_err(Failure::OfTask)?;
        }
        if !packages.is_empty() {
            let names = listed(packages.python.iter().chain(&packages.node), 5);
            let label = format!("the install of what the skills declare ({names})");
            let script = install_script(packages);
            match self.add(&image, &script, None, &label).await {
                Ok(added) => image = added,
                Err(error) => self.package_failure = Some(format!("{error:#}")),
            }
        }
        let name = self.name_for_workers(image).await;
        task.image = Some(name.map_err(Failure::OfTask)?);
        task.setup_output = Some(output);
        Ok(())
    }

    async fn base_of(&self, task: &Task) -> Result<Image, Error> {
        let name = task.image.as_ref().unwrap_or(&self.run_image).clone();
        let id = get_image(self.client, &self.docker, &name).await?;
        Ok(Image { name, id })
    }

    async fn build(&mut self, build: &Build, task: &str) -> anyhow::Result<Image> {
        let name = built_name(build);
        if let Some(image) = self.find(&name).await? {
            return Ok(image);
        }
        let adapted = adapt(self.bundles.tree(&build.context)?, &self.access)?;
        for own in &adapted.own_images {
            get_image(self.client, &self.docker, own).await?;
        }
        self.client
            .note(format!("building the image of {task}, once"));
        let built = build_image(self.client, &self.docker, build, adapted.context).await;
        self.remember(&name, built.context("its Dockerfile cannot be built"))?;
        let image = self.find(&name).await?;
        image.context("the Docker engine did not keep the image")
    }

    /// The image that `script` makes of `base`.
    async fn add(
        &mut self,
        base: &Image,
        script: &str,
        files: Option<&Digest>,
        label: &str,
    ) -> anyhow::Result<Image> {
        let recipe = Digest::of_json(&(VERSION, portable_image_name(&base.name), script, files));
        let build = Digest::of_json(&base.id);
        let name = format!(
            "{SETUP_REPOSITORY}:{}-{}",
            &recipe.as_str()[..32],
            build.short()
        );
        if let Some(image) = self.find(&name).await? {
            return Ok(image);
        }
        self.client
            .note(format!("running {label}, once; this can take minutes"));
        let files = files.map(|files| self.bundles.tree(files)).transpose()?;
        let setup = ImageSetup {
            base: &base.id,
            name: &name,
            script,
            files: files.as_ref(),
            limits: &self.limits,
            access: &self.access,
        };
        let made = setup.run(&self.docker).await;
        let id = self.remember(&name, made)?;
        Ok(Image { name, id })
    }

    /// The image with that name, or why it could not be made a moment ago.
    async fn find(&self, name: &str) -> anyhow::Result<Option<Image>> {
        if let Some(failure) = self.failed.get(name) {
            return Err(anyhow!("{failure}"));
        }
        let id = self.docker.image_id(name).await?;
        Ok(id.map(|id| Image {
            name: name.to_owned(),
            id,
        }))
    }

    fn remember<T>(&mut self, name: &str, made: anyhow::Result<T>) -> anyhow::Result<T> {
        made.inspect_err(|error| {
            self.failed.insert(name.to_owned(), format!("{error:#}"));
        })
    }

    async fn name_for_workers(&mut self, image: Image) -> anyhow::Result<String> {
        let repository = match &self.options.push_to {
            Some(repository) if self.options.is_remote() => repository,
            _ => return Ok(image.name),
        };
        if !self.pushed.contains_key(&image.id) {
            let pushed = push_image(self.client, &self.docker, &image.id, repository).await;
            let name = pushed.with_context(|| format!("it cannot be pushed to {repository}"))?;
            self.pushed.insert(image.id.clone(), name);
        }
        Ok(self.pushed[&image.id].clone())
    }
}

fn setup_problem(error: &anyhow::Error) -> Problem {
    let remedy = "fix the command. It runs as root in an empty folder, so a command that needs a \
        task's files belongs in that task's `setup`";
    Problem::new(format!("--setup failed: {error:#}"), remedy).about("setup")
}

fn install_problem(agent: &str, error: &anyhow::Error) -> Problem {
    let remedy = "mend `install` in its agent file; it runs as root in the task's image";
    Problem::new(format!("{agent} could not be installed: {error:#}"), remedy)
}
