#!/usr/bin/env python3
"""Bedrock and Vertex on a loopback port, which it prints. Each checks a request's signature or token.

Usage: cloud.py UPSTREAM KEY. The replies come from the Messages endpoint UPSTREAM, which takes KEY.
"""

import base64
import hashlib
import hmac
import json
import re
import struct
import sys
import urllib.request
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

AWS_KEY_ID = "AKIDEXAMPLE"
AWS_SECRET = "aws-secret-that-no-sandbox-may-see"
AWS_SESSION = "aws-session-that-no-sandbox-may-see"
AWS_REGION = "eu-west-1"
GOOGLE_REFRESH = "google-refresh-that-no-sandbox-may-see"
GOOGLE_TOKEN = "google-token-that-no-sandbox-may-see"

BEDROCK = re.compile(
    r"/model/(?:eu|global)\.anthropic\.(claude-[a-z0-9-]+(?::0)?)/(invoke|invoke-with-response-stream)"
)
VERTEX = re.compile(
    r"/v1/projects/orchard/locations/[a-z0-9-]+/publishers/anthropic/models/(claude-[^/]+):(\w+)"
)
SIGNATURE = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
)


class Refusal(Exception):
    """Its arguments are a status and a message."""


def require(condition, status, message):
    if not condition:
        raise Refusal(status, message)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def check_signature(path, headers, body):
    parts = SIGNATURE.fullmatch(headers.get("authorization", ""))
    require(parts, 403, "The request has no signature.")
    key_id, scope, signed, signature = parts.groups()
    date = headers["x-amz-date"]
    require(scope == f"{date[:8]}/{AWS_REGION}/bedrock/aws4_request", 403, "The scope is wrong.")
    require(
        key_id == AWS_KEY_ID and headers["x-amz-security-token"] == AWS_SESSION,
        403,
        "The token is invalid.",
    )
    lines = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in signed.split(";"))
    canonical = "\n".join(["POST", quote(path), "", lines, signed, sha256(body)])
    key = b"AWS4" + AWS_SECRET.encode()
    for part in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{sha256(canonical.encode())}",
    ]:
        key = hmac.digest(key, part.encode(), "sha256")
    # As AWS does, it quotes what it expected, with the session's token in it.
    require(key.hex() == signature, 403, f"The signature does not match. Expected: {canonical}")


def frame(event):
    headers = b""
    for name, value in [
        (":event-type", "chunk"),
        (":content-type", "application/json"),
        (":message-type", "event"),
    ]:
        headers += (
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        )
    payload = json.dumps({"bytes": base64.b64encode(event).decode(), "p": "abcd"}).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def ask_upstream(request):
    headers = {"x-api-key": sys.argv[2]}
    request = urllib.request.Request(
        sys.argv[1] + "/v1/messages", json.dumps(request).encode(), headers
    )
    with urllib.request.urlopen(request) as response:
        return response.headers["content-type"], response.read()


def bedrock(path, headers, body):
    check_signature(path, headers, body)
    route = BEDROCK.fullmatch(path)
    require(route, 400, "The provided model identifier is invalid.")
    request = json.loads(body)
    require(
        request.get("anthropic_version") == "bedrock-2023-05-31",
        400,
        "anthropic_version: Field required",
    )
    require(not {"model", "stream"} & set(request), 400, "Extra inputs are not permitted")
    model = re.sub(r"-v1(:0)?$", "", unquote(route[1]))
    is_streamed = route[2] != "invoke"
    kind, reply = ask_upstream({**request, "model": model, "stream": is_streamed})
    if not is_streamed:
        return kind, reply
    events = [
        line.removeprefix(b"data: ") for line in reply.splitlines() if line.startswith(b"data: ")
    ]
    return "application/vnd.amazon.eventstream", b"".join(map(frame, events))


def vertex(path, headers, body):
    require(
        headers.get("authorization") == "Bearer " + GOOGLE_TOKEN,
        401,
        "Request had invalid credentials.",
    )
    route = VERTEX.fullmatch(unquote(path))
    require(route, 404, "The publisher model was not found.")
    request = json.loads(body)
    require(
        request.get("anthropic_version") == "vertex-2023-10-16",
        400,
        "anthropic_version: Field required",
    )
    require("model" not in request, 400, "Extra inputs are not permitted")
    require(
        route[2] == ("streamRawPredict" if request.get("stream") else "rawPredict"),
        400,
        "Wrong method.",
    )
    return ask_upstream({**request, "model": route[1].replace("@", "-")})


def google_token(_path, _headers, body):
    require(GOOGLE_REFRESH.encode() in body, 400, "invalid_grant")
    token = {"access_token": GOOGLE_TOKEN, "token_type": "Bearer", "expires_in": 3600}
    return "application/json", json.dumps(token).encode()


class Cloud(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        service = {"model": bedrock, "token": google_token}.get(self.path.split("/")[1], vertex)
        try:
            status = 200
            kind, reply = service(self.path, self.headers, body)
        except Refusal as refusal:
            status, message = refusal.args
            kind, reply = "application/json", json.dumps({"message": message}).encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Cloud)
print(server.server_port, flush=True)
server.serve_forever()
