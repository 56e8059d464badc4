//! A provider's addresses, bound to its account.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header::ACCEPT_ENCODING};
use reqwest::{Certificate, Request};
use secrecy::ExposeSecret;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, Protocol};
use skilltrial_llm::error_response;
use skilltrial_telemetry::install_tls;

use super::{
    account::{Cloud, Login, ProviderAccount, Signer, extra_certificates},
    health::Health,
};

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
    pub(crate) account: Arc<ProviderAccount>,
    signer: Arc<Signer>,
    client: reqwest::Client,
    pub(super) health: Arc<Health>,
}

impl Endpoint {
    /// An Anthropic Messages endpoint. `base_url` is as Anthropic's SDK takes it, without `/v1`.
    #[cfg(test)]
    pub(crate) fn anthropic(base_url: &str, login: Login) -> Result<Self, Problem> {
        Self::new(
            ANTHROPIC,
            base_url,
            [(Protocol::Messages, base_url.to_owned())].into(),
            login.into(),
        )
    }

    /// An endpoint of `provider`, known as `base_url`. `bases` has the address of each protocol
    /// that it speaks, as that protocol's SDK takes it.
    pub fn new(
        provider: &'static str,
        base_url: &str,
        mut bases: BTreeMap<Protocol, String>,
        account: ProviderAccount,
    ) -> Result<Self, Problem> {
        let base_url = checked(base_url)?;
        for base in bases.values_mut() {
            *base = checked(base)?;
        }
        let has_version = bases
            .get(&Protocol::Messages)
            .is_some_and(|base| base.ends_with("/v1"));
        if has_version && !matches!(account.cloud, Some(Cloud::Vertex { .. })) {
            return Err(Problem::new(
                "the base URL of an Anthropic endpoint ends in /v1",
                "give it with no /v1; for an OpenAI-compatible server, add --provider openai",
            ));
        }
        let endpoint = Self {
            provider,
            client: client_for(&bases)?,
            signer: Arc::new(Signer::new(&account)?),
            account: Arc::new(account),
            base_url,
            bases,
            health: Arc::default(),
        };
        // An address is stored with a run's results, and published with them.
        if endpoint.leaks_in(endpoint.base_url.as_bytes()) {
            return Err(Problem::new(
                "the base URL holds the provider's key",
                "give it without; the key is sent in a header",
            ));
        }
        Ok(endpoint)
    }

    /// Whether a subscription pays for it, so that its dollars are notional.
    pub fn is_subscription(&self) -> bool {
        matches!(self.account.login, Login::Subscription(_))
    }

