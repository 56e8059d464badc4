//! The agent that applies a task's reference solution.

use async_trait::async_trait;
use serde_json::json;

use super::{Agent, Stage, Turn};
use crate::attempt::Setback;

const REPLY: &str = "Applied the reference solution.";

pub(super) struct Oracle;

#[async_trait]
impl Agent for Oracle {
    async fn reply(&mut self, stage: &mut Stage<'_>, _message: &str) -> Result<Turn, Setback> {
        stage.sandbox.guest.write(&stage.sandbox.workspace(), &stage.job.solution).await?;
        stage.recorder.record_event(&json!({"type": "agent", "text": REPLY})).await?;
        REPLY.clone_into(&mut stage.transcript.final_message);
        Ok(Turn::Replied)
    }
}
