//! The agent that applies a task's reference solution.

use async_trait::async_trait;
use serde_json::json;

use super::{Agent, Stage, Turn};
use crate::attempt::Setback;

pub(super) struct Oracle;

#[async_trait]
impl Agent for Oracle {
    async fn reply(&mut self, stage: &mut Stage<'_>, _message: &str) -> Result<Turn, Setback> {
        stage.sandbox.guest.write(&stage.sandbox.workspace(), &stage.job.solution).await?;
        let reply = match stage.job.task.expectation() {
            Some(expectation) => {
                format!("The task cannot be completed, because of a conflict. {expectation}")
            }
            None => "Applied the reference solution.".to_owned(),
        };
        stage.recorder.record_event(&json!({"type": "agent", "text": reply})).await?;
        stage.transcript.final_message = reply;
        Ok(Turn::Replied)
    }
}
