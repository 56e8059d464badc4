//! Who may call which service.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use skilltrial_bundle::digest_of;
use skilltrial_domain::Digest;
use tonic::{Request, Status, service::Interceptor};

/// The tokens that a coordinator accepts. The default accepts anyone.
///
/// Only their hashes are kept and compared, so the time of a comparison gives nothing away.
#[derive(Clone, Debug, Default)]
pub struct Access(Option<Arc<Tokens>>);

#[derive(Debug)]
struct Tokens {
    client: Digest,
    worker: Digest,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Client,
    Worker,
    Either,
}

impl Access {
    /// With no `worker` token, workers use the clients'.
    pub fn by_tokens(client: &SecretString, worker: Option<&SecretString>) -> Self {
        Self(Some(Arc::new(Tokens {
            client: hash(client),
            worker: hash(worker.unwrap_or(client)),
        })))
    }

    /// Whether anyone who can reach the coordinator may use it.
    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn guard(&self, role: Role) -> impl Interceptor + Clone + use<> {
        let access = self.clone();
        move |request: Request<()>| access.check(&request, role).map(|()| request)
    }

    /// Whether that token lets a client in.
    pub(crate) fn admits_client(&self, token: &[u8]) -> bool {
        self.0
            .as_ref()
            .is_none_or(|tokens| tokens.client == digest_of(token))
    }

    fn check(&self, request: &Request<()>, role: Role) -> Result<(), Status> {
        let Some(tokens) = &self.0 else { return Ok(()) };
        let header = request
            .metadata()
            .get("authorization")
            .map(|value| value.as_bytes());
        let token = header
            .and_then(|header| header.split_at_checked("Bearer ".len()))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .map(|(_, token)| digest_of(token))
            .ok_or_else(|| Status::unauthenticated("the coordinator wants a token"))?;
        let is_client = token == tokens.client;
        let is_worker = token == tokens.worker;
        if !is_client && !is_worker {
            return Err(Status::unauthenticated(
                "the token is not the coordinator's",
            ));
        }
        match role {
            Role::Client if !is_client => {
                Err(Status::permission_denied("that is the workers' token"))
            }
            Role::Worker if !is_worker => {
                Err(Status::permission_denied("that is the clients' token"))
            }
            _ => Ok(()),
        }
    }
}

fn hash(token: &SecretString) -> Digest {
    digest_of(token.expose_secret().as_bytes())
}
