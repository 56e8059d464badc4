//! A provider's addresses, bound to its key.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Uri, header::ACCEPT_ENCODING};
use secrecy::{ExposeSecret, SecretString};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, Protocol};
use skilltrial_telemetry::install_tls;

use super::health::Health;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);

const HIDDEN_MARK: &str = "~hidden~";

const ANTHROPIC: &str = "anthropic";

/// The agent's headers that the provider may see. Its token is not among them, nor any that would
/// choose another organisation or project of the key's.
const FORWARDED: [&str; 14] = [
    "anthropic-",
    "x-claude-code-",
    "x-stainless-",
    "x-app",
    "x-codex-",
    "x-openai-",
    "openai-beta",
    "originator",
    "session-id",
    "thread-id",
    "x-goog-api-client",
    "user-agent",
    "content-type",
    "accept",
];

/// The agent's query parameters that the provider may see. Another could hold its token.
const FORWARDED_QUERIES: [&str; 2] = ["beta=true", "alt=sse"];

/// A shorter key is a placeholder, such as a local server's, and may be any word.
const SHORTEST_KEY: usize = 8;

/// A model endpoint, bound to its key: no request can send the key elsewhere.
#[derive(Clone, Debug)]
pub struct Endpoint {
    provider: &'static str,
    base_url: String,
    bases: BTreeMap<Protocol, String>,
    /// Empty for a server that needs none.
    key: SecretString,
    is_subscription: bool,
    client: reqwest::Client,
    pub(super) health: Arc<Health>,
}

impl Endpoint {
    /// An Anthropic Messages endpoint. `base_url` is as Anthropic's SDK takes it, without `/v1`.
    #[cfg(test)]
    pub(crate) fn anthropic(base_url: &str, key: SecretString) -> Result<Self, Problem> {
        Self::new(
            ANTHROPIC,
            base_url,
            [(Protocol::Messages, base_url.to_owned())].into(),
            key,
        )
    }

    /// An endpoint of `provider`, known as `base_url`. `bases` has the address of each protocol
    /// that it speaks, as that protocol's SDK takes it.
    pub fn new(
        provider: &'static str,
        base_url: &str,
        mut bases: BTreeMap<Protocol, String>,
        key: SecretString,
    ) -> Result<Self, Problem> {
        let base_url = checked(base_url)?;
        for base in bases.values_mut() {
            *base = checked(base)?;
        }
        if bases
            .get(&Protocol::Messages)
            .is_some_and(|base| base.ends_with("/v1"))
        {
            return Err(Problem::new(
                "the base URL of an Anthropic endpoint ends in /v1",
                "give it with no /v1; for an OpenAI-compatible server, add --provider openai",
            ));
        }
        if !key
            .expose_secret()
            .bytes()
            .all(|byte| byte.is_ascii_graphic())
        {
            let remedy = "copy it again, with no spaces or line breaks";
            return Err(Problem::new(
                "the provider's key has a character that no key has",
                remedy,
            ));
        }
        // An address is stored with a run's results, and published with them.
        if key.expose_secret().len() >= SHORTEST_KEY * 2 && base_url.contains(key.expose_secret()) {
            return Err(Problem::new(
                "the base URL holds the provider's key",
                "give it without; the key is sent in a header",
            ));
        }
        install_tls();
        // A redirect would carry the key to another host.
        let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        // The system's certificates are slow to read, and a local server's machine may have none.
        if bases.values().all(|base| base.starts_with("http://")) && !has_tls_proxy() {
            client = client.tls_certs_only([]);
        }
        let client = client
            .connect_timeout(CONNECT_LIMIT)
            .build()
            .map_err(|error| {
                let cause = format!(
                    "no HTTPS client can be made: {:#}",
                    anyhow::Error::from(error)
                );
                Problem::new(cause, "install the system's CA certificates")
            })?;
        Ok(Self {
            provider,
            base_url,
            bases,
            key,
            is_subscription: false,
            client,
            health: Arc::default(),
        })
    }

    /// The same endpoint, whose key is a Claude subscription's token.
    pub fn of_subscription(self) -> Self {
        Self {
            is_subscription: true,
            ..self
        }
    }

    /// Whether a subscription pays for it, so that its dollars are notional.
    pub fn is_subscription(&self) -> bool {
        self.is_subscription
    }

