//! The providers that can be named: their addresses, protocols and key variables.

use std::collections::BTreeMap;

use skilltrial_domain::Protocol::{self, ChatCompletions, Gemini, Messages, Responses};

pub(crate) const ANTHROPIC: &str = "anthropic";
pub(crate) const ANTHROPIC_URL: &str = "https://api.anthropic.com";

/// A provider that can be named.
#[derive(Debug, PartialEq)]
pub(crate) struct KnownProvider {
    pub name: &'static str,
    root: &'static str,
    /// Where each protocol's SDK is pointed, below the root. The first gives the provider's address.
    paths: &'static [(Protocol, &'static str)],
}

const fn known(
    name: &'static str,
    root: &'static str,
    paths: &'static [(Protocol, &'static str)],
) -> KnownProvider {
    KnownProvider { name, root, paths }
}

pub(crate) const PROVIDERS: &[KnownProvider] = &[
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

impl KnownProvider {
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

    pub fn usual_url(&self) -> String {
        format!("{}{}", self.root, self.paths[0].1)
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
        let is_openai_kind = has_version && !self.is_anthropic();
        let mut bases = BTreeMap::new();
        for (protocol, path) in self.paths {
            let base = match root {
                Some(root) => format!("{root}{path}"),
                None if is_openai_kind && [Messages, Gemini].contains(protocol) => continue,
                None => url.to_owned(),
            };
            bases.insert(*protocol, base);
        }
        bases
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
            let bases = KnownProvider::named(provider).unwrap().bases(url);
            assert_eq!(
                bases.get(&protocol).map(String::as_str),
                expected,
                "{provider} at {url}"
            );
        }
    }
}
