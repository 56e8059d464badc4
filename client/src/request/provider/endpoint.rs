//! A provider's key and address in this process, and the endpoint that they make.

use std::net::IpAddr;

use skilltrial_domain::Problem;
use skilltrial_worker::Endpoint;
use tonic::transport::Uri;

use crate::request::{
    credentials::variable,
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

    /// The address that the environment gives it.
    pub fn url_variable(&self) -> Option<String> {
        match variable(&format!("{}_BASE_URL", self.name.to_uppercase())) {
            None if self.name == "gemini" => variable("GOOGLE_GEMINI_BASE_URL"),
            url => url,
        }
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
        if let Some(key) = self.key() {
            return self.endpoint_with_key(url, key).map(Some);
        }
        if takes_subscription
            && self.is_anthropic()
            && let Some(token) = variable(SUBSCRIPTION_VARIABLE)
        {
            return Ok(Some(self.endpoint_with_key(url, token)?.of_subscription()));
        }
        if !self.needs_key() || is_local(url) {
            return self.endpoint_with_key(url, String::new()).map(Some);
        }
        Ok(None)
    }

    fn endpoint_with_key(&self, url: &str, key: String) -> Result<Endpoint, Problem> {
        Endpoint::new(self.name, url, self.bases(url), key.into())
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
