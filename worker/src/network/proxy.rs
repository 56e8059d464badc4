//! An HTTP proxy at the end of a tunnel, which reaches only the listed hosts.
//!
//! A name is resolved once, here, and the address that was checked is the one that is dialled.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{body::Body, response::Response};
use http::{HeaderValue, Method, Request, StatusCode, header};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{client::proxy::matcher::Intercept, rt::TokioIo};
use skilltrial_domain::{HostRule, is_private, text::clip};
use tokio::net::{TcpStream, lookup_host};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{Instrument, debug};

use super::Route;
use crate::{guest::Tunnel, lock};

const DIAL_LIMIT: Duration = Duration::from_secs(30);

/// A result row names this many refused hosts at most.
const MAX_REFUSED: usize = 20;

/// The proxy's own answer to a request that it does not pass on.
struct Refusal {
    status: StatusCode,
    reason: String,
}

pub(crate) struct Proxy {
    pub port: u32,
    phase: Arc<Mutex<Phase>>,
    _listening: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Phase {
    rules: Arc<[HostRule]>,
    route: Route,
    /// Ends the connections that were made under these rules.
    over: CancellationToken,
    refused: Arc<Mutex<BTreeSet<String>>>,
}

impl Proxy {
    /// It refuses everything until [`Self::allow`].
    pub fn serve(tunnel: Tunnel, route: Route) -> Self {
        let port = tunnel.port;
        let phase = Arc::new(Mutex::new(Phase {
            route,
            ..Phase::default()
        }));
        let listening = tokio::spawn(accept_connections(tunnel, phase.clone()).in_current_span());
        Self {
            port,
            phase,
            _listening: AbortOnDropHandle::new(listening),
        }
    }

    /// Replaces the list, and ends every connection.
    pub fn allow(&self, rules: Vec<HostRule>) {
        let mut phase = lock(&self.phase);
        std::mem::take(&mut phase.over).cancel();
        phase.rules = rules.into();
    }

    pub fn refused(&self) -> BTreeSet<String> {
        lock(&lock(&self.phase).refused).clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.allow(Vec::new());
    }
}

async fn accept_connections(mut tunnel: Tunnel, current: Arc<Mutex<Phase>>) {
    while let Some(connection) = tunnel.accept().await {
        let phase = lock(&current).clone();
        let answering = phase.clone();
        let service = service_fn(move |request| {
            let phase = answering.clone();
            async move { Ok::<_, Infallible>(phase.answer(request).await.unwrap_or_else(refuse)) }
        });
        let server = hyper::server::conn::http1::Builder::new();
        phase.spawn(
            server
                .serve_connection(TokioIo::new(connection), service)
                .with_upgrades(),
        );
    }
}

impl Phase {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Response, Refusal> {
        let uri = request.uri().clone();
        let is_tunnel = request.method() == Method::CONNECT;
        let host = match uri.host() {
            Some(host) if is_tunnel || uri.scheme_str() == Some("http") => host,
            _ => {
                return Err(Refusal {
                    status: StatusCode::BAD_REQUEST,
                    reason: "use CONNECT, or a whole http:// URL".to_owned(),
                });
            }
        };
        let bare_host = host.trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(80);
        // Even looking a name up would tell its owner's server something.
        if !self.rules.iter().any(|rule| rule.names(bare_host)) {
            return Err(self.forbid(bare_host, "is not on this trial's list of hosts"));
        }
        if let Some(proxy) = self.route.proxy_for(&uri) {
            // Behind a proxy, public names often can't be looked up.
            if let Ok(addresses) = lookup_host((bare_host, port)).await {
                self.open_addresses(bare_host, addresses)?;
            }
            return self.pass_to(&proxy, request).await;
        }
        let dialling = self.dial(bare_host, port);
        let Ok(dialled) = tokio::time::timeout(DIAL_LIMIT, dialling).await else {
            return Err(Refusal {
                status: StatusCode::GATEWAY_TIMEOUT,
                reason: format!("{host} does not answer"),
            });
        };
        let mut remote = dialled?;
        if is_tunnel {
            self.spawn(async move {
                let mut client = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
                tokio::io::copy_bidirectional(&mut client, &mut remote)
                    .await
                    .ok()
            });
            return Ok(Response::default());
        }

