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
use skilltrial_domain::{AgentKind, Arm, Check, FORMAT_VERSION, Problem, Purpose, RunSpec};
use skilltrial_formats::{Intake, read_skills, read_suite};
use skilltrial_proto::to_document;
use skilltrial_worker::{
    WorkerConfig,
    sandbox::{AgentProgram, Backend, Docker, LocalProcess},
};
use tempfile::TempDir;

use crate::{Client, Error, RunOptions, SandboxKind, assets, judge, provider};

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

/// Where a run's bundles gather while it is being read.
pub(crate) struct Draft {
    pub bundles: BlobStore,
    scratch: TempDir,
}

impl Draft {
    pub fn new() -> Result<Self, Problem> {
        let scratch = assets::scratch()?;
        let folder = scratch.path().join("bundles");
        let bundles =
            BlobStore::scratch(&folder).map_err(|error| Problem::unwritable(&folder, error))?;
        Ok(Self { bundles, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }
}

impl Client {
    /// Checks files first, then keys, then programs, so that the quickest checks speak first.
    pub(crate) async fn set_up(
        &self,
        options: &RunOptions,
        default_tasks: &Dir<'_>,
        purpose: Purpose,
    ) -> Result<Setup, Error> {
        let draft = Draft::new()?;
        let tasks_dir = match &options.tasks_dir {
            Some(folder) => folder.clone(),
            None => assets::unpack(default_tasks, draft.scratch())?,
        };
        let (arms, tasks) = self.read_with(&draft.bundles, options, |intake| {
            let skills = read_skills(&options.skills, intake)?.into_iter().map(Arm::of);
            let arms = [Arm::baseline()].into_iter().chain(skills).collect();
            Ok((arms, read_suite(&tasks_dir, &options.tasks, intake)?))
        })?;
        let spec = RunSpec {
            format_version: FORMAT_VERSION,
            id: options.run_id.clone().unwrap_or_else(|| "checks".to_owned()),
            rounds: options.trials,
            until_decided: options.until_decided,
            margin: options.margin,
            seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            agent: options.agent.clone(),
            prices: provider::prices(options)?,
            image: options.image.clone(),
            limits: options.limits.clone(),
            max_spend: options.max_spend,
            purpose,
            arms,
            tasks,
            ..RunSpec::default()
        };
        self.equip(draft, spec, options).await
    }

    /// Reads users' files, keeping out of them what no agent may see, and passes on any notes.
    pub(crate) fn read_with<T>(
        &self,
        bundles: &BlobStore,
        options: &RunOptions,
        read: impl FnOnce(&mut Intake) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let keys = provider::keys();
        let mut intake = Intake::new(bundles);
        intake.secrets = keys.iter().map(String::as_str).collect();
        // A script holds the answers too.
        let script =
            options.provider.as_ref().and_then(|name| Some(Path::new(name.split_once(':')?.1)));
        let private =
            [options.tasks_dir.as_deref(), options.out.as_deref(), script].into_iter().flatten();
        intake.private_paths = private.filter_map(|path| path.canonicalize().ok()).collect();
        let read = read(&mut intake)?;
        intake.notes.iter().for_each(|note| self.note(note));
        Ok(read)
    }

    /// Gives `spec` its provider, judge and images, and makes the worker that can serve it.
    pub(crate) async fn equip(
        &self,
        draft: Draft,
        mut spec: RunSpec,
        options: &RunOptions,
    ) -> Result<Setup, Error> {
        spec.check()?;
        let runs_agent = matches!(spec.purpose, Purpose::Measure | Purpose::Rehearse);
        let mut endpoints = BTreeMap::new();
        if runs_agent {
            let endpoint;
            (spec.provider, endpoint) = provider::choose(options)?;
            endpoints.extend(spec.provider.name().map(str::to_owned).zip(endpoint));
        }
        if !matches!(spec.purpose, Purpose::Rehearse | Purpose::Validate) {
            let (judge, endpoint) = judge::choose(options, !endpoints.is_empty())?.unzip();
            spec.judge = judge;
            endpoints
                .extend(endpoint.flatten().map(|endpoint| (judge::PROVIDER.to_owned(), endpoint)));
            check_graders_can_work(&spec)?;
        }
        check_holds_no_key(&spec)?;
        let judges_in_sandbox = spec.judge.as_ref().is_some_and(|judge| judge.through_cli);
        let needs_claude =
            judges_in_sandbox || (runs_agent && spec.agent.kind == AgentKind::ClaudeCode);
        let claude = needs_claude.then(|| find_claude(options)).transpose()?;

        let starts_sandboxes = spec.purpose != Purpose::ReadClaims || judges_in_sandbox;
        let (backend, images, docker_version): (Arc<dyn Backend>, _, _) = match options.sandbox {
            SandboxKind::Docker if starts_sandboxes => {
                let docker = Docker::connect().await?;
                for limit in docker.unenforced_limits() {
                    self.note(format!("this Docker engine cannot enforce the {limit} limit"));
                }
                let images = self.pin_images(&docker, &mut spec).await?;
                let version = docker.version().map(str::to_owned);
                (Arc::new(docker), images, version)
            }
            _ => {
                if starts_sandboxes {
                    self.note(
                        "the process sandbox isolates nothing: the agent can reach your files and \
                         the network",
                    );
                }
                (Arc::new(LocalProcess::new().map_err(anyhow::Error::from)?), BTreeMap::new(), None)
            }
        };
        let mut worker = WorkerConfig::new("local", options.concurrency.max(1), backend);
        worker
            .agents
            .extend(claude.map(|program| (AgentKind::ClaudeCode.name().to_owned(), program)));
        worker.providers = endpoints;
        let Draft { bundles, scratch } = draft;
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
}

/// A shell puts the real key into `--agent-command "… $ANTHROPIC_API_KEY"`, and a spec is both
/// stored and sent into sandboxes.
fn check_holds_no_key(spec: &RunSpec) -> Result<(), Problem> {
    let document = to_document(spec);
    match provider::keys().iter().any(|key| document.contains(key)) {
        true => Err(Problem::new(
            "the agent's command or arguments, a prompt or a script holds your provider's key",
            "take it out; in single quotes, $ANTHROPIC_API_KEY is the sandbox's own token",
        )),
        false => Ok(()),
    }
}

/// Refuses a run whose trials could only be graded wrongly.
fn check_graders_can_work(spec: &RunSpec) -> Result<(), Problem> {
    if let Some(judge) = spec.judge.as_ref().filter(|judge| {
        spec.max_spend.is_some() && !(judge.through_cli && provider::is_alias(&judge.model))
    }) {
        spec.prices.require(&judge.model)?;
    }
    for task in spec.tasks.iter().filter(|_| spec.purpose != Purpose::ReadClaims) {
        let scored = |needs: fn(&Check) -> bool| {
            task.graders.iter().find(|grader| grader.scored && needs(&grader.check))
        };
        let obstacle = match &spec.agent.kind {
            AgentKind::Oracle if task.solution.is_none() && task.expectation().is_none() => Some((
                "has no solution for the oracle to apply".to_owned(),
                "add its solution/ folder",
            )),
            AgentKind::Oracle => (scored(Check::is_about_files).is_none()
                && task.expectation().is_none())
            .then(|| {
                (
                    "has no grader of files, which are all that the oracle leaves".to_owned(),
                    "use another agent",
                )
            }),
            AgentKind::Command(_) if let Some(grader) = scored(Check::needs_tool_calls) => Some((
                format!(
                    "scores tool calls in `{}`, and those of --agent-command can't be seen",
                    grader.name
                ),
                "use another agent",
            )),
            _ => scored(Check::needs_judge).filter(|_| spec.judge.is_none()).map(|grader| {
                (
                    format!("needs a judge for `{}`, and the run has none", grader.name),
                    "name one with --judge",
                )
            }),
        };
        if let Some((cause, remedy)) = obstacle {
            return Err(Problem::new(
                format!("task `{}` {cause}", task.id),
                format!("{remedy}, or leave the task out with --tasks"),
            ));
        }
    }
    Ok(())
}

fn find_claude(options: &RunOptions) -> Result<AgentProgram, Problem> {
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
    AgentProgram::pin(&path).map_err(|error| Problem::unreadable(&path, error))
}
