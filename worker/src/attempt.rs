//! One attempt at a trial: set the sandbox up, let the agent work, take its changes, grade them.
//!
//! The hard part is blame. Before the agent starts, every failure is a fault and earns a retry.
//! After that, only the provider's failures and the loss of the sandbox do: whatever else is
//! wrong, the agent may have done it, and an agent must not be able to buy another try.

use std::{
    io,
    time::{Duration, Instant},
};

use skilltrial_domain::{
    ChangeRecord, Evidence, FORMAT_VERSION, Fault, FaultKind, Grade, Grading, Limit, Outcome,
    Purpose, Scaffold, Step, Transcript, text::clip,
};
use skilltrial_proto::to_document;

use crate::{
    agent::{self, Agent, Placement, Stage, Turn},
    gateway::{Account, Sightings},
    grade::{self, Subject},
    guest::GuestError,
    job::Job,
    mocks::Mocks,
    recorder::Recorder,
    sandbox::{Sandbox, Sandboxes},
    scaffold, skill_record, workspace,
};

/// After a refusal from the gateway, the agent has this long to write its last lines.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// A timeout is not the agent's doing when provider errors took one part in this many of its time.
const LOST_TIME_PARTS: u32 = 10;

/// How much of the final message a result row carries. The transcript has all of it.
const FINAL_MESSAGE_CHARACTERS: usize = 4000;

/// Why an attempt did not reach its graders.
#[derive(Debug)]
pub(crate) enum Setback {
    Guest(GuestError),
    Fault(Fault),
    /// The run no longer wants it.
    Stopped,
}

