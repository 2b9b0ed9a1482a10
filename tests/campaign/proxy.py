"""A reverse proxy on loopback, with which a test stages what gateways and other editions do."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import httpx

from tests.servers import http_server


class Proxy:
    """It passes requests on to a server, except those that a rule takes.

    Attributes:
        url: The address for clients.
        rules: For a pattern of "METHOD /path", a function that returns a status and a JSON value.
            It is given a function that passes the request on, now or later, and returns the same.
        seen: Every request so far, as "METHOD /path".
    """

    def __init__(self):
        self.url, self.rules, self.seen = "", {}, []

    def count(self, pattern):
        return sum(bool(re.fullmatch(pattern, request)) for request in self.seen)


@contextmanager
def proxy_to(target):
    """Run a `Proxy` in front of the server at a loopback address."""
    proxy = Proxy()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            method, path = self.command, self.path
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {key: value for key, value in self.headers.items() if key.lower() != "host"}

            def forward():
                answer = upstream.request(method, path, content=body, headers=headers)
                is_json = "json" in answer.headers.get("Content-Type", "") and answer.content
                return answer.status_code, answer.json() if is_json else None

            request = f"{method} {path.partition('?')[0].rstrip('/')}"
            proxy.seen.append(request)
            rules = [rule for key, rule in proxy.rules.items() if re.fullmatch(key, request)]
            status, value = rules[0](forward) if rules else forward()
            content = b"" if value is None else json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with (
        httpx.Client(base_url=target, timeout=300, trust_env=False) as upstream,
        http_server(Handler) as proxy.url,
    ):
        yield proxy
