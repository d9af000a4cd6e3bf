"""The searches of the strict modes: secret paths, compound commands and risky shell forms."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, Finding
from agentstate.guards.rules import Rule
from agentstate.paths.disk import relative
from agentstate.shell.options import Options
from agentstate.shell.script import CMDSUB, COMPOUND, PARSE_ERROR, PROCSUB, Command, Script
from agentstate.shell.wrappers import SHELLS

_UNDER_HOME = (".ssh", ".aws", ".config/op", ".netrc", "_netrc", "Library/Application Support")
_UNDER_VARIABLE = {"APPDATA": "1Password", "LOCALAPPDATA": "Google/Chrome/User Data"}
_KEY_NAMES = ("id_rsa", "id_ed25519")


def secret_paths(context: CallContext, rule: Rule) -> Iterator[Finding]:
    paths = [context.path(path) for path in (*context.call.reads, *context.call.writes)]
    if script := context.script:
        commands = script.commands
        words = (os.path.join(each.cwd, word) for each in commands for word in each.arguments)
        paths += filter(os.path.lexists, (*words, *script.redirects))
        paths += (write.path for write in script.writes if write.certain)
    places = _secret_places(context)
    for path in dict.fromkeys(paths):
        spellings = (os.path.normpath(path), context.disk.real(path))
        if any(_is_secret(each, places) for each in spellings):
            fact = f"{context.shown(path)} may hold secrets, which paranoid mode keeps from agents."
            yield Finding("SECRET-PATH", CRITICAL, f"{fact} Ask the user for what you need.")


def _secret_places(context: CallContext) -> set[str]:
    environ = context.settings.environ
    home = context.settings.expand("~")
    places = [os.path.join(home, name) for name in _UNDER_HOME]
    places += (
        os.path.join(environ[name], place)
        for name, place in _UNDER_VARIABLE.items()
        if environ.get(name)
    )
    return {*map(os.path.normpath, places), *map(context.disk.real, places)}


def _is_secret(path: str, places: set[str]) -> bool:
    name = os.path.basename(path).lower()
    return (
        (f"{name}.".startswith(".env.") and not os.path.isdir(path))
        or name.endswith((".pem", ".key"))
        or name.partition(".")[0] in _KEY_NAMES
        or any(relative(path, place) is not None for place in places)
    )


def compound(context: CallContext, rule: Rule) -> Iterator[Finding]:
    if context.script and COMPOUND in context.script.features:
        message = f"{rule.source} forbids {rule.description}. Run one command per call."
        yield Finding(f"BASH-PARSER-{COMPOUND}", CRITICAL, message)


def risky_forms(context: CallContext, rule: Rule) -> Iterator[Finding]:
    for suffix, what in _risky_forms(context.script) if context.script else ():
        message = f"Paranoid mode forbids {what}. Write the command out plainly, or ask the user."
        yield Finding(f"BASH-PARSER-{suffix}", CRITICAL, message)


_FEATURES = {
    PARSE_ERROR: "a command that does not parse",
    CMDSUB: "command substitution",
    PROCSUB: "process substitution",
}
# fmt: off
_WRAPPERS = {"timeout", "nice", "nohup", "setsid", "ionice", "stdbuf", "unbuffer", "env", "command"}
_DANGEROUS = SHELLS | {"rm", "rmdir", "dd", "mkfs", "shred", "curl", "wget", "nc", "ncat", "socat",
    "telnet", "ssh", "scp", "rsync", "chmod", "chown", "chgrp", "setfacl"}
_LOADERS = {"GIT_EXTERNAL_DIFF", "GIT_PAGER", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "LESS", "PAGER",
    "MANPAGER", "EDITOR", "VISUAL", "LD_PRELOAD", "LD_LIBRARY_PATH", "DYLD_INSERT_LIBRARIES",
    "BASH_ENV", "ENV", "PYTHONPATH", "PYTHONINSPECT", "PYTHONBREAKPOINT", "PERL5LIB", "RUBYLIB",
    "NODE_PATH", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS"}
_SYSTEM = ("/dev/tcp/", "/dev/udp/", "/etc/", "/boot/", "/sys/", "/proc/", "/var/spool/cron/",
    "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/usr/include/",
    "/usr/share/")
# fmt: on
_PRIVATE = ("/.ssh/", "/.aws/", "/.gnupg/", "/.config/op/", "/.netrc/")


def _risky_forms(script: Script) -> Iterator[tuple[str, str]]:
    """The shell forms that can hide what really runs."""
    yield from ((name, what) for name, what in _FEATURES.items() if name in script.features)
    yield from (("ENVPREFIX", f"setting {name}") for name in sorted(script.assigned & _LOADERS))
    for path in (f"/{path.lstrip('/')}/" for path in script.redirects):
        if path.startswith(_SYSTEM) or any(private in path for private in _PRIVATE):
            yield "REDIRECT", "a redirect to or from a system or credential path"
    for command in script.commands:
        program = command.program
        runs_text = program in SHELLS and Options(command.arguments).has("-c")
        if runs_text or program in ("eval", "exec", "source", "."):
            yield "DIRECT-SHELL", f"running code through `{program}`"
        if _shells_out(command):
            yield "SHELLOUT", f"having `{program}` start other commands"
        if program.partition(".")[0] in _DANGEROUS and _WRAPPERS.intersection(command.wrappers):
            yield "WRAPPER", f"running `{program}` through a wrapper"


def _shells_out(command: Command) -> bool:
    program, arguments = command.program, command.arguments
    if program == "find":
        return not {"-exec", "-execdir", "-ok", "-okdir"}.isdisjoint(arguments)
    if program in ("awk", "gawk", "mawk"):
        return any("system(" in word.replace(" ", "") for word in arguments)
    if program in ("vi", "vim", "less", "more"):
        return any(word.lstrip("+: ").startswith("!") for word in arguments)
    if program == "git":
        settings = Options(arguments, "-c -C", in_order=True).values("-c")
        return any(map(_git_runs, settings))
    return program == "parallel" or (program in SHELLS and "xargs" in command.wrappers)


def _git_runs(setting: str) -> bool:
    key, _, value = setting.lower().partition("=")
    if key.startswith("alias."):
        return value.lstrip().startswith("!")
    return key.startswith("pager.") or key.endswith((".pager", ".editor", ".sshcommand"))
