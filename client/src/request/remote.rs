//! A coordinator in another process.

use std::{path::PathBuf, time::Duration};

use secrecy::SecretString;
use skilltrial_domain::{ClusterStatus, Problem, RunStatus};
use skilltrial_proto::{
    KEEPALIVE, Link, RECONNECT_PAUSE, check_coordinator, explain, from_document, is_transient,
    v1::{StatusRequest, StatusResponse},
};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Status};

use crate::request::{
    credentials::variable,
    secret_names::{CLIENT_TOKEN, WORKER_TOKEN},
};

/// A coordinator that has never answered gets this long, in case it is just starting.
const FIRST_CONTACT: Duration = Duration::from_secs(5);

/// Where a coordinator is, and how to be let in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remote {
    /// Its address, with `http://` or `https://`.
    pub url: String,
    /// The token.
    pub token: Option<SecretString>,
    /// The PEM file of the authority that signed its certificate. Unset: the system's roots.
    pub ca_cert: Option<PathBuf>,
}

impl Remote {
    /// The coordinator at `url`, with the token in `SKILLTRIAL_TOKEN`.
    pub fn new(url: &str) -> Self {
        let token = variable(CLIENT_TOKEN).map(SecretString::from);
        Self {
            url: url.trim().trim_end_matches('/').to_owned(),
            token,
            ca_cert: None,
        }
    }

    /// As [`Self::new`], but the token in `SKILLTRIAL_WORKER_TOKEN` comes first.
    pub fn for_worker(url: &str) -> Self {
        let remote = Self::new(url);
        Self {
            token: variable(WORKER_TOKEN)
                .map(SecretString::from)
                .or(remote.token),
            ..remote
        }
    }

    pub(crate) fn link(&self) -> Result<Link, Problem> {
        Link::to(&self.url, self.token.as_ref(), self.ca_cert.as_deref())
    }

    /// Every run, or one. A run that it does not have gives an empty list.
    pub(crate) async fn status(&self, run_id: Option<&str>) -> Result<ClusterStatus, Problem> {
        let link = self.link()?;
        let deadline = Instant::now() + FIRST_CONTACT;
        loop {
            let request = StatusRequest {
                run_id: run_id.unwrap_or_default().to_owned(),
            };
            let answer = timeout(3 * KEEPALIVE, link.runs().status(request)).await;
            let answer = answer.unwrap_or_else(|_| Err(Status::unavailable("it does not answer")));
            match answer.and_then(|answer| read_status(answer.into_inner())) {
                Err(status) if status.code() == Code::NotFound => {
                    return Ok(ClusterStatus::default());
                }
                Err(status) if may_be_starting(&status) && Instant::now() < deadline => {
                    sleep(RECONNECT_PAUSE).await
                }
                answer => return answer.map_err(|status| self.problem(&status, CLIENT_TOKEN)),
            }
        }
    }

    pub(crate) async fn run(&self, run_id: &str) -> Result<Option<RunStatus>, Problem> {
        Ok(self
            .status(Some(run_id))
            .await?
            .runs
            .into_iter()
            .find(|run| run.id == run_id))
    }

    /// A failed call, for a caller whose token is in `token_variable`.
    pub(crate) fn problem(&self, status: &Status, token_variable: &str) -> Problem {
        let (verb, remedy) = match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => (
                "refuses us",
                format!("set {token_variable} to the value that it has on the coordinator"),
            ),
            Code::Unimplemented => (
                "can't work with this release",
                "check the URL, and run the same release of skilltrial here and on the coordinator"
                    .to_owned(),
            ),
            _ if explain(status).contains("CaUsedAsEndEntity") => (
                "uses a CA certificate as its server certificate",
                "create a server certificate with `-addext basicConstraints=CA:FALSE`".to_owned(),
            ),
            _ if is_transient(status) => (
                "cannot be reached",
                "check that the coordinator is running at that address, that the URL begins with \
                 https:// if it uses TLS and http:// if not, and that --ca-cert is right"
                    .to_owned(),
            ),
            _ => ("failed", "see its log".to_owned()),
        };
        Problem::new(
            format!(
                "the coordinator at {} {verb}: {}",
                self.url,
                explain(status)
            ),
            remedy,
        )
    }

    pub(crate) fn lacks(&self, run_id: &str) -> Problem {
        let cause = format!("the coordinator at {} has no run `{run_id}`", self.url);
        Problem::new(
            cause,
            format!(
                "`skilltrial status --coordinator {}` lists its runs",
                self.url
            ),
        )
    }
}

/// One that has shown a certificate is running, and waiting will not make that valid.
fn may_be_starting(status: &Status) -> bool {
    is_transient(status) && !explain(status).contains("invalid peer certificate")
}

fn read_status(answer: StatusResponse) -> Result<ClusterStatus, Status> {
    check_coordinator(answer.protocol)?;
    from_document(answer.status)
}
