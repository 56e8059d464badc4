//! Adds an account's credential to each request, and knows what must be kept out of replies.

use std::{
    collections::VecDeque,
    process::Stdio,
    sync::Mutex,
    time::{Duration, SystemTime},
};

use anyhow::{Context, bail, ensure};
use futures::FutureExt;
use google_cloud_auth::credentials::{self as google, CacheableResource};
use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use reqwest::Request;
use secrecy::{ExposeSecret, SecretString};
use skilltrial_domain::Problem;
use tokio::sync::OnceCell;

use super::{Login, ProviderAccount, aws, azure};
use crate::lock;

/// A credential is fetched again this long before it ends, and one with no known end this often.
const MARGIN: Duration = Duration::from_secs(300);

const FETCH_LIMIT: Duration = Duration::from_secs(60);

/// Enough for every request in flight when a credential is replaced.
const FETCHED_SECRETS_KEPT: usize = 6;

/// A header or a query parameter whose name holds one of these has a secret as its value.
const SECRET_WORDS: [&str; 7] = [
    "auth", "cookie", "key", "password", "secret", "sig", "token",
];

#[derive(Debug)]
pub struct Signer {
    login: Login,
    headers: HeaderMap,
    fixed_secrets: Vec<SecretString>,
    fetched_secrets: Mutex<VecDeque<SecretString>>,
    token: Expiring<SecretString>,
    aws: Expiring<aws_credential_types::Credentials>,
    google: OnceCell<google::Credentials>,
}

impl Signer {
    pub fn new(account: &ProviderAccount) -> Result<Self, Problem> {
        let mut fixed_secrets = Vec::new();
        if let Login::Key(key) | Login::Bearer(key) | Login::Subscription(key) = &account.login {
            if !is_one_word(key.expose_secret()) {
                return Err(Problem::new(
                    "the provider's key has a character that no key has",
                    "copy it again, with no spaces or line breaks",
                ));
            }
            fixed_secrets.push(key.clone());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &account.headers {
            let value = value.expose_secret();
            let (Ok(name), Ok(header)) = (HeaderName::try_from(name), sensitive(value)) else {
                return Err(Problem::new(
                    "one of the account's own headers has a character that no header may have",
                    "write each as `Name: value`, in ASCII",
                ));
            };
            if is_secret(name.as_str()) {
                // The first word may be a scheme, such as `Bearer`.
                fixed_secrets.extend(value.rsplit(' ').next().map(SecretString::from));
            }
            headers.insert(name, header);
        }
        for (name, value) in &account.query {
            if is_secret(name) {
                fixed_secrets.push(value.as_str().into());
            }
        }
        Ok(Self {
            login: account.login.clone(),
            headers,
            fixed_secrets,
            fetched_secrets: Mutex::default(),
            token: Expiring::new(),
            aws: Expiring::new(),
            google: OnceCell::new(),
        })
    }

    /// Every secret that it has, or has lately had.
    pub fn secrets(&self) -> Vec<SecretString> {
        let fetched = lock(&self.fetched_secrets);
        let all = self.fixed_secrets.iter().chain(fetched.iter());
        all.cloned().collect()
    }

    /// `key_header` is where the provider takes an API key, if not in `Authorization`.
    pub async fn sign(
        &self,
        request: &mut Request,
        key_header: Option<&'static str>,
    ) -> anyhow::Result<()> {
        // Boxed, since the clouds' libraries have futures that every request would otherwise carry.
        let adding = self.add_login(request, key_header).boxed();
        let adding = tokio::time::timeout(FETCH_LIMIT, adding);
        adding.await.context("no credential came in time")??;
        // A gateway may want a login of its own in the place of the usual one.
        request.headers_mut().extend(self.headers.clone());
        Ok(())
    }

    /// Drops the credential that a provider has refused. Returns whether the next one may differ.
    pub async fn forget(&self) -> bool {
        let had_token = self.token.forget().await;
        self.aws.forget().await || had_token
    }

    async fn add_login(
        &self,
        request: &mut Request,
        key_header: Option<&'static str>,
    ) -> anyhow::Result<()> {
        match &self.login {
            Login::Key(key) if key.expose_secret().is_empty() => Ok(()),
            Login::Key(key) => add_key(request, key_header, key),
            Login::Bearer(token) | Login::Subscription(token) => add_key(request, None, token),
            Login::Helper(command) => {
                let key = self.token.get(run_helper(command)).await?;
                self.remember(key.expose_secret());
                add_key(request, key_header, &key)?;
                add_key(request, None, &key)
            }
            Login::Azure => {
                let token = self.token.get(azure::token()).await?;
                self.remember(token.expose_secret());
                add_key(request, None, &token)
            }
            Login::Aws(region) => {
                let credentials = self.aws.get(aws::credentials(region)).await?;
                self.remember(credentials.secret_access_key());
                self.remember(credentials.session_token().unwrap_or_default());
                aws::sign(request, credentials, region)
            }
            Login::Google => self.add_google_token(request).await,
        }
    }

    /// Google's library renews its token by itself.
    async fn add_google_token(&self, request: &mut Request) -> anyhow::Result<()> {
        const FAILURE: &str = "Google's application default credentials gave no token";
        let finding = async || google::Builder::default().build();
        let credentials = self
            .google
            .get_or_try_init(finding)
            .await
            .context(FAILURE)?;
        let headers = credentials.headers(http::Extensions::new()).await;
        let CacheableResource::New { data, .. } = headers.context(FAILURE)? else {
            bail!(FAILURE);
        };
        if let Some(value) = data.get(AUTHORIZATION) {
            self.remember(value.to_str()?.trim_start_matches("Bearer "));
        }
        request.headers_mut().extend(data);
        Ok(())
    }

    fn remember(&self, secret: &str) {
        let mut secrets = lock(&self.fetched_secrets);
        if !secrets.iter().any(|known| known.expose_secret() == secret) {
            secrets.push_front(secret.into());
            secrets.truncate(FETCHED_SECRETS_KEPT);
        }
    }
}

/// A credential, and when it must be fetched again. Requests that come together share one fetch.
#[derive(Debug)]
struct Expiring<T>(tokio::sync::Mutex<Option<(T, SystemTime)>>);

impl<T: Clone> Expiring<T> {
    fn new() -> Self {
        Self(tokio::sync::Mutex::new(None))
    }

