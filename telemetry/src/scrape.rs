//! The HTTP endpoint that Prometheus and probes read.

use std::{fmt::Display, net::SocketAddr};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use skilltrial_domain::Problem;
use tokio::net::TcpListener;

/// Serves whatever the returned reader is given, for as long as the process lives.
pub(crate) async fn serve(address: SocketAddr) -> Result<PrometheusExporter, Problem> {
    let registry = Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .scope_info_enabled(false)
        .build()
        .map_err(|error| cannot_serve(address, error))?;
    let router = Router::new()
        .route("/metrics", get(async move || metrics(&registry)))
        .route("/healthz", get("ok\n"));
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| cannot_serve(address, error))?;
    tracing::info!(
        "metrics are at http://{}/metrics",
        listener.local_addr().unwrap_or(address)
    );
    tokio::spawn(async { axum::serve(listener, router).await });
    Ok(reader)
}

fn metrics(registry: &Registry) -> Response {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn cannot_serve(address: SocketAddr, error: impl Display) -> Problem {
    Problem::new(
        format!("cannot serve metrics on {address}: {error}"),
        "choose another address with --metrics-listen",
    )
}
