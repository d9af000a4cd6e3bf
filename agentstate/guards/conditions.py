"""The keys that narrow a rule: the words, SQL, paths and directories of a call, and `when`."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterable, Sequence
from agentstate.base.lazy import cached_property
from agentstate.base.text import matches_name, one_line
from agentstate.git.checkout import project_of, top_of
from agentstate.guards import losses, sql
from agentstate.guards.context import CallContext
from agentstate.guards.rules import Match, Rule, strings
from agentstate.paths.disk import check_length, relative
from agentstate.paths.patterns import PathPattern
from agentstate.shell.options import Options
from agentstate.shell.programs import without_global_options
from agentstate.shell.script import GAP, filled, locate

PROJECT, TEMPORARY = "{project}", "{temp}"
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/var/folders")
_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP", "RUNNER_TEMP")
_SHOWN_BYTES = 200


class Conditions:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._places = _Places(context)

    @cached_property
    def _losses(self) -> losses.Losses:
        return losses.Losses(self._context)

    def narrowed(self, rule: Rule, match: Match) -> Match | None:
        """The match with a more exact `what`, or None if one of the rule's conditions fails."""
        call, command = self._context.call, match.command
        texts = [*command.arguments, command.stdin] if command else [*strings(call.input)]
        if (rule.words and not _any_word(rule.words, texts)) or _any_word(rule.except_words, texts):
            return None
        cwd = without_global_options(command).cwd if command else self._context.cwd
        if not self._is_in_scope(rule, cwd):
            return None
        what = match.what
        if rule.paths or rule.except_paths:
            if (path := self._path_in_scope(rule, match, cwd)) is None:
                return None
            shown = one_line(self._context.shown(path), _SHOWN_BYTES)
            what = f"{what} {'on ' * (match.paths is None)}{shown}" if path else what
        if rule.sql:
            # A file that the call itself writes first is as good as a heredoc.
            files = (locate(cwd, word.removeprefix("--file=")) for word in texts[:-1] if command)
            texts += filter(None, [self._context.disk.draft(path) for path in files])
            if (statement := sql.first_match(rule.sql, texts)) is None:
                return None
            what = f"`{one_line(statement, _SHOWN_BYTES)}`"
        if rule.when and not rule.is_about_pushes:
            if command is None or (loss := self._losses.of(rule.when, command)) is None:
                return None
            what = f"{what}, which {loss},"
        return match.replace(what=what)

    def _is_in_scope(self, rule: Rule, cwd: str) -> bool:
        """A directory that cannot be told may be any."""
        if GAP in cwd or not (rule.directories or rule.except_directories):
            return True
        cwd = self._context.disk.real(cwd)
        inside, outside = (
            self._places.any_matches([os.path.join(each, "") for each in patterns], cwd)
            or (PROJECT in patterns and self._places.any_matches([PROJECT], cwd))
            for patterns in (rule.directories, rule.except_directories)
        )
        return (inside or not rule.directories) and not outside

    def _path_in_scope(self, rule: Rule, match: Match, cwd: str) -> str | None:
        """The first path that the rule is about. It is "" for a rule that needs none."""
        places, call = self._places, self._context.call
        if match.paths is not None:
            named: Iterable[str] = match.paths
        elif match.command:
            options = Options(match.command.arguments)
            words = (*options.operands, *(value for _, value in options.given))
            named = (locate(cwd, word) for word in words if _may_be_path(word, rule))
        else:
            named = map(self._context.path, (*call.reads, *call.writes))
        paths = [places.resolved(path) for path in dict.fromkeys(named) if not path.startswith(GAP)]
        if not rule.paths and match.paths is None:
            are_excepted = [places.any_matches(rule.except_paths, path) for path in paths]
            return None if are_excepted and all(are_excepted) else ""
        for path in paths:
            # Deleting a link leaves its target, but everything else goes through it.
            forms = {path} if rule.action == "delete" else {path, self._context.disk.real(path)}
            for form in sorted(forms):
                is_named = not rule.paths or places.any_matches(rule.paths, form)
                if is_named and not places.any_matches(rule.except_paths, form):
                    return path
        return None


