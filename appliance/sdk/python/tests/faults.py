"""A server on loopback that answers from a script, and the answers to put in one."""

import base64
import contextlib
import json
import socket
import threading
from collections import deque
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

KEY = "ingle_key_for_tests"
TIME = "2026-01-02T03:04:05.123456789Z"
TIMES = {"created_at": TIME, "updated_at": TIME}
COMMAND = {"id": "job", "args": ["true"], "detached": True, "started_at": TIME}
FILE = {"name": "f", "type": "file", "size": 1, "mode": "0644", "modified_at": TIME}
START = {"type": "start", "command_id": "job"}
EXIT = {"type": "exit", "exit": {"exit_code": 0}}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client has left
            super().handle()

    def answer(self):
        path, _, query = self.path.partition("?")
        self.server.requests.append(Request(self.command, path, dict(parse_qsl(query)), self.headers, self.read_body()))
        (self.server.script.popleft() if self.server.script else refuse(500, "unscripted"))(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Refuses connections until it is started."""

    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler, bind_and_activate=False)
        self.server_bind()
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = deque(), []

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def will(self, *answers):
        """Forgets the requests so far, and gives the next ones these answers."""
        self.script, self.requests = deque(answers), []


def drop(handler):
    """Loses the connection after the request has arrived."""
    handler.close_connection = True
    handler.connection.shutdown(socket.SHUT_RDWR)


def chunks(parts, *, status=200, headers=None, then=None):
    """Sends each part as it is, and ends the body unless there is something else to do."""

    def answer(handler):
        handler.send_response(status)
        own = {"Ingle-Installation": "here", "X-Request-Id": "req-1"}
        for name, value in {**(own if headers is None else headers), "Transfer-Encoding": "chunked"}.items():
            handler.send_header(name, value)
        handler.end_headers()
        for part in parts:
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        then(handler) if then else handler.wfile.write(b"0\r\n\r\n")

    return answer


def lines(*events, **options):
    return chunks([json.dumps(event).encode() + b"\n" for event in events], **options)


def ok(body=None):
    return lines(body or {})


def refuse(status, code, **more):
    return lines({"error": {"code": code, "message": "the cause", **more}}, status=status)


def gateway(status, body=b"from a proxy", **headers):
    return chunks([body], status=status, headers=headers)


def described(state="running", **more):
    return {"id": "sb1", "name": "box", "state": state, **TIMES, **more}


def sandbox(state="running", **more):
    return ok(described(state, **more))


def out(data, offset=None, type="stdout"):
    return {"type": type, "data": base64.b64encode(data).decode()} | ({"offset": offset} if offset else {})


def until_closed(closed):
    """Keeps a stream open and silent, and sets an event once the client has left."""

    def wait(handler):
        handler.close_connection = True
        try:
            handler.connection.recv(1)
        finally:
            closed.set()

    return wait
