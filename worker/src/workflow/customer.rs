//! The model that answers the agent as its customer.

use skilltrial_domain::{Evidence, Fault, FaultKind, text::clip};
use skilltrial_llm::customer::{instructions, read_answer};
use skilltrial_telemetry::Span;

use crate::{error::AttemptError, job::Job, model_client::ModelClient, sandbox::Sandboxes};

/// How much of all the agent's replies together the customer reads.
const MAX_CHAT_CHARACTERS: usize = 200_000;

pub(crate) struct Customer {
    model: ModelClient,
    instructions: String,
    max_replies: usize,
    failure: Option<String>,
}

impl Customer {
    /// `None` if the task has no customer, or the run nobody to play one, as in a check.
    pub async fn open(job: &Job<'_>, sandboxes: &Sandboxes<'_>, span: &Span) -> Option<Self> {
        let model = job.spec.customer.as_ref()?;
        let customer = job.task.workflow.as_ref()?.customer.as_ref()?;
        Some(Self {
            model: ModelClient::open(job, model, &job.customer_upstream, sandboxes, span).await,
            instructions: instructions(&customer.persona, &job.task.messages.join("\n\n")),
            max_replies: customer.max_turns as usize,
            failure: None,
        })
    }

    /// The answer to the agent's last reply in `chat`, or `None` if the chat is over.
    pub async fn answer(&mut self, chat: &[String]) -> Option<String> {
        if chat.len().div_ceil(2) >= self.max_replies {
            return None;
        }
        // A provider refuses an empty message or too long a chat, and that fault would buy the
        // agent another try.
        let most = MAX_CHAT_CHARACTERS / self.max_replies;
        let mut turns = Vec::new();
        for text in chat {
            if text.trim().is_empty() {
                turns.push("…".to_owned());
            } else {
                turns.push(clip(text, most).to_owned());
            }
        }
        match self.model.reply(&self.instructions, &turns, None).await {
            Ok(reply) => read_answer(&reply).map(str::to_owned),
            Err(cause) => {
                self.failure = Some(cause);
                None
            }
        }
    }

    /// Adds its spend to the evidence. A chat that it cut short says nothing of the agent.
    pub async fn close(self, evidence: &mut Evidence) -> Result<(), AttemptError> {
        let account = self.model.close().await;
        evidence.customer_usage = Some(account.usage);
        let Some(cause) = self.failure else {
            return Ok(());
        };
        if account.cut_by_run {
            return Err(AttemptError::Stopped);
        }
        let fault = account
            .refusal
            .or(account.failure)
            .unwrap_or(Fault::new(FaultKind::Provider, cause));
        Err(Fault {
            message: format!("the customer's model failed: {fault}"),
            ..fault
        }
        .into())
    }
}
