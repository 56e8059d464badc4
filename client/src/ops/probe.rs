//! Tries a run's provider with one request.

use skilltrial_domain::{FaultKind, Problem, Provider, text::counted};
use skilltrial_llm::anthropic::is_alias;

use crate::{
    Client,
    request::{
        judge::small_model,
        known_providers::KnownProvider,
        options::RunOptions,
        provider::{Keys, choose, of_run, pin_models, protocol_of, tested_model},
        secret_names::SUBSCRIPTION_VARIABLE,
    },
};

impl Client {
    /// Sends the smallest request through a gateway to the provider that `options` would use, in
    /// the agent's protocol. Returns a line that says what answered.
    pub async fn probe_provider(&self, options: &RunOptions) -> Result<String, Problem> {
        if options.cluster.is_some() {
            return Ok("nothing was sent: the keys are on the cluster's workers".to_owned());
        }
        let endpoint = match choose(options, &Keys::Here)? {
            (_, Some(endpoint)) => endpoint,
            (Provider::Scripted(_), _) => return Ok("nothing was sent: it is scripted".to_owned()),
            _ => return Ok("nothing was sent: this agent does not use the gateway".to_owned()),
        };
        let name = endpoint.provider();
        let url = endpoint.public_url();
        let mut pinned = options.agent.clone();
        pin_models(&mut pinned, options, &Keys::Here);
        let mut models = tested_model(options)
            .into_iter()
            .chain(pinned.pinned_model());
        let model = models.find(|model| !is_alias(model));
        let model = model.or(small_model(name)).ok_or_else(|| {
            Problem::new(
                format!("no model of {name} is known"),
                "name one with --model",
            )
        })?;
        let agent = &options.agent.kind;
        let protocol = if agent.is_program() || agent.acp().is_some() {
            protocol_of(agent, |protocol| endpoint.speaks(protocol))
        } else {
            None
        };
        let fault =
            match skilltrial_worker::probe(&endpoint, protocol, model, None, &Default::default())
                .await
            {
                Ok(usage) => {
                    let tokens = counted(usage.tokens().total(), "token");
                    return Ok(format!(
                        "{model} answered at {url} through the gateway, for {tokens}"
                    ));
                }
                Err(fault) => fault,
            };
        let key = KnownProvider::named(name)
            .map(KnownProvider::key_variable)
            .unwrap_or_default();
        let remedy = match fault.kind {
            FaultKind::UsageWindow => {
                "wait until the subscription's usage window resets".to_owned()
            }
            _ if endpoint.is_subscription() => format!(
                "renew {SUBSCRIPTION_VARIABLE} with `claude setup-token`; if Claude Code itself \
                 works with it, use --token-in-sandbox"
            ),
            FaultKind::Throttled => "try again in a minute".to_owned(),
            _ if let Ok(Some(own)) = of_run(options)?.own_account_at(endpoint.base_url()) => {
                format!("check --model, and your login at {}", own.payer)
            }
            _ => format!("check {key}, its account's balance, --model and the address"),
        };
        Err(Problem::new(
            format!("{model} at {url}: {}", fault.message),
            remedy,
        ))
    }
}
