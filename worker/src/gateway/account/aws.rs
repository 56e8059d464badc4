//! Credentials and signatures from AWS's own libraries.

use std::time::SystemTime;

use anyhow::Context;
use aws_config::{
    BehaviorVersion, Region,
    meta::{credentials::CredentialsProviderChain, region::ProvideRegion},
    profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider},
    provider_config::ProviderConfig,
};
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings},
    sign::v4::SigningParams,
};
use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};
use futures::FutureExt;
use http::HeaderName;
use reqwest::Request;

use super::{extra_certificates, signer::sensitive};

/// The region that the user's AWS profile names.
pub fn profile_region() -> Option<String> {
    let provider = ProfileFileRegionProvider::new();
    // It only reads files, and never waits.
    let region = tokio::task::unconstrained(provider.region()).now_or_never();
    Some(region??.to_string())
}

/// The first that the usual chain finds, and its end.
pub(super) async fn credentials(region: &str) -> anyhow::Result<(Credentials, Option<SystemTime>)> {
    const FAILURE: &str = "AWS's credential chain gave no credentials";
    let region = Region::new(region.to_owned());
    let client = http_client()?;
    let loader = aws_config::defaults(BehaviorVersion::latest())
        .region(region.clone())
        .http_client(client.clone());
    let usual = loader
        .load()
        .await
        .credentials_provider()
        .context(FAILURE)?;
    // In Claude Code, a profile that is named wins over keys in the environment.
    let found = if std::env::var_os("AWS_PROFILE").is_some() {
        let config = ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_region(Some(region))
            .with_http_client(client);
        let profile = ProfileFileCredentialsProvider::builder().configure(&config);
        let chain = CredentialsProviderChain::first_try("Profile", profile.build());
        chain.or_else("Default", usual).provide_credentials().await
    } else {
        usual.provide_credentials().await
    };
    let credentials = found.context(FAILURE)?;
    let end = credentials.expiry();
    Ok((credentials, end))
}

/// For single sign-on and roles, which must pass the same proxy as the model's requests.
fn http_client() -> anyhow::Result<SharedHttpClient> {
    let mut trusted = TrustStore::default();
    for pem in extra_certificates()? {
        trusted.add_pem_certificate(pem);
    }
    let tls = TlsContext::builder().with_trust_store(trusted).build()?;
    Ok(http_client_fn(move |settings, components| {
        let mut connector = Connector::builder()
            .connector_settings(settings.clone())
            .proxy_config(ProxyConfig::from_env());
        connector.set_sleep_impl(components.sleep_impl());
        let connector = connector
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(tls.clone());
        SharedHttpConnector::new(connector.build())
    }))
}

/// Only the address and the body are signed, since a proxy may change other headers.
pub(super) fn sign(
    request: &mut Request,
    credentials: Credentials,
    region: &str,
) -> anyhow::Result<()> {
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let body = request.body().and_then(reqwest::Body::as_bytes);
    let signable = SignableRequest::new(
        request.method().as_str(),
        request.url().as_str(),
        std::iter::empty(),
        SignableBody::Bytes(body.unwrap_or_default()),
    )?;
    let (signed, _) = aws_sigv4::http_request::sign(signable, &parameters.into())?.into_parts();
    for (name, value) in signed.headers() {
        let headers = request.headers_mut();
        headers.insert(HeaderName::try_from(name)?, sensitive(value)?);
    }
    Ok(())
}
