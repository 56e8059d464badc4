//! A provider's key and address in this process, and the endpoint that they make.

use std::net::IpAddr;

use skilltrial_domain::Problem;
use skilltrial_worker::{Endpoint, Login};
use tonic::transport::Uri;

use crate::request::{
    account::with_own_headers,
    credentials::{source_of, variable},
    known_providers::KnownProvider,
    secret_names::{CODEX_KEY, SUBSCRIPTION_VARIABLE},
};

impl KnownProvider {
    pub fn key(&self) -> Option<String> {
        match variable(&self.key_variable()) {
            None if self.name == "openai" => variable(CODEX_KEY),
            key => key,
        }
    }

    /// The address that the environment, or the user's own agent's set-up, gives it.
    pub fn url_variable(&self) -> Option<String> {
        let own = self.own_account().unwrap_or_default();
        let is_cloud = own.as_ref().is_some_and(|own| own.access.cloud.is_some());
        let of_account = own.and_then(|own| own.url);
        match variable(&format!("{}_BASE_URL", self.name.to_uppercase())) {
            None if self.name == "gemini" => variable("GOOGLE_GEMINI_BASE_URL"),
            Some(url) if !is_cloud => Some(url),
            _ => of_account,
        }
    }

    /// Whether this process has a key or an account for it. A subscription is neither.
    pub fn can_pay(&self) -> bool {
        self.key().is_some() || self.own_account().is_ok_and(|own| own.is_some())
    }

    /// Who pays for requests to `url`, for people.
    pub fn payer(&self, url: &str, is_subscription: bool) -> Result<String, Problem> {
        if let Some(own) = self.own_account_at(url)? {
            return Ok(own.payer);
        }
        let (whose, name) = if is_subscription {
            ("the Claude subscription", SUBSCRIPTION_VARIABLE.to_owned())
        } else if variable(&self.key_variable()).is_some() {
            ("the account", self.key_variable())
        } else if self.key().is_some() {
            ("the account", CODEX_KEY.to_owned())
        } else {
            return Ok("nobody, since the server is asked with no key".to_owned());
        };
        let source = source_of(&name).map(|source| source.name());
        let mut payer = format!("{whose} of {name}, from {}", source.unwrap_or_default());
        if url != self.usual_url() {
            payer += &format!(", at {}", Endpoint::public_url_of(url)?);
        }
        Ok(payer)
    }

    /// Its address in this process, which `flag` overrides.
    pub fn url(&self, flag: Option<&str>) -> String {
        match flag.map(str::to_owned).or_else(|| self.url_variable()) {
            Some(url) => url.trim().trim_end_matches('/').to_owned(),
            None => self.usual_url(),
        }
    }

    /// Its endpoint at `url`, or `None` if that needs a key that is not set.
    pub fn endpoint(
        &self,
        url: &str,
        takes_subscription: bool,
    ) -> Result<Option<Endpoint>, Problem> {
        if let Some(own) = self.own_account_at(url)? {
            return Endpoint::new(self.name, url, self.bases(url), own.access).map(Some);
        }
        let login = if let Some(key) = self.key() {
            Login::Key(key.into())
        } else if takes_subscription
            && self.is_anthropic()
            && let Some(token) = variable(SUBSCRIPTION_VARIABLE)
        {
            Login::Subscription(token.into())
        } else if !self.needs_key() || is_local(url) {
            Login::Key("".into())
        } else {
            return Ok(None);
        };
        let account = if self.is_anthropic() {
            with_own_headers(login)?
        } else {
            login.into()
        };
        Endpoint::new(self.name, url, self.bases(url), account).map(Some)
    }
}

/// Whether it is on this machine or a private network, where a server often has no key.
fn is_local(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else {
        return false;
    };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unique_local(),
        Err(_) => host
            .rsplit_once('.')
            .is_none_or(|(_, domain)| ["localhost", "local", "internal", "svc"].contains(&domain)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_nearby_server_may_go_without_a_key() {
        for url in [
            "http://localhost:8080/v1",
            "http://[::1]:1",
            "http://10.0.0.5",
            "http://vllm.ai.svc",
        ] {
            assert!(is_local(url), "{url}");
        }
        assert!(!is_local("https://api.openai.com/v1") && !is_local("http://203.0.113.7"));
    }
}
