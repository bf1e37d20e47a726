"""The official Standard Webhooks library verifies a delivery and its retry, and no altered one.

`cargo xtask interop webhooks` runs this with WEBHOOK_SECRET set, reads the port that it prints, and
starts a board whose hook points there.
"""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

deliveries: list[tuple[bytes, dict[str, str]]] = []


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        deliveries.append(
            (self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        )
        self.send_response(503 if len(deliveries) == 1 else 204)
        self.end_headers()


with HTTPServer(("127.0.0.1", 0), Receiver) as server:
    print(server.server_port, flush=True)
    server.timeout = 600
    server.handle_request()
    server.handle_request()

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
first, retry = (headers for _, headers in deliveries)
assert first["webhook-id"] == retry["webhook-id"]
assert first["webhook-timestamp"] < retry["webhook-timestamp"]
for body, headers in deliveries:
    event = webhook.verify(body, headers)
    assert (event["type"], event["excerpt"]) == ("tasks.created", "Sum the 表"), event
    try:
        webhook.verify(body.replace(b"ada", b"bob"), headers)
    except WebhookVerificationError:
        continue
    raise AssertionError("an altered delivery was accepted")
