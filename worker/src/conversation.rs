//! The agent's part of an attempt: from its first message until it can do no more.

use std::{collections::BTreeSet, io, time::Duration};

use skilltrial_domain::{Evidence, Fault, FaultKind, Limit, Step, Transcript, format, text::clip};
use skilltrial_proto::to_document;
use tokio::time::Instant;

use crate::{
    agent::{Agent, AgentContext, Turn},
    arm_setup,
    blame::{self, Blame, Seen},
    error::AttemptError,
    gateway::{Account, SeenMarks},
    grade,
    guest::GuestError,
    job::{Depth, Job},
    mocks::Mocks,
    network::SandboxNetwork,
    recorder::Recorder,
    sandbox::{Sandbox, Sandboxes},
    skill_record,
    workflow::{self, Customer, ToolsError},
};

/// After a refusal from the gateway, the agent has this long to write its last lines.
const REFUSAL_GRACE: Duration = Duration::from_secs(2);

/// How much of the final message a result row carries. The transcript has all of it.
const FINAL_MESSAGE_CHARACTERS: usize = 4000;

/// Tools that wait for a person, or that have the agent woken after its run has ended.
const HEADLESS_TOOLS: [&str; 5] = [
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "ScheduleWakeup",
    "CronCreate",
];

pub(crate) struct Conversation<'a> {
    pub job: &'a Job<'a>,
    pub sandbox: &'a Sandbox,
    pub mocks: &'a Mocks,
    pub sandbox_network: &'a SandboxNetwork,
    pub evidence: &'a mut Evidence,
    /// Set once the agent starts. Until then, no failure can be its doing.
    pub agent_has_run: &'a mut bool,
}

/// The agent and its customer, as far as they have got.
struct Chat {
    customer: Option<Customer>,
    /// The agent's replies and the customer's answers, in turn.
    history: Vec<String>,
    /// The customer's time, which is not the agent's.
    waited: Duration,
    /// Since when the agent has been waiting for the customer.
    waiting_since: Option<Instant>,
}

impl Conversation<'_> {
    /// Returns once the agent and its model requests have ended.
    pub async fn run(
        mut self,
        mut agent: Box<dyn Agent>,
        sandboxes: &Sandboxes<'_>,
    ) -> Result<Transcript, AttemptError> {
        let Self {
            job,
            sandbox,
            mocks,
            ..
        } = self;
        let marks = skill_record::marks(job)
            .into_iter()
            .chain(arm_setup::marks(job));
        let seen_marks = SeenMarks::watching(marks, arm_setup::expected(job)?)
            .until_one_of(skill_record::bodies_that_decide(job));
        let name = job.agent.kind.name();
        let span = job.control.span.child(format!("invoke_agent {name}"));
        span.set("gen_ai.operation.name", "invoke_agent")
            .set("gen_ai.agent.name", name.to_owned())
            .set("gen_ai.provider.name", job.upstream.provider_name());
        let gateway = job.control.gateway(
            job.upstream.clone(),
            &job.spec,
            &job.gateway_limits(),
            seen_marks,
            &span,
        );
        let mut context = AgentContext {
            recorder: Recorder::start(job.blobs)?,
            model_url: gateway.serve(sandbox.guest.listen().await?),
            transcript: Transcript {
                format_version: format::TRANSCRIPT,
                hides_exit_codes: job.agent.kind.descriptor().hides_exit_codes,
                ..Transcript::default()
            },
            gateway: &gateway,
            mocks,
            job,
            sandbox,
        };
        agent.prepare(&context).await?;
        let customer = Customer::open(job, sandboxes, &job.control.span).await;
        let mut chat = Chat {
            customer,
            history: Vec::new(),
            waited: Duration::ZERO,
            waiting_since: None,
        };

        *self.agent_has_run = true;
        let started = Instant::now();
        let mut stopped_waiting = None;
        let ending = tokio::select! {
            biased;
            () = job.control.stop.cancelled() => Err(AttemptError::Stopped),
            () = async { gateway.exhausted().await; tokio::time::sleep(REFUSAL_GRACE).await } => {
                stopped_waiting = Some(Instant::now() - REFUSAL_GRACE);
                Ok(Turn::Replied)
            }
            broken = mocks.broken_expectation() => Ok(Turn::Failed(broken)),
            ending = chat.run(&mut *agent, &mut context) => ending,
        };
        let ended = stopped_waiting
            .or(agent.idle_since())
            .or(chat.waiting_since)
            .unwrap_or_else(Instant::now);
        let waited = gateway.waited();
        self.evidence.agent.waited_ms = waited.as_millis() as u64;
        self.evidence.agent.duration_ms = (ended - started)
            .saturating_sub(chat.waited + waited)
            .as_millis() as u64;
        let (account, seen_marks) = gateway.close().await;
        span.end();
        self.evidence.usage = account.usage.clone();
        let customer_closed = match chat.customer {
            Some(customer) => customer.close(self.evidence).await,
            None => Ok(()),
        };
        let has_finished = stopped_waiting.is_none() && matches!(ending, Ok(Turn::Replied));
        let killed = self.end_agent(has_finished).await;

        let AgentContext {
            recorder,
            transcript,
            ..
        } = context;
        let observed = agent.observed();
        let (record, mismatch) = skill_record::examine(job, &observed, &seen_marks, &transcript);
        let mismatch = mismatch.or_else(|| arm_setup::missing_server(job, &observed, &seen_marks));
        self.evidence.skills = record;
        if job.grading == Depth::Nothing {
            self.evidence.agent.tools = observed.tools.unwrap_or_default();
        }
        self.evidence.agent.reported_tokens = observed.reported_tokens;
        self.evidence.agent.version = observed.version;
        self.evidence.agent.background_cut = observed.background_cut && job.session.is_none();
        if let Some(first) = seen_marks.first_request {
            self.evidence.agent.model = Some(first.model + &first.options);
            self.evidence.agent.effort = first.effort;
        }
        self.evidence.agent.ran_tests = observed.shows_tools.then(|| grade::ran_tests(&transcript));
        self.evidence.agent.headless_tools = headless_tools(&transcript);
        self.keep_transcript(recorder, &transcript).await?;

        let ending = ending?;
        // With no gateway to ask, an agent that failed before it said anything never had its model.
        let failure = match &ending {
            Turn::Failed(error) => Some(error.as_str()),
            Turn::HitLimit(Limit::Time) => Some("its own service did not answer in time"),
            _ => None,
        };
        if let (Some(_), Some(error), [Step::User(_)]) =
            (job.own_key(), failure, &transcript.steps[..])
        {
            return Err(Fault::new(FaultKind::Provider, clip(error, 1000)).into());
        }
        self.record_ending(ending, &account)?;
        customer_closed?;
        killed?;
        self.evidence.agent.out_of_memory = sandbox.guest.memory_kills().await? > 0;
        if let Some(fault) = mismatch {
            return Err(fault.into());
        }
        self.keep_records(&chat.history).await?;
        job.restore_files().await?;
        Ok(transcript)
    }

    /// On a task's own machine, the tests may need a server that the agent has left running.
    async fn end_agent(&self, has_finished: bool) -> Result<(), GuestError> {
        self.sandbox_network.close_connections();
        let guest = &self.sandbox.guest;
        if self.job.session.is_none() {
            return guest.kill_all().await;
        }
        guest.end_commands(!has_finished).await?;
        Ok(())
    }

    async fn keep_transcript(
        &mut self,
        recorder: Recorder,
        transcript: &Transcript,
    ) -> io::Result<()> {
        let Evidence { agent, files, .. } = &mut *self.evidence;
        agent.transcript_cut = recorder.cut;
        agent.final_message = clip(&transcript.final_message, FINAL_MESSAGE_CHARACTERS).to_owned();
        files.transcript = Some(recorder.finish().await?);
        files.steps = Some(
            self.job
                .blobs
                .local()
                .put(to_document(transcript).as_bytes())?,
        );
        Ok(())
    }

    async fn keep_records(&mut self, history: &[String]) -> Result<(), AttemptError> {
        let Some(tools) = self.mocks.live() else {
            return Ok(());
        };
        let records = workflow::records(tools, history)
            .await
            .map_err(blame_for_tools)?;
        self.evidence.files.records = Some(self.job.blobs.local().put_tree(&records)?);
        Ok(())
    }

    fn record_ending(&mut self, turn: Turn, account: &Account) -> Result<(), AttemptError> {
        let record = &mut self.evidence.agent;
        record.provider_errors = account.failures;
        record.throttled = account.throttled;
        if account.failures == 0 && account.usage.responses > 0 {
            record.model_ms = Some(account.model_time.as_millis() as u64);
        }
        match blame::decide(Seen::Ended {
            turn,
            account,
            time_limit: self.job.time_limit(),
        }) {
            Blame::Nobody => {}
            Blame::Limit(limit) => record.limit = Some(limit),
            Blame::Agent(error) => record.error = Some(error),
            Blame::Fault(fault) => return Err(fault.into()),
            Blame::Run => return Err(AttemptError::Stopped),
        }
        Ok(())
    }
}

