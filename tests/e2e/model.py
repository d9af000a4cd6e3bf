"""A scripted stand-in for the Messages API, on loopback.

A script is a list of turns, one for each request. A turn is text, a block from `tool` or `bash`,
a list of those, or a function that is given the conversation's text and returns one. A function
runs while the client waits for the model, which is how a test acts mid-turn. A script that has
run out answers "ok".
"""

import json
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def tool(tool_name, /, **tool_input):
    return {"type": "tool_use", "name": tool_name, "input": tool_input}


def bash(command):
    return tool("Bash", command=command)


def spawn(marker, subagent_type="general-purpose", **more):
    """Start an agent that follows the script with this name."""
    more.setdefault("run_in_background", False)
    return tool("Agent", description="d", prompt=marker, subagent_type=subagent_type, **more)


def usage(input_tokens):
    """Report this context size for the turn. 990,000 brings on a compaction."""
    return {"type": "usage", "input_tokens": input_tokens}


def api_error():
    """Answer this request with an error that the client does not retry."""
    return {"type": "error", "error": {"type": "invalid_request_error", "message": "scripted"}}


def text_of(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content or ""


@dataclass
class Request:
    route: str
    at: float
    body: dict

    @property
    def text(self):
        return text_of(self.body["messages"])


class Model(ThreadingHTTPServer):
    """`scripts` maps "main", or a marker in an agent's first message, to that agent's turns."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests, self.failures = {}, [], []
        self._routes = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.failures, self.failures

    def to(self, route="main"):
        return [request for request in self.requests if request.route == route]

    def seen(self, route="main"):
        """The whole conversation, as of an agent's last request."""
        return self.to(route)[-1].text

    def route(self, headers, body):
        first = text_of(body["messages"][:1])
        marker = next((name for name in self.scripts if name != "main" and name in first), None)
        if agent_id := headers.get("x-claude-code-agent-id"):  # It outlasts a compaction.
            return self._routes.setdefault(agent_id, marker or agent_id)
        return marker or "main"

    def next_turn(self, request):
        script = self.scripts.get(request.route)
        turn = script.pop(0) if script else "ok"
        try:
            turn = turn(request.text) if callable(turn) else turn
        except Exception as error:  # noqa: BLE001 - raised again in the test's own thread.
            self.failures.append(error)
            turn = "failed"
        blocks = turn if isinstance(turn, list) else [turn]
        return [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_error(403)  # This is the client's proxy too, so that nothing leaves the machine.

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if not body.get("stream"):
            return self._send("application/json", '{"input_tokens": 10}')
        route = self.server.route(self.headers, body) if body.get("tools") else "side"
        request = Request(route, time.time(), body)
        self.server.requests.append(request)
        turn = self.server.next_turn(request)
        if turn and turn[0]["type"] == "error":
            return self._send("application/json", json.dumps(turn[0]), 400)
        events = _stream(body["model"], turn)
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send("text/event-stream", text)

    def _send(self, content_type, text, status=200):
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())
        except ConnectionError:
            pass  # The client cancelled the request.


def _stream(model, turn):
    tokens = sum(block["input_tokens"] for block in turn if block["type"] == "usage") or 10
    blocks = [block for block in turn if block["type"] != "usage"]
    message = {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": {"input_tokens": tokens, "output_tokens": 1},
    }
    yield {"type": "message_start", "message": message}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {"id": f"toolu_{uuid.uuid4().hex[:24]}", **block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}
