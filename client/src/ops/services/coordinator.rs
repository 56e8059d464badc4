//! A coordinator as a process of its own.

use std::{path::PathBuf, time::Duration};

use etcetera::BaseStrategy;
use secrecy::SecretString;
use skilltrial_coordinator::{Access, Bucket, Coordinator, Listener, Settings, Tls};
use skilltrial_domain::Problem;
use skilltrial_proto::TOKEN_REMEDY;

use crate::{
    Client, Error,
    ops::services::host::{allow_many_open_files, no_data_folder},
    request::{
        credentials::variable,
        secret_names::{CLIENT_TOKEN, WORKER_TOKEN},
    },
};

/// The settings of a coordinator. Its tokens come from the environment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CoordinatorOptions {
    /// A host and port.
    pub listen: String,
    /// Where it keeps runs. Unset: in the user's data folder.
    pub data_dir: Option<PathBuf>,
    /// The PEM files of its certificate chain and key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// How long a worker may be silent before another takes its trials.
    pub lease_ttl: Duration,
    /// The URL of an S3-compatible bucket for evidence.
    pub blob_store: Option<String>,
    /// How long after its end a run is removed. Unset: never.
    pub retention: Option<Duration>,
}

impl Default for CoordinatorOptions {
    fn default() -> Self {
        let lease_ttl = Settings::default().lease_ttl;
        Self {
            listen: "127.0.0.1:7420".to_owned(),
            data_dir: None,
            tls: None,
            lease_ttl,
            blob_store: None,
            retention: None,
        }
    }
}

impl Client {
    /// Serves clients and workers until it is interrupted.
    pub async fn coordinate(&self, options: &CoordinatorOptions) -> Result<(), Error> {
        allow_many_open_files();
        let mut settings = Settings::default();
        settings.access = access()?;
        settings.lease_ttl = options.lease_ttl;
        settings.bucket = options.blob_store.as_deref().map(Bucket::at).transpose()?;
        settings.retention = options.retention;
        let tls = options.tls.clone().map(|(cert, key)| Tls { cert, key });
        let listener = Listener::bind(&options.listen, tls.as_ref(), &settings.access)?;
        if settings.access.is_open() {
            tracing::warn!("{CLIENT_TOKEN} is not set, so any user of this machine can run trials");
        }
        let data_dir = match &options.data_dir {
            Some(folder) => folder.clone(),
            None => {
                let folders = etcetera::choose_base_strategy().map_err(|_| no_data_folder())?;
                folders.data_dir().join("skilltrial/coordinator")
            }
        };
        let coordinator = Coordinator::open_service(&data_dir, settings).await?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        tracing::info!(
            "listening on {scheme}://{}, with runs in {}",
            listener.address,
            data_dir.display()
        );
        let served = self
            .interrupted
            .run_until_cancelled(coordinator.serve(listener))
            .await;
        coordinator.close().await;
        Ok(served.unwrap_or(Ok(()))?)
    }
}

fn access() -> Result<Access, Problem> {
    for name in [CLIENT_TOKEN, WORKER_TOKEN] {
        if let Some(token) = variable(name)
            && !token.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        {
            let cause = format!("{name} has a character that cannot be sent in a request");
            return Err(Problem::new(cause, TOKEN_REMEDY));
        }
    }
    let client_token = variable(CLIENT_TOKEN).map(SecretString::from);
    let worker_token = variable(WORKER_TOKEN).map(SecretString::from);
    match (client_token, worker_token) {
        (Some(client), worker) => Ok(Access::by_tokens(&client, worker.as_ref())),
        (None, None) => Ok(Access::default()),
        (None, Some(_)) => Err(Problem::new(
            format!("{WORKER_TOKEN} is set, and {CLIENT_TOKEN} is not"),
            "set both, or clients would need no token",
        )),
    }
}
