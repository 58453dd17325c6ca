"""All that a Python shop needs to talk to Lapse: an API client, and the confirm hook's server."""

import base64
import hmac
import http.client
import json
import logging
import time
import urllib.error
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ATTEMPTS = 10
MAX_CALL_BYTES = 1 << 20
MAX_CALL_AGE_SECONDS = 300


class Problem(Exception):
    """Lapse refused a request, and would refuse it again."""

    def __init__(self, status, text):
        super().__init__(f"Lapse answered {status}: {text}")
        self.status = status


class Client:
    def __init__(self, url, token=None):
        self._url = url.rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def create(self, order_id, timeout):
        self._call("POST", "/v1/orders", {"order_id": order_id, "timeout": timeout})

    def change_deadline(self, order_id, deadline):
        self._call("PUT", _path(order_id) + "/deadline", {"deadline": deadline.isoformat()})

    def mark_paid(self, order_id):
        """Return True if the payment won the race, and False if the order was already cancelled."""
        try:
            self._call("POST", _path(order_id) + "/paid")
        except Problem as problem:
            if problem.status == 409:
                return False
            raise
        return True

    def status(self, order_id):
        return self._call("GET", _path(order_id))["status"]

    def outcomes(self, cursor):
        page = self._call("GET", f"/v1/outcomes?cursor={cursor}&limit=1000")
        return page["outcomes"], page["cursor"]

    def _call(self, method, path, body=None):
        """Every request is safe to repeat, so one without a clear answer is sent again."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, self._headers, method=method)
        for attempt in range(ATTEMPTS):
            time.sleep(0.1 * attempt)
            try:
                with urllib.request.urlopen(request, timeout=15) as response:
                    return json.load(response)
            except urllib.error.HTTPError as error:
                if error.code < 500:
                    raise Problem(error.code, error.read().decode().strip()) from None
                failure = error
            except (OSError, http.client.HTTPException) as error:
                failure = error
        raise ConnectionError(f"no answer from Lapse at {self._url}: {failure}")


def _path(order_id):
    return "/v1/orders/" + urllib.parse.quote(order_id, safe="")


def is_signed(key, headers, body):
    """Verify a call as Standard Webhooks describes. The body is the bytes as they came."""
    sent = headers.get("webhook-timestamp", "")
    if not sent.isdecimal() or len(sent) > 12 or abs(time.time() - int(sent)) > MAX_CALL_AGE_SECONDS:
        return False
    signed = f"{headers.get('webhook-id', '')}.{sent}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    offered = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(expected, signature) for signature in offered)


def hook_server(address, secret, decide):
    """Return a server that answers each order with decide(order_id): "cancel", "paid" or "wait"."""
    key = base64.b64decode(secret.removeprefix("whsec_"))

    def decision(order_id):
        try:
            return decide(order_id)
        except Exception:  # one order must not fail the whole call
            logging.exception("cannot decide order %r", order_id)
            return "wait"

    class Hook(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self):
            length = self.headers.get("Content-Length", "")
            if not length.isdecimal() or int(length) > MAX_CALL_BYTES:
                return self.send_error(400, "a Content-Length of at most 1 MiB is needed")
            body = self.rfile.read(int(length))
            if not is_signed(key, self.headers, body):
                return self.send_error(401, "wrong signature")

            ids = [order["order_id"] for order in json.loads(body)["orders"]]
            answer = json.dumps({"orders": [{"order_id": i, "decision": decision(i)} for i in ids]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_request(self, code="-", size="-"):
            """Errors are still logged."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 64  # one worker makes up to 32 calls at once

    return Server(address, Hook)