        // Another `Host` would reach another site on the same server.
        let named = uri
            .port()
            .map_or(host.to_owned(), |port| format!("{host}:{port}"));
        request
            .headers_mut()
            .insert(header::HOST, HeaderValue::try_from(named).map_err(failed)?);
        request.headers_mut().remove("proxy-connection");
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = path.parse().map_err(failed)?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(remote));
        let (mut sender, connection) = handshake.await.map_err(failed)?;
        self.spawn(connection);
        Ok(sender
            .send_request(request)
            .await
            .map_err(failed)?
            .map(Body::new))
    }

    /// Hands a request to the user's own proxy, whose login so stays out of the sandbox.
    async fn pass_to(
        &self,
        proxy: &Intercept,
        mut request: Request<Incoming>,
    ) -> Result<Response, Refusal> {
        // A proxy answers some other methods by repeating the request, login and all.
        if ![Method::CONNECT, Method::GET, Method::HEAD, Method::POST].contains(request.method()) {
            return Err(failed("that method is not passed on"));
        }
        let address = proxy.uri();
        if address.scheme_str() != Some("http") {
            return Err(failed("your proxy's address must begin with http://"));
        }
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
        let dialling = TcpStream::connect((host, address.port_u16().unwrap_or(80)));
        let dialled = tokio::time::timeout(DIAL_LIMIT, dialling).await;
        let remote = dialled.map_err(failed)?.map_err(failed)?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(remote));
        let (mut sender, connection) = handshake.await.map_err(failed)?;
        self.spawn(connection.with_upgrades());

        let is_tunnel = request.method() == Method::CONNECT;
        let client = hyper::upgrade::on(&mut request);
        if let Some(login) = proxy.basic_auth() {
            let headers = request.headers_mut();
            headers.insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        let response = sender.send_request(request).await.map_err(failed)?;
        if response.status().is_success() && is_tunnel {
            self.spawn(async move {
                let mut client = TokioIo::new(client.await.ok()?);
                let mut remote = TokioIo::new(hyper::upgrade::on(response).await.ok()?);
                tokio::io::copy_bidirectional(&mut client, &mut remote)
                    .await
                    .ok()
            });
            return Ok(Response::default());
        }
        // A proxy's page about an error may quote the request too.
        if response.status().is_client_error() || response.status().is_server_error() {
            return Err(Refusal {
                status: response.status(),
                reason: format!("your proxy answered {}", response.status()),
            });
        }
        Ok(response.map(Body::new))
    }

    async fn dial(&self, host: &str, port: u16) -> Result<TcpStream, Refusal> {
        let addresses = lookup_host((host, port)).await.map_err(failed)?;
        let open = self.open_addresses(host, addresses)?;
        TcpStream::connect(&open[..]).await.map_err(failed)
    }

    /// Those of a host's addresses that may be reached. There is at least one.
    fn open_addresses(
        &self,
        host: &str,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        let open: Vec<_> = addresses
            .filter(|address| {
                self.may_reach(address.ip()) || self.route.has_mirror(host, address.port())
            })
            .collect();
        if open.is_empty() {
            return Err(self.forbid(
                host,
                "has a private address, and that address is not listed",
            ));
        }
        Ok(open)
    }

    fn may_reach(&self, address: IpAddr) -> bool {
        self.rules.iter().any(|rule| rule.lists(address))
            || !(is_private(address) || is_own(address))
    }

    fn forbid(&self, host: &str, reason: &'static str) -> Refusal {
        debug!(host = ?clip(host, 253), reason, "refused a host");
        let mut refused = lock(&self.refused);
        if refused.len() < MAX_REFUSED {
            refused.insert(clip(host, 253).to_owned());
        }
        Refusal {
            status: StatusCode::FORBIDDEN,
            reason: format!("{host} {reason}"),
        }
    }

    /// A connection that either end breaks is their affair, so the task's result is dropped.
    fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) {
        let task = self.over.clone().run_until_cancelled_owned(task);
        tokio::spawn(task.in_current_span());
    }
}

/// Whether the route to `address` starts at that address. Connecting a UDP socket sends nothing.
fn is_own(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let any: IpAddr = if address.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let source = UdpSocket::bind((any, 0))
        .and_then(|socket| socket.connect((address, 9)).and(socket.local_addr()));
    source.is_ok_and(|source| source.ip() == address)
}

fn failed(error: impl std::fmt::Display) -> Refusal {
    Refusal {
        status: StatusCode::BAD_GATEWAY,
        reason: error.to_string(),
    }
}

fn refuse(Refusal { status, reason }: Refusal) -> Response {
    let mut response = Response::new(Body::from(format!("skilltrial: {reason}\n")));
    *response.status_mut() = status;
    response
}
