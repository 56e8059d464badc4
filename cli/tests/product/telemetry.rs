//! Traces and metrics, as a collector and Prometheus get them.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span,
};
use prost::Message;

use crate::{
    loopback::{Server, request},
    project::{BODY, Project, eventually, signal},
    services::Service,
};

const SCRIPT: &str = "rules: [{replies: [{run: touch answer, usage: {input: 100, cacheRead: 900, output: 7}}, \
    {say: Done., usage: {input: 10, output: 3}}]}]";
const RUN: &str = "./heron --agent builtin --provider scripted:script.yaml";

/// Each span that arrives, with the description of the service that sent it.
type Spans = Arc<Mutex<Vec<(String, Span)>>>;

fn collector() -> (Server, Spans) {
    let spans = Spans::default();
    let kept = spans.clone();
    let take = async move |body: Bytes| {
        for source in ExportTraceServiceRequest::decode(body)
            .unwrap()
            .resource_spans
        {
            let service = format!("{:?}", source.resource);
            let spans = source.scope_spans.into_iter().flat_map(|scope| scope.spans);
            kept.lock()
                .unwrap()
                .extend(spans.map(|span| (service.clone(), span)));
        }
    };
    (
        Server::of(Router::new().route("/v1/traces", post(take))),
        spans,
    )
}

fn scrape(service: &Service) -> String {
    request("GET", &service.word_after("metrics are at "), "").1
}

#[test]
fn a_trial_is_one_trace_across_both_services() {
    let (collector, spans) = collector();
    let endpoint = collector.url.clone();
    let project = Project::new()
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint)
        .with("OTEL_METRICS_EXPORTER", "none")
        .with("OTEL_BSP_SCHEDULE_DELAY", "100");
    project.write("script.yaml", SCRIPT);
    let (coordinator, url) = Service::coordinator(&project, "--metrics-listen 127.0.0.1:0");
    let mut client = Service::start(
        &project,
        project.command(&project.trial_line(&format!("{RUN} --coordinator {url}"))),
    );
    // The two gradings of the task's solution.
    eventually("the queue shows", || {
        scrape(&coordinator).contains("skilltrial_trials_wanted 2\n")
    });
    let worker = Service::worker(&project, &url, "--metrics-listen 127.0.0.1:0");
    assert!(client.child.wait().unwrap().success());

    let row = project.rows().remove(1);
    let hex = |id: &[u8]| {
        id.iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    let trace = || -> Vec<_> {
        spans
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, other)| row["traceId"] == hex(&other.trace_id))
            .cloned()
            .collect()
    };
    eventually("the trace is whole", || trace().len() >= 8);
    let trace = trace();
    let describe = |(service, span): &(String, Span)| {
        let parent = trace
            .iter()
            .find(|(_, other)| other.span_id == span.parent_span_id)
            .map_or("", |(_, other)| &other.name);
        let service = ["coordinator", "worker"]
            .into_iter()
            .find(|part| service.contains(&format!("skilltrial-{part}")));
        format!("{}: {parent} > {}", service.unwrap(), span.name)
    };
    let mut shape: Vec<_> = trace.iter().map(describe).collect();
    shape.sort();
    let expected = [
        "coordinator:  > trial",
        "coordinator: trial > queue",
        "worker: attempt > grade",
        "worker: attempt > invoke_agent builtin",
        "worker: attempt > start_sandbox",
        "worker: invoke_agent builtin > chat claude-sonnet-5-5",
        "worker: invoke_agent builtin > chat claude-sonnet-5-5",
        "worker: trial > attempt",
    ];
    assert_eq!(shape, expected);
    let (_, call) = trace
        .iter()
        .filter(|(_, other)| other.name.starts_with("chat"))
        .min_by_key(|(_, other)| other.start_time_unix_nano)
        .unwrap();
    for (key, value) in [
        ("gen_ai.usage.input_tokens", "IntValue(1000)"),
        ("gen_ai.usage.output_tokens", "IntValue(7)"),
        ("skilltrial.scripted", "BoolValue(true)"),
    ] {
        let found = call
            .attributes
            .iter()
            .find(|attribute| attribute.key == key)
            .unwrap();
        assert!(format!("{found:?}").contains(value), "{found:?}");
    }
    assert!(!format!("{:?}", spans.lock().unwrap()).contains(BODY));

    let metrics = scrape(&coordinator);
    for line in [
        r#"skilltrial_results_total{outcome="passed",scripted="true"} 2"#,
        r#"skilltrial_tokens_total{kind="cache_read",scripted="true"} 1800"#,
        r#"skilltrial_dollars_total{scripted="true"} 0.00082"#,
        r#"skilltrial_overhead_seconds_count{scripted="true"} 2"#,
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    assert!(
        scrape(&worker).contains(r#"skilltrial_sandbox_start_seconds_count{sandbox="process"} 4"#)
    );
    signal(&worker.child, "TERM");
}

#[test]
fn a_collector_that_never_answers_holds_nothing_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for protocol in ["http/protobuf", "grpc"] {
        // Were anything to wait for an export, it would wait a day.
        let project = Project::new()
            .with(
                "OTEL_EXPORTER_OTLP_ENDPOINT",
                &format!("http://{}", silent.local_addr().unwrap()),
            )
            .with("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .with("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000")
            .with("OTEL_BSP_SCHEDULE_DELAY", "1")
            .with("OTEL_BSP_MAX_QUEUE_SIZE", "8");
        project.write("script.yaml", SCRIPT);
        let mut run =
            project.spawn(&project.trial_line(&format!("{RUN} --sandbox process --trials 5")));
        eventually("the run has ended", || run.try_wait().unwrap().is_some());
        assert!(run.wait().unwrap().success());
        assert!(
            project
                .rows()
                .iter()
                .all(|row| row["traceId"].as_str().unwrap().len() == 32)
        );
        silent.accept().unwrap();
    }
}
