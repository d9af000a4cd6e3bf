"""Folded shell text as a small tree of statements, parsed by tree-sitter-bash."""

from __future__ import annotations

import time

from agentstate.base.record import Record
from agentstate.base.startup import bash_parser
from agentstate.shell.quoting import LINE_END
from agentstate.shell.script import (
    MAX_OPERATORS,
    MAX_PARSE_SECONDS,
    MAX_SYNTAX_CHARS,
    LimitError,
    Steps,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from tree_sitter import Node

SIMPLE, LINES, SEQUENCE, CHAIN, PIPELINE = "simple", "lines", "sequence", "chain", "pipeline"
SUBSHELL, BRANCH, LOOP, FUNCTION, UNREAD = "subshell", "branch", "loop", "function", "unread"

_SIMPLE = frozenset(("command", "declaration_command", "unset_command", "variable_assignment",
    "variable_assignments"))  # fmt: skip
_JOINED = frozenset(("list", "pipeline", "redirected_statement", "negated_command"))
_BLOCKS = frozenset(("program", "compound_statement", "do_group", "if_statement", "elif_clause",
    "else_clause", "while_statement", "case_statement", "case_item", "subshell", "for_statement",
    "function_definition", "ERROR"))  # fmt: skip
_KINDS = {"subshell": SUBSHELL, "for_statement": LOOP, "function_definition": FUNCTION,
    "if_statement": BRANCH, "case_statement": BRANCH}  # fmt: skip
_TESTS = (("[",), ("[[",), ("test",))
_KEPT = b" \t\n;&|<>()=!{}-+./"
_SHAPE = bytes(code if code in _KEPT or bytes([code]).isalnum() else 95 for code in range(256))


class Statement(Record):
    kind: str
    words: tuple[str, ...] = ()
    """A command's words; a loop's variable and values; a function's name; a `case`'s patterns."""
    body: tuple[Statement, ...] = ()
    redirects: tuple[tuple[str, str], ...] = ()
    """Each is an operator with its descriptor, such as `2>`, and a word."""

    @property
    def is_conditional(self) -> bool:
        starts_with_test = self.kind == CHAIN and self.body[0].words[:1] in _TESTS
        return self.kind == BRANCH or starts_with_test


def parse(text: str, steps: Steps) -> Statement:
    if len(text) > MAX_SYNTAX_CHARS:
        raise LimitError(
            f"it has more than {MAX_SYNTAX_CHARS:,} characters outside quotes and heredocs"
        )
    operators = sum(map(text.count, "|<>()"))
    if operators > MAX_OPERATORS:
        raise LimitError(f"it has more than {MAX_OPERATORS:,} pipes, redirects and brackets")
    steps.spend(1 + len(text) // 16 + operators * 4)
    return _Converter(text + "\n", steps).statement(_tree(_shape(text + "\n")))


def split(text: str) -> list[str]:
    """Words. Unlike `str.split`, a shell does not take a no-break space for a blank."""
    for blank in ("\t", "\n", LINE_END):
        text = text.replace(blank, " ")
    return [word for word in text.split(" ") if word]


def _shape(text: str) -> bytes:
    """The text, a byte for each character, with whatever is part of a word made plainly so."""
    text = text.replace(LINE_END, ";").replace(" =", " _")
    shape = bytearray(text.encode("ascii", "replace").translate(_SHAPE))
    for symbol in b"{}!":
        at = -1
        while (at := shape.find(symbol, at + 1)) >= 0:
            if shape[at - 1] not in b" \t\n;&|()" or shape[at + 1] not in b" \t\n;&|()<>":
                shape[at] = 95
    return bytes(shape)


class _Converter:
    def __init__(self, text: str, steps: Steps) -> None:
        self._text, self._steps = text, steps

    def statement(self, node: Node) -> Statement:
        with self._steps:
            if node.type in _BLOCKS:
                return self._block(node)
            return self._chain(node)

    def _source(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]

    def _block(self, node: Node) -> Statement:
        """Every branch is kept, in order: any of them might be the one that runs."""
        body: list[Statement] = []
        loose: list[Node] = []
        for child in node.children:
            if child.type in _SIMPLE or child.type in _JOINED or child.type in _BLOCKS:
                body.append(self.statement(child))
            elif child.type == "file_redirect":
                body.append(self._redirected(Statement(SIMPLE), child))
            elif child.type == "&" and body:
                body[-1] = Statement(SUBSHELL, body=(body[-1],))
            elif child.is_missing:
                body.append(Statement(UNREAD))
            elif child.is_named or node.is_error:
                loose.append(child)
        words = self._words(loose if node.children else [node] * node.is_error)
        if node.is_error:
            return Statement(UNREAD, words, tuple(body))
        if node.type == "program":
            on_one_line = any(self._source(child) in (";", "&") for child in node.children[:-1])
            return Statement(SEQUENCE if on_one_line else LINES, words, tuple(body))
        if node.type == "for_statement" and all(child.type != "in" for child in node.children):
            words = words[:1]
        return Statement(_KINDS.get(node.type, SEQUENCE), words, tuple(body))

    def _chain(self, node: Node) -> Statement:
        """Regroup by the shell's precedence. The grammar gives `a && b > f` to the whole list."""
        pipelines: list[list[Statement]] = [[]]
        for item in _flattened(node):
            stages = pipelines[-1]
            if item.type in ("&&", "||"):
                pipelines.append([])
            elif item.type == "file_redirect":
                stages.append(self._redirected(stages.pop() if stages else Statement(SIMPLE), item))
            elif item.type in _SIMPLE:
                stages.append(self._simple(item))
            elif item.type in _BLOCKS:
                stages.append(self.statement(item))
            elif item.is_named:
                stages.append(Statement(UNREAD, self._words([item])))
        return _joined(CHAIN, [_joined(PIPELINE, stages) for stages in pipelines])

    def _simple(self, node: Node) -> Statement:
        children = node.children
        plain = [child for child in children if child.type not in ("file_redirect", "subshell")]
        statement = Statement(SIMPLE, self._words(plain))
        for child in children:
            if child.type == "file_redirect":
                statement = self._redirected(statement, child)
        inner = [self.statement(child) for child in children if child.type == "subshell"]
        return _joined(SEQUENCE, [statement, *inner])

    def _redirected(self, statement: Statement, node: Node) -> Statement:
        """Add a redirect. The grammar takes `b` in `rm 2>/dev/null b` for a second destination."""
        self._steps.spend(1 + (len(statement.redirects) + len(statement.words)) // 64)
        source = self._source(node).lstrip()
        rest = source.lstrip("0123456789").lstrip("<>&|")
        target, *arguments = split(rest) or [""]
        return statement.replace(
            words=(*statement.words, *arguments),
            redirects=(*statement.redirects, (source[: len(source) - len(rest)], target)),
        )

    def _words(self, nodes: Iterable[Node]) -> tuple[str, ...]:
        pieces: list[str] = []
        end = 0
        for node in nodes:
            pieces += (" " if node.start_byte > end else "", self._source(node))
            end = node.end_byte
        return tuple(split("".join(pieces)))


def _flattened(node: Node) -> Iterator[Node]:
    """Commands, operators and redirects in order. A long list nests too deeply for recursion."""
    stack = [node]
    while stack:
        node = stack.pop()
        if node.type in _JOINED:
            stack += reversed(node.children)
        else:
            yield node


def _joined(kind: str, body: list[Statement]) -> Statement:
    return body[0] if len(body) == 1 else Statement(kind, body=tuple(body))


_CHUNK = 512


def _tree(source: bytes) -> Node:
    """Long text is fed in chunks, which is the only way to stop the parser at a deadline."""
    deadline = time.thread_time() + MAX_PARSE_SECONDS

    def chunk(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    tree = bash_parser().parse(source if len(source) <= _CHUNK else chunk)
    if time.thread_time() >= deadline:
        raise LimitError(f"parsing it takes more than {MAX_PARSE_SECONDS} s")
    return tree.root_node