    /// `fetch` gives a new one, and its end if that is known.
    async fn get(
        &self,
        fetch: impl Future<Output = anyhow::Result<(T, Option<SystemTime>)>>,
    ) -> anyhow::Result<T> {
        let mut held = self.0.lock().await;
        if let Some((credential, renewal)) = &*held
            && SystemTime::now() < *renewal
        {
            return Ok(credential.clone());
        }
        let (credential, end) = fetch.await?;
        let renewal = end.map_or(SystemTime::now() + MARGIN, |end| end - MARGIN);
        *held = Some((credential.clone(), renewal));
        Ok(credential)
    }

    async fn forget(&self) -> bool {
        self.0.lock().await.take().is_some()
    }
}

/// What it prints is never quoted, since any of it may be the key.
async fn run_helper(command: &str) -> anyhow::Result<(SecretString, Option<SystemTime>)> {
    let mut helper = tokio::process::Command::new("sh");
    helper.args(["-c", command]).stdin(Stdio::null());
    let output = helper.kill_on_drop(true).output().await?;
    let status = output.status;
    ensure!(
        status.success(),
        "the command that prints your key ended with {status}"
    );
    let printed = String::from_utf8_lossy(&output.stdout);
    let key = printed.trim();
    ensure!(
        !key.is_empty() && is_one_word(key),
        "the command that prints your key must print that alone, on one line"
    );
    Ok((key.into(), None))
}

fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    name == "code" || SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn is_one_word(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_graphic())
}

fn add_key(
    request: &mut Request,
    header: Option<&'static str>,
    key: &SecretString,
) -> anyhow::Result<()> {
    let key = key.expose_secret();
    let headers = request.headers_mut();
    match header {
        Some(name) => headers.insert(name, sensitive(key)?),
        None => headers.insert(AUTHORIZATION, sensitive(&format!("Bearer {key}"))?),
    };
    Ok(())
}

pub(super) fn sensitive(text: &str) -> anyhow::Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)?;
    value.set_sensitive(true);
    Ok(value)
}
