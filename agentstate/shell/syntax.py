"""Parsing shell text into a small tree of statements.

tree-sitter-bash is good at structure, and loses its way in quoted text, expansions and heredocs: it
misses backticks in a heredoc, drops what follows `<<EOF;`, and joins a line that starts with a
backslash to the one before. So each of those is first folded into a reference to a part, which to
the grammar is a plain word.
"""

from __future__ import annotations

import time

from agentstate.base.hints import TYPE_CHECKING, Callable, Iterable, Iterator
from agentstate.base.record import Record
from agentstate.base.startup import bash_parser
from agentstate.shell.script import (
    MAX_OPERATORS,
    MAX_PARSE_SECONDS,
    MAX_STEPS,
    MAX_SYNTAX_CHARS,
    LimitError,
    Steps,
)

if TYPE_CHECKING:
    from tree_sitter import Node


PART = "\x01"
"""Starts a reference. The next character is the part's number."""
LITERAL, QUOTED, PARAMETER, ARRAY = "literal", "quoted", "parameter", "array"
COMMAND, PROCESS = "command", "process"
OPAQUE = "opaque"
"""Arithmetic or an extended glob. Its value is unknown, but substitutions in it run."""
INPUT = "input"
"""A heredoc's body, or the start of a here-string."""
UNCLOSED = "unclosed"
"""The rest of the text, after a quote or bracket that never ends."""

_FIRST = 0x10000


class Parts:
    """Each part is a kind and a text, which may hold further references."""

    def __init__(self) -> None:
        self._parts: list[tuple[str, str]] = []
        self._references: dict[tuple[str, str], str] = {}

    def __getitem__(self, number: str) -> tuple[str, str]:
        return self._parts[ord(number) - _FIRST]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._parts)

    def __setitem__(self, number: str, part: tuple[str, str]) -> None:
        self._parts[ord(number) - _FIRST] = part

    def reserve(self, kind: str, text: str = "") -> str:
        """A reference to a part of its own, which can be filled in later."""
        if len(self._parts) >= MAX_STEPS:
            raise LimitError(f"it has more than {MAX_STEPS:,} quoted strings and expansions")
        self._parts.append((kind, text))
        return PART + chr(_FIRST + len(self._parts) - 1)

    def add(self, kind: str, text: str) -> str:
        if (kind, text) not in self._references:
            self._references[kind, text] = self.reserve(kind, text)
        return self._references[kind, text]

    def flatten(self, text: str) -> str:
        """The text with its parts put back, less their quotes and brackets."""
        head, *rest = text.split(PART)
        return head + "".join(
            self.flatten(self[piece[0]][1]) + piece[1:] for piece in rest if piece
        )


LINE_END = "\x04"
"""Shown to the grammar as `;`, since at a bare line break it may join two commands."""
_OPENERS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "{", "!"))
_CLOSERS = frozenset(("fi", "done", "esac", "}"))


