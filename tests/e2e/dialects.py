"""The scripted model in the other clients' APIs. Scripts are as `tests.e2e.model` describes."""

import json
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from tests.e2e.model import Model


@dataclass
class Request:
    route: str
    at: float
    body: dict
    text: str


class OtherModel(Model):
    def __init__(self, dialect):
        super().__init__()
        self.RequestHandlerClass = dialect


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


class Dialect(BaseHTTPRequestHandler):
    """A subclass says where a request keeps its `messages`, and how to `stream` a turn."""

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_error(403)  # This is the client's proxy too, so that nothing leaves the machine.

    do_GET = do_CONNECT

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        messages = self.messages(body)
        request = Request(self.route(body), time.time(), body, "\n".join(strings(messages)))
        self.server.requests.append(request)
        turn = self.server.next_turn(request)
        if turn and turn[0]["type"] == "error":
            self.send_error(400)
            return
        data = "".join(f"data: {json.dumps(event)}\n\n" for event in self.stream(turn)).encode()
        try:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The client cancelled the request.


class Responses(Dialect):
    """OpenAI's Responses API. A tool whose input is one `text` is called in its free form."""

    def messages(self, body):
        return body["input"]

    def route(self, body):
        if body.get("text", {}).get("format"):
            return "side"  # A title for the session.
        return "subagent" if self.headers["x-openai-subagent"] else "main"

    def stream(self, turn):
        tokens = sum(block.get("input_tokens", 0) for block in turn) or 10
        usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
        response = {"id": f"resp_{uuid.uuid4().hex}", "usage": usage}
        yield {"type": "response.created", "response": response}
        items = [self.item(block) for block in turn if block["type"] != "usage"]
        for item in items:
            yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {**response, "output": items}}

    def item(self, block):
        if block["type"] == "text":
            content = [{"type": "output_text", "text": block["text"]}]
            return {"type": "message", "role": "assistant", "content": content}
        namespace, _, name = block["name"].rpartition(".")
        call = {"call_id": f"call_{uuid.uuid4().hex}", "name": name, "namespace": namespace or None}
        if block["input"].keys() == {"text"}:
            return {"type": "custom_tool_call", "input": block["input"]["text"], **call}
        return {"type": "function_call", "arguments": json.dumps(block["input"]), **call}


class GenerateContent(Dialect):
    """Google's Gemini API."""

    def messages(self, body):
        return body["contents"]

    def route(self, body):
        return "subagent" if "complete_task" in strings(body.get("tools")) else "main"

    def stream(self, turn):
        parts = [
            {"text": block["text"]}
            if block["type"] == "text"
            else {"functionCall": {"name": block["name"], "args": block["input"]}}
            for block in turn
        ]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10}}


class ChatCompletions(Dialect):
    """OpenAI's chat completions API. A subagent is known by a marker in its first prompt."""

    def messages(self, body):
        return body["messages"]

    def route(self, body):
        is_summary = "history is being compacted" in str(body["messages"][-1])
        if is_summary or not body.get("tools"):
            return "side"  # A title or a summary.
        prompts = [message for message in body["messages"] if message["role"] == "user"]
        return self.server.route(self.headers, {"messages": prompts})

    def stream(self, turn):
        tokens = sum(block.get("input_tokens", 0) for block in turn) or 10
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        text = "".join(block["text"] for block in turn if block["type"] == "text")
        uses = (block for block in turn if block["type"] == "tool_use")
        calls = [self.call(index, block) for index, block in enumerate(uses)]
        delta = {"role": "assistant", "content": text, **({"tool_calls": calls} if calls else {})}
        chunk = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion.chunk"}
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        yield {**chunk, "choices": [last], "usage": usage}

    def call(self, index, block):
        function = {"name": block["name"], "arguments": json.dumps(block["input"])}
        call_id = f"call_{uuid.uuid4().hex}"
        return {"index": index, "id": call_id, "type": "function", "function": function}
