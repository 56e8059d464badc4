//! Chooses the agent and the model that write tasks.

use std::path::Path;

use skilltrial_domain::{AgentKind, AgentSpec, Problem};
use skilltrial_llm::default_models;

use crate::request::{
    judge::usual_model,
    known_providers::{ANTHROPIC, KnownProvider},
    options::RunOptions,
    provider::{self, Keys},
};

impl RunOptions {
    /// These options with the generator in place of the tested agent, and with no judge.
    ///
    /// That is `generator_model` in `agent`. Unset, each is as near to the tested one as can write.
    pub fn of_generator(&self, agent: Option<&AgentKind>) -> Result<Self, Problem> {
        if !agent.is_none_or(can_write_tasks) {
            let remedy = "choose another --generator-agent";
            return Err(Problem::new("that agent cannot write tasks", remedy));
        }
        let tested = &self.agent.kind;
        let can_write = can_write_tasks(tested);
        let is_scripted = provider::scripted(self)?.is_some();
        let name = match &self.generator_model {
            Some(name) => name.trim().to_owned(),
            None if is_scripted || can_write => {
                let usual = if can_write {
                    tested
                } else {
                    &AgentKind::Builtin
                };
                return self.on_own_provider(agent.unwrap_or(usual));
            }
            None => usual_model(self, &Keys::Promised, &default_models().generator)?.ok_or_else(
                || {
                    let cause =
                        "the generator needs a model, and this provider's models are not known";
                    Problem::new(cause, "name one with --generator-model PROVIDER:MODEL")
                },
            )?,
        };
        let (family, model) = name.split_once(':').unwrap_or(("claude", &name));
        let family = family.to_lowercase();
        if model.is_empty() || name.eq_ignore_ascii_case("scripted") {
            let cause = format!("the generator `{name}` is incomplete");
            return Err(Problem::new(
                cause,
                "give MODEL, PROVIDER:MODEL or scripted:FILE",
            ));
        }
        let (provider, model) = match &*family {
            "scripted" => (Some(name.as_str()), None),
            "claude" => (Some(ANTHROPIC), Some(model)),
            other => (Some(other), Some(model)),
        };
        if let Some(kind) = agent {
            return Ok(self.with_agent(kind, provider, model));
        }
        if family == "claude" {
            return Ok(self.with_agent(&AgentKind::ClaudeCode, provider, model));
        }
        let with_tested = self.with_agent(tested, provider, model);
        if can_write && provider::choose(&with_tested, &Keys::Promised).is_ok() {
            return Ok(with_tested);
        }
        Ok(self.with_agent(&AgentKind::Builtin, provider, model))
    }

    /// Another's endpoint is known to serve only the tested model.
    fn on_own_provider(&self, kind: &AgentKind) -> Result<Self, Problem> {
        let provider = provider::of_run(self)?;
        let is_claude_at_usual_url = provider.is_anthropic()
            && provider.url(self.base_url.as_deref()) == provider.usual_url()
            && matches!(kind, AgentKind::ClaudeCode | AgentKind::Builtin);
        let is_same = *kind == self.agent.kind;
        let model = if is_claude_at_usual_url {
            Some(default_models().generator.as_str())
        } else if is_same {
            self.agent.model.as_deref()
        } else {
            provider::tested_model(self)
        };
        let name = self
            .provider
            .as_deref()
            .or((!is_same).then_some(provider.name));
        Ok(self.with_agent(kind, name, model))
    }

    fn with_agent(&self, kind: &AgentKind, provider: Option<&str>, model: Option<&str>) -> Self {
        let is_same = *kind == self.agent.kind;
        // An address belongs to one provider, and must never get another's key.
        let is_own =
            provider.is_none_or(|name| KnownProvider::named(name) == provider::of_run(self).ok());
        Self {
            agent: AgentSpec {
                kind: kind.clone(),
                model: model.map(str::to_owned),
                version: if is_same {
                    self.agent.version.clone()
                } else {
                    None
                },
                token_in_sandbox: self.agent.token_in_sandbox && is_same && is_own,
                ..AgentSpec::default()
            },
            agent_bin: self.program_of(kind).map(Path::to_owned),
            provider: provider.map(str::to_owned),
            base_url: if is_own { self.base_url.clone() } else { None },
            judge: Some("none".to_owned()),
            is_generator: true,
            ..self.clone()
        }
    }
}

fn can_write_tasks(kind: &AgentKind) -> bool {
    !kind.needs_no_model() && !matches!(kind, AgentKind::Command(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: AgentKind, generator: Option<&str>, expected: &str) {
        let options = RunOptions {
            agent: AgentSpec {
                kind,
                model: Some("tested".to_owned()),
                ..AgentSpec::default()
            },
            base_url: Some("http://own.invalid/v1".to_owned()),
            generator_model: generator.map(str::to_owned),
            ..RunOptions::default()
        };
        let RunOptions {
            agent,
            provider,
            base_url,
            ..
        } = options.of_generator(None).unwrap();
        let words = [
            Some(agent.kind.name().to_owned()),
            provider,
            agent.model,
            base_url,
        ];
        assert_eq!(
            Vec::from_iter(words.into_iter().flatten()).join(" "),
            expected
        );
    }

    #[test]
    fn the_generator_is_an_agent_that_can_ask_its_model_and_an_address_keeps_to_its_provider() {
        use AgentKind::*;
        check(Codex, None, "codex tested http://own.invalid/v1");
        check(Codex, Some("sonnet"), "claude-code anthropic sonnet");
        check(
            Codex,
            Some("openai:big"),
            "codex openai big http://own.invalid/v1",
        );
        check(ClaudeCode, Some("openai:big"), "builtin openai big");
        check(
            Command("x".to_owned()),
            None,
            "builtin anthropic tested http://own.invalid/v1",
        );
    }
}
