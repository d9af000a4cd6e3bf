"""Every setting, with its type, default and meaning.

The process environment beats `.env`, which beats the default. A bad value counts as unset, and
`problems` names it.
"""

from __future__ import annotations

import os
import sys

from agentstate.base.errors import InputError
from agentstate.base.files import (
    cached,
    encoding_of,
    expand_user,
    read_bytes,
    read_text,
    write_atomically,
)
from agentstate.base.lazy import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Generic, TypeVar

    T = TypeVar("T")
else:
    Generic, T = {None: object}, None

SEVERITIES = ("nuclear", "critical", "alert", "warning", "info", "resolved")
"""Most serious first."""
MIN_BUDGET = 512
DEFAULT_HOME = "~/.agentstate"
PROJECT_FILE = ".agentstate.toml"
_SECRETS = ("AGENTSTATE_BRAIN_HTTP_TOKEN", "KB_ROUTER_TOKEN", "AGENTSTATE_RELAY_TOKEN")
INHERITED = {
    f"AGENTSTATE_{name}": prefix + name
    for prefix, names in (
        ("", "BROADCAST_ENABLED BROADCAST_MAX_BYTES_PROMPT BROADCAST_MAX_BYTES_PRETOOL"),
        ("", "BROADCAST_MIN_INTERVAL_SEC BROADCAST_CRITICAL_ON_PRETOOL"),
        ("", "BROADCAST_PRETOOL_MIN_SEVERITY AMYGDALA_ENABLED AMYGDALA_SIGNAL_PATH"),
        ("", "BRAIN_ENABLED BRAIN_SOURCE_PATH BRAIN_URL BRAIN_HTTP_TOKEN BRAIN_HTTP_TIMEOUT"),
        ("", "BRAIN_CHANNEL BRAIN_HOT_ARCS_TOP_N BRAIN_PAYLOAD_MAX_BYTES"),
        ("CI_", "MANIFESTO_ENABLED MANIFESTO_PATH MANIFESTO_RUNTIME_INJECT MANIFESTO_MAX_BYTES"),
        ("SPELLBOOK_", "PROTECTED_BRANCHES PROTECTED_REMOTES GIT_PUSH_AUTONOMOUS"),
    )
    for name in names.split()
}
"""A setting's other spelling, from agentihooks or spellbook, which is read as well."""
OWN_NAMES = {inherited: name for name, inherited in INHERITED.items()}


def _flag(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("use true or false")
    return text.lower() in ("1", "true", "yes", "on")


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 13):
        raise ValueError("use a whole number, 0 or more")
    return int(text)


def _seconds(text: str) -> float:
    from agentstate.base.times import parse_ttl

    try:
        if (seconds := 0.0 if text == "0" else parse_ttl(text)) is not None:
            return seconds
    except InputError:
        pass
    raise ValueError("use a number of seconds, or a duration such as 30s or 15m")


def _budget(text: str) -> int:
    if 0 < _number(text) < MIN_BUDGET:
        raise ValueError(f"use {MIN_BUDGET} bytes or more, or 0 for the client's cap")
    return int(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name for part in text.split(",") if (name := part.strip()))


def _one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return text.lower()

    return choose


class Setting(Generic[T]):
    """A variable that is parsed when it is read."""

    def __init__(self, name: str, parse: Callable[[str], T], default: T, meaning: str) -> None:
        self.name, self.parse, self.default, self.meaning = name, parse, default, meaning

    def __get__(self, settings: Settings, owner: object) -> T:
        text = settings.raw(self.name)
        try:
            return self.parse(text) if text else self.default
        except ValueError:
            return self.default


