//! A connection to a coordinator, with its token. It reconnects by itself.

use std::{error::Error, fs, path::Path, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use skilltrial_domain::Problem;
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri},
};

use crate::{
    MAX_MESSAGE_BYTES, PROTOCOL_VERSION,
    v1::{blobs_client::BlobsClient, jobs_client::JobsClient, runs_client::RunsClient},
    version,
};

/// Both ends ping this often and wait this long. Without it, a partition hangs a stream for ever.
pub const KEEPALIVE: Duration = Duration::from_secs(10);

/// The pause before a call that failed is made again.
pub const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// What to do about a token that can't be sent.
pub const TOKEN_REMEDY: &str =
    "use only printable ASCII in SKILLTRIAL_TOKEN and SKILLTRIAL_WORKER_TOKEN";

/// A channel that sends a token with every call.
pub type Authorized = InterceptedService<Channel, Bearer>;

/// Adds the token, and the protocol's version, to a call.
#[derive(Clone, Debug, Default)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert(version::HEADER, PROTOCOL_VERSION.into());
        if let Some(token) = &self.0 {
            request
                .metadata_mut()
                .insert("authorization", token.clone());
        }
        Ok(request)
    }
}

/// The way to one coordinator. Clones share a connection.
#[derive(Clone, Debug)]
pub struct Link(Authorized);

impl From<Channel> for Link {
    fn from(channel: Channel) -> Self {
        Self(InterceptedService::new(channel, Bearer::default()))
    }
}

impl Link {
    /// Connects to `url` on first use. With `https`, it trusts `ca_cert`, or else the system's roots.
    pub fn to(
        url: &str,
        token: Option<&SecretString>,
        ca_cert: Option<&Path>,
    ) -> Result<Self, Problem> {
        // The URL is not repeated, since it may hold a password.
        let uri = url.parse().ok().filter(is_only_a_host).ok_or_else(|| {
            let remedy = "give http:// or https://, a host and a port, as in http://127.0.0.1:7420";
            Problem::new("the coordinator's URL is not usable", remedy)
        })?;
        let mut endpoint = Endpoint::from(uri)
            .connect_timeout(KEEPALIVE)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE)
            .keep_alive_while_idle(true);
        if endpoint.uri().scheme_str() == Some("https") {
            endpoint = endpoint.tls_config(trust(ca_cert)?).map_err(|error| {
                let cause = format!("TLS cannot be set up: {}", root_cause(&error));
                Problem::new(cause, "give --ca-cert the authority's certificate, as PEM")
            })?;
        } else if ca_cert.is_some() {
            let cause = "--ca-cert is given, but the coordinator's URL has no TLS";
            return Err(Problem::new(cause, "start it with https://"));
        }
        let bearer = Bearer(token.map(header).transpose()?);
        Ok(Self(InterceptedService::new(
            endpoint.connect_lazy(),
            bearer,
        )))
    }

    /// The service for clients.
    pub fn runs(&self) -> RunsClient<Authorized> {
        RunsClient::new(self.0.clone()).max_decoding_message_size(2 * MAX_MESSAGE_BYTES)
    }

    /// The service for workers.
    pub fn jobs(&self) -> JobsClient<Authorized> {
        JobsClient::new(self.0.clone())
    }

    /// The service for blobs.
    pub fn blobs(&self) -> BlobsClient<Authorized> {
        BlobsClient::new(self.0.clone())
    }
}

/// Whether it is an HTTP or HTTPS address with no credentials, path or query.
fn is_only_a_host(uri: &Uri) -> bool {
    matches!(uri.scheme_str(), Some("http" | "https"))
        && uri
            .authority()
            .is_some_and(|host| !host.as_str().contains('@'))
        && uri.path_and_query().is_none_or(|rest| rest == "/")
}

fn trust(ca_cert: Option<&Path>) -> Result<ClientTlsConfig, Problem> {
    let tls = ClientTlsConfig::new().timeout(KEEPALIVE);
    let Some(path) = ca_cert else {
        return Ok(tls.with_native_roots());
    };
    Ok(tls.ca_certificate(Certificate::from_pem(read_pem(path, "CERTIFICATE")?)))
}

/// A PEM file that has a block whose label ends in `label`. The parser would skip a wrong one.
pub fn read_pem(path: &Path, label: &str) -> Result<String, Problem> {
    let bytes = fs::read(path).map_err(|error| Problem::unreadable(path, error))?;
    let text = String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .to_owned();
    if !text.contains(&format!("{label}-----")) {
        return Err(Problem::at(
            path,
            format!("holds no {}", label.to_lowercase()),
            format!("give a PEM file in UTF-8, with a line that ends in {label}-----"),
        ));
    }
    Ok(text)
}

fn header(token: &SecretString) -> Result<AsciiMetadataValue, Problem> {
    let mut value: AsciiMetadataValue = format!("Bearer {}", token.expose_secret())
        .parse()
        .map_err(|_| {
            Problem::new(
                "the token has a character that a header cannot hold",
                TOKEN_REMEDY,
            )
        })?;
    value.set_sensitive(true);
    Ok(value)
}

/// Whether the same call may yet succeed. A broken connection shows as any of several codes, so
/// this lists the coordinator's own refusals, and takes all else for the network.
pub fn is_transient(status: &Status) -> bool {
    use Code::*;
    !matches!(
        status.code(),
        InvalidArgument
            | NotFound
            | AlreadyExists
            | PermissionDenied
            | Unauthenticated
            | FailedPrecondition
            | OutOfRange
            | Unimplemented
            | DataLoss
            | ResourceExhausted
    )
}

/// What went wrong with a call, in a few words.
pub fn explain(status: &Status) -> String {
    status
        .source()
        .map_or(status.message().to_owned(), root_cause)
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or(error.to_string(), root_cause)
}
