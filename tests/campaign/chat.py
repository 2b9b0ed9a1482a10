"""A server for OpenAI's chat protocol on loopback, with a simulated model and staged faults."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.campaign import vendor
from tests.servers import http_server

INPUT_TOKENS, OUTPUT_TOKENS = 100, 5
PRICE = (2, 8)
COST = 0.00024
"""What one usual answer costs: 100 tokens at 2 a million, and 5 at 8."""


def likeliest_class(text):
    return vendor.CLASSES[vendor.label_probabilities(text).argmax()]


def completion(content, finish="stop", usage=(INPUT_TOKENS, OUTPUT_TOKENS), **choice):
    """Return the status and the body of an answer, as OpenAI's API reference lays it out."""
    message = {"role": "assistant", "content": content, "refusal": choice.pop("refusal", None)}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": "simulated"}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish, **choice}]
    if usage:
        body["usage"] = dict(zip(("prompt_tokens", "completion_tokens"), usage, strict=True))
        body["usage"]["total_tokens"] = sum(usage)
    return 200, body


def error(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def knowing(text, _request):
    """Answer with the class that most people would pick."""
    return completion(json.dumps({"label": likeliest_class(text)}))


class Chat:
    """The state of the server.

    Attributes:
        url: The base address for clients.
        reply: Gets an item's text and the request. It returns a status, a body and perhaps headers.
        requests: The body of every request so far, with its `authorization` and `path` added.
        billed: What the answers so far have cost at `PRICE`, by the server's own count.
        most_at_once: The most requests that were ever in flight.
    """

    def __init__(self):
        self.url, self.reply, self.requests = "", knowing, []
        self.billed, self.most_at_once, self._at_once = 0.0, 0, 0
        self._lock = threading.Lock()

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        status, body, *headers = self.reply(request["messages"][-1]["content"], request)
        with self._lock:
            self._at_once -= 1
            if isinstance(body, dict) and (usage := body.get("usage")):
                tokens = usage["prompt_tokens"] * PRICE[0] + usage["completion_tokens"] * PRICE[1]
                self.billed += tokens / 1e6
        return status, body, headers[0] if headers else {}


@contextmanager
def chat_server():
    """Run a `Chat` for a `with` block."""
    chat = Chat()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request |= {"authorization": self.headers["Authorization"], "path": self.path}
            status, body, headers = chat.answer(request)
            is_json = not isinstance(body, str)
            content = (json.dumps(body) if is_json else body).encode()
            with suppress(OSError):  # The client may have given up, or been killed.
                self.send_response(status)
                self.send_header("Content-Type", "application/json" if is_json else "text/html")
                self.send_header("Content-Length", str(len(content)))
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 512

        def handle_error(self, *_):
            pass

    with http_server(Handler, Server) as url:
        chat.url = f"{url}/v1"
        yield chat
