//! What an agent's opening request must be like, if the agent has the set-up of its arm.

use skilltrial_domain::{makers_id, text::clip};
use skilltrial_llm::ModelRequest;

/// Names by which an agent is told to choose a model itself.
const AGENTS_CHOICES: [&str; 4] = ["auto", "best", "default", "opusplan"];

/// The default expects nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    /// As the user named it.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub denied_tools: Vec<String>,
    /// Each of these must be in it.
    pub present: Vec<MarkedText>,
    /// None of these may be.
    pub absent: Vec<MarkedText>,
}

/// A text that is in a request if all of its marks are.
#[derive(Clone, Debug)]
pub(crate) struct MarkedText {
    /// What a message calls it.
    pub name: String,
    pub marks: Vec<String>,
}

impl MarkedText {
    fn is_in(&self, text: &str) -> bool {
        self.marks.iter().all(|mark| text.contains(mark))
    }
}

impl Expected {
    /// The first way in which the request is not as expected. `first_model` is that of the first
    /// request, where this one is a further try at it.
    pub fn mismatch(&self, request: &ModelRequest, first_model: Option<&str>) -> Option<String> {
        let sent = clip(request.model(), 200);
        if let Some(asked) = &self.model
            && (!is_name_of(asked, sent)
                || first_model.is_some_and(|first| first != request.model()))
        {
            let asked = first_model.unwrap_or(asked);
            return Some(format!(
                "the agent asked for `{sent}` in place of `{asked}`"
            ));
        }
        if let Some(asked) = &self.effort
            && request.effort() != Some(asked)
        {
            let effort = match request.effort() {
                Some(effort) => format!("the effort `{}`", clip(effort, 40)),
                None => "no effort".to_owned(),
            };
            return Some(format!(
                "the agent asked `{sent}` for {effort} in place of `{asked}`, which that model may lack"
            ));
        }
        let mut tools = request.tool_names();
        if let Some(tool) = tools.find(|tool| self.denied_tools.iter().any(|denied| denied == tool))
        {
            return Some(format!("the model was offered the denied tool `{tool}`"));
        }
        self.mismatch_in_text(request)
    }

    fn mismatch_in_text(&self, request: &ModelRequest) -> Option<String> {
        if self.present.is_empty() && self.absent.is_empty() {
            return None;
        }
        let text = request.text();
        if let Some(missing) = self.present.iter().find(|wanted| !wanted.is_in(&text)) {
            return Some(format!("{} did not reach the model", missing.name));
        }
        let stray = self.absent.iter().find(|unwanted| unwanted.is_in(&text))?;
        Some(format!("{} reached the model", stray.name))
    }
}

/// Whether an agent that was given the name `asked` would rightly send `sent`.
fn is_name_of(asked: &str, sent: &str) -> bool {
    let asked = asked.to_lowercase();
    let asked = asked.trim_end_matches("[1m]");
    let sent = sent.to_lowercase();
    let is_family = asked.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        && ["claude-", "gemini-"]
            .iter()
            .any(|maker| makers_id(&sent).starts_with(maker));
    sent.trim_end_matches("[1m]") == asked
        // OpenCode's names begin with the provider's.
        || asked.ends_with(&format!("/{sent}"))
        || (is_family && sent.contains(asked))
        || AGENTS_CHOICES.contains(&asked)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use skilltrial_llm::{Route, anthropic::MESSAGES};

    use super::*;

    fn marked(text: &str) -> Vec<MarkedText> {
        vec![MarkedText {
            name: text.to_owned(),
            marks: vec![text.to_owned()],
        }]
    }

    fn mismatch_with(field: &str, value: Value, first_model: Option<&str>) -> Option<String> {
        let expected = Expected {
            model: Some("sonnet".to_owned()),
            effort: Some("low".to_owned()),
            denied_tools: vec!["Edit".to_owned()],
            present: marked("Be brief."),
            absent: marked("Be bold."),
        };
        let mut body = json!({
            "model": "claude-sonnet-5",
            "output_config": {"effort": "low"},
            "tools": [{"name": "Bash"}],
            "system": "Be\nbrief.",
        });
        body[field] = value;
        let route = Route::of(MESSAGES).unwrap();
        let request = ModelRequest::parse(&route, body.to_string().as_bytes()).unwrap();
        expected.mismatch(&request, first_model)
    }

    #[test]
    fn each_departure_from_the_arm_is_named() {
        assert_eq!(mismatch_with("stream", json!(true), None), None);
        for (field, value, expected) in [
            (
                "model",
                json!("claude-opus-5"),
                "`claude-opus-5` in place of `sonnet`",
            ),
            (
                "output_config",
                json!({"effort": "high"}),
                "`high` in place of `low`",
            ),
            ("output_config", Value::Null, "no effort in place of `low`"),
            ("tools", json!([{"name": "Edit"}]), "denied tool `Edit`"),
            ("system", json!("Hello."), "Be brief. did not reach"),
            ("system", json!("Be brief. Be bold."), "Be bold. reached"),
        ] {
            let found = mismatch_with(field, value, None).unwrap();
            assert!(found.contains(expected), "{found}");
        }
    }

    #[test]
    fn falling_back_to_an_older_model_of_the_family_is_a_mismatch() {
        assert_eq!(
            mismatch_with("stream", json!(true), Some("claude-sonnet-5")),
            None
        );
        assert!(mismatch_with("stream", json!(true), Some("claude-sonnet-5-5")).is_some());
    }

    #[test]
    fn a_model_may_be_named_as_its_agent_takes_it() {
        for (asked, sent, expected) in [
            ("opus[1m]", "claude-opus-5", true),
            ("claude-opus-5[1m]", "claude-opus-5", true),
            ("openrouter/z-ai/glm-5", "z-ai/glm-5", true),
            ("best", "claude-opus-5", true),
            ("claude-sonnet-5", "claude-sonnet-5-5", false),
            ("small", "smallest", false),
        ] {
            assert_eq!(is_name_of(asked, sent), expected, "{asked}");
        }
    }
}
