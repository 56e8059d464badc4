//! The agents. Each adapter installs skills as that agent's users would, and passes it the messages.

mod acp;
mod builtin;
mod claude;
mod command;
mod headless;
mod lines;
mod log;
mod oracle;
mod parts;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use async_trait::async_trait;
pub(crate) use claude::claude_env;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    AgentKind, CARRIED_FOLDER, Fault, FaultKind, HookRecord, Limit, Skill, SkillKind, Tokens,
    Transcript,
};
use tokio::time::Instant;

use crate::{
    error::AttemptError, gateway::Gateway, guest::Exit, job::Job, mocks::Mocks, recorder::Recorder,
    sandbox::Sandbox, workspace::globs,
};

/// An agent in one sandbox.
#[async_trait]
pub(crate) trait Agent: Send {
    /// Does what must be done once in the sandbox, before the agent's clock starts.
    async fn prepare(&mut self, _context: &AgentContext<'_>) -> Result<(), AttemptError> {
        Ok(())
    }

    /// Gives the agent the user's next message and waits for its reply. It may be dropped at any
    /// moment, so all that it learns goes into `context` or `self` at once.
    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError>;

    /// What the agent showed of itself.
    fn observed(&self) -> Observed {
        Observed::default()
    }

    /// When it last did any work, if it then lingered without exiting.
    fn idle_since(&self) -> Option<Instant> {
        None
    }
}

/// What an agent has to work with.
pub(crate) struct AgentContext<'a> {
    pub job: &'a Job<'a>,
    pub sandbox: &'a Sandbox,
    pub gateway: &'a Gateway,
    pub mocks: &'a Mocks,
    /// The gateway's address inside the sandbox.
    pub model_url: String,
    pub recorder: Recorder,
    pub transcript: Transcript,
}

/// How one turn of the conversation ended.
#[derive(Debug, PartialEq)]
pub(crate) enum Turn {
    Replied,
    HitLimit(Limit),
    Failed(String),
}

impl Turn {
    fn of_exit(exit: Exit, explanation: &str) -> Self {
        match exit {
            Exit { code: 0, .. } => Self::Replied,
            Exit {
                out_of_memory: true,
                ..
            } => Self::HitLimit(Limit::Memory),
            Exit { code, .. } => Self::Failed(
                format!("exit code {code}: {}", explanation.trim())
                    .trim_end_matches(": ")
                    .to_owned(),
            ),
        }
    }
}

/// What an agent showed of itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    pub version: Option<String>,
    /// Whether its tool calls are in the transcript.
    pub shows_tools: bool,
    /// The skill folders that it loaded, by qualified name; `None` if it does not say.
    pub loaded_folders: Option<BTreeSet<String>>,
    /// Whether it loads skills by a rule of its own, so that only the gateway can confirm it.
    pub loads_silently: bool,
    pub left_out: Vec<String>,
    pub reported_tokens: Option<Tokens>,
    pub plugins: Vec<String>,
    pub hooks: Vec<HookRecord>,
    /// The skills that it lists with none installed, and that have the name of another arm's.
    pub namesakes: BTreeSet<String>,
    pub failed_servers: Vec<String>,
    pub server_tools: BTreeMap<String, Vec<String>>,
    /// The tools that it says it has, if it does.
    pub tools: Option<BTreeSet<String>>,
    /// Why it could not carry out a `/command` in the prompt.
    pub command_error: Option<String>,
    pub background_cut: bool,
}

/// MCP servers by name, each as in Claude Code's `.mcp.json`.
type Servers = serde_json::Map<String, serde_json::Value>;

/// The files that a sandbox starts with.
pub(crate) struct Placement {
    /// The task's workspace, with whatever of the skills belongs in it.
    pub workspace: Tree,
    /// The paths at which the arm has changed `workspace`. They are put back before grading.
    pub installed: Vec<String>,
    /// What goes outside the workspace, into [`Sandbox::skills`].
    pub skills: Tree,
    /// What goes into the agent's home.
    pub home: Tree,
}

impl Placement {
    pub fn new(workspace: &Tree) -> Self {
        Self {
            workspace: workspace.clone(),
            installed: Vec::new(),
            skills: Tree::default(),
            home: Tree::default(),
        }
    }

