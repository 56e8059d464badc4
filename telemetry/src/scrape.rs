//! The HTTP endpoint that Prometheus and probes read.

use std::net::SocketAddr;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use skilltrial_domain::Problem;
use tokio::net::TcpListener;

/// Serves whatever the returned reader is given, for as long as the process lives.
pub(crate) async fn serve(address: SocketAddr) -> Result<PrometheusExporter, Problem> {
    let failed = |error: &dyn std::fmt::Display| {
        Problem::new(
            format!("cannot serve metrics on {address}: {error}"),
            "choose another address with --metrics-listen",
        )
    };
    let registry = Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .scope_info_enabled(false)
        .build()
        .map_err(|error| failed(&error))?;
    let metrics = async move || match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"));
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| failed(&error))?;
    tracing::info!(
        "metrics are at http://{}/metrics",
        listener.local_addr().unwrap_or(address)
    );
    tokio::spawn(async { axum::serve(listener, router).await });
    Ok(reader)
}