    /// The provider's name.
    pub fn provider(&self) -> &'static str {
        self.provider
    }

    /// Where requests go.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The price option of its region, where its replies do not name that.
    pub(super) fn region(&self) -> &'static str {
        if let Some(cloud) = &self.account.cloud {
            return cloud.surcharge();
        }
        match self.base_url.split('/').nth(2) {
            Some("us.api.openai.com") => ":us",
            Some("eu.api.openai.com") => ":eu",
            _ => "",
        }
    }

    /// The ids that its cloud is asked by in the place of Anthropic's.
    pub(super) fn own_ids(&self) -> BTreeMap<String, String> {
        match self.account.cloud {
            Some(_) => self.account.model_ids.clone(),
            None => BTreeMap::new(),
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

    /// Whether `text` holds one of its secrets.
    pub fn shows_in(&self, text: &str) -> bool {
        self.signer.secrets().iter().any(|secret| {
            let secret = secret.expose_secret();
            !secret.is_empty() && text.contains(secret)
        })
    }

    /// Whether a response's bytes hold a secret, and not just a word that stands in for one.
    pub(super) fn leaks_in(&self, bytes: &[u8]) -> bool {
        self.signer.secrets().iter().any(|secret| {
            let secret = secret.expose_secret().as_bytes();
            secret.len() >= 2 * SHORTEST_KEY && memchr::memmem::find(bytes, secret).is_some()
        })
    }

    /// `text` without its secrets, or those of its address.
    pub(super) fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in secrets_in_path(&self.base_url) {
            text = text.replace(secret, HIDDEN_MARK);
        }
        for secret in self.signer.secrets() {
            text = without_key(text, secret.expose_secret());
        }
        text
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
        let mut headers = keep_headers(headers, &FORWARDED);
        // The meter reads the response as it passes.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let (path, body) = match &self.account.cloud {
            None => (path_and_query(protocol, uri), body),
            Some(cloud) => {
                match cloud.request(uri.path(), &headers, &body, &self.account.model_ids) {
                    Ok(request) => request,
                    Err(cause) => {
                        return Ok(error_response(protocol, StatusCode::BAD_REQUEST, &cause));
                    }
                }
            }
        };
        let request = self.client.post(format!("{base}{path}"));
        let request = request.query(&self.account.query).headers(headers);
        let request = request
            .body(body)
            .build()
            .map_err(reqwest::Error::without_url)?;
        let again = request.try_clone();
        let mut response = self.send(protocol, request).await?;
        // A credential may end sooner than we were told.
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status())
            && let Some(request) = again
            && self.signer.forget().await
        {
            response = self.send(protocol, request).await?;
        }
        Ok(match &self.account.cloud {
            Some(cloud) => cloud.response(response),
            None => response,
        })
    }

    async fn send(&self, protocol: Protocol, mut request: Request) -> anyhow::Result<Response> {
        let key_header = match protocol {
            Protocol::Gemini => Some("x-goog-api-key"),
            Protocol::Messages if self.provider == ANTHROPIC => Some("x-api-key"),
            _ => None,
        };
        if let Err(error) = self.signer.sign(&mut request, key_header).await {
            // A login that has worked is waited for like an outage, so the user can renew it.
            let status = match self.health.last_answer() {
                Some(_) => StatusCode::SERVICE_UNAVAILABLE,
                None => StatusCode::UNAUTHORIZED,
            };
            let cause = format!("nothing was sent, since {error:#}");
            return Ok(error_response(protocol, status, &cause));
        }
        // The error goes into results, and a path may hold a secret.
        let response = self.client.execute(request).await;
        let response = response.map_err(reqwest::Error::without_url)?;
        Ok(http::Response::<reqwest::Body>::from(response).map(Body::new))
    }
}

fn client_for(bases: &BTreeMap<Protocol, String>) -> Result<reqwest::Client, Problem> {
    install_tls();
    // A redirect would carry the key to another host.
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // The system's certificates are slow to read, and a local server's machine may have none.
    if bases.values().all(|base| base.starts_with("http://")) && !has_tls_proxy() {
        client = client.tls_certs_only([]);
    } else {
        for pem in extra_certificates()? {
            client = client.tls_certs_merge(Certificate::from_pem_bundle(&pem).unwrap_or_default());
        }
    }
    client
        .connect_timeout(CONNECT_LIMIT)
        .build()
        .map_err(|error| {
            let cause = format!(
                "no HTTPS client can be made: {:#}",
                anyhow::Error::from(error)
            );
            Problem::new(cause, "install the system's CA certificates")
        })
}

/// What follows the base in the address of the agent's request.
fn path_and_query(protocol: Protocol, uri: &Uri) -> String {
    let path = match protocol {
        // The base has the version, which is not /v1 everywhere.
        Protocol::Responses | Protocol::ChatCompletions => uri.path().trim_start_matches("/v1"),
        _ => uri.path(),
    };
    let mut parameters = uri.query().unwrap_or_default().split('&');
    match parameters.find(|parameter| FORWARDED_QUERIES.contains(parameter)) {
        Some(query) => format!("{path}?{query}"),
        None => path.to_owned(),
    }
}

/// Providers quote a key that they reject, whole or with its middle starred out.
fn without_key(text: String, key: &str) -> String {
    if key.len() < SHORTEST_KEY {
        return text;
    }
    let ending = &key[key.floor_char_boundary(key.len() - 4)..];
    let mut redacted = text.replace(key, "[key]");
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_*".contains(c)) {
        if word.contains("***") && word.ends_with(ending) {
            redacted = redacted.replace(word, "[key]");
        }
    }
    redacted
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