class Outline:
    """The text of one list of commands, and as much of its state as folding needs."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._out: list[str] = []
        self._command: list[str] = []
        """The words since a command could last start."""
        self._brackets = self._cases = 0
        self._timed = False
        self.in_test = False
        """Inside `[[ ]]`, where `<` and `&&` are only words."""

    @property
    def is_balanced(self) -> bool:
        """Whether a `)` here would close something outside."""
        return not self._brackets and not self._cases

    def text(self) -> str:
        return "".join(self._out)

    def blank(self, text: str) -> None:
        self._out.append(text)

    def word(self, word: str) -> None:
        command = self._command
        if len(command) == 2 and command[0] in ("for", "select") and word == "do":
            self.operator(LINE_END)
        elif len(command) == 1 and command[0] in _CLOSERS:
            command.clear()
        if command:
            word = self._parts.add(LITERAL, word) if word == "esac" else word
            self.in_test &= word != "]]"
        elif word == "time" or (word == "-p" and self._timed):
            self._timed = True  # `time` is dropped, since the grammar refuses it before a loop.
            return
        elif self._timed and word.startswith("-"):
            self._timed = False  # With other options it is the program, and not the keyword.
            self._out.append("time ")
        else:
            self._timed = False
            self._cases += (word == "case") - (word == "esac" and self._cases > 0)
            self.in_test = word == "[["
        self._out.append(word)
        if command or word not in _OPENERS:
            command.append(word)
        if command and (command[0], len(command)) in (("case", 3), ("function", 2)):
            command.clear()

    def operator(self, text: str) -> None:
        ends_line = text == "\n" and self._command and self._command[0] != "case"
        self._out.append(LINE_END + text if ends_line else text)
        self._brackets += (text == "(") - (text == ")" and self._brackets > 0)
        if text[0] in "<>":
            self._command.append(text)
        elif text != "\n" or ends_line:
            self._command.clear()


_BREAKS = " \t\n;&|<>()"
_NAME = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"


def _others(chars: bytes) -> bytes:
    return bytes(range(256)).translate(None, chars)


def _marking(chars: bytes) -> bytes:
    """A table that translates these bytes to 1, and all others to 0."""
    return bytes.maketrans(chars + _others(chars), (b"\1" * len(chars)).ljust(256, b"\0"))


_ENDS_WORD = _marking(_BREAKS.encode() + b"\\'\"`$")
_ENDS_TEXT = _marking(b"\\'\"`$}()")
_ENDS_NAME = _marking(_others(_NAME))
_NAMED_ESCAPES = dict(zip("abefnrtv'\"?", "\a\b\x1b\f\n\r\t\v'\"?", strict=True))
_NUMERIC_ESCAPES = {"x": (16, 1, 2), "u": (16, 1, 4)}
_DIGITS = "0123456789abcdefABCDEF"


class Folder:
    """One pass over one text."""

    def __init__(self, text: str, parts: Parts, steps: Steps) -> None:
        self._text, self._parts, self._steps = text, parts, steps
        self._at = 0
        self._heredocs: list[tuple[str, str, bool]] = []
        ascii_only = text.encode("ascii", "replace")
        self._stops = {
            table: ascii_only.translate(table) + b"\1"
            for table in (_ENDS_WORD, _ENDS_TEXT, _ENDS_NAME)
        }

    def code(self, *, bracketed: bool = False) -> str:
        """Fold commands, up to the end of the text or to the `)` that closes them."""
        out = Outline(self._parts)
        with self._steps:
            while char := self._peek():
                if char == "#":
                    self._until("\n")
                elif char in " \t":
                    out.blank(self._take(1))
                elif self._peek(2) == "\\\n":
                    self._take(2)
                elif char not in _BREAKS or self._peek(2) in ("<(", ">("):
                    out.word(self._word())
                elif out.in_test:
                    out.word(self._parts.add(LITERAL, self._take(1)))
                elif arithmetic := self._arithmetic():
                    out.word(f" {arithmetic} ")
                elif char == ")" and bracketed and out.is_balanced:
                    self._take(1)
                    return out.text()
                else:
                    out.operator(self._operator())
        return out.text() + (self._parts.add(UNCLOSED, "") if bracketed else "")

    def _peek(self, length: int = 1) -> str:
        return self._text[self._at : self._at + length]

    def _take(self, length: int) -> str:
        self._at += length
        return self._text[self._at - length : self._at]

    def _run(self, table: bytes) -> str:
        return self._take(max(self._stops[table].find(1, self._at) - self._at, 0))

    def _until(self, closer: str) -> str:
        end = self._text.find(closer, self._at)
        return self._take((len(self._text) if end < 0 else end) - self._at)

    def _closed(self, kind: str, text: str) -> str:
        return self._parts.add(kind if self._take(1) else UNCLOSED, text)

    def _operator(self) -> str:
        if self._peek(3) == "<<<":
            self._take(3)
            return "<" + self._parts.add(INPUT, "") + self._next_word()
        if self._peek(2) == "<<":
            indented = self._take(3 if self._peek(3) == "<<-" else 2) == "<<-"
            reference = self._parts.reserve(INPUT)
            self._heredocs.append((reference[1], self._next_word(), indented))
            return f"<{reference} "
        if self._peek(3) == ">! ":  # This is how zsh spells `>|`.
            return self._take(3).replace("!", "|")
        if self._peek(2) in ("<>", ">&", "<&", ">|"):
            return self._take(2).replace("<>", ">>")
        char = self._take(1)
        if char == "\n":
            waiting, self._heredocs = self._heredocs, []
            for number, word, indented in waiting:
                self._parts[number] = INPUT, self._heredoc(word, indented)
        return char

    def _heredoc(self, word: str, indented: bool) -> str:
        delimiter, lines = self._parts.flatten(word), []
        while self._peek():
            line = self._until("\n").lstrip("\t" if indented else "")
            if line.startswith(delimiter + ")"):  # bash lets `EOF)` end a substitution too.
                self._at -= len(line) - len(delimiter)
                break
            self._take(1)
            if line == delimiter:
                break
            lines.append(line + "\n")
        body = "".join(lines)
        return body if delimiter != word else Folder(body, self._parts, self._steps)._inside("")

    def _next_word(self) -> str:
        while self._peek() in (" ", "\t"):
            self._take(1)
        return self._word()

    def _word(self) -> str:
        out = []
        while True:
            out.append(plain := self._run(_ENDS_WORD))
            char = self._peek()
            if self._peek(2) in ("<(", ">("):
                self._take(2)
                out.append(self._parts.add(PROCESS, self.code(bracketed=True)))
            elif char == "(" and plain[-1:] == "=":
                self._take(1)
                out.append(self._parts.add(ARRAY, self.code(bracketed=True)))
            elif char == "(" and plain[-1:] in ("?", "*", "+", "@", "!"):
                self._take(1)
                out[-1] = plain[:-1] + self._closed(OPAQUE, self._inside(")"))
            elif char == "(" and "*" in plain and self._skip_qualifier():
                continue
            elif char in _BREAKS:
                return "".join(out)
            else:
                out.append(self._quote())

    def _skip_qualifier(self) -> bool:
        """zsh's `*.log(.N)` narrows a glob, which is then taken at its widest."""
        text, closed, _ = self._peek(32).partition(")")
        return bool(closed and text[1:] and " " not in text and self._take(len(text) + 1))

    def _quote(self) -> str:
        """Fold the quote, escape or expansion that starts here, outside double quotes."""
        opener = self._take(2 if self._peek(2) in ("$'", '$"') else 1)
        if opener == "\\":
            char = self._take(1)
            return "" if char == "\n" else self._parts.add(LITERAL, char)
        if opener == "'":
            return self._closed(LITERAL, self._until("'"))
        if opener == "$'":
            return self._closed(LITERAL, _ansi_c(self._escaped_until("'")))
        if opener[-1] == '"':
            return self._closed(QUOTED, self._inside('"'))
        return self._expansion(opener)

    def _inside(self, closer: str) -> str:
        """Fold the text up to `closer`. With none, it is the body of a heredoc."""
        out, brackets = [], 0
        with self._steps:
            while True:
                out.append(self._run(_ENDS_TEXT))
                char = self._peek()
                if not char or (char == closer and not (closer == ")" and brackets)):
                    return "".join(out)
                if char in "'\"\\" and closer in ("}", ")"):
                    out.append(self._quote())
                elif char == "\\":
                    pair = self._take(2)
                    escapes = pair[1:] in ("$", "`", "\\", "\n", closer)
                    out.append(pair[1:].strip("\n") if escapes else pair)
                # A heredoc's variables matter only if a shell reads it, which expands them anyway.
                elif char == "`" or (char == "$" and (closer or self._peek(2) == "$(")):
                    out.append(self._expansion(self._take(1)))
                else:
                    brackets += (char == "(") - (char == ")")
                    out.append(self._take(1))

    def _escaped_until(self, closer: str) -> str:
        pieces = [self._until(closer)]
        while (len(pieces[-1]) - len(pieces[-1].rstrip("\\"))) % 2 and self._peek():
            pieces += (self._take(1), self._until(closer))
        return "".join(pieces)

    def _expansion(self, opener: str) -> str:
        if opener == "`":
            pieces = self._escaped_until("`").split("\\\\")
            text = "\\".join(piece.replace("\\`", "`").replace("\\$", "$") for piece in pieces)
            return self._closed(COMMAND, Folder(text, self._parts, self._steps).code())
        if arithmetic := self._arithmetic():
            return arithmetic
        char = self._peek()
        if char == "(":
            self._take(1)
            return self._parts.add(COMMAND, self.code(bracketed=True))
        if char == "{":
            self._take(1)
            return self._closed(PARAMETER, self._inside("}"))
        name = self._take(1) if char and char in "0123456789@*#?$!-" else self._run(_ENDS_NAME)
        return self._parts.add(PARAMETER, name) if name else self._parts.add(LITERAL, "$")

    def _arithmetic(self) -> str:
        """Fold `((1 + 2))`. `((a); b)` is subshells, as in bash, and is left for the caller."""
        if self._peek(2) != "((":
            return ""
        start = self._at
        self._take(2)
        text = self._inside(")")
        if self._take(2) == "))":
            return self._parts.add(OPAQUE, text)
        self._steps.spend(1 + (self._at - start) // 8)
        self._at = start
        return ""


def outlines(text: str, unknown: str) -> tuple[list[str], Callable[[str], str]]:
    """The folded text and each substitution in it, or none if a quote is left open.

    With them comes a function that unfolds a word, with `unknown` in place of each expansion.
    """
    parts = Parts()
    texts = [Folder(text, parts, Steps()).code()]
    texts += (code for kind, code in parts if kind in (COMMAND, PROCESS))

    def unfolded(word: str) -> str:
        head, *rest = word.split(PART)
        for piece in rest:
            kind, inner = parts[piece[0]]
            head += (unfolded(inner) if kind in (LITERAL, QUOTED) else unknown) + piece[1:]
        return head

    return [] if any(kind == UNCLOSED for kind, _ in parts) else texts, unfolded


def _ansi_c(text: str) -> str:
    """The value of `$'text'`, without the control codes that we use as marks."""
    values = []
    for run in text.split("\\\\"):
        head, *escapes = run.split("\\")
        values.append(head + "".join(map(_escape, escapes)))
    return "".join(char for char in "\\".join(values) if char >= "\t")


def _escape(text: str) -> str:
    """The value of a backslash and the text after it."""
    base, start, width = _NUMERIC_ESCAPES.get(text[:1], (8, 0, 3))
    digits = text[start : start + width]
    digits = digits[: len(digits) - len(digits.lstrip(_DIGITS[: 8 if base == 8 else None]))]
    if digits and not 0xD800 <= int(digits, base) <= 0xDFFF:
        return chr(int(digits, base)) + text[start + len(digits) :]
    return _NAMED_ESCAPES.get(text[:1], "\\" + text[:1]) + text[1:]


SIMPLE, LINES, SEQUENCE, CHAIN, PIPELINE = "simple", "lines", "sequence", "chain", "pipeline"
SUBSHELL, BRANCH, LOOP, FUNCTION, UNREAD = "subshell", "branch", "loop", "function", "unread"
BACKGROUND = "background"

_SIMPLE = frozenset(("command", "declaration_command", "unset_command", "variable_assignment",
    "variable_assignments"))  # fmt: skip
_JOINED = frozenset(("list", "pipeline", "redirected_statement", "negated_command"))
_BLOCKS = frozenset(("program", "compound_statement", "do_group", "if_statement", "elif_clause",
    "else_clause", "while_statement", "case_statement", "case_item", "subshell", "for_statement",
    "function_definition", "ERROR"))  # fmt: skip
_KINDS = {"subshell": SUBSHELL, "for_statement": LOOP, "function_definition": FUNCTION,
    "if_statement": BRANCH, "case_statement": BRANCH}  # fmt: skip
_TESTS = (("[",), ("[[",), ("test",))
_BLURRED = _others(_NAME + b" \t\n;&|<>()=!{}-+./")
_SHAPE = bytes.maketrans(_BLURRED, b"_" * len(_BLURRED))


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
    """The text with one byte for each character, and `_` for any symbol inside a word."""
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
                body[-1] = Statement(BACKGROUND, body=(body[-1],))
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
