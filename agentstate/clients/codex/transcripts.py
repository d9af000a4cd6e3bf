"""Codex's transcript format, read for proof of delivery and for what its payloads leave out."""

from __future__ import annotations

from agentstate.base.hints import Iterator
from agentstate.clients import fields, logs
from agentstate.events import Event, Line

_TURN_ENDS = ("task_complete", "turn_aborted")
_QUOTES = "\"'`"
_COMMENTS = {"//": "\n", "/*": "*/"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def path(event: Event) -> str | None:
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    return logs.classified(path, offset, _classify)


def _classify(raw: bytes) -> Iterator[Line]:
    """Codex logs the model's output while hooks run, so only a turn's end shows lost context."""
    entry = logs.entry(raw)
    item = fields.mapping(entry, "payload")
    if item.get("role") == "developer":
        yield Line("context", text=str(item.get("content")))
    elif item.get("role") == "user":
        yield Line("prompt")
    elif item.get("type") in _TURN_ENDS:
        yield Line("assistant", logs.time_of(entry))


def workdir(path: str, call_id: str | None, command: str) -> str | None:
    """The directory that the model chose for a shell command, which no payload holds."""
    recent = logs.tail(path)
    for entry in logs.newest_first(recent, f'"call_id":"{call_id}"'.encode()):
        if arguments := fields.text(fields.mapping(entry, "payload"), "arguments"):
            return fields.word(logs.entry(arguments.encode("utf-8", "replace")), "workdir")
    # In code mode the log has no such call, only the script that is making it.
    calls = logs.newest_first(recent, b'"type":"custom_tool_call"')
    script = fields.text(fields.mapping(next(calls, {}), "payload"), "input") or ""
    return script_workdir(script, command) if "workdir" in script else None


def script_workdir(script: str, command: str) -> str | None:
    """A command's directory, from the JavaScript with which Codex's newer models call tools.

    Nothing is evaluated: only string literals are understood, and names that were set to one. The
    answer is None unless every call that could be this command's names the same directory.
    """
    calls = [each for each in _objects(script) if "cmd" in each]
    spelled = [call for call in calls if call["cmd"] == command]
    candidates = spelled or [call for call in calls if call["cmd"] is None]
    directories = {fields.word(call, "workdir") for call in candidates}
    return directories.pop() if len(directories) == 1 else None


def _objects(script: str) -> Iterator[dict[str, str | None]]:
    """Each object literal, with None for a value that is computed."""
    tokens = [";", *_tokens(script), ";", ";", ";"]
    names: dict[str, str | None] = {}
    unclosed: list[dict[str, str | None]] = []
    for at, token in enumerate(tokens[1:-3], 1):
        before, after, operand, end = tokens[at - 1], *tokens[at + 1 : at + 4]
        literal = operand[1:] if operand[0] == '"' else names.get(operand)
        value = literal if end in ",;}" or end.isidentifier() else None
        if token == "{":
            unclosed.append({})
        elif token == "}" and unclosed:
            yield unclosed.pop()
        elif after == "=":
            names[token] = value
        elif unclosed and before in ("{", ",") and after in (":", ",", "}"):
            unclosed[-1][token.removeprefix('"')] = value if after == ":" else names.get(token)


def _tokens(script: str) -> Iterator[str]:
    """Names, single marks, and the values of strings, each after a `"`."""
    at = 0
    while at < len(script):
        start, char = at, script[at]
        at += 1
        if char in _QUOTES:
            text, at = _string(script, at, char)
            yield "`" if char == "`" and "${" in text else f'"{text}'
        elif ending := _COMMENTS.get(script[start : at + 1]):
            found = script.find(ending, at)
            at = len(script) if found < 0 else found + len(ending)
        elif char.isidentifier():
            while at < len(script) and (script[at].isalnum() or script[at] == "_"):
                at += 1
            yield script[start:at]
        elif not char.isspace():
            yield char


def _string(script: str, at: int, quote: str) -> tuple[str, int]:
    """A string's value and its end. A quote in a regular expression spoils only its own line."""
    stops = quote if quote == "`" else f"{quote}\n"
    chars = []
    while at < len(script) and (char := script[at]) not in stops:
        if char == "\\":
            at += 1
            char = _ESCAPES.get(script[at : at + 1], script[at : at + 1])
        chars.append(char)
        at += 1
    return "".join(chars), at + 1
