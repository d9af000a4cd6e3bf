"""The shell forms that paranoid mode refuses, because they can hide what really runs."""

from __future__ import annotations

from agentstate.guards.findings import CRITICAL, Finding
from agentstate.shell.options import Options
from agentstate.shell.script import CMDSUB, PARSE_ERROR, PROCSUB
from agentstate.shell.wrappers import SHELLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.shell.script import Command, Script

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


def examine(script: Script) -> Iterator[Finding]:
    for suffix, what in _forms(script):
        message = f"Paranoid mode forbids {what}. Write the command out plainly, or ask the user."
        yield Finding(f"BASH-PARSER-{suffix}", CRITICAL, message)


def _forms(script: Script) -> Iterator[tuple[str, str]]:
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
