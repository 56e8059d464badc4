//! Spans that are handed on by value, since a trial's steps cross tasks and processes.

use std::{borrow::Cow, cell::Cell, collections::HashMap, sync::OnceLock, time::SystemTime};

use opentelemetry::{
    Context, KeyValue, SpanId, TraceFlags, TraceId, Value, global,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, TraceState},
};
use opentelemetry_sdk::{
    propagation::TraceContextPropagator,
    trace::{Config, IdGenerator, RandomIdGenerator, SamplingDecision, ShouldSample},
};
use skilltrial_domain::Digest;

const TRACEPARENT: &str = "traceparent";

/// Set once traces are exported.
static SAMPLER: OnceLock<Box<dyn ShouldSample>> = OnceLock::new();

thread_local! {
    /// The ids for the span that this thread is starting, if they are not to be random.
    static CHOSEN: Cell<Option<(TraceId, SpanId)>> = const { Cell::new(None) };
}

pub(crate) fn start_sampling() {
    // The default configuration reads `OTEL_TRACES_SAMPLER`.
    SAMPLER.get_or_init(|| Config::default().sampler);
}

#[derive(Debug)]
pub(crate) struct Ids;

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        match CHOSEN.get() {
            Some((trace, _)) => trace,
            None => RandomIdGenerator::default().new_trace_id(),
        }
    }

    fn new_span_id(&self) -> SpanId {
        match CHOSEN.get() {
            Some((_, span)) => span,
            None => RandomIdGenerator::default().new_span_id(),
        }
    }
}

/// A trace whose ids follow from a hash, so that it is the same one after a restart.
///
/// Its root is recorded last. Until then, nothing has to be remembered for it.
pub struct Trace(SpanContext);

impl Trace {
    /// The trace for `seed`, or `None` if this process exports none.
    pub fn of(seed: impl FnOnce() -> Digest) -> Option<Self> {
        let sampler = SAMPLER.get()?;
        let seed = seed();
        let trace = TraceId::from_hex(&seed.as_str()[..32]).ok()?;
        let root = SpanId::from_hex(&seed.as_str()[32..48]).ok()?;
        let decision = sampler
            .should_sample(None, trace, "", &SpanKind::Internal, &[], &[])
            .decision;
        let flags =
            TraceFlags::default().with_sampled(decision == SamplingDecision::RecordAndSample);
        Some(Self(SpanContext::new(
            trace,
            root,
            flags,
            false,
            TraceState::NONE,
        )))
    }

    /// Its id, if the sampler keeps it.
    pub fn id(&self) -> Option<String> {
        self.0.is_sampled().then(|| self.0.trace_id().to_string())
    }

    /// Stands for the root, as the parent of other spans.
    pub fn parent(&self) -> Span {
        Span(Context::new().with_remote_span_context(self.0.clone()))
    }

    /// The root itself. Call it once.
    pub fn root(&self, name: &'static str, start: SystemTime) -> Span {
        CHOSEN.set(Some((self.0.trace_id(), self.0.span_id())));
        let root = Span::default().child_since(name, start);
        CHOSEN.set(None);
        root
    }
}

/// A span. It ends with [`Self::end`], or when its last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Span(Context);

impl Span {
    /// Another process's span, from its W3C `traceparent`. With none, children start new traces.
    pub fn remote(traceparent: &str) -> Self {
        let headers = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        Self(TraceContextPropagator::new().extract_with_context(&Context::new(), &headers))
    }

    /// What [`Self::remote`] takes.
    pub fn traceparent(&self) -> String {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0, &mut headers);
        headers.remove(TRACEPARENT).unwrap_or_default()
    }

    /// A part of this span that starts now.
    pub fn child(&self, name: impl Into<Cow<'static, str>>) -> Self {
        self.start(SpanBuilder::from_name(name))
    }

    /// A part of this span that started earlier.
    pub fn child_since(&self, name: &'static str, start: SystemTime) -> Self {
        self.start(SpanBuilder::from_name(name).with_start_time(start))
    }

    /// A request to another service.
    pub fn request(&self, name: String) -> Self {
        self.start(SpanBuilder::from_name(name).with_kind(SpanKind::Client))
    }

    /// Sets an attribute. Prompts, replies and secrets never go here.
    pub fn set(&self, key: &'static str, value: impl Into<Value>) -> &Self {
        self.0.span().set_attribute(KeyValue::new(key, value));
        self
    }

    /// Marks it as failed, with the class of the error.
    pub fn fail(&self, class: String) {
        self.set("error.type", class.clone());
        self.0.span().set_status(Status::error(class));
    }

    /// Ends it now.
    pub fn end(&self) {
        self.0.span().end();
    }

    fn start(&self, builder: SpanBuilder) -> Self {
        let span = builder.start_with_context(&global::tracer(crate::SCOPE), &self.0);
        Self(Context::new().with_span(span))
    }
}
