//! A trial in Harbor's Agent Trajectory Interchange Format.

use serde_json::{Value, json};
use skilltrial_domain::{Step, ToolCall};

use crate::{Meta, TrialView, notice::notices};

const SCHEMA_VERSION: &str = "ATIF-v1.6";

/// The trial's trajectory. `None` if nothing is known of what its agent said or did.
pub fn atif(trial: &TrialView, meta: Option<&Meta>) -> Option<Value> {
    let row = &trial.row;
    let mut steps = steps(trial.transcript.as_ref().map_or(&[], |all| &all.steps));
    if steps.is_empty() {
        if row.final_message.is_empty() {
            return None;
        }
        steps.push(message_step(1, "agent", &row.final_message));
    }
    // Its prompt tokens include the cached ones.
    let prompt = [
        row.input_tokens,
        row.cache_read_tokens,
        row.cache_write_tokens,
    ];
    let notices = notices(row.scripted, row.notional);
    let notes = (!notices.is_empty()).then(|| notices.join(" "));
    let run = row.run_id.as_deref().unwrap_or("run");
    Some(json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": format!("{run}/{}/{}/{}", row.skill, row.task, row.trial),
        "agent": {
            "name": row.agent.as_deref().unwrap_or("unknown"),
            "version": meta.and_then(|meta| meta.agent_version.as_deref()).unwrap_or("unknown"),
            "model_name": row.model,
        },
        "notes": notes,
        "final_metrics": {
            "total_prompt_tokens": prompt.into_iter().flatten().reduce(u64::saturating_add),
            "total_completion_tokens": row.output_tokens,
            "total_cached_tokens": row.cache_read_tokens,
            "total_cost_usd": row.cost_usd,
            "total_steps": steps.len(),
            "extra": {"total_cache_write_tokens": row.cache_write_tokens},
        },
        "extra": {
            "scripted": row.scripted,
            "notional": row.notional,
            "skill": row.skill,
            "task": row.task,
            "trial": row.trial,
            "status": row.ending(),
            "score": row.score,
        },
        "steps": steps,
    }))
}

/// A tool call joins the agent's words just before it.
fn steps(all: &[Step]) -> Vec<Value> {
    let mut steps = Vec::new();
    let mut all = all.iter().peekable();
    while let Some(next) = all.next() {
        let number = steps.len() + 1;
        let step = match next {
            Step::User(text) => message_step(number, "user", text),
            Step::Agent(text) => {
                let mut step = message_step(number, "agent", text);
                if let Some(Step::Tool(call)) = all.next_if(|next| matches!(next, Step::Tool(_))) {
                    add_call(&mut step, call, number);
                }
                step
            }
            Step::Tool(call) => {
                let mut step = message_step(number, "agent", "");
                add_call(&mut step, call, number);
                step
            }
        };
        steps.push(step);
    }
    steps
}

fn message_step(number: usize, source: &str, message: &str) -> Value {
    json!({"step_id": number, "source": source, "message": message})
}

fn add_call(step: &mut Value, call: &ToolCall, number: usize) {
    let id = format!("call_{number}");
    let arguments = if call.input.is_object() {
        call.input.clone()
    } else {
        json!({"input": call.input})
    };
    step["tool_calls"] =
        json!([{"tool_call_id": id, "function_name": call.name, "arguments": arguments}]);
    if let Some(succeeded) = call.succeeded {
        step["observation"] = json!({"results": [{"source_call_id": id, "content": call.output}]});
        step["extra"] = json!({"tool_succeeded": succeeded});
    }
}