impl From<GuestError> for Setback {
    fn from(error: GuestError) -> Self {
        Self::Guest(error)
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Guest(error.into())
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// Runs the attempt. The caller destroys `sandboxes`.
pub(crate) async fn run(job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Evidence {
    let mut evidence = Evidence {
        format_version: FORMAT_VERSION,
        grading: Grading::default(),
        ..job.stored.clone().unwrap_or_default()
    };
    evidence.files.judge_audit = None;
    if job.spec.purpose == Purpose::ReadClaims {
        evidence.outcome = grade::read_claims(job, sandboxes, &mut evidence).await;
        return evidence;
    }
    // With no changes on record, there is nothing to grade again.
    if let Some(stored) = job.stored.as_ref().filter(|stored| !stored.can_be_regraded()) {
        return Evidence {
            grading: Grading { judge_usage: None, ..stored.grading.clone() },
            ..stored.clone()
        };
    }
    evidence.outcome = match sandboxes.start(&job.sandbox).await {
        Ok(sandbox) => {
            evidence.image = sandbox.handle.image();
            let mut attempt =
                Attempt { job, sandbox: &sandbox, evidence: &mut evidence, agent_has_run: false };
            match attempt.conduct(sandboxes).await {
                Ok(outcome) => outcome,
                Err(setback) => attempt.assign_blame(setback).await,
            }
        }
        Err(_) if job.control.stop.is_cancelled() => Outcome::Unfinished,
        Err(error) => Outcome::Fault(Fault::new(FaultKind::Sandbox, format!("{error:#}"))),
    };
    if job.spec.purpose != Purpose::Rehearse {
        count_agent_error(&mut evidence);
    }
    evidence
}

/// An agent that crashed has not passed. As a grade, that shows in the score as well.
fn count_agent_error(evidence: &mut Evidence) {
    if let (Some(error), Outcome::Passed | Outcome::Failed) =
        (&evidence.agent.error, &evidence.outcome)
    {
        evidence.grading.graders.push(Grade {
            name: "agent finished".to_owned(),
            evidence: error.clone(),
            ..Grade::default()
        });
        evidence.outcome = Outcome::Failed;
    }
}

struct Attempt<'a> {
    job: &'a Job<'a>,
    sandbox: &'a Sandbox,
    evidence: &'a mut Evidence,
    agent_has_run: bool,
}

impl Attempt<'_> {
    async fn conduct(&mut self, sandboxes: &Sandboxes<'_>) -> Result<Outcome, Setback> {
        let Some(Scaffold { script, .. }) = &self.job.task.scaffold else {
            return self.work(sandboxes).await;
        };
        let scaffold = scaffold::run(self.job, self.sandbox, script);
        let (made, _files) =
            self.job.control.stop.run_until_cancelled(scaffold).await.ok_or(Setback::Stopped)??;
        let job = Job { workspace: made.into(), ..self.job.clone() };
        let mut attempt = Attempt {
            job: &job,
            sandbox: self.sandbox,
            evidence: self.evidence,
            agent_has_run: false,
        };
        let outcome = attempt.work(sandboxes).await;
        self.agent_has_run = attempt.agent_has_run;
        outcome
    }

    async fn work(&mut self, sandboxes: &Sandboxes<'_>) -> Result<Outcome, Setback> {
        let (job, sandbox) = (self.job, self.sandbox);
        let mut placement = Placement::new(&job.workspace);
        let agent = job
            .stored
            .is_none()
            .then(|| agent::install(job, sandbox, &mut placement))
            .transpose()?;
        let prepare = workspace::prepare(job, sandbox, &placement);
        job.control.stop.run_until_cancelled(prepare).await.ok_or(Setback::Stopped)??;

        let transcript = match agent {
            Some(agent) => self.let_agent_work(agent).await?,
            None => self.replay().await?,
        };
        if job.spec.purpose == Purpose::Rehearse {
            let probe = transcript.tool_calls().next().filter(|call| call.succeeded == Some(false));
            self.evidence.agent.shell_error = probe.map(|call| clip(&call.output, 300).to_owned());
            return Ok(Outcome::Passed);
        }
        // A stop is not heeded from here on: the trial is paid for, and each step has a limit.
        let span = job.control.span.child("grade");
        let work = workspace::collect(job, sandbox, &placement, self.evidence).await?;
        if let Some(stored) = &job.stored {
            // These were taken with the skill installed, and so are the truer ones.
            let tampered = std::mem::take(&mut self.evidence.changes.tampered);
            self.evidence.changes = ChangeRecord { tampered, ..stored.changes.clone() };
            self.evidence.files.diff.clone_from(&stored.files.diff);
        }
        let raw_transcript = self.evidence.files.transcript.clone();
        grade::run(
            Subject {
                raw_transcript: raw_transcript.as_ref(),
                job,
                sandbox,
                work: &work,
                transcript: &transcript,
                span: &span,
            },
            sandboxes,
            self.evidence,
        )
        .await
    }

    /// Makes the stored changes again, in place of an agent.
    async fn replay(&mut self) -> Result<Transcript, Setback> {
        let (store, files) = (self.job.blobs.local(), &self.evidence.files);
        let (changes, steps) = files
            .changes
            .as_ref()
            .zip(files.steps.as_ref())
            .ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        self.sandbox.guest.write(&self.sandbox.workspace(), &store.tree(changes)?).await?;
        self.agent_has_run = true;
        Ok(serde_json::from_slice(&store.read(steps)?).map_err(io::Error::from)?)
    }

    /// Returns once no process and no model request is left.
    async fn let_agent_work(&mut self, mut agent: Box<dyn Agent>) -> Result<Transcript, Setback> {
        let (job, sandbox) = (self.job, self.sandbox);
        let marks = Sightings::watching(skill_record::marks(job));
        let name = job.spec.agent.kind.name();
        let span = job.control.span.child(format!("invoke_agent {name}"));
        span.set("gen_ai.operation.name", "invoke_agent")
            .set("gen_ai.agent.name", name)
            .set("gen_ai.provider.name", job.upstream.provider_name());
        let gateway = job.control.gateway(
            job.upstream.clone(),
            &job.spec.prices,
            &job.gateway_limits(),
            marks,
            &span,
        );
        let recorder = Recorder::start(job.blobs)?;
        let mocks = Mocks::serve(job, sandbox).await?;

        let mut stage = Stage {
            model_url: gateway.serve(sandbox.guest.listen().await?),
            transcript: Transcript { format_version: FORMAT_VERSION, ..Transcript::default() },
            mocks: &mocks,
            gateway: &gateway,
            job,
            sandbox,
            recorder,
        };

        self.agent_has_run = true;
        let started = Instant::now();
        let mut stopped_waiting = None;
        let ending = tokio::select! {
            biased;
            () = job.control.stop.cancelled() => Err(Setback::Stopped),
            () = tokio::time::sleep(job.time_limit()) => Ok(Turn::HitLimit(Limit::Time)),
            () = async { gateway.exhausted().await; tokio::time::sleep(LAST_WORDS).await } => {
                stopped_waiting = Some(started.elapsed().saturating_sub(LAST_WORDS));
                Ok(Turn::Replied)
            }
            broken = mocks.broken_expectation() => Ok(Turn::Failed(broken)),
            ending = converse(&mut *agent, &mut stage) => ending,
        };
        let duration = stopped_waiting.or(agent.idle_since().map(|since| since - started));
        self.evidence.agent.duration_ms = duration.unwrap_or(started.elapsed()).as_millis() as u64;
        let (account, sightings) = gateway.close().await;
        span.end();
        self.evidence.usage = account.usage.clone();
        let killed = sandbox.guest.kill_all().await;

        let Stage { recorder, transcript, .. } = stage;
        let observed = agent.observed();
        let (record, mismatch) = skill_record::examine(job, &observed, &sightings, &transcript);
        self.evidence.skills = record;
        self.evidence.agent.version = observed.version;
        self.evidence.agent.background_cut = observed.background_cut;
        self.evidence.agent.model = sightings.first_request.map(|(model, _)| model);
        self.evidence.agent.ran_tests = observed.shows_tools.then(|| grade::ran_tests(&transcript));
        self.keep_transcript(recorder, &transcript).await?;

        let turn = ending?;
        self.judge_ending(turn, account)?;
        killed?;
        mismatch.map_or(Ok(transcript), |fault| Err(fault.into()))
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
        files.steps = Some(self.job.blobs.local().put(to_document(transcript).as_bytes())?);
        Ok(())
    }

    /// The gateway's facts come first: the agent's own account of its end is only a symptom.
    fn judge_ending(&mut self, turn: Turn, account: Account) -> Result<(), Setback> {
        let record = &mut self.evidence.agent;
        record.provider_errors = account.failures;
        record.throttled = account.throttled;
        if account.cut_by_run {
            return Err(Setback::Stopped);
        }
        if let Some(fault) = account.refusal.or(account.failure) {
            return Err(fault.into());
        }
        match (account.limit, turn) {
            (None, Turn::HitLimit(Limit::Time))
                if account.time_lost * LOST_TIME_PARTS > self.job.time_limit() =>
            {
                let lost = account.time_lost.as_secs();
                let message = format!(
                    "the agent's time ran out, and waiting for the provider or for budget \
                     took {lost} s of it"
                );
                return Err(Fault::new(FaultKind::Provider, message).into());
            }
            (Some(limit), _) | (None, Turn::HitLimit(limit)) => record.limit = Some(limit),
            (None, Turn::Failed(error)) => record.error = Some(clip(&error, 1000).to_owned()),
            (None, Turn::Replied) => {}
        }
        Ok(())
    }

    async fn assign_blame(&mut self, setback: Setback) -> Outcome {
        let fault = |kind, message| Outcome::Fault(Fault::new(kind, message));
        match setback {
            Setback::Stopped => Outcome::Unfinished,
            Setback::Fault(fault) => Outcome::Fault(fault),
            Setback::Guest(error @ GuestError::Local(_)) => {
                fault(FaultKind::Worker, error.to_string())
            }
            Setback::Guest(GuestError::Refused(reason)) if self.agent_has_run => {
                self.evidence.agent.error =
                    Some(format!("its work cannot be graded: {}", clip(&reason, 1000)));
                Outcome::Failed
            }
            Setback::Guest(GuestError::Refused(reason)) => {
                fault(FaultKind::Sandbox, format!("the sandbox could not be set up: {reason}"))
            }
            Setback::Guest(GuestError::Lost) => {
                let death = self.sandbox.handle.cause_of_death().await;
                if death.out_of_memory && self.agent_has_run {
                    self.evidence.agent.limit = Some(Limit::Memory);
                    self.evidence.agent.error = Some("it used up the sandbox's memory".to_owned());
                    return Outcome::Failed;
                }
                if death.out_of_disk && self.agent_has_run {
                    self.evidence.agent.error = Some("it used up the sandbox's disk".to_owned());
                    return Outcome::Failed;
                }
                fault(FaultKind::Sandbox, format!("the sandbox was lost: {}", death.description))
            }
        }
    }
}

/// Gives the agent each of the task's messages in turn, for as long as it replies.
async fn converse(agent: &mut dyn Agent, stage: &mut Stage<'_>) -> Result<Turn, Setback> {
    for message in &stage.job.task.messages {
        stage.transcript.steps.push(Step::User(message.clone()));
        match agent.reply(stage, message).await? {
            Turn::Replied => {}
            ending => return Ok(ending),
        }
    }
    Ok(Turn::Replied)
}
