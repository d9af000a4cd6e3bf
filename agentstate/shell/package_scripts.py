"""Which script of a `package.json` a command runs, whichever package manager starts it."""

from __future__ import annotations

from agentstate.base.hints import Sequence
from agentstate.shell.options import Options

SCRIPT = "package.json script"
"""Stands for the program. No command has this name, so a pattern `npm` never matches `pnpm`."""
_RUN = ("run", "run-script", "rum", "urn")
_TEST = ("test", "t", "tst", "it", "install-test", "cit", "install-ci-test", "clean-install-test")
_LIFE_CYCLE = ("start", "stop", "restart")
_COMMON = (
    "add audit bin cache config create dedupe dlx exec help i info init install licenses link"
    " list login logout ls outdated pack patch publish rebuild remove rm uninstall unlink up"
    " update upgrade version why"
)
_OWN_COMMANDS = {
    "pnpm": f"{_COMMON} deploy env fetch import prune root setup store un",
    "yarn": f"{_COMMON} check global import node npm plugin set tag",
    "bun": f"{_COMMON} a build pm repl x",
}
"""These managers take any other first word for the name of a script."""
_VALUED = {
    "npm": "-w --workspace -C --prefix --loglevel --registry --script-shell --userconfig --cache",
    "pnpm": "-F --filter --filter-prod -C --dir --reporter --loglevel --workspace-concurrency",
    "yarn": "--cwd --from --include --exclude -j --jobs --registry",
    "bun": "-F --filter --cwd -c --config --env-file",
    "deno": "--cwd -c --config -f --filter",
    "node": "",
}
"""The options that take a value, and may stand before a script's name."""


def plain_spelling(words: Sequence[str]) -> tuple[str, ...] | None:
    """`npm t -- -u` and `yarn run test -u` both as `(SCRIPT, "test", "-u")`."""
    manager = words[0].removesuffix("pkg")
    passed: list[str] = []

    def from_next_operand(rest: Sequence[str]) -> list[str]:
        operands = Options(rest, _VALUED[manager], in_order=True).operands
        passed.extend(rest[: len(rest) - len(operands)])
        return operands

    rest = from_next_operand(words[1:])
    if manager == "node":
        joined = [word.removeprefix("--run=") for word in passed if word.startswith("--run=")]
        rest = [*joined, *rest] if joined or "--run" in passed else []
        passed = [word for word in passed if not word.startswith("--run")]
    elif manager == "yarn" and rest[:1] in (["workspace"], ["workspaces"]) and rest[1:]:
        rest = from_next_operand(rest[1:] if rest[1] == "run" else rest[2:])
    if not rest:
        return None
    if rest[0] in (("task",) if manager == "deno" else _RUN):
        rest = from_next_operand(rest[1:])
    elif manager != "node":
        rest[0] = _script_of_subcommand(manager, rest[0])
    if not rest or not rest[0]:
        return None
    return (SCRIPT, *(word for word in (*rest, *passed) if word != "--"))


def _script_of_subcommand(manager: str, word: str) -> str:
    """Empty for one of the manager's own commands."""
    if word in (_TEST if manager in ("npm", "pnpm") else ("test",)):
        return "test"
    if manager in _OWN_COMMANDS:
        return "" if word in _OWN_COMMANDS[manager].split() or word == "*" else word
    return word if word in _LIFE_CYCLE else ""
