//! The variables of this process that `--allow-env` lets tasks have.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use skilltrial_domain::{Problem, text::clip};
use skilltrial_worker::Endpoint;

use crate::request::{
    account::secrets_of_accounts, credentials::every_key, secret_names::OWN_SECRETS,
};

/// Their values, none of which may be a key that skilltrial itself spends or signs in with.
pub(crate) fn allowed(
    names: &BTreeSet<String>,
    providers: &BTreeMap<String, Endpoint>,
) -> Result<BTreeMap<String, SecretString>, Problem> {
    let mut variables = BTreeMap::new();
    for name in names {
        let shown = clip(name, 100);
        let value = std::env::var(name).map_err(|_| {
            Problem::new(
                format!("--allow-env names {shown}, which is not set"),
                "export the variable, or remove it from --allow-env",
            )
        })?;
        let is_own = every_key()
            .iter()
            .any(|(own, key)| OWN_SECRETS.contains(&&**own) && key == value.trim());
        let is_of_account = secrets_of_accounts().iter().any(|key| key == value.trim());
        if is_own || is_of_account || providers.values().any(|endpoint| endpoint.shows_in(&value)) {
            return Err(Problem::new(
                format!(
                    "{shown} holds a key or token of skilltrial's own, which no sandbox may have"
                ),
                "leave out the task that asks for it, or the provider whose key it is",
            ));
        }
        variables.insert(name.clone(), value.into());
    }
    Ok(variables)
}
