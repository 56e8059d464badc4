"""GitHub on loopback: the comments of owner/repo's pull request 7, and files over https.

Usage: api.py FOLDER PORT

The comments are kept in FOLDER/comments.json. The next port serves FOLDER/files, with the
certificate and key in FOLDER/tls.pem.
"""

import json
import ssl
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

FOLDER = Path(sys.argv[1])
COMMENTS = FOLDER / "comments.json"
ISSUES = ["", "repos", "owner", "repo", "issues"]
BOT = {"login": "github-actions[bot]", "type": "Bot", "id": 1}
MAX_BODY = 65_536


class Comments(BaseHTTPRequestHandler):
    def answer(self) -> tuple[int, Any]:
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        address = urlsplit(self.path)
        parts = address.path.split("/")
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if token not in ("token-of-the-job", "read-only-token"):
            return 401, {"message": "Bad credentials"}
        if address.path == "/user" or (self.command != "GET" and token == "read-only-token"):
            return 403, {"message": "Resource not accessible by integration"}
        if len(sent.get("body", "")) > MAX_BODY:
            return 422, {"message": "Body is too long"}

        comments = json.loads(COMMENTS.read_text())
        match self.command, parts[: len(ISSUES)] == ISSUES, parts[len(ISSUES) :]:
            case "GET", True, ["7", "comments"]:
                is_first_page = parse_qs(address.query).get("page", ["1"]) == ["1"]
                return 200, comments if is_first_page else []
            case "POST", True, ["7", "comments"]:
                number = len(comments) + 1
                url = f"https://github.example/owner/repo/pull/7#issuecomment-{number}"
                status, comment = 201, {"id": number, "html_url": url, "user": BOT, "writes": 0}
                comments.append(comment)
            case "PATCH", True, ["comments", number]:
                status, comment = 200, comments[int(number) - 1]
            case _:
                return 404, {"message": "Not Found"}
        comment.update(body=sent["body"], writes=comment["writes"] + 1)
        COMMENTS.write_text(json.dumps(comments))
        return status, comment

    def do_GET(self) -> None:
        status, document = self.answer()
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_GET


def main() -> None:
    port = int(sys.argv[2])
    COMMENTS.write_text("[]")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(FOLDER / "tls.pem")
    serve_files = partial(SimpleHTTPRequestHandler, directory=FOLDER / "files")
    files = HTTPServer(("127.0.0.1", port + 1), serve_files)
    files.socket = tls.wrap_socket(files.socket, server_side=True)
    threading.Thread(target=files.serve_forever, daemon=True).start()
    HTTPServer(("127.0.0.1", port), Comments).serve_forever()


if __name__ == "__main__":
    main()
