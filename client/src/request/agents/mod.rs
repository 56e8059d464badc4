//! Finds an agent's program on this machine, or else downloads it.

mod download;

use std::{
    fmt::Display,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use skilltrial_domain::{AgentKind, Digest, Problem, Program};
use skilltrial_formats::read_agent_file;
use skilltrial_worker::sandbox::AgentProgram;

use crate::{
    Client, Error,
    backends::SandboxKind,
    request::{agents::download::download, credentials::variable, options::RunOptions},
};

fn program_of(kind: &AgentKind) -> Result<Program, Problem> {
    kind.descriptor().program.ok_or_else(|| {
        Problem::new(
            format!("the agent {} has no program", kind.name()),
            "leave out --agent-bin",
        )
    })
}

/// The agent that the file at `path` describes.
pub fn agent_in_file(path: &Path) -> Result<AgentKind, Problem> {
    Ok(AgentKind::Acp(Box::new(read_agent_file(path)?)))
}

pub(crate) fn kind_named(name: &str) -> AgentKind {
    AgentKind::programs()
        .find(|kind| kind.name() == name)
        .unwrap_or_default()
}

/// Which agent `--agent-bin` is, for a worker, which is not told.
pub(crate) fn kind_at(path: &Path) -> AgentKind {
    AgentKind::programs()
        .find(|kind| is_at(kind, path))
        .unwrap_or_default()
}

impl RunOptions {
    /// The executable or package folder that these options name for that agent.
    pub(crate) fn program_of(&self, kind: &AgentKind) -> Option<&Path> {
        let mut named = self.agent_bin.iter().chain(&self.other_agent_bins);
        if let Some(path) = named.clone().find(|path| is_at(kind, path)) {
            return Some(path);
        }
        let is_own = *kind == self.agent.kind;
        if is_own && self.agent_bin.is_some() {
            return self.agent_bin.as_deref();
        }
        // A file of any name may be the run's own agent, or else Claude Code.
        if !is_own && *kind != AgentKind::ClaudeCode {
            return None;
        }
        let unknown = named.find(|path| !AgentKind::programs().any(|other| is_at(&other, path)));
        unknown.map(PathBuf::as_path)
    }
}

fn is_at(kind: &AgentKind, path: &Path) -> bool {
    match program_of(kind) {
        Ok(Program {
            package: [],
            command,
            ..
        }) if !path.is_dir() => path.ends_with(command),
        _ => locate(kind, path, SandboxKind::Process).is_ok(),
    }
}

/// The agent's executable or package folder, at `named` or else on `PATH`, if it can run in `sandbox`.
pub(crate) fn find(
    kind: &AgentKind,
    named: Option<&Path>,
    sandbox: SandboxKind,
) -> Result<PathBuf, Problem> {
    let command = program_of(kind)?.command;
    let path = match named {
        Some(path) => path.to_owned(),
        None => which::which(command)
            .map_err(|_| Problem::new(format!("`{command}` is not on PATH"), remedy(kind)))?,
    };
    locate(kind, &path, sandbox)
}

fn remedy(kind: &AgentKind) -> String {
    let download = if download::is_published(kind) {
        ", or leave that flag out to have the agent downloaded"
    } else {
        ""
    };
    format!(
        "name a Linux build of {} with --agent-bin{download}",
        kind.name()
    )
}

fn locate(kind: &AgentKind, path: &Path, sandbox: SandboxKind) -> Result<PathBuf, Problem> {
    let Program {
        command,
        package,
        executable,
        places,
        ..
    } = program_of(kind)?;
    let refuse = |cause: &dyn Display| Problem::at(path, cause, remedy(kind));
    let real = path.canonicalize().map_err(|error| refuse(&error))?;
    let mut candidates: Vec<_> = places.iter().map(|place| real.join(place)).collect();
    if !real.is_dir() {
        candidates = real.ancestors().take(3).map(Path::to_owned).collect();
    }

    let found = candidates
        .into_iter()
        .find(|place| match package {
            [] => place.is_file(),
            files => files.iter().all(|file| place.join(file).is_file()),
        })
        .ok_or_else(|| match package {
            [] => refuse(&format!("holds no `{command}` executable")),
            files => refuse(&format!("is not in a package with {}", files.join(" and "))),
        })?;
    let executable = match executable {
        Some(file) => found.join(file),
        None if package.is_empty() => found.clone(),
        None => return Ok(found),
    };
    let mut header = [0; 20];
    File::open(&executable)
        .and_then(|mut file| file.read(&mut header))
        .map_err(|error| refuse(&error))?;
    let own_machine = if cfg!(target_arch = "aarch64") {
        183
    } else {
        62
    };
    if sandbox == SandboxKind::Process {
        return Ok(found);
    }
    // A launcher script needs files beside it, which the sandbox would not have.
    if !header.starts_with(b"\x7fELF") {
        return Err(refuse(
            &"is not a Linux executable, so it cannot run in a sandbox",
        ));
    }
    if header[18] != own_machine {
        return Err(refuse(&"is for another kind of processor"));
    }
    Ok(found)
}

/// The key of an agent that goes around the gateway.
pub(crate) fn own_key(name: &str) -> Result<String, Problem> {
    variable(name).ok_or_else(|| {
        let remedy = format!("export it, or save it with `skilltrial login {name}`");
        Problem::new(format!("{name} is not set"), remedy)
    })
}

pub(crate) fn pin(path: &Path) -> Result<AgentProgram, Problem> {
    AgentProgram::pin(path).map_err(|error| Problem::unreadable(path, error))
}

/// The one that is named, or else that release, or else the one on `PATH`, or else ours.
pub(crate) async fn get_agent(
    client: &Client,
    kind: &AgentKind,
    named: Option<&Path>,
    version: Option<&str>,
    sandbox: SandboxKind,
) -> Result<AgentProgram, Error> {
    let path = match (named, version) {
        (Some(_), _) => find(kind, named, sandbox)?,
        (None, None) if let Ok(path) = find(kind, None, sandbox) => path,
        (None, None) if !download::is_published(kind) => find(kind, None, sandbox)?,
        (None, _) => locate(kind, &download(client, kind, version).await?, sandbox)?,
    };
    Ok(pin(&path)?)
}

/// Where the agent would come from, in a few words. Nothing is downloaded.
pub(crate) fn describe(
    kind: &AgentKind,
    named: Option<&Path>,
    version: Option<&str>,
    sandbox: SandboxKind,
) -> Result<String, Problem> {
    match find(kind, named, sandbox) {
        Ok(path) if named.is_some() || version.is_none() => Ok(path.display().to_string()),
        Err(problem) if named.is_some() || (version.is_none() && !download::is_published(kind)) => {
            Err(problem)
        }
        _ => download::describe(kind, version),
    }
}

/// What a sandbox's pod runs first: copies the guest, and the agent with that name, into `folder`.
pub fn install_tools(
    folder: &Path,
    guest_hash: &Digest,
    agent: Option<&str>,
    agent_hash: Option<&Digest>,
) -> Result<(), Problem> {
    let agent = agent
        .map(|name| find(&kind_named(name), None, SandboxKind::Process))
        .transpose()
        .map_err(|problem| {
            Problem::new(
                format!("in the tools image, {problem}"),
                "put the agent on its PATH, as images/service/claude.Dockerfile does",
            )
        })?;
    skilltrial_worker::sandbox::install_tools(folder, guest_hash, agent.as_deref(), agent_hash)
}