    /// The provider's name.
    pub fn provider(&self) -> &'static str {
        self.provider
    }

    /// Where requests go.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// OpenAI's replies do not name their region, and its addresses do.
    pub(super) fn region(&self) -> &'static str {
        match self.base_url.split('/').nth(2) {
            Some("us.api.openai.com") => ":us",
            Some("eu.api.openai.com") => ":eu",
            _ => "",
        }
    }

    /// Its address as results show it. A part of the path that may be a token is given by its hash.
    pub fn public_url(&self) -> String {
        without_secrets(&self.base_url)
    }

    /// The [public address](Self::public_url) that an endpoint at `base_url` would have.
    pub fn public_url_of(base_url: &str) -> Result<String, Problem> {
        Ok(without_secrets(&checked(base_url)?))
    }

    /// Whether `url` is a [public one](Self::public_url) from which a part is missing.
    pub fn is_partly_hidden(url: &str) -> bool {
        url.contains(HIDDEN_MARK)
    }

    /// Whether it can be asked in that protocol.
    pub fn speaks(&self, protocol: Protocol) -> bool {
        self.bases.contains_key(&protocol)
    }

    /// Whether `text` holds its key.
    pub fn shows_in(&self, text: &str) -> bool {
        let key = self.key.expose_secret();
        !key.is_empty() && text.contains(key)
    }

    /// Whether a response's bytes hold its key, and not just a word that stands in for one.
    pub(super) fn leaks_in(&self, bytes: &[u8]) -> bool {
        let key = self.key.expose_secret();
        key.len() >= 2 * SHORTEST_KEY && memchr::memmem::find(bytes, key.as_bytes()).is_some()
    }

    /// Providers quote a key that they reject, whole or with its middle starred out.
    pub(super) fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in secrets_in_path(&self.base_url) {
            text = text.replace(secret, HIDDEN_MARK);
        }
        let key = self.key.expose_secret();
        if key.len() < SHORTEST_KEY {
            return text;
        }
        let mut redacted = text.replace(key, "[key]");
        for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_*".contains(c)) {
            if word.contains("***") && word.ends_with(&key[key.len() - 4..]) {
                redacted = redacted.replace(word, "[key]");
            }
        }
        redacted
    }

    pub(super) async fn post(
        &self,
        protocol: Protocol,
        uri: &Uri,
        headers: &HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response> {
        let Some(base) = self.bases.get(&protocol) else {
            anyhow::bail!("{} does not speak that protocol", self.provider)
        };
        let mut sent = keep_headers(headers, &FORWARDED);
        let (name, scheme) = match protocol {
            Protocol::Gemini => ("x-goog-api-key", ""),
            Protocol::Messages if self.provider == ANTHROPIC && !self.is_subscription => {
                ("x-api-key", "")
            }
            _ => ("authorization", "Bearer "),
        };
        if !self.key.expose_secret().is_empty() {
            let mut key = HeaderValue::from_str(&format!("{scheme}{}", self.key.expose_secret()))?;
            key.set_sensitive(true);
            sent.insert(name, key);
        }
        // The meter reads the response as it passes.
        sent.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let path = match protocol {
            // The base has the version, which is not /v1 everywhere.
            Protocol::Responses | Protocol::ChatCompletions => uri.path().trim_start_matches("/v1"),
            _ => uri.path(),
        };
        let query = uri
            .query()
            .unwrap_or_default()
            .split('&')
            .find(|parameter| FORWARDED_QUERIES.contains(parameter));
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        let request = self
            .client
            .post(format!("{base}{path}{query}"))
            .headers(sent)
            .body(body);
        // The error goes into results, and a path may hold a secret.
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        Ok(http::Response::<reqwest::Body>::from(response).map(Body::new))
    }
}

fn checked(base_url: &str) -> Result<String, Problem> {
    let base_url = base_url.trim().trim_end_matches('/');
    if !reqwest::Url::parse(base_url).is_ok_and(|url| is_plain(&url)) {
        // The URL is not repeated, since it may hold a password.
        return Err(Problem::new(
            "the base URL is not usable",
            "give http:// or https:// and a host, with no user and no query",
        ));
    }
    Ok(base_url.to_owned())
}

/// Whether plain HTTP would go to a proxy that is itself reached over TLS.
fn has_tls_proxy() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .any(|proxy| proxy.to_lowercase().contains("https://"))
}

fn without_secrets(base_url: &str) -> String {
    let mut url = base_url.to_owned();
    for secret in secrets_in_path(base_url) {
        let hash = digest_of(secret.as_bytes());
        let hidden = format!("/{HIDDEN_MARK}{}", &hash.as_str()[..8]);
        url = url.replace(&format!("/{secret}"), &hidden);
    }
    url
}

fn secrets_in_path(base_url: &str) -> impl Iterator<Item = &str> {
    let path = base_url.split('/').skip(3);
    path.filter(|part| part.split(['-', '.', '_']).any(looks_random))
}

fn is_plain(url: &reqwest::Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.query().is_none()
        && url.fragment().is_none()
        && url.username().is_empty()
        && url.password().is_none()
}

fn looks_random(word: &str) -> bool {
    let is_mixed = !word.chars().all(|c| c.is_ascii_lowercase());
    word.len() >= 20 || (word.len() >= 8 && is_mixed)
}

/// A header's value, if it is there and is text.
pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The headers whose name starts with one of `prefixes`.
pub(super) fn keep_headers(headers: &HeaderMap, prefixes: &[&str]) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| {
        prefixes
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
    });
    kept.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
