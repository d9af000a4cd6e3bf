"""Carrying settings over from agentihooks' `.env` files into ours."""

import os
from collections.abc import Sequence
from io import StringIO

from dotenv import dotenv_values, set_key
from dotenv.parser import parse_stream

from agentstate.base.errors import InputError
from agentstate.base.files import encoding_of, read_bytes, read_text
from agentstate.base.record import Record
from agentstate.base.text import encodable
from agentstate.brain.schedule import default_directory, markdown_in
from agentstate.settings import OWN_NAMES, Settings
from agentstate.transfer.report import ImportReport

_STAND_INS = {
    "KB_ROUTER_TOKEN": "AGENTSTATE_BRAIN_HTTP_TOKEN",
    "MANIFESTOS_DIR": "AGENTSTATE_MANIFESTO_PATH",
}
"""These count only where the setting itself is unset."""
_OURS = {
    **{theirs: ours for theirs, ours in OWN_NAMES.items() if not theirs.startswith("SPELLBOOK_")},
    **_STAND_INS,
    "AGENTIHOOKS_BASE_CHANNELS": "AGENTSTATE_CHANNELS",
}
_FEED = "AGENTSTATE_BRAIN_SOURCE_PATH"
_SWITCHED_ON = ("true", "1", "yes")


class Variable(Record):
    file: str
    name: str
    value: str


def read(path: str, report: ImportReport) -> list[Variable]:
    """Within a file the first definition wins, as in agentihooks."""
    found: dict[str, Variable] = {}
    for line in parse_stream(StringIO(read_text(path))):
        text = line.original.string
        number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if line.error or (line.key and line.value is None):
            report.skip(path, f"line {number}", "it is not NAME=value")
        elif line.key and line.key.upper() in found:
            report.skip(path, f"line {number}", f"an earlier line sets {line.key.upper()}")
        elif line.key:
            found[line.key.upper()] = Variable(path, line.key.upper(), (line.value or "").strip())
    return [variable for variable in found.values() if variable.value]


def choose(
    home: str, variables: Sequence[Variable], feed: str | None, report: ImportReport
) -> dict[str, str]:
    """What to add to our `.env`. A name's last value wins. The report omits values, for secrecy."""
    ours = Settings(home, {}, home)
    winners: dict[str, Variable] = {}
    for variable in sorted(variables, key=lambda each: each.name not in _STAND_INS):
        name = _OURS.get(variable.name)
        if name is None:
            report.skip(variable.file, variable.name, "agentstate has no such setting")
            continue
        if (loser := winners.get(name)) and loser.value != variable.value:
            report.skip(loser.file, loser.name, f"{variable.name} in {variable.file} overrides it")
        winners[name] = variable
    if feed and _FEED not in winners:
        own_feed = default_directory(ours)
        if ours.brain_path or not (os.path.isdir(own_feed) and markdown_in(own_feed)):
            winners[_FEED] = Variable(feed, _FEED, feed)
        elif not os.path.samefile(feed, own_feed):
            report.skip(feed, "its files", f"{own_feed} is the feed here: copy them into it")
    chosen = {}
    for name, variable in winners.items():
        with report.skipping(variable.file, variable.name, protects="AMYGDALA" in name):
            value = _checked(name, variable.value)
            if ours.raw(name) not in ("", value):
                raise InputError(f"{ours.path('.env')} already has another value for it")
            report.count("settings", new=not ours.raw(name))
            if not ours.raw(name):
                chosen[name] = value
    return chosen


def save(home: str, chosen: dict[str, str]) -> None:
    """Set these in our `.env`, in any letter case that it has for them. Its other lines stay."""
    path = os.path.join(home, ".env")
    for name, value in chosen.items():
        exists = os.path.exists(path)
        if exists and name == "AGENTSTATE_BRAIN_HTTP_TOKEN":
            os.chmod(path, 0o600)
        encoding = encoding_of(read_bytes(path)) if exists else "utf-8"
        if encoding == "utf-8":  # Latin-1 keeps every byte, even those of a line that is not UTF-8.
            encoding, value = "latin-1", value.encode().decode("latin-1")
        try:
            present = dotenv_values(path, encoding=encoding, interpolate=False)
            for key in [key for key in present if key.upper() == name] or [name]:
                set_key(path, key, value, "auto", encoding=encoding, follow_symlinks=True)
        except UnicodeError:
            raise InputError(f"{path} is not valid Unicode: save it as UTF-8") from None


def _checked(name: str, value: str) -> str:
    setting = next(each for each in Settings.known() if each.name == name)
    if encodable(value) != value:
        raise InputError("its value is not valid Unicode")
    if isinstance(setting.default, bool):
        # A switch keeps the meaning that agentihooks gave it. There, "on" means false.
        return "true" if value.lower() in _SWITCHED_ON else "false"
    try:
        setting.parse(value)
    except ValueError as error:
        raise InputError(f"its value is not valid here: {error}") from None
    return value