class Settings:
    """The settings of one home, as one process sees them."""

    # fmt: off
    disabled = Setting("AGENTSTATE_DISABLE", _flag, False,
        "Hooks do nothing, guards included. For scripts that run an agent.")
    host = Setting("AGENTSTATE_HOST", str, "",
        "This machine's name in a fleet. Default: its host name (on macOS, the first one seen).")
    channels = Setting("AGENTSTATE_CHANNELS", _names, _names(""),
        "Channels to subscribe to, separated by commas. `*` is all of them.")
    retention_days = Setting("AGENTSTATE_RETENTION_DAYS", _number, 30,
        "How long ended broadcasts, their receipts, ended agents and decisions are kept.")

    records_activity = Setting("AGENTSTATE_ACTIVITY", _flag, True,
        "Record each agent's task, and the text of its calls.")

    broadcasts_enabled = Setting("AGENTSTATE_BROADCAST_ENABLED", _flag, True,
        "Inject broadcasts. While this is off they stay pending.")
    prompt_budget = Setting("AGENTSTATE_BROADCAST_MAX_BYTES_PROMPT", _budget, 8192,
        "Bytes injected at a prompt: 512 or more, or 0 for the client's cap.")
    pretool_budget = Setting("AGENTSTATE_BROADCAST_MAX_BYTES_PRETOOL", _budget, 4096,
        "Bytes injected before a tool call: 512 or more, or 0 for the client's cap.")
    reminder_interval = Setting("AGENTSTATE_BROADCAST_MIN_INTERVAL_SEC", _seconds, 120.0,
        "Seconds between reminders of a persistent broadcast.")
    critical_on_pretool = Setting("AGENTSTATE_BROADCAST_CRITICAL_ON_PRETOOL", _flag, False,
        "Repeat serious persistent broadcasts at every tool call until they are acknowledged.")
    pretool_min_severity = Setting("AGENTSTATE_BROADCAST_PRETOOL_MIN_SEVERITY",
        _one_of(*SEVERITIES), "critical", "The least severity that is repeated at tool calls.")

    brain_enabled = Setting("AGENTSTATE_BRAIN_ENABLED", _flag, True,
        "Publish the brain feed, if there is one.")
    brain_path = Setting("AGENTSTATE_BRAIN_SOURCE_PATH", str, "",
        "The directory of Markdown feed files. Default: `brain-feed` in the home.")
    brain_url = Setting("AGENTSTATE_BRAIN_URL", str, "",
        "Read `/feed` and `/signal` from this server, in place of files.")
    brain_token = Setting("AGENTSTATE_BRAIN_HTTP_TOKEN", str, "",
        "The server's bearer token. `KB_ROUTER_TOKEN` is read if this is unset.")
    brain_timeout = Setting("AGENTSTATE_BRAIN_HTTP_TIMEOUT", _seconds, 3.0,
        "Seconds allowed for one request.")
    brain_channel = Setting("AGENTSTATE_BRAIN_CHANNEL", str, "brain",
        "The channel that the feed is published on.")
    brain_hot_arcs = Setting("AGENTSTATE_BRAIN_HOT_ARCS_TOP_N", _number, 0,
        "Rows kept in the hot-arcs table. 0 keeps all.")
    brain_payload_bytes = Setting("AGENTSTATE_BRAIN_PAYLOAD_MAX_BYTES", _number, 0,
        "Bytes sent of each feed item's body. 0 sends all.")
    brain_interval = Setting("AGENTSTATE_BRAIN_INTERVAL", _seconds, 60.0,
        "Seconds after which a source is due to be read again.")
    brain_rewrite = Setting("AGENTSTATE_BRAIN_REWRITE", _flag, False,
        "Soften four phrases that make an agent halt, and label narrative entries as status.")
    feed_allowance = Setting("AGENTSTATE_FEED_MAX_BYTES", _number, 16384,
        "Bytes of feed that one agent gets between compactions. 0 lifts the limit.")
    amygdala_enabled = Setting("AGENTSTATE_AMYGDALA_ENABLED", _flag, False,
        "Publish the emergency signal.")
    amygdala_path = Setting("AGENTSTATE_AMYGDALA_SIGNAL_PATH", str, "",
        "The signal's Markdown file, when there is no `AGENTSTATE_BRAIN_URL`.")
    manifesto_enabled = Setting("AGENTSTATE_MANIFESTO_ENABLED", _flag, True,
        "Use the manifesto, if there is one.")
    manifesto_path = Setting("AGENTSTATE_MANIFESTO_PATH", str, "",
        "A Markdown file of standing doctrine, which `install` keeps in `CLAUDE.md`.")
    manifesto_inject = Setting("AGENTSTATE_MANIFESTO_RUNTIME_INJECT", _flag, False,
        "Also inject the manifesto when an agent starts.")
    manifesto_bytes = Setting("AGENTSTATE_MANIFESTO_MAX_BYTES", _number, 0,
        "Bytes of manifesto to inject. 0 is whatever the event's budget allows.")

    guard_block = Setting("AGENTSTATE_GUARD_BLOCK", _flag, True,
        "Obey `.block` and `.block.local` files.")
    guard_tiers = Setting("AGENTSTATE_GUARD_TIERS", _flag, True,
        "Apply tiers: the user's own and, if they are on, the defaults.")
    guard_defaults = Setting("AGENTSTATE_GUARD_DEFAULTS", _flag, False,
        "Apply the usual rule packs. `install --guards` sets this.")
    guard_injection = Setting("AGENTSTATE_GUARD_INJECTION", _flag, True,
        "Look for prompt injection in the gated tools' fields.")
    guard_holds = Setting("AGENTSTATE_GUARD_HOLDS", _flag, True,
        "Enforce the holds of live broadcasts.")
    guard_claims = Setting("AGENTSTATE_GUARD_CLAIMS", _flag, True,
        "Ask before an agent writes to a file that another has claimed.")
    guard_self = Setting("AGENTSTATE_GUARD_SELF", _flag, True,
        "Ask before an agent changes agentstate's own files or rules.")
    guard_others_work = Setting("AGENTSTATE_GUARD_OTHERS_WORK", _flag, True,
        "Deny a call that would take another running agent's changes, commits, branch or worktree.")
    guard_kills = Setting("AGENTSTATE_GUARD_KILLS", _flag, True,
        "Deny a kill that would end a client or another agent's process, and ask about yours.")
    guard_locks = Setting("AGENTSTATE_GUARD_LOCKS", _flag, True,
        "Take the lock that a `[[locks]]` rule names, for the length of a matching call.")
    guard_after_call = Setting("AGENTSTATE_GUARD_AFTER_CALL", _flag, True,
        "After a script or a task runner, report protected or claimed files that it changed.")
    rescue_enabled = Setting("AGENTSTATE_RESCUE", _flag, True,
        "Keep the contents of uncommitted files in the home, for `rescue`, `diff` and `undo`.")
    rescue_max_bytes = Setting("AGENTSTATE_RESCUE_MAX_BYTES", _number, 100_000_000,
        "The most bytes that one look adds to the journal.")
    journal_max_bytes = Setting("AGENTSTATE_JOURNAL_MAX_BYTES", _number, 1_000_000_000,
        "The most bytes that the journal takes on disk.")
    overlaps_enabled = Setting("AGENTSTATE_OVERLAPS", _flag, True,
        "Tell agents when their branches conflict.")
    protected_branches = Setting("AGENTSTATE_PROTECTED_BRANCHES", _names, _names(""),
        "Globs, separated by commas, that replace your protected branches.")
    protected_remotes = Setting("AGENTSTATE_PROTECTED_REMOTES", _names, _names(""),
        "Names, separated by commas, that replace your protected remotes.")
    push_autonomous = Setting("AGENTSTATE_GIT_PUSH_AUTONOMOUS", _flag, False,
        "Do not ask about a push whose branch cannot be told.")
    deny_compound = Setting("AGENTSTATE_BASH_DENY_COMPOUND", _flag, False,
        "Deny shell lists, pipelines and control flow.")
    security_mode = Setting("AGENTSTATE_SECURITY_MODE", _one_of("standard", "paranoid"), "standard",
        "`paranoid` adds the strict shell findings, text rules and secret paths.")

    relay_url = Setting("AGENTSTATE_RELAY_URL", str, "",
        "The NATS server. With no relay running, `broadcast` and `retract` send to it themselves.")
    relay_token = Setting("AGENTSTATE_RELAY_TOKEN", str, "",
        "The NATS server's token.")
    remote_replies = Setting("AGENTSTATE_REMOTE_REPLIES", _flag, False,
        "Let an agent reply to another machine without asking. It counts only in `.env`.")
    relay_creds = Setting("AGENTSTATE_RELAY_CREDS", str, "",
        "A NATS `.creds` file, or a file with an NKey seed.")
    relay_tls_ca = Setting("AGENTSTATE_RELAY_TLS_CA", str, "",
        "The authority to trust for the NATS server.")
    relay_tls_cert = Setting("AGENTSTATE_RELAY_TLS_CERT", str, "",
        "A client certificate for it.")
    relay_tls_key = Setting("AGENTSTATE_RELAY_TLS_KEY", str, "",
        "That certificate's key.")
    relay_allow_plaintext = Setting("AGENTSTATE_RELAY_ALLOW_PLAINTEXT", _flag, False,
        "Accept a remote NATS server without TLS.")
    # fmt: on

    def __init__(self, home: str | None, environ: Mapping[str, str], cwd: str) -> None:
        self.environ, self.cwd = environ, cwd
        self.home = self.locate(home or environ.get("AGENTSTATE_HOME", "").strip() or DEFAULT_HOME)
        self.config_files: dict[str, Any] = {}
        """What `config` has read for these settings, by path."""

    @classmethod
    def of_process(cls, home: str | None = None) -> Settings:
        """For a command or a program. A hook is told its environment, and never calls this."""
        return cls(home, os.environ, working_directory())

    def of_home_alone(self) -> Settings:
        """These settings without the environment's, which a project can set for its hooks."""
        homes = {
            name: self.environ[name] for name in ("HOME", "USERPROFILE") if name in self.environ
        }
        return Settings(self.home, homes, self.home)

    def expand(self, path: str) -> str:
        """A path with any leading `~` filled in."""
        return expand_user(path, self.environ)

    def locate(self, path: str) -> str:
        """The absolute form of a path that was typed in this environment and directory."""
        return os.path.normpath(os.path.join(self.cwd, self.expand(path)))

    def path(self, *parts: str) -> str:
        """A path in the home."""
        return os.path.join(self.home, *parts)

    def raw(self, name: str) -> str:
        """A variable's text, or "" if it is unset."""
        if text := self.from_environment(name):
            return text
        if name in _SECRETS:
            return _read_dotenv(self.path(".env"))[0].get(name, "")
        return self._dotenv[0].get(name, "")

    def from_environment(self, name: str) -> str:
        """A variable's text under either of its names, leaving `.env` aside."""
        text = self.environ.get(name, "").strip()
        return text or self.environ.get(INHERITED.get(name, name), "").strip()

    @cached_property
    def _dotenv(self) -> tuple[dict[str, str], list[str]]:
        return cached(self.home, self.path(".env"), _without_secrets) or ({}, [])

    @property
    def faults(self) -> list[str]:
        """The lines of `.env` that had to be left out."""
        return list(self._dotenv[1])

    @property
    def host_name(self) -> str:
        return (self.host or self._system_name().partition(".")[0]).lower()

    def _system_name(self) -> str:
        """macOS takes a new name from each network, so there the home keeps the first one."""
        name = os.uname().nodename if hasattr(os, "uname") else self.environ["COMPUTERNAME"]
        if sys.platform == "darwin" and os.access(self.home, os.F_OK):
            path = self.path("host")
            if os.path.exists(path):
                return read_text(path).strip() or name
            if os.access(self.home, os.W_OK):
                write_atomically(path, f"{name}\n".encode())
        return name

    @classmethod
    def known(cls) -> list[Setting[object]]:
        return [value for value in vars(cls).values() if isinstance(value, Setting)]

    def problems(self) -> list[str]:
        """What is wrong in `.env` and the environment, a line each."""
        values, problems = _read_dotenv(self.path(".env"))
        problems += _bad_values(
            {each.name: self.from_environment(each.name) for each in self.known()}
        )
        names = {setting.name for setting in self.known()} | set(_SECRETS)
        problems += (
            f"{name} in {self.path('.env')} is not a setting that the file can hold"
            for name in values
            if name.startswith("AGENTSTATE_") and name not in names
        )
        return problems


