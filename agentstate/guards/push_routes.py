"""Where git's configuration would send a push, beyond what the command says."""

from __future__ import annotations

import os

from agentstate.base.errors import AgentStateError
from agentstate.base.files import read_bytes
from agentstate.base.hints import Iterator, Mapping, Sequence
from agentstate.git import checkout
from agentstate.git.run import Git
from agentstate.guards.rules import DEFAULT_REMOTES

UNKNOWN = "?"
"""Stands for a refspec when git could not be asked. No branch can have this name."""


class Routes:
    """`overrides` are settings that the call itself makes. With no `git`, they are all there is."""

    def __init__(self, git: Git | None, overrides: Mapping[str, str]) -> None:
        self._git, self._overrides = git, overrides

    @property
    def _settings(self) -> Mapping[str, str]:
        return self._git.settings if self._git else {}

    def names_of(self, remote: str, known: Sequence[str]) -> set[str]:
        """A remote, address or group, and the known remotes that lead to the same place."""
        if remote in known:
            return {remote}
        try:
            group = self._setting(f"remotes.{remote}").split()
            addresses = set(map(self._address, (remote, *group)))
            return {remote, *(name for name in known if self._address(name) in addresses)}
        except AgentStateError:
            return {remote}

    def is_remote(self, name: str) -> bool:
        try:
            return name in DEFAULT_REMOTES or bool(self._setting(f"remote.{name}.url"))
        except AgentStateError:
            return False

    def default_remote(self, current: str | None) -> str | None:
        """Where a push that names no remote goes. None if git could not be asked."""
        keys = (f"branch.{current}.pushremote", "remote.pushdefault", f"branch.{current}.remote")
        try:
            return next(filter(None, map(self._setting, keys)), "origin")
        except AgentStateError:
            return None

    def refspecs(self, remote: str | None, given: Sequence[str], current: str | None) -> list[str]:
        """What git would push in place of no refspec, or of one that names no destination."""
        open_ended = [refspec for refspec in given if ":" not in refspec]
        try:
            if not given:
                return list(self._by_default(remote, current))
            if not open_ended or not self._may_redirect():
                return []
            return [each for refspec in open_ended for each in self._mapped(remote, refspec)]
        except AgentStateError:
            return [UNKNOWN]

    def _by_default(self, remote: str | None, current: str | None) -> Iterator[str]:
        remote = remote or self.default_remote(current) or "origin"
        if configured := self._configured(remote):
            yield from configured
        elif self._setting(f"remote.{remote}.mirror").lower() in ("true", "yes", "on", "1"):
            yield "*"
        elif self._setting("push.default") == "matching":
            yield ":"
        elif current:
            yield from self._upstream(current)

    def _mapped(self, remote: str | None, refspec: str) -> Iterator[str]:
        name = refspec.removeprefix("+").removeprefix("refs/heads/")
        force = "+" * refspec.startswith("+")
        for configured in self._configured(remote or "origin"):
            source, _, destination = configured.removeprefix("+").partition(":")
            head, star, tail = source.removeprefix("refs/heads/").partition("*")
            if name == head or (star and name.startswith(head) and name.endswith(tail)):
                middle = name[len(head) : len(name) - len(tail)]
                forced = force or "+" * configured.startswith("+")
                yield f"{forced}{name}:{destination.replace('*', middle) or name}"
                return
        yield from (force + each for each in self._upstream(name))

    def _upstream(self, branch: str) -> Iterator[str]:
        """Only `push.default = upstream` sends a branch to one of another name."""
        merge = self._setting(f"branch.{branch}.merge")
        if merge and self._setting("push.default") in ("upstream", "tracking"):
            yield f"{branch}:{merge}"

    def _setting(self, key: str) -> str:
        return self._overrides.get(key) or self._settings.get(key, "")

    def _configured(self, remote: str) -> list[str]:
        key = f"remote.{remote}.push"
        found = [self._overrides[key]] if key in self._overrides else []
        if self._git and key in self._settings:
            found += os.fsdecode(self._git.run("config", "--get-all", key)).split()
        return found

    def _address(self, remote: str) -> str:
        """A remote's address, after `insteadOf`, in one spelling for https, ssh or a path."""
        url = self._setting(f"remote.{remote}.pushurl") or self._setting(f"remote.{remote}.url")
        url = url or remote
        rewrites = [
            (len(start), key[len("url.") :].rpartition(".")[0] + url[len(start) :])
            for key, start in self._settings.items()
            if key.endswith("insteadof") and url.startswith(start)
        ]
        url = max(rewrites)[1] if rewrites else url
        place = url.rpartition("://")[2].rpartition("@")[2].replace(":", "/")
        if self._git and place.startswith((".", "/")):
            place = os.path.realpath(os.path.join(self._git.top, place))
        return place.rstrip("/").removesuffix(".git").lower()

    def _may_redirect(self) -> bool:
        """Whether any usual file mentions pushes. If none does, git need not be started."""
        if self._git is None or self._overrides:
            return bool(self._overrides)
        environ, top = self._git.environ, self._git.top
        own = (checkout.git_directory(top) or (top, top))[1]
        paths = (
            checkout.shared_file(top, "config") or "",
            os.path.join(own, "config.worktree"),
            *checkout.user_configs(environ),
        )
        return any(name.startswith("GIT_CONFIG_") for name in environ) or any(
            word in text for text in map(_text, paths) for word in (b"push", b"include")
        )


def _text(path: str) -> bytes:
    try:
        return read_bytes(path).lower()
    except OSError:
        return b""
    except ValueError:
        return b"include"  # Too large to read here, so it may say anything.
