//! One attempt at a trial: set the sandbox up, let the agent work, take its changes, grade them.
//!
//! The hard part is blame. Before the agent starts, every failure is a fault and earns a retry.
//! After that, only the provider's failures and the loss of the sandbox do: whatever else is
//! wrong, the agent may have done it, and an agent must not be able to buy another try.

use std::io;

use anyhow::anyhow;
use futures::future::BoxFuture;
use skilltrial_bundle::Tree;
use skilltrial_domain::{
    Access, AgentKind, ChangeRecord, Environment, Evidence, Fault, FaultKind, Grade, GradingPlace,
    Isolation, Network, Outcome, TaskForm, Transcript, Verifier, text::clip,
};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::{
    agent::{self, Agent, Placement},
    blame::{self, Blame, Seen},
    conversation::Conversation,
    error::AttemptError,
    grade::{self, Subject},
    guest::GuestError,
    job::{Depth, Job},
    machine::{self, InitialState, Session, SystemTools},
    mocks::Mocks,
    network::SandboxNetwork,
    probes,
    sandbox::{Sandbox, SandboxSpec, Sandboxes},
    scaffold,
    workflow::{LiveTools, ToolsDidNotStart},
    workspace::{self, Repository, Work},
};

/// Runs the attempt, and adds what it leaves to `evidence`. The caller destroys `sandboxes`.
pub(crate) async fn run(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
    mut evidence: Evidence,
) -> Evidence {
    let ready = workspace::ready_image(job, sandboxes).await;
    let snapshot = ready.as_ref().map(|ready| ready.id.as_str());
    evidence.outcome = match start_sandboxes(job, sandboxes, snapshot).await {
        Ok((sandbox, tools)) => {
            let is_snapshot = ready.is_some();
            evidence.image = ready.map(|ready| ready.base).or(sandbox.handle.image());
            let mut attempt = Attempt {
                job: job.clone(),
                leased: job,
                sandboxes,
                sandbox,
                is_snapshot,
                tools,
                network: job.spec.network_of(&job.task),
                sandbox_network: SandboxNetwork::default(),
                evidence: &mut evidence,
                agent_has_run: false,
                has_forfeited: false,
            };
            let result = attempt.run().await;
            attempt.leave_network();
            let outcome = match result {
                Ok(outcome) => outcome,
                Err(error) => attempt.assign_blame(error).await,
            };
            attempt.count_forfeit(outcome)
        }
        Err(_) if job.control.stop.is_cancelled() => Outcome::Unfinished,
        Err(error) if error.is::<ToolsDidNotStart>() => {
            fault(FaultKind::TaskTools, format!("{error:#}"))
        }
        Err(error) => fault(FaultKind::Sandbox, format!("{error:#}")),
    };
    evidence
}

/// The agent's sandbox, and a workflow's tools in a sandbox of their own.
async fn start_sandboxes(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
    snapshot: Option<&str>,
) -> anyhow::Result<(Sandbox, Option<LiveTools>)> {
    // The small sandbox comes first, so that large ones can't fill a cluster and then wait for it.
    let mut tools = None;
    if job.task.workflow.is_some() && job.stored.is_none() {
        tools = Some(LiveTools::start(job, sandboxes).await?);
    }
    let mut spec = match &job.task.environment {
        Some(own) => machine::sandbox_for(&job.sandbox, &job.task.image, own),
        None => job.sandbox.clone(),
    };
    if let Some(id) = snapshot {
        spec.image = Some(id.to_owned());
    }
    Ok((sandboxes.start(&spec).await?, tools))
}

/// [`run`], for a control: an attempt within an attempt needs a future of known size.
pub(crate) fn run_boxed<'a>(
    job: &'a Job<'a>,
    sandboxes: &'a Sandboxes<'a>,
) -> BoxFuture<'a, Evidence> {
    Box::pin(run(job, sandboxes, Evidence::default()))
}

