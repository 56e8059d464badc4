//! Turns a user's options into a pinned run and a worker that can serve it. Nothing is spent here.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::Dir;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{AgentKind, Arm, FORMAT_VERSION, Problem, RunSpec};
use skilltrial_formats::{Intake, read_skill, read_suite};
use skilltrial_worker::{
    WorkerConfig,
    sandbox::{AgentProgram, Backend, Docker, LocalProcess},
};
use tempfile::TempDir;

use crate::{Client, Error, RunOptions, SandboxKind, assets, provider, variable};

/// Where Claude Code's executable lies in the packages that carry it.
const CLAUDE_IN_PACKAGE: [&str; 4] =
    ["claude", "bin/claude", "_bundled/claude", "claude_agent_sdk/_bundled/claude"];

/// A run that is ready to submit.
pub(crate) struct Setup {
    pub spec: RunSpec,
    pub worker: WorkerConfig,
    pub sandbox: SandboxKind,
    /// The run's bundles.
    pub bundles: BlobStore,
    /// Image ids by the names that the user gave.
    pub images: BTreeMap<String, String>,
    pub docker_version: Option<String>,
    _scratch: TempDir,
}

impl Setup {
    pub fn agent_program(&self) -> Option<&AgentProgram> {
        self.worker.agents.get(self.spec.agent.kind.name())
    }
}

impl Client {
    /// Checks files first, then keys, then programs, so that the quickest checks speak first.
    pub(crate) async fn set_up(
        &self,
        options: &RunOptions,
        default_tasks: &Dir<'_>,
    ) -> Result<Setup, Error> {
        let scratch = assets::scratch()?;
        let bundles =
            BlobStore::scratch(&scratch.path().join("bundles")).map_err(anyhow::Error::from)?;
        let tasks_dir = match &options.tasks_dir {
            Some(folder) => folder.clone(),
            None => assets::unpack(default_tasks, scratch.path())?,
        };
        let mut spec = self.read_inputs(options, &tasks_dir, &bundles)?;
        let (provider, endpoint) = provider::choose(options)?;
        spec.provider = provider;
        let agent = find_agent(options)?;

        let (backend, images, docker_version): (Arc<dyn Backend>, _, _) = match options.sandbox {
            SandboxKind::Docker => {
                let docker = Docker::connect().await?;
                for limit in docker.unenforced_limits() {
                    self.note(format!("this Docker engine cannot enforce the {limit} limit"));
                }
                let images = self.pin_images(&docker, &mut spec).await?;
                let version = docker.version().map(str::to_owned);
                (Arc::new(docker), images, version)
            }
            SandboxKind::Process => {
                self.note("the process sandbox isolates nothing: the agent can reach your files and the network");
                (Arc::new(LocalProcess::new().map_err(anyhow::Error::from)?), BTreeMap::new(), None)
            }
        };
        let mut worker = WorkerConfig::new("local", options.concurrency.max(1), backend);
        worker.agents.extend(agent.map(|program| (spec.agent.kind.name().to_owned(), program)));
        worker.providers.extend(spec.provider.name().map(str::to_owned).zip(endpoint));
        Ok(Setup {
            spec,
            worker,
            sandbox: options.sandbox,
            bundles,
            images,
            docker_version,
            _scratch: scratch,
        })
    }

    fn read_inputs(
        &self,
        options: &RunOptions,
        tasks_dir: &Path,
        bundles: &BlobStore,
    ) -> Result<RunSpec, Problem> {
        let keys: Vec<_> = provider::KEY_VARIABLES.into_iter().filter_map(variable).collect();
        let mut intake = Intake::new(bundles);
        intake.secrets = keys.iter().map(String::as_str).collect();
        // A script holds the answers too.
        let script =
            options.provider.as_ref().and_then(|name| Some(Path::new(name.split_once(':')?.1)));
        let private = [Some(tasks_dir), options.out.as_deref(), script].into_iter().flatten();
        intake.private_paths = private.filter_map(|path| path.canonicalize().ok()).collect();

        let mut arms = vec![Arm::baseline()];
        for argument in &options.skills {
            arms.push(Arm::of(read_skill(argument, &mut intake)?));
        }
        let spec = RunSpec {
            format_version: FORMAT_VERSION,
            arms,
            tasks: read_suite(tasks_dir, &options.tasks, &mut intake)?,
            rounds: options.trials,
            until_decided: options.until_decided,
            margin: options.margin,
            seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            agent: options.agent.clone(),
            prices: provider::prices(options)?,
            image: options.image.clone(),
            limits: options.limits.clone(),
            ..RunSpec::default()
        };
        intake.notes.iter().for_each(|note| self.note(note));
        spec.check()?;
        check_agent_fits(&spec)?;
        Ok(spec)
    }
}

fn check_agent_fits(spec: &RunSpec) -> Result<(), Problem> {
    let unsolved = spec.tasks.iter().find(|task| task.solution.is_none());
    match unsolved.filter(|_| spec.agent.kind == AgentKind::Oracle) {
        Some(task) => Err(Problem::new(
            format!("task `{}` has no solution for the oracle to apply", task.id),
            "add its solution/ folder, or leave it out with --tasks",
        )),
        None => Ok(()),
    }
}

fn find_agent(options: &RunOptions) -> Result<Option<AgentProgram>, Problem> {
    if options.agent.kind != AgentKind::ClaudeCode {
        return Ok(None);
    }
    let remedy = "install Claude Code's native build, or give its path with --agent-bin; \
        the Python package claude-agent-sdk carries one";
    let path: PathBuf = match &options.agent_bin {
        Some(folder) if folder.is_dir() => {
            let found = CLAUDE_IN_PACKAGE
                .iter()
                .map(|place| folder.join(place))
                .find(|path| path.is_file());
            found.ok_or_else(|| Problem::at(folder, "holds no `claude` executable", remedy))?
        }
        Some(file) => file.clone(),
        None => {
            which::which("claude").map_err(|_| Problem::new("`claude` is not on PATH", remedy))?
        }
    };
    let mut magic = [0; 4];
    File::open(&path)
        .and_then(|mut file| file.read(&mut magic))
        .map_err(|error| Problem::at(&path, error, remedy))?;
    // A launcher script needs files beside it, which the sandbox would not have.
    if options.sandbox == SandboxKind::Docker && magic != *b"\x7fELF" {
        return Err(Problem::at(
            &path,
            "is not a Linux executable, so it cannot run in a sandbox",
            remedy,
        ));
    }
    AgentProgram::pin(&path).map(Some).map_err(|error| Problem::unreadable(&path, error))
}
