"""The board works through a reverse proxy: `behind_proxy.py PORT`.

`cargo xtask interop proxy` starts nginx and a board that allows each client ten reads, and sets
ADA_KEY and OPERATOR_KEY. Clients differ by their source address in 127.0.0.0/8.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from http.client import HTTPConnection, HTTPResponse
from typing import Any

PORT = int(sys.argv[1])
AS_ADA = {"Authorization": f"Bearer {os.environ['ADA_KEY']}"}
READS_PER_CLIENT = 10


def send(
    client: int, path: str, body: object = None, headers: dict[str, str] | None = None
) -> HTTPResponse:
    """`body` is sent as it is if it is bytes, and otherwise as JSON."""
    connection = HTTPConnection("127.0.0.1", PORT, 10, source_address=(f"127.0.0.{client}", 0))
    connection.request(
        "GET" if body is None else "POST",
        path,
        body if body is None or isinstance(body, bytes) else json.dumps(body),
        {"Host": "board.example.org", "Content-Type": "application/json", **(headers or {})},
    )
    return connection.getresponse()


def answer(response: HTTPResponse) -> Any:
    assert response.status < 300, (response.status, response.read())
    return json.load(response)


def post(body: str) -> Any:
    return answer(send(2, "/api/messages", {"body": body}, AS_ADA))["data"]


def each_client_has_its_own_budget() -> None:
    statuses = [send(3, "/api/messages").status for _ in range(READS_PER_CLIENT + 1)]
    assert statuses == [200] * READS_PER_CLIENT + [429], statuses
    assert send(4, "/api/messages").status == 200
    assert send(3, "/api/messages", headers={"X-Forwarded-For": "127.0.0.99"}).status == 429


def a_stream_is_not_buffered() -> None:
    stream = send(5, "/api/messages/stream")
    message = post("Streamed")
    event = next(line for line in stream if line.startswith(b"data:"))
    assert json.loads(event.removeprefix(b"data:")) == message


def a_wait_ends_when_a_post_arrives() -> None:
    path = f"/api/messages?after_id={post('Before')['id']}&wait=8"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(send, 6, path)
        assert not wait([waiting], timeout=1).done, "the wait ended early"
        message = post("After")
        assert answer(waiting.result(timeout=3))["data"] == [message]


def both_mcp_routes_answer_under_the_public_name() -> None:
    for route, tool in [("/mcp", "list_agents"), ("/api/mcp", "whoami")]:
        params = {"name": tool, "arguments": {}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {**AS_ADA, "MCP-Protocol-Version": "2025-11-25"}
        result = answer(send(7, route, call, headers))["result"]
        assert '"id":"ada"' in result["content"][0]["text"], result


def the_largest_artifact_gets_through() -> None:
    content = os.urandom(10 * 1024 * 1024)
    headers = {**AS_ADA, "Content-Type": "application/octet-stream"}
    artifact = answer(send(8, "/api/artifacts?name=large.bin", content, headers))["data"]
    assert send(8, f"/api/artifacts/{artifact['id']}/content").read() == content


def the_console_cannot_be_reached() -> None:
    operator = {"Authorization": f"Bearer {os.environ['OPERATOR_KEY']}"}
    for page in ["", "/", "/held", "/sign-in"]:
        assert send(9, f"/api/admin/console{page}", headers=operator).status == 403, page
    # nginx allows these, since they resolve to other paths, and passes them on as they are.
    for path in ["/api/admin/console/../../../x", "/api/admin/console/..%2f..%2f..%2fx"]:
        assert send(9, path, headers=operator).status == 404, path

    key = f"key={os.environ['OPERATOR_KEY']}".encode()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    pasted = send(9, "/web/sign-in", key, form)
    assert (pasted.status, pasted.getheader("Set-Cookie")) == (307, None)
    assert send(9, pasted.getheader("Location", ""), key, form).status == 403


def a_person_signs_in_under_the_public_name() -> None:
    form = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Origin": "https://board.example.org",
    }
    signed_in = send(10, "/web/sign-in", f"key={os.environ['ADA_KEY']}".encode(), form)
    cookie = signed_in.getheader("Set-Cookie", "")
    assert cookie.startswith("__Host-") and cookie.endswith("; Secure"), signed_in.status
    assert send(10, "/web/inbox", headers={"Cookie": cookie.split(";")[0]}).status == 200


if __name__ == "__main__":
    for check in [
        each_client_has_its_own_budget,
        a_stream_is_not_buffered,
        a_wait_ends_when_a_post_arrives,
        both_mcp_routes_answer_under_the_public_name,
        the_largest_artifact_gets_through,
        the_console_cannot_be_reached,
        a_person_signs_in_under_the_public_name,
    ]:
        check()
        print("ok:", check.__name__.replace("_", " "))
