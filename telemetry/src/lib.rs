//! Traces and metrics: by OTLP where the standard `OTEL_*` variables ask for it, and for
//! Prometheus.
//!
//! Invariant: recording never waits for a collector. Exporters have their own threads and
//! bounded queues, and drop what does not fit.

mod scrape;
mod span;

use std::{env, net::SocketAddr, sync::mpsc, time::Duration};

use opentelemetry::global;
pub use opentelemetry::{
    KeyValue,
    metrics::{Counter, Gauge, Histogram, Meter},
};
use opentelemetry_otlp::{ExporterBuildError, MetricExporter, SpanExporter};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use skilltrial_domain::Problem;
pub use span::{Span, Trace};

const SCOPE: &str = "skilltrial";

/// The longest that a process delays its exit for a collector.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

/// The process's exporters.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: SdkMeterProvider,
}

impl Telemetry {
    /// Sets up the process's exporters, and serves `/metrics` and `/healthz` on `listen`.
    ///
    /// Call it once, before any work starts. `OTEL_SERVICE_NAME` overrides `service`.
    pub async fn start(service: &'static str, listen: Option<SocketAddr>) -> Result<Self, Problem> {
        install_tls();
        let mut resource = Resource::builder();
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES")
                .is_some_and(|set| set.contains("service.name="));
        if !is_named {
            resource = resource.with_service_name(service);
        }
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let resource = resource.with_attribute(version).build();

        let mut traces = None;
        if is_exported("TRACES", &variable) {
            let provider = SdkTracerProvider::builder()
                .with_resource(resource.clone())
                .with_id_generator(span::Ids)
                .with_batch_exporter(SpanExporter::builder().build().map_err(misconfigured)?);
            let provider = provider.build();
            global::set_tracer_provider(provider.clone());
            traces = Some(provider);
            span::start_sampling();
        }
        let mut metrics = SdkMeterProvider::builder().with_resource(resource);
        if is_exported("METRICS", &variable) {
            let exporter = MetricExporter::builder().build().map_err(misconfigured)?;
            metrics = metrics.with_periodic_exporter(exporter);
        }
        if let Some(address) = listen {
            metrics = metrics.with_reader(scrape::serve(address).await?);
        }
        let metrics = metrics.build();
        global::set_meter_provider(metrics.clone());
        Ok(Self { traces, metrics })
    }

    /// Sends what is still queued, unless the collector takes more than a second over it.
    pub fn finish(self) {
        let (done, finished) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            if let Some(traces) = self.traces {
                let _ = traces.shutdown();
            }
            let _ = self.metrics.shutdown();
            let _ = done.send(());
        });
        let _ = finished.recv_timeout(FLUSH_LIMIT);
    }
}

/// Gives the process its TLS primitives. No HTTP client can be built before, an exporter's or any other.
pub fn install_tls() {
    #[expect(deprecated, reason = "the alternative needs a C toolchain with CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Makes instruments. They record nothing unless [`Telemetry::start`] came first.
pub fn meter() -> Meter {
    global::meter(SCOPE)
}

/// A histogram of durations, from a few milliseconds to an hour.
pub fn seconds(name: &'static str, description: &'static str) -> Histogram<f64> {
    let bounds = vec![
        0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 300., 900., 3600.,
    ];
    let meter = meter();
    meter
        .f64_histogram(name)
        .with_unit("s")
        .with_description(description)
        .with_boundaries(bounds)
        .build()
}

fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// The standard's default is to export to localhost. A command-line tool must be asked first.
fn is_exported(signal: &str, variable: &dyn Fn(&str) -> Option<String>) -> bool {
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return false;
    }
    match variable(&format!("OTEL_{signal}_EXPORTER")) {
        Some(names) => names.split(',').any(|name| name.trim() == "otlp"),
        None => {
            variable("OTEL_EXPORTER_OTLP_ENDPOINT").is_some()
                || variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")).is_some()
        }
    }
}

fn misconfigured(error: ExporterBuildError) -> Problem {
    Problem::new(
        format!("OpenTelemetry cannot be set up: {error}"),
        "check the OTEL_EXPORTER_OTLP_* variables, or set OTEL_SDK_DISABLED=true",
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::is_exported;

    const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector");

    /// The signals that are exported with these variables set.
    fn exported(variables: &[(&str, &str)]) -> Vec<&'static str> {
        let variables: HashMap<_, _> = variables.iter().copied().collect();
        let mut signals = vec!["TRACES", "METRICS"];
        signals.retain(|signal| {
            is_exported(signal, &|name| variables.get(name).map(ToString::to_string))
        });
        signals
    }

    #[test]
    fn nothing_is_exported_unasked() {
        assert!(exported(&[]).is_empty());
        assert_eq!(exported(&[ENDPOINT]), ["TRACES", "METRICS"]);
        assert_eq!(
            exported(&[ENDPOINT, ("OTEL_METRICS_EXPORTER", "none")]),
            ["TRACES"]
        );
        assert!(exported(&[ENDPOINT, ("OTEL_SDK_DISABLED", "true")]).is_empty());
        assert_eq!(
            exported(&[("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "http://collector")]),
            ["METRICS"]
        );
        assert_eq!(
            exported(&[("OTEL_TRACES_EXPORTER", "console, otlp")]),
            ["TRACES"]
        );
    }
}
