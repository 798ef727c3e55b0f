"""A chat-completions server on the loopback address, whose behaviour a test gives."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop", tokens=None, model=None, **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return 200, {"model": model, "choices": [choice], "usage": tokens and {"prompt_tokens": tokens}}


def failure(status, message="", headers=None, **error):
    return status, {"error": {"message": message, **error}}, headers or {"retry-after-ms": "1"}


def prompt_of(request):
    return request["messages"][-1]["content"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        status, body, *headers = self.server.answer(request)
        data = json.dumps(body).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, a body and perhaps headers. The server keeps `requests` and their `headers`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.requests, server.headers = answer, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