/// The grade that fails a trial whatever its graders say.
const FORFEIT: &str = "agent finished";

struct Attempt<'a> {
    job: Job<'a>,
    /// The job before a scaffold or a machine changed it.
    leased: &'a Job<'a>,
    sandboxes: &'a Sandboxes<'a>,
    /// The agent's, until a separate one for grading takes its place.
    sandbox: Sandbox,
    /// Whether its image has the workspace in it.
    is_snapshot: bool,
    tools: Option<LiveTools>,
    network: Network,
    sandbox_network: SandboxNetwork,
    evidence: &'a mut Evidence,
    agent_has_run: bool,
    /// Whether the agent's error fails the trial. One that only follows its work does not.
    has_forfeited: bool,
}

impl Attempt<'_> {
    /// A stop is heeded only until the agent has ended: the trial is then paid for, and each
    /// further step has a limit.
    async fn run(&mut self) -> Result<Outcome, AttemptError> {
        match self.leased.task.form() {
            TaskForm::Machine(machine, verifier) => self.on_own_machine(machine, verifier).await,
            TaskForm::Workspace | TaskForm::Workflow(_) | TaskForm::Trigger => {
                self.in_workspace().await
            }
        }
    }

    async fn in_workspace(&mut self) -> Result<Outcome, AttemptError> {
        let stop = &self.job.control.stop;
        let mut _scaffolded_files = None;
        if let Some(scaffold) = &self.job.task.scaffold {
            let making = scaffold::run(&self.job, &self.sandbox, &scaffold.script);
            let (made, files) = stop
                .run_until_cancelled(making)
                .await
                .ok_or(AttemptError::Stopped)??;
            self.job.workspace = made.into();
            _scaffolded_files = Some(files);
        }
        let (agent, placement) = self.install_agent()?;
        let prepare = workspace::prepare(&self.job, &self.sandbox, &placement, self.is_snapshot);
        stop.run_until_cancelled(prepare)
            .await
            .ok_or(AttemptError::Stopped)??;
        let repository = self.survey_repository().await?;

        let transcript = self.run_agent(agent).await?;
        if self.job.grading == Depth::Nothing {
            return Ok(Outcome::Passed);
        }
        if let Some(repository) = repository {
            repository
                .gather(&self.job, &self.sandbox, &mut self.evidence.changes)
                .await?;
            self.sandbox.guest.kill_all().await?;
        }
        let work = workspace::collect(&self.job, &self.sandbox, &placement, self.evidence).await?;
        if let Some(stored) = &self.job.stored {
            // These were taken with the skill installed, and so are the truer ones.
            let tampered = std::mem::take(&mut self.evidence.changes.tampered);
            self.evidence.changes = ChangeRecord {
                tampered,
                ..stored.changes.clone()
            };
            self.evidence.files.diff.clone_from(&stored.files.diff);
        }
        // Doing nothing passes a grader that asks for restraint, and a crash is not restraint.
        let did_nothing = work.changes.is_empty()
            && transcript.told().is_empty()
            && transcript.tool_calls().next().is_none();
        self.has_forfeited |= did_nothing;
        // A temporary folder keeps nothing from anyone.
        self.evidence.grading.isolation =
            self.sandbox.root.is_empty().then_some(Isolation::Restored);
        self.set_network(self.network.grading.clone()).await?;
        self.grade(&work, &transcript).await
    }

    async fn on_own_machine(
        &mut self,
        machine: &Environment,
        verifier: &Verifier,
    ) -> Result<Outcome, AttemptError> {
        let stop = &self.job.control.stop;
        let set_up = async {
            self.set_network(self.network.start.clone()).await?;
            machine::boot(&self.job, &self.sandbox, machine, &self.job.workspace).await?;
            self.sign_in(machine, &machine.user).await?;
            let mut initial = InitialState::take(&self.job, &self.sandbox).await?;
            self.job.workspace = initial.agent_files.clone().into();
            let (agent, placement) = self.install_agent()?;
            initial
                .prepare(&self.job, &self.sandbox, &placement)
                .await?;
            Ok::<_, AttemptError>((initial, agent, placement))
        };
        let (initial, agent, placement) = stop
            .run_until_cancelled(set_up)
            .await
            .ok_or(AttemptError::Stopped)??;
        let repository = self.survey_repository().await?;
        let mut system_tools = None;
        if verifier.place == GradingPlace::Shared && self.job.grading != Depth::Nothing {
            system_tools = Some(SystemTools::note(&self.job, &self.sandbox, verifier).await?);
        }

        let transcript = self.run_agent(agent).await?;
        if self.job.grading == Depth::Nothing {
            return Ok(Outcome::Passed);
        }
        if let Some(repository) = repository {
            repository
                .gather(&self.job, &self.sandbox, &mut self.evidence.changes)
                .await?;
        }
        let has_survivors = !self
            .sandbox
            .guest
            .release()
            .await?
            .is_subset(&initial.alive);
        let handover = initial
            .collect(
                &self.job,
                &self.sandbox,
                machine,
                verifier,
                &placement,
                self.evidence,
            )
            .await?;
        if let Some(tools) = system_tools {
            self.evidence.changes.tampered =
                tools.restore(&self.job, &self.sandbox, machine).await?;
        }
        let separate = match &verifier.place {
            GradingPlace::Shared => None,
            GradingPlace::Separate { image, environment } => Some((image.clone(), &**environment)),
            _ => Some((self.job.task.image.clone(), machine)),
        };
        self.evidence.grading.isolation = Some(match (&separate, has_survivors) {
            (Some(_), _) => Isolation::Separate,
            (None, true) => Isolation::SharedLive,
            (None, false) => Isolation::Shared,
        });
        if let Some((image, machine)) = separate {
            self.move_to_grading_sandbox(&image, machine, &verifier.user)
                .await?;
            handover
                .deliver(&self.job, &self.sandbox, self.evidence)
                .await?;
        } else {
            self.set_network(self.network.grading.clone()).await?;
            self.sign_in(machine, &verifier.user).await?;
        }
        self.grade(&Work::default(), &transcript).await
    }

    /// `None` where the work is graded just where it is.
    async fn survey_repository(&self) -> Result<Option<Repository>, AttemptError> {
        let Job {
            agent,
            task,
            hidden,
            stored,
            grading,
            ..
        } = &self.job;
        if *grading != Depth::Fully || agent.kind == AgentKind::Oracle || stored.is_some() {
            return Ok(None);
        }
        // A patch, or a solution that is only files, shows that the task is not about git.
        let is_about_files = match &task.verifier {
            Some(verifier) => verifier.place == GradingPlace::Patched,
            None => task.solution.is_some(),
        };
        if !is_about_files && workspace::asks_git(hidden)? {
            return Ok(None);
        }
        let is_fresh = task.scaffold.is_none() && task.environment.is_none();
        Ok(Some(
            Repository::survey(&self.job, &self.sandbox, is_fresh).await?,
        ))
    }

    /// As a grade, a forfeit shows in the score as well.
    fn count_forfeit(&mut self, outcome: Outcome) -> Outcome {
        let is_graded = matches!(outcome, Outcome::Passed | Outcome::Failed);
        match &self.evidence.agent.error {
            Some(error)
                if is_graded && self.has_forfeited && self.job.grading != Depth::Nothing =>
            {
                let grade = Grade {
                    name: FORFEIT.to_owned(),
                    evidence: error.clone(),
                    ..Grade::default()
                };
                self.evidence.grading.graders.push(grade);
                Outcome::Failed
            }
            _ => outcome,
        }
    }

    /// Replaces the agent's sandbox with a new one. It goes first, or a full cluster could
    /// never start the second.
    async fn move_to_grading_sandbox(
        &mut self,
        image: &Option<String>,
        machine: &Environment,
        user: &Option<String>,
    ) -> Result<(), Fault> {
        self.leave_network();
        let replaced = self.replace_sandbox(image, machine, user).await;
        replaced.map_err(|cause| {
            // Where the work is on record, `regrade` saves paying for it again.
            let kind = if self.evidence.can_be_regraded() {
                FaultKind::Ungraded
            } else {
                FaultKind::Sandbox
            };
            Fault::new(
                kind,
                format!("the sandbox for grading did not start: {cause:#}"),
            )
        })
    }

    async fn replace_sandbox(
        &mut self,
        image: &Option<String>,
        machine: &Environment,
        user: &Option<String>,
    ) -> anyhow::Result<()> {
        self.sandbox.handle.destroy().await?;
        let spec = SandboxSpec {
            agent: None,
            unwanted: CancellationToken::new(),
            ..machine::sandbox_for(&self.job.sandbox, image, machine)
        };
        self.sandbox = self.sandboxes.start(&spec).await?;
        // The message of a guest's error has its source in it already.
        self.boot_for_grading(machine, user)
            .await
            .map_err(|error| anyhow!("{error}"))
    }

    async fn boot_for_grading(
        &mut self,
        machine: &Environment,
        user: &Option<String>,
    ) -> Result<(), AttemptError> {
        self.set_network(self.network.grading.clone()).await?;
        // As under Harbor, a health check is only for the agent's sandbox.
        let machine = &Environment {
            health_check: None,
            ..machine.clone()
        };
        machine::boot(&self.job, &self.sandbox, machine, &Tree::default()).await?;
        Ok(self.sign_in(machine, user).await?)
    }

    async fn sign_in(
        &mut self,
        machine: &Environment,
        user: &Option<String>,
    ) -> Result<(), GuestError> {
        self.job.session =
            Some(Session::open(&self.job, &self.sandbox, machine, user.as_deref()).await?);
        Ok(())
    }

    /// Begins a phase with that much network.
    async fn set_network(&mut self, access: Access) -> Result<(), AttemptError> {
        self.job.proxy_env = self
            .sandbox_network
            .set(&self.sandbox, &access, &self.job.spec.limits.allowed_hosts)
            .await?;
        Ok(())
    }

    fn leave_network(&mut self) {
        self.evidence
            .refused_hosts
            .extend(std::mem::take(&mut self.sandbox_network).refused_hosts());
    }

    /// No agent where stored evidence takes its place.
    fn install_agent(&self) -> Result<(Option<Box<dyn Agent>>, Placement), AttemptError> {
        let mut placement = Placement::new(&self.job.workspace);
        if self.job.stored.is_some() {
            return Ok((None, placement));
        }
        let agent = agent::install(&self.job, &self.sandbox, &mut placement)?;
        Ok((Some(agent), placement))
    }

    async fn run_agent(
        &mut self,
        agent: Option<Box<dyn Agent>>,
    ) -> Result<Transcript, AttemptError> {
        let Some(agent) = agent else {
            return self.replay().await;
        };
        self.set_network(self.network.agent.clone()).await?;
        if !self.job.task.probes.is_empty() {
            let probing = probes::run(&self.job, &self.sandbox);
            let outputs = self.job.control.stop.run_until_cancelled(probing).await;
            self.evidence.probes = outputs.ok_or(AttemptError::Stopped)??;
            return Ok(Transcript::default());
        }
        let job = &self.job;
        let sandbox = &self.sandbox;
        let sandboxes = self.sandboxes;
        let sandbox_network = &self.sandbox_network;
        let mocks = &Mocks::serve(job, sandbox, self.tools.take()).await?;
        let conversation = Conversation {
            agent_has_run: &mut self.agent_has_run,
            job,
            sandbox,
            mocks,
            sandbox_network,
            evidence: self.evidence,
        };
        debug!(agent = job.agent.kind.name(), "the agent starts");
        let transcript = conversation.run(agent, sandboxes).await?;
        let record = &self.evidence.agent;
        debug!(
            ms = record.duration_ms,
            limit = ?record.limit,
            has_failed = record.error.is_some(),
            "the agent has ended"
        );
        self.has_forfeited = mocks.is_broken();
        if job.grading == Depth::Nothing {
            let probe = transcript
                .tool_calls()
                .next()
                .filter(|call| call.succeeded == Some(false));
            self.evidence.agent.shell_error = probe.map(|call| clip(&call.output, 300).to_owned());
        }
        Ok(transcript)
    }

    /// Makes the stored changes again, in place of an agent.
    async fn replay(&mut self) -> Result<Transcript, AttemptError> {
        let store = self.job.blobs.local();
        let files = &self.evidence.files;
        let (Some(changes), Some(steps)) = (&files.changes, &files.steps) else {
            return Err(io::Error::from(io::ErrorKind::NotFound).into());
        };
        self.sandbox
            .guest
            .write(&self.job.workdir(&self.sandbox), &store.tree(changes)?)
            .await?;
        self.agent_has_run = true;
        // A mock's broken expectation can't be found again, since no call is made again.
        let mut grades = self
            .job
            .stored
            .iter()
            .flat_map(|stored| &stored.grading.graders);
        self.has_forfeited =
            self.job.mocks().next().is_some() && grades.any(|grade| grade.name == FORFEIT);
        Ok(serde_json::from_slice(&store.read(steps)?).map_err(io::Error::from)?)
    }

    async fn grade(
        &mut self,
        work: &Work,
        transcript: &Transcript,
    ) -> Result<Outcome, AttemptError> {
        let span = self.job.control.span.child("grade");
        let raw_transcript = self.evidence.files.transcript.clone();
        debug!(files = self.evidence.changes.files, "grading the work");
        let subject = Subject {
            job: &self.job,
            leased: self.leased,
            sandbox: &self.sandbox,
            raw_transcript: raw_transcript.as_ref(),
            span: &span,
            work,
            transcript,
        };
        grade::run(subject, self.sandboxes, self.evidence).await
    }

    async fn assign_blame(&mut self, error: AttemptError) -> Outcome {
        debug!(cause = ?error.to_string(), "the attempt was cut short");
        self.has_forfeited = true;
        match error {
            AttemptError::Stopped => Outcome::Unfinished,
            AttemptError::Fault(fault) => Outcome::Fault(fault),
            AttemptError::Guest(error @ GuestError::Local(_)) => {
                fault(FaultKind::Worker, error.to_string())
            }
            AttemptError::Guest(GuestError::Refused(reason)) if self.agent_has_run => {
                self.evidence.agent.error = Some(format!(
                    "its work cannot be graded: {}",
                    clip(&reason, 1000)
                ));
                Outcome::Failed
            }
            AttemptError::Guest(GuestError::Refused(reason)) => fault(
                FaultKind::Sandbox,
                format!("the sandbox could not be set up: {reason}"),
            ),
            AttemptError::Guest(GuestError::Lost) => {
                let death = self.sandbox.handle.cause_of_death().await;
                if !self.agent_has_run {
                    return Outcome::Fault(blame::lost_sandbox(&death));
                }
                let record = &mut self.evidence.agent;
                match blame::decide(Seen::SandboxLost {
                    death: &death,
                    is_root: self.job.session.is_some(),
                }) {
                    Blame::Limit(limit) => {
                        record.limit = Some(limit);
                        record.out_of_memory = true;
                        record.error = Some("it used up the sandbox's memory".to_owned());
                    }
                    Blame::Agent(error) => record.error = Some(error),
                    _ => return Outcome::Fault(blame::lost_sandbox(&death)),
                }
                Outcome::Failed
            }
        }
    }
}

fn fault(kind: FaultKind, message: String) -> Outcome {
    Outcome::Fault(Fault::new(kind, message))
}