    pub fn install(&mut self, path: &str, node: Node) {
        // A folder that is a link in the task gives way to a real one, so it is listed too.
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let new_folders =
            folders.filter(|folder| !matches!(self.workspace.get(folder), Some(Node::Folder)));
        for folder in new_folders.collect::<Vec<_>>() {
            self.installed.push(folder.to_owned());
            self.workspace.insert(folder, Node::Folder);
        }
        self.installed.push(path.to_owned());
        self.workspace.insert(path, node);
    }

    /// Adds `text` to the end of the workspace's file at `path`, which need not exist.
    pub fn append(&mut self, path: &str, text: &str) -> io::Result<()> {
        let earlier = match self.workspace.get(path) {
            Some(Node::Link(target)) => self.workspace.content(target.trim_start_matches("./")),
            _ => self.workspace.content(path),
        };
        let joined = match earlier {
            Some(content) => format!("{}\n\n{text}", content.text()?),
            None => text.to_owned(),
        };
        self.install(path, Node::file(joined));
        Ok(())
    }

    /// Takes out the task's files that the arm goes without.
    fn take_out_files(&mut self, job: &Job) -> Result<(), Fault> {
        let Some(setup) = &job.setup else {
            return Ok(());
        };
        let unwanted = globs(&Vec::from_iter(setup.without.iter().cloned()))?;
        for (path, _) in job.workspace.iter() {
            if unwanted.matches(path) {
                self.workspace.remove(path);
                self.installed.push(path.to_owned());
            }
        }
        Ok(())
    }

    /// Adds the scripts that a project's hooks and servers run. The task's own files stay as they are.
    fn add_carried_files(&mut self, job: &Job) {
        for own in job
            .skills
            .iter()
            .filter(|own| own.skill.kind == SkillKind::Project)
        {
            for (path, node) in own.files.subtree(CARRIED_FOLDER).iter() {
                if !self.workspace.has(path) {
                    self.install(path, node.clone());
                }
            }
        }
    }

    /// Puts each skill in a folder of its own outside the workspace, for agents with no rule for it.
    fn set_aside(&mut self, job: &Job) -> Result<(), Fault> {
        for own in &job.skills {
            refuse_builtin(&own.skill)?;
            self.skills.overlay(&own.files.under(&own.skill.id));
        }
        Ok(())
    }
}

fn refuse_builtin(skill: &Skill) -> Result<(), Fault> {
    if skill.kind == SkillKind::Builtin {
        let message = format!(
            "`{}` is built into Claude Code, and no other agent has it",
            skill.id
        );
        return Err(Fault::new(FaultKind::SkillNotLoaded, message));
    }
    Ok(())
}

/// The job's agent, with its arm's skills added to `placement`.
pub(crate) fn install(
    job: &Job,
    sandbox: &Sandbox,
    placement: &mut Placement,
) -> Result<Box<dyn Agent>, AttemptError> {
    placement.take_out_files(job)?;
    placement.add_carried_files(job);
    Ok(match &job.agent.kind {
        AgentKind::ClaudeCode => Box::new(claude::ClaudeCode::install(job, sandbox, placement)?),
        AgentKind::Builtin => Box::new(builtin::Builtin::install(job, sandbox, placement)?),
        AgentKind::Command(script) => {
            Box::new(command::ShellCommand::install(script, job, placement)?)
        }
        AgentKind::Codex => headless::install::<headless::Codex>(job, sandbox, placement)?,
        AgentKind::OpenCode => headless::install::<headless::OpenCode>(job, sandbox, placement)?,
        AgentKind::GeminiCli => headless::install::<headless::Gemini>(job, sandbox, placement)?,
        AgentKind::CursorCli => headless::install::<headless::Cursor>(job, sandbox, placement)?,
        AgentKind::Acp(agent) => Box::new(acp::Acp::install(agent, job, placement)?),
        AgentKind::Oracle => Box::new(oracle::Oracle),
        AgentKind::Absent => Box::new(NoAgent),
    })
}

/// Leaves the workspace as it is.
struct NoAgent;

#[async_trait]
impl Agent for NoAgent {
    async fn reply(&mut self, _: &mut AgentContext<'_>, _: &str) -> Result<Turn, AttemptError> {
        Ok(Turn::Replied)
    }
}

/// The end of a stream of bytes.
#[derive(Default)]
struct Tail(Vec<u8>);

impl Tail {
    fn push(&mut self, bytes: &[u8], keep: usize) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(keep));
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().to_owned()
    }
}

/// How much of an agent's error output explains its exit.
const ERROR_TAIL_BYTES: usize = 800;