class _Places:
    """Matches real paths against patterns, in which `{project}` and `{temp}` may stand."""

    def __init__(self, context: CallContext) -> None:
        self._settings, self._disk = context.settings, context.disk
        self._project = self._disk.real(context.project)
        self._home = self._disk.real(context.settings.expand("~"))
        given = (context.settings.environ.get(name, "") for name in _TEMPORARY_VARIABLES)
        temporary = set(map(self._disk.real, filter(os.path.isabs, (*_TEMPORARY, *given))))
        self._temporary = temporary - {os.sep, self._home}
        self._tops: dict[str, str] = {}
        self._compiled: dict[tuple[str, str], PathPattern] = {}

    def resolved(self, path: str) -> str:
        """The real path, but for a link at its end, with `*` for whatever cannot be told."""
        check_length(path := filled(path, "*"))
        return self._disk.real(path, follow=False)

    def any_matches(self, patterns: Sequence[str], path: str) -> bool:
        return any(self._matches(pattern, path) for pattern in patterns)

    def _matches(self, pattern: str, path: str) -> bool:
        if pattern == "/":
            return path == "/"
        if pattern.startswith(TEMPORARY):
            root, pattern = self._temporary_root(path), pattern[len(TEMPORARY) + 1 :] or "**"
        elif pattern.startswith(PROJECT):
            root, pattern = self._top(path), pattern[len(PROJECT) :]
            if pattern in ("", "/"):
                return root is not None and (path == root) == (pattern == "")
        elif os.path.isabs(pattern := self._settings.expand(pattern)):
            fixed = pattern.replace("?", "*").partition("*")[0]
            fixed = fixed if fixed == pattern else os.path.dirname(fixed)
            root, pattern = self._disk.real(fixed), pattern[len(fixed.rstrip("/")) :]
        else:
            root = self._top(path) or self._project
        if root is None:
            return False
        if (root, pattern) not in self._compiled:
            name = pattern.rstrip("/")
            self._compiled[root, pattern] = PathPattern(
                name, root=root, contents=name != pattern, by_name=bool(name) and pattern == name
            )
        found = self._compiled[root, pattern]
        return (found.caseless if self._disk.ignores_case(root) else found).matches(path)

    def _top(self, path: str) -> str | None:
        """The top of the project, or of that worktree of it, that holds the path.

        A session that starts in the home, or above it, has no project to speak of.
        """
        is_directory = os.path.isdir(path) and not os.path.islink(path)
        directory = path if is_directory else os.path.dirname(path)
        if directory not in self._tops:
            checkout = top_of(directory)
            is_ours = checkout and project_of(directory) == self._project
            tops = [checkout] if is_ours else [self._project, checkout]
            usable = (top for top in tops if top and relative(self._home, top) is None)
            self._tops[directory] = next(usable, "")
        top = self._tops[directory]
        return top if top and relative(path, top) is not None else None

    def _temporary_root(self, path: str) -> str | None:
        """The home and the project are not scratch space, even when they are under `/tmp`."""
        if not (roots := [each for each in self._temporary if relative(path, each)]):
            return None
        root = max(roots, key=len)
        for kept in (self._home, self._project):
            is_inside = relative(path, kept) is not None and relative(root, kept) is None
            if is_inside or relative(kept, path) is not None:
                return None
        return root


def _may_be_path(word: str, rule: Rule) -> bool:
    return 0 < len(word) < 1024 and not (rule.sql and len(word.split()) > 1)


def _any_word(patterns: Sequence[str], texts: Sequence[str]) -> bool:
    return any(matches_name(pattern, text.strip()) for pattern in patterns for text in texts)
