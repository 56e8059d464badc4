//! The providers that can be named: their addresses, protocols and key variables.

use std::{collections::BTreeMap, net::IpAddr};

use skilltrial_domain::{
    Problem,
    Protocol::{self, ChatCompletions, Gemini, Messages, Responses},
};
use skilltrial_worker::Endpoint;
use tonic::transport::Uri;

use super::{ANTHROPIC, ANTHROPIC_URL, CODEX_KEY, SUBSCRIPTION_TOKEN};
use crate::request::credentials::variable;

/// A provider that can be named.
#[derive(Debug, PartialEq)]
pub(crate) struct Known {
    pub name: &'static str,
    root: &'static str,
    /// Where each protocol's SDK is pointed, below the root. The first gives the provider's address.
    paths: &'static [(Protocol, &'static str)],
}

const fn known(
    name: &'static str,
    root: &'static str,
    paths: &'static [(Protocol, &'static str)],
) -> Known {
    Known { name, root, paths }
}

pub(crate) const PROVIDERS: &[Known] = &[
    known(ANTHROPIC, ANTHROPIC_URL, &[(Messages, "")]),
    known(
        "openai",
        "https://api.openai.com",
        &[(ChatCompletions, "/v1"), (Responses, "/v1")],
    ),
    known(
        "openrouter",
        "https://openrouter.ai",
        &[
            (ChatCompletions, "/api/v1"),
            (Responses, "/api/v1"),
            (Messages, "/api"),
        ],
    ),
    known(
        "deepseek",
        "https://api.deepseek.com",
        &[
            (ChatCompletions, "/v1"),
            (Responses, "/v1"),
            (Messages, "/anthropic"),
        ],
    ),
    known(
        "zai",
        "https://api.z.ai",
        &[
            (ChatCompletions, "/api/paas/v4"),
            (Messages, "/api/anthropic"),
        ],
    ),
    known(
        "moonshot",
        "https://api.moonshot.ai",
        &[(ChatCompletions, "/v1"), (Messages, "/anthropic")],
    ),
    known(
        "groq",
        "https://api.groq.com",
        &[(ChatCompletions, "/openai/v1"), (Responses, "/openai/v1")],
    ),
    known(
        "gemini",
        "https://generativelanguage.googleapis.com",
        &[(ChatCompletions, "/v1beta/openai"), (Gemini, "")],
    ),
    known(
        "ollama",
        "http://localhost:11434",
        &[(ChatCompletions, "/v1"), (Responses, "/v1"), (Messages, "")],
    ),
];

impl Known {
    /// It also answers to OpenCode's name for it.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = name.to_lowercase();
        let name = match &*name {
            "google" => "gemini",
            "moonshotai" => "moonshot",
            other => other,
        };
        PROVIDERS.iter().find(|known| known.name == name)
    }

    /// All their names, for a remedy.
    pub fn names() -> String {
        Vec::from_iter(PROVIDERS.iter().map(|known| known.name)).join(", ")
    }

    pub fn is_anthropic(&self) -> bool {
        self.name == ANTHROPIC
    }

    /// Whether it needs a key even at its usual address.
    pub fn needs_key(&self) -> bool {
        self.name != "ollama"
    }

    pub fn key_variable(&self) -> String {
        format!("{}_API_KEY", self.name.to_uppercase())
    }

    pub fn key(&self) -> Option<String> {
        variable(&self.key_variable())
            .or_else(|| variable(CODEX_KEY).filter(|_| self.name == "openai"))
    }

    pub fn usual_url(&self) -> String {
        format!("{}{}", self.root, self.paths[0].1)
    }

    /// The address that the environment gives it.
    pub fn url_variable(&self) -> Option<String> {
        variable(&format!("{}_BASE_URL", self.name.to_uppercase()))
            .or_else(|| variable("GOOGLE_GEMINI_BASE_URL").filter(|_| self.name == "gemini"))
    }

    /// Its address in this process, which `flag` overrides.
    pub fn url(&self, flag: Option<&str>) -> String {
        let url = flag.map(str::to_owned).or_else(|| self.url_variable());
        url.map_or_else(
            || self.usual_url(),
            |url| url.trim().trim_end_matches('/').to_owned(),
        )
    }

    /// The address of each protocol at `url`. One laid out as the provider's own is has them all in
    /// their usual places. Any other is taken as it is, and with a version it is OpenAI's kind.
    pub fn bases(&self, url: &str) -> BTreeMap<Protocol, String> {
        let last = url.rsplit('/').next().unwrap_or_default();
        let has_version = url.matches('/').count() > 2
            && last
                .strip_prefix('v')
                .is_some_and(|number| number.parse::<u8>().is_ok());
        let suffixes = self
            .paths
            .iter()
            .filter(|(_, path)| !(has_version && path.is_empty()));
        let roots = suffixes.filter_map(|(_, path)| url.strip_suffix(path));
        let root = roots
            .chain((url == self.root).then_some(url))
            .min_by_key(|root| root.len());
        let base = |(protocol, path): &(Protocol, &str)| match root {
            Some(root) => Some((*protocol, format!("{root}{path}"))),
            None if has_version
                && !self.is_anthropic()
                && [Messages, Gemini].contains(protocol) =>
            {
                None
            }
            None => Some((*protocol, url.to_owned())),
        };
        self.paths.iter().filter_map(base).collect()
    }

    /// Its endpoint at `url`, or `None` if that needs a key that is not set.
    pub fn endpoint(
        &self,
        url: &str,
        takes_subscription: bool,
    ) -> Result<Option<Endpoint>, Problem> {
        let with = |key: String| Endpoint::new(self.name, url, self.bases(url), key.into());
        let token =
            variable(SUBSCRIPTION_TOKEN).filter(|_| takes_subscription && self.is_anthropic());
        match (self.key(), token) {
            (Some(key), _) => with(key).map(Some),
            (None, Some(token)) => with(token).map(|endpoint| Some(endpoint.of_subscription())),
            (None, None) if !self.needs_key() || is_local(url) => with(String::new()).map(Some),
            (None, None) => Ok(None),
        }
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
    fn one_address_gives_each_protocols() {
        for (provider, url, protocol, expected) in [
            (
                "zai",
                "https://api.z.ai/api/paas/v4",
                Messages,
                Some("https://api.z.ai/api/anthropic"),
            ),
            (
                "deepseek",
                "https://api.deepseek.com",
                Messages,
                Some("https://api.deepseek.com/anthropic"),
            ),
            (
                "moonshot",
                "https://a.cn/anthropic",
                ChatCompletions,
                Some("https://a.cn/v1"),
            ),
            (
                "openrouter",
                "https://a/api/v1",
                Messages,
                Some("https://a/api"),
            ),
            (
                "ollama",
                "http://gpu:11434",
                Responses,
                Some("http://gpu:11434/v1"),
            ),
            (
                "ollama",
                "http://gpu:11434/v1",
                Messages,
                Some("http://gpu:11434"),
            ),
            ("gemini", "http://a/v1beta/openai", Gemini, Some("http://a")),
            (
                "openai",
                "http://a/deployments/x",
                Responses,
                Some("http://a/deployments/x"),
            ),
            (
                "zai",
                "https://a/api/coding/paas/v4",
                ChatCompletions,
                Some("https://a/api/coding/paas/v4"),
            ),
            ("zai", "https://a/api/coding/paas/v4", Messages, None),
            ("openai", "http://a/v1", Messages, None),
        ] {
            let bases = Known::named(provider).unwrap().bases(url);
            assert_eq!(
                bases.get(&protocol).map(String::as_str),
                expected,
                "{provider} at {url}"
            );
        }
    }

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