def working_directory() -> str:
    """A shell can outlive its directory, as when a worktree is removed."""
    try:
        return os.getcwd()
    except OSError:
        return os.sep


def _read_dotenv(path: str) -> tuple[dict[str, str], list[str]]:
    """The file's variables, of which the last definition wins, and its faults.

    Each line is parsed alone, so that an unclosed quote cannot swallow those after it.
    """
    if not os.path.exists(path):
        return {}, []
    from io import StringIO

    from dotenv.parser import parse_stream

    try:
        data = read_bytes(path)
    except (OSError, InputError) as error:
        return {}, [f"no setting in {path} applies, since it cannot be read ({error})"]
    values, faults = {}, []
    for number, line in enumerate(StringIO(data.decode(encoding_of(data), "replace"), None), 1):
        parsed = next(parse_stream(StringIO(line.lstrip("\ufeff"))), None)
        if "\ufffd" in line:
            faults.append(f"{path}: line {number} is not valid Unicode; save it as UTF-8")
        elif parsed and (parsed.error or (parsed.key and parsed.value is None)):
            faults.append(f"{path}: line {number} is not NAME=value")
        if parsed and parsed.key and parsed.value and "\ufffd" not in parsed.value:
            name = parsed.key.upper()
            values[OWN_NAMES.get(name, name)] = parsed.value.strip()
    return values, faults + _bad_values(values)


def _bad_values(values: Mapping[str, str]) -> list[str]:
    faults = []
    for setting in Settings.known():
        try:
            if text := values.get(setting.name):
                setting.parse(text)
        except ValueError as error:
            name = setting.name
            also = f" (it may be set as {INHERITED[name]})" if name in INHERITED else ""
            faults.append(f"{name}={values[name][:60]!r} is ignored: {error}{also}")
    return faults


def _without_secrets(path: str) -> tuple[dict[str, str], list[str]]:
    """What may be copied to the cache."""
    values, faults = _read_dotenv(path)
    return {name: text for name, text in values.items() if name not in _SECRETS}, faults
