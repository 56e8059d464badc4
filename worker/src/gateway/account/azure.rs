//! Tokens of Microsoft Entra ID, from Azure's own library.

use std::{env::var, sync::Arc, time::SystemTime};

use anyhow::Context;
use azure_core::credentials::TokenCredential;
use azure_identity::{
    ClientSecretCredential, DeveloperToolsCredential, WorkloadIdentityCredential,
};
use secrecy::SecretString;

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";

/// A token, and its end.
pub(super) async fn token() -> anyhow::Result<(SecretString, Option<SystemTime>)> {
    const FAILURE: &str = "Microsoft Entra ID gave no token";
    let credential = credential().context(FAILURE)?;
    let found = credential
        .get_token(&[SCOPE], None)
        .await
        .context(FAILURE)?;
    Ok((found.token.secret().into(), Some(found.expires_on.into())))
}

/// A service principal, or a pod's identity, or else whoever has run `az login`.
fn credential() -> azure_core::Result<Arc<dyn TokenCredential>> {
    if let Ok(tenant) = var("AZURE_TENANT_ID")
        && let Ok(client) = var("AZURE_CLIENT_ID")
        && let Ok(secret) = var("AZURE_CLIENT_SECRET")
    {
        return Ok(ClientSecretCredential::new(
            &tenant,
            client,
            secret.into(),
            None,
        )?);
    }
    if var("AZURE_FEDERATED_TOKEN_FILE").is_ok() {
        return Ok(WorkloadIdentityCredential::new(None)?);
    }
    Ok(DeveloperToolsCredential::new(None)?)
}
