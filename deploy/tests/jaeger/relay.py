"""Takes OTLP over HTTP, and hands its spans to the Jaeger beside it in Zipkin's format.

conda-forge's Jaeger is 1.31, from before Jaeger read OTLP itself. The requests are decoded by
OpenTelemetry's own protobuf classes.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, Request, build_opener

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

JAEGER = "http://127.0.0.1:9411/api/v2/spans"
PROTOBUF = "application/x-protobuf"


def tags(attributes):
    return {pair.key: str(value) for pair in attributes for _, value in pair.value.ListFields()}


def zipkin_spans(request):
    for source in request.resource_spans:
        service = tags(source.resource.attributes)["service.name"]
        for scope in source.scope_spans:
            for span in scope.spans:
                yield {
                    "traceId": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parentId": span.parent_span_id.hex() or None,
                    "name": span.name,
                    "timestamp": span.start_time_unix_nano // 1000,
                    "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
                    "localEndpoint": {"serviceName": service},
                    "tags": tags(span.attributes),
                }


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (self.path, self.headers["Content-Type"]) != ("/v1/traces", PROTOBUF):
            return self.send_error(400, "expected protobuf at /v1/traces")
        spans = json.dumps(list(zipkin_spans(ExportTraceServiceRequest.FromString(body))))
        request = Request(JAEGER, spans.encode(), {"Content-Type": "application/json"})
        build_opener(ProxyHandler({})).open(request).close()
        self.send_response(200)
        self.send_header("Content-Type", PROTOBUF)
        self.send_header("Content-Length", "0")
        self.end_headers()


ThreadingHTTPServer(("", 4318), Relay).serve_forever()
