"""What a git checkout says about itself, read from its files. Only `origin_of` may run git."""

from __future__ import annotations

import os

from agentstate.base.files import expand_user, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_ORIGIN_TIMEOUT = 1.0
_IN_PROGRESS = {
    "merge": ("MERGE_HEAD",),
    "rebase": ("rebase-merge", "rebase-apply"),
    "am": ("rebase-apply",),
    "cherry-pick": ("CHERRY_PICK_HEAD", "sequencer"),
    "revert": ("REVERT_HEAD", "sequencer"),
}


def _read(*parts: str) -> str:
    try:
        return read_text(os.path.join(*parts)).strip()
    except (OSError, ValueError):
        return ""


def git_directory(start: str) -> tuple[str, str] | None:
    """The top of the checkout at or above `start`, and that checkout's git directory."""
    top = os.path.realpath(start)
    while True:
        marker = os.path.join(top, ".git")
        if os.path.isdir(marker):
            return top, marker
        if os.path.isfile(marker) and (link := _read(marker)).startswith("gitdir:"):
            return top, os.path.realpath(os.path.join(top, link.removeprefix("gitdir:").strip()))
        top, name = os.path.split(top)
        if not name:
            return None


def _shared_directory(git_dir: str) -> str:
    return os.path.realpath(os.path.join(git_dir, _read(git_dir, "commondir")))


def project_of(directory: str) -> str:
    """The repository that holds `directory`, the same for all its worktrees, or else itself."""
    found = git_directory(directory)
    if found is None:
        return os.path.realpath(directory)
    top, git_dir = found
    shared = _shared_directory(git_dir)
    if shared == os.path.realpath(git_dir):
        return top
    return os.path.dirname(shared) if os.path.basename(shared) == ".git" else shared


def current_branch(directory: str) -> str | None:
    """None outside a repository, on a detached head, and where a reftable hides the name."""
    found = git_directory(directory)
    _, is_branch, name = (_read(found[1], "HEAD") if found else "").partition("ref: refs/heads/")
    return name if is_branch and name != ".invalid" else None


def top_of(directory: str) -> str | None:
    """The top of the checkout that holds `directory`."""
    found = git_directory(directory)
    return found[0] if found else None


def shared_file(directory: str, *names: str) -> str | None:
    """The path of a file in the git directory that all of a repository's worktrees share."""
    found = git_directory(directory)
    return os.path.join(_shared_directory(found[1]), *names) if found else None


def worktrees(directory: str) -> list[str]:
    """The tops of the repository's linked worktrees."""
    folder = shared_file(directory, "worktrees")
    if not folder or not os.path.isdir(folder):
        return []
    links = ((name, _read(folder, name, "gitdir")) for name in sorted(os.listdir(folder)))
    markers = (os.path.join(folder, name, link) for name, link in links if link)
    return [os.path.realpath(os.path.dirname(path)) for path in markers if os.path.exists(path)]


def submodules(top: str, *, recursive: bool = False) -> list[str]:
    """The tops of those that are checked out."""
    pairs = (line.partition("=") for line in _read(top, ".gitmodules").splitlines())
    names = (name.strip().strip('"') for key, _, name in pairs if key.strip() == "path")
    found: list[str] = []
    for path in dict.fromkeys(os.path.normpath(os.path.join(top, name)) for name in names):
        if "\0" not in path and path.startswith(top + os.sep) and top_of(path) == path:
            found += (path, *(submodules(path, recursive=True) if recursive else ()))
    return found


def is_in_progress(directory: str, operation: str) -> bool:
    """Whether a `merge`, `rebase`, `am`, `cherry-pick` or `revert` has stopped halfway."""
    found = git_directory(directory)
    if found is None:
        return False
    return any(os.path.exists(os.path.join(found[1], name)) for name in _IN_PROGRESS[operation])


def last_moved_at(directory: str) -> float:
    """When HEAD last moved, as by a commit. 0 if git keeps no log of that."""
    found = git_directory(directory)
    return _modified_at(os.path.join(found[1], "logs", "HEAD")) if found else 0.0


def stashed_at(directory: str) -> float:
    """When the stack of stashes last changed. 0 if it is empty."""
    return _modified_at(shared_file(directory, "logs", "refs", "stash") or "")


def _modified_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0


def origin_of(directory: str, environ: Mapping[str, str] = os.environ) -> str | None:
    """The `origin` remote as `host/owner/name`: one name for every clone, with no credentials."""
    if (found := git_directory(directory)) is None:
        return None
    config = _read(_shared_directory(found[1]), "config")
    everything = "".join((config, *map(_read, _user_configs(environ)))).lower()
    if "[include" in everything or "insteadof" in everything:
        from agentstate.git.run import Git, GitError

        try:
            output = Git(found[0], environ, _ORIGIN_TIMEOUT).run("remote", "get-url", "origin")
            return _plain_url(output.decode(errors="replace").strip())
        except GitError:
            pass  # The repository's own file is the next best answer.
    section = ""
    for raw in config.splitlines():
        key, _, url = (part.strip() for part in raw.partition("="))
        if key.startswith("["):
            section = key
        elif section == '[remote "origin"]' and key.lower() == "url" and url:
            return _plain_url(url.strip('"'))
    return None


def _user_configs(environ: Mapping[str, str]) -> list[str]:
    system = environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")
    if "GIT_CONFIG_GLOBAL" in environ:
        return [system, environ["GIT_CONFIG_GLOBAL"]]
    folder = environ.get("XDG_CONFIG_HOME") or expand_user("~/.config", environ)
    return [system, expand_user("~/.gitconfig", environ), os.path.join(folder, "git", "config")]


def _plain_url(url: str) -> str | None:
    scheme, has_scheme, rest = url.partition("://")
    host, _, path = rest.partition("/") if has_scheme else url.partition(":")
    if not path or scheme == "file" or "/" in host:
        path = rest or url
        return path.rstrip("/").removesuffix(".git") if os.path.isabs(path) else None
    host = host.rpartition("@")[2].partition(":")[0]
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()
