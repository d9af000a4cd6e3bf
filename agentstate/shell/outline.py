"""A command without its values, for anyone but the person at their own screen.

No list of masks knows every way to pass a secret, so this works the other way round: a word is
kept only where the grammar leaves no room for a value.
"""

from __future__ import annotations

from agentstate.base.errors import LimitError
from agentstate.base.hints import Iterator, Sequence
from agentstate.base.text import encodable
from agentstate.shell import program_names as names

LEFT_OUT = "…"
_READ_CHARACTERS = 2000
_MOST_COMMANDS = 6
_LONGEST_NAME = 40
_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
_FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write", "NotebookEdit")
_INTERPRETERS = ("python", "node", "ruby", "php", "sh", "bash", "zsh", "source")
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".rb", ".php", ".sh")
_GLOBAL_OPTIONS = ("-C", "-c", "-n", "--context", "--profile")
"""These take one value, and commonly stand between a program and its subcommand."""

_WITH_SUBCOMMANDS = """
    agentstate alembic apk apt apt-get artisan aws az bazel brew bun bundle cargo cdk composer conda
    deno django-admin dnf docker docker-compose doctl doppler dotnet firebase fly flyctl gcloud gem
    gh git glab go gradle gradlew gsutil hatch helm heroku just kubectl launchctl make manage.py
    mise mix mvn mvnw netlify npm oc op openssl pdm pip pip3 pipenv pipx pixi pnpm podman poetry
    pre-commit prisma pulumi rails rake ruff rustup security supabase swift systemctl terraform tmux
    tofu twine uv vault vercel wrangler yarn yum
"""
_WITH_NESTED_SUBCOMMANDS = {
    **dict.fromkeys(("aws", "az", "doctl", "gcloud"), "*"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "run config"),
    **dict.fromkeys(("docker", "podman"), "buildx compose container image network system volume"),
    **dict.fromkeys(("gh", "glab"), "auth issue mr pr release repo run secret variable workflow"),
    **dict.fromkeys(("kubectl", "oc"), "config create rollout set"),
    **dict.fromkeys(("terraform", "tofu"), "state workspace"),
    "git": "bisect remote stash submodule worktree",
    "prisma": "db migrate",
    "uv": "pip tool",
    "vault": "kv",
}
_TAKE_A_SUBCOMMAND = frozenset(_WITH_SUBCOMMANDS.split()) | {
    f"{program} {group}"
    for program, groups in _WITH_NESTED_SUBCOMMANDS.items()
    for group in groups.split()
}
_KNOWN = _TAKE_A_SUBCOMMAND | names.ONLY_READ | names.NO_WRAPPERS | names.WRITING | names.WRAPPING


def outline(command: str) -> str:
    """`echo … | docker login …`: the programs and their subcommands, on one inert line.

    The command may have been masked, cut short or put on one line. An outline is its own outline.
    """
    # Once a heredoc has been put on one line, its body cannot be told from commands.
    text, *heredoc = encodable(command[:_READ_CHARACTERS]).split("<<", 1)
    text = "".join(char for char in text if char >= " " or char in "\t\n")
    shown: list[str] = []
    for place, (operator, words) in enumerate(_commands(text)):
        # An unquoted password such as `ab;cd` makes its own tail look like a program.
        is_glued = (
            place > 0
            and words[0] != LEFT_OUT
            and not any(f"{gap}{words[0]}" in text for gap in " \n")
        )
        if place == _MOST_COMMANDS or (is_glued and words[0] not in _KNOWN):
            heredoc = [LEFT_OUT]
            break
        shown += [operator * bool(shown), " ".join(_shown_words(words))]
    line = "".join(shown)
    is_cut = heredoc or len(command) > _READ_CHARACTERS or (command.strip() and not line)
    return f"{line} {LEFT_OUT}".lstrip() if is_cut and not line.endswith(LEFT_OUT) else line


def outline_input(tool: str, subject: str) -> str:
    """What may be told of a call's input: a command's outline, a file's path, or else nothing."""
    if tool in _SHELL_TOOLS:
        return outline(subject)
    return subject if tool in _FILE_TOOLS and not subject.startswith("{") else LEFT_OUT


def outline_summary(summary: str) -> str:
    """The same for a call's summary, such as `Bash: make test` or `WebFetch: https://…`."""
    if is_question(summary):
        return LEFT_OUT
    tool, colon, subject = summary.partition(": ")
    return f"{tool}: {outline_input(tool, subject)}" if colon else tool


def is_question(summary: str) -> bool:
    """Only the summary of a question to the person does not start with a tool's name."""
    return " " in summary.partition(": ")[0]


def _commands(text: str) -> list[tuple[str, Sequence[str]]]:
    """Each simple command's words, less its assignments, after the operator that precedes it."""
    from agentstate.shell import script, syntax, words  # Most results quote no command.

    def within(statement: syntax.Statement, operator: str) -> Iterator[tuple[str, Sequence[str]]]:
        if statement.kind == syntax.SIMPLE and statement.words:
            found = (*statement.words, LEFT_OUT)
            start = next(at for at, word in enumerate(found) if not words.is_assignment(word))
            yield operator, statement.words[start:] or [LEFT_OUT]
        joint = " | " if statement.kind == syntax.PIPELINE else "; "
        for place, inner in enumerate(statement.body):
            yield from within(inner, joint if place else operator)

    steps = script.Steps()
    try:
        tree = syntax.parse(syntax.Folder(text, syntax.Parts(), steps).code(), steps)
    except LimitError:
        return []
    return list(within(tree, "; "))


def _shown_words(words: Sequence[str]) -> list[str]:
    program = words[0].rpartition("/")[2]
    if not _is_name(program):
        return [LEFT_OUT]
    shown, rest = [program], list(words[1:])
    while rest and not {" ".join(shown), " ".join([*shown[:-1], "*"])}.isdisjoint(
        _TAKE_A_SUBCOMMAND
    ):
        if rest[0] in _GLOBAL_OPTIONS and rest[1:] and not rest[1].startswith("-"):
            del rest[:2]
        elif _is_name(rest[0]) and rest[0].islower():
            shown.append(rest.pop(0))
        else:
            break
    if (inner := _started_at(program, rest)) is not None:
        is_module = rest[:inner] == ["-m"]
        between = ["-m"] if is_module else [LEFT_OUT] * bool(inner)
        return [*shown, *between, *_shown_words(rest[inner:])]
    return [*shown, LEFT_OUT] if rest else shown


def _started_at(program: str, arguments: Sequence[str]) -> int | None:
    """Where the script, or the known program, that a wrapper starts is among its arguments."""
    if program.rstrip("0123456789.") in _INTERPRETERS:
        if arguments[1:] and arguments[0] == "-m":
            return 1
        return 0 if arguments and arguments[0].endswith(_SCRIPTS) else None
    if program in names.WRAPPING:
        for place, word in enumerate(arguments[:_MOST_COMMANDS]):
            is_a_value = place and arguments[place - 1].rstrip("-").startswith("-")
            if _is_name(word.rpartition("/")[2]) and not is_a_value:
                return place if word in _KNOWN else None  # What follows may be its values.
    return None


def _is_name(word: str) -> bool:
    is_plain = all(char.isalnum() or char in "-_.:+" for char in word)
    return is_plain and word[:1].isalpha() and word.isascii() and len(word) <= _LONGEST_NAME
