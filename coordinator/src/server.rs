//! Puts the services together, and on a network.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
};

use skilltrial_domain::Problem;
use skilltrial_proto::{
    DESCRIPTORS, KEEPALIVE, MAX_INLINE_BYTES, MAX_MESSAGE_BYTES, read_pem,
    v1::{blobs_server::BlobsServer, jobs_server::JobsServer, runs_server::RunsServer},
};
use tonic::{
    server::NamedService,
    service::{Routes, interceptor::InterceptedService},
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tonic_health::ServingStatus;

use crate::{Access, Coordinator, access::Role, blobs::BlobService, service::Service, web};

/// A slot holds one stream while it waits and one for its transcript, and a worker has up to 1024.
const MAX_STREAMS: u32 = 4096;

/// The coordinator's certificate chain and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The chain.
    pub cert: PathBuf,
    /// The key.
    pub key: PathBuf,
}

/// An address that is bound, and safe to serve on.
pub struct Listener {
    socket: TcpListener,
    server: Server,
    /// Where it listens, with the port that the system chose if none was given.
    pub address: SocketAddr,
}

impl Listener {
    /// Refuses an address beyond loopback if `access` is open.
    pub fn bind(address: &str, tls: Option<&Tls>, access: &Access) -> Result<Self, Problem> {
        let unusable = |error| {
            let remedy = "give --listen a free address of this machine, such as 127.0.0.1:7420";
            Problem::new(format!("cannot listen on {address}: {error}"), remedy)
        };
        let candidates: Vec<_> = address.to_socket_addrs().map_err(unusable)?.collect();
        if access.is_open()
            && !candidates
                .iter()
                .all(|candidate| candidate.ip().to_canonical().is_loopback())
        {
            return Err(Problem::new(
                format!(
                    "with no token, anyone who can reach {address} could spend the workers' keys"
                ),
                "set SKILLTRIAL_TOKEN to a long random value, or listen on 127.0.0.1",
            ));
        }
        let mut server = Server::builder()
            .accept_http1(true)
            .max_concurrent_streams(MAX_STREAMS)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE));
        if let Some(Tls { cert, key }) = tls {
            let identity = Identity::from_pem(
                read_pem(cert, "CERTIFICATE")?,
                read_pem(key, "PRIVATE KEY")?,
            );
            let tls = ServerTlsConfig::new().identity(identity).timeout(KEEPALIVE);
            server = server.tls_config(tls).map_err(|error| {
                let cause = format!(
                    "cannot be used with {}: {:#}",
                    key.display(),
                    anyhow::Error::from(error)
                );
                Problem::at(
                    cert,
                    cause,
                    "give a certificate and its own key, with no passphrase",
                )
            })?;
        }
        let socket = TcpListener::bind(&candidates[..]).map_err(unusable)?;
        socket.set_nonblocking(true).map_err(unusable)?;
        Ok(Self {
            address: socket.local_addr().map_err(unusable)?,
            socket,
            server,
        })
    }
}

impl Coordinator {
    /// Its gRPC services, to serve on any transport.
    pub fn routes(&self) -> Routes {
        let jobs = JobsServer::new(self.service.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES + MAX_INLINE_BYTES);
        let blobs = BlobService(self.service.blobs.clone());
        let runs = RunsServer::new(self.service.clone());
        Routes::new(InterceptedService::new(
            runs,
            self.access.guard(Role::Client),
        ))
        .add_service(InterceptedService::new(
            jobs,
            self.access.guard(Role::Worker),
        ))
        .add_service(BlobsServer::with_interceptor(
            blobs,
            self.access.guard(Role::Either),
        ))
    }

    /// Serves only its pages, with no token, to whoever knows their URL, which is the first part.
    ///
    /// They are on a free port of this machine for as long as the second part is polled.
    pub async fn serve_pages(
        &self,
    ) -> std::io::Result<(String, impl Future<Output = std::io::Result<()>> + use<>)> {
        let socket = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let secret = format!("/{:032x}", rand::random::<u128>());
        let url = format!("http://{}{secret}/", socket.local_addr()?);
        let pages = web::pages(&secret, self.service.clone(), Access::default());
        Ok((url, axum::serve(socket, pages).into_future()))
    }

    /// Serves its routes, with health, reflection and its pages, until its store fails.
    ///
    /// Dropping the future is a safe way to stop, since nothing is answered before it is stored.
    pub async fn serve(&self, listener: Listener) -> anyhow::Result<()> {
        // Probes have no token, and learn only that the coordinator is up.
        let (health, health_service) = tonic_health::server::health_reporter();
        for name in [
            RunsServer::<Service>::NAME,
            JobsServer::<Service>::NAME,
            BlobsServer::<BlobService>::NAME,
        ] {
            health
                .set_service_status(name, ServingStatus::Serving)
                .await;
        }
        let guard = self.access.guard(Role::Either);
        let routes = self
            .routes()
            .add_service(health_service)
            .add_service(InterceptedService::new(
                reflection().build_v1()?,
                guard.clone(),
            ))
            .add_service(InterceptedService::new(
                reflection().build_v1alpha()?,
                guard,
            ));
        let routes = Routes::from(web::beside(
            routes,
            self.service.clone(),
            self.access.clone(),
        ));
        let Listener {
            socket, mut server, ..
        } = listener;
        let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(socket)?);
        tokio::select! {
            served = server.add_routes(routes).serve_with_incoming(incoming.with_nodelay(Some(true))) => Ok(served?),
            reason = self.failure() => Err(anyhow::anyhow!(reason)),
        }
    }
}

fn reflection() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}