impl Chat {
    /// Gives the agent the task's messages and then the customer's, for as long as it replies.
    async fn run(
        &mut self,
        agent: &mut dyn Agent,
        context: &mut AgentContext<'_>,
    ) -> Result<Turn, AttemptError> {
        let job = context.job;
        let mut messages = job.task.messages.iter().cloned();
        let mut deadline = context.gateway.deadline(job.time_limit());
        loop {
            let message = match (messages.next(), &mut self.customer) {
                (Some(message), _) => message,
                (None, None) => return Ok(Turn::Replied),
                (None, Some(customer)) => {
                    let since = *self
                        .waiting_since
                        .insert(agent.idle_since().unwrap_or_else(Instant::now));
                    let Some(answer) = customer.answer(&self.history).await else {
                        return Ok(Turn::Replied);
                    };
                    self.waited += since.elapsed();
                    self.waiting_since = None;
                    // In a workflow the time limit is for each reply.
                    deadline = context.gateway.deadline(job.time_limit());
                    answer
                }
            };
            if !self.history.is_empty() {
                self.history.push(message.clone());
                let answer = std::mem::take(&mut context.transcript.final_message);
                context.transcript.earlier_answers.push(answer);
            }
            context.transcript.steps.push(Step::User(message.clone()));
            match deadline.limit(agent.reply(context, &message)).await {
                Some(Ok(Turn::Replied)) => {
                    self.history.push(context.transcript.final_message.clone())
                }
                Some(ending) => return ending,
                None => return Ok(Turn::HitLimit(Limit::Time)),
            }
        }
    }
}

/// An agent's calls can crash the tools, so that counts against it.
fn blame_for_tools(error: ToolsError) -> AttemptError {
    match error {
        ToolsError::Crashed(cause) => {
            GuestError::Refused(format!("mock/tools.mjs broke down on its calls: {cause}")).into()
        }
        ToolsError::SandboxLost => Fault::new(
            FaultKind::Sandbox,
            "the sandbox of the task's tools was lost",
        )
        .into(),
    }
}

fn headless_tools(transcript: &Transcript) -> BTreeSet<String> {
    let names = transcript.tool_calls().map(|call| call.name.as_str());
    names
        .filter(|name| HEADLESS_TOOLS.contains(name))
        .map(str::to_owned)
        .collect()
}
