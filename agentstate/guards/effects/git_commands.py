"""What a git command line would do to uncommitted files, to the index and to the stash."""

from __future__ import annotations

import os

from agentstate.base.errors import InputError
from agentstate.base.files import read_bytes
from agentstate.base.hints import Callable, Iterable, Iterator, Mapping, Sequence
from agentstate.base.record import Record
from agentstate.git import checkout, layout
from agentstate.git.pathspecs import has_wildcard
from agentstate.git.run import Git, fields
from agentstate.git.status import IGNORED, MODIFIED, STAGED, TRACKED, UNTRACKED, resolve
from agentstate.paths.disk import are_nested, relative
from agentstate.shell.options import Options, stands_for
from agentstate.shell.script import GAP

DISCARD, DELETE, STASH = "discard", "delete", "stash"
TAKING = (DISCARD, DELETE, STASH)
"""These three take work off the disk."""
STAGE, UNSTAGE, UNTRACK, COMMIT = "stage", "unstage", "untrack", "commit"
APPLY_STASH, DROP_STASH = "apply stash", "drop stash"
SWITCH, MERGE, PICK = "switch", "merge", "pick"
"""These three bring in committed changes, and git refuses them rather than lose any work."""
EVERY_STASH = "*"

EVERYTHING = TRACKED | UNTRACKED | IGNORED
COMMIT_VALUED = (
    "-m --message -F --file -C --reuse-message -c --reedit-message -t --template --author"
    " --date --fixup --squash --cleanup --trailer"
)
_RESTORE = ("restore", "--source=HEAD", "--staged", "--worktree")
_FROM_FILE = "--pathspec-from-file"
_FALSE = ("false", "no", "off", "0", "")


class Operation(Record):
    """One thing that a command does in a checkout."""

    action: str
    states: frozenset[str] = frozenset()
    """It takes the files that are in any of these states."""
    pathspecs: tuple[str, ...] = ()
    """No pathspec means the whole checkout, and "" the directory that the command runs in."""
    revision: str | None = None
    """The commit whose files it brings in, or the stash that it uses."""
    narrowed: tuple[str, ...] = ()
    """The git arguments that do the same to only the files that follow them."""
    afterwards: tuple[str, ...] = ()
    """The arguments of a second command, if `narrowed` alone does not finish the job."""
    spared: tuple[str, ...] = ()
    """Ignore patterns for files that `git clean` leaves."""
    enters_new_directories: bool = True
    removes_repositories: bool = False
    is_temporary: bool = False
    """An autostash, which the same command puts back."""
    subcommand: str = ""
    top: str = ""
    directory: str = ""
    """Where its paths start."""
    certain: bool = True
    """False when part of the command is known only once it runs."""


class GitLine:
    """A subcommand and its arguments. git runs only if their meaning depends on the repository."""

    def __init__(
        self,
        words: Sequence[str],
        directory: str,
        git: Git,
        settings: Mapping[str, str],
        stdin: str,
        has_listed_files: bool,
    ) -> None:
        self.name, *self.words = words
        self.directory, self.git = directory, git
        self._settings, self.stdin = settings, stdin
        self._has_listed_files = has_listed_files
        """The words that are known only once it runs come from a list of files."""
        self.options = Options(self.words, abbreviates=True)

    def parse(self, valued: str = "", glued: str = "") -> list[str]:
        """Read the options, given which take a value. Returns the operands."""
        self.options = Options(self.words, f"{valued} {_FROM_FILE}", glued, abbreviates=True)
        return self.options.operands

    def has(self, names: str) -> bool:
        return self.options.has(names)

    def value(self, names: str) -> str | None:
        return next(reversed(self.options.values(names)), None)

    def is_set(self, key: str, default: bool = False) -> bool:
        value = self._settings[key] if key in self._settings else self.git.settings.get(key)
        return default if value is None else value.lower() not in _FALSE

    def paths(self, operands: Sequence[str]) -> tuple[str, ...]:
        """The operands, or what `--pathspec-from-file` lists."""
        if (file := self.value(_FROM_FILE)) is None:
            return tuple(operands)
        try:
            path = os.path.join(self.directory, file)
            text = self.stdin if file == "-" else os.fsdecode(read_bytes(path)).replace("\0", "\n")
        except (OSError, ValueError, InputError):
            return (GAP,)
        return tuple(filter(None, text.splitlines())) or (GAP,)

    def worktrees(self, name: str) -> list[str]:
        """The worktrees that a word may name. git takes a path, or an ending that is unique."""
        tops = layout.worktrees(self.git.top)
        if GAP in name:
            return tops
        path = os.path.realpath(os.path.join(self.directory, name))
        endings = [top for top in tops if top.endswith(os.sep + name)]
        return endings if len(endings) == 1 else [top for top in tops if top == path]

    def revision_and_paths(self) -> tuple[str | None, tuple[str, ...]]:
        """Without `--`, the first operand is a revision unless only a file has that name."""
        operands, dashes = self.options.operands, self.options.dashes
        if dashes is None:
            first = operands[0] if operands else ""
            is_path = first in ("", ".") or first.startswith((":", "./")) or has_wildcard(first)
            dashes = int(not is_path and self._is_revision(first))
        return operands[0] if dashes else None, self.paths(operands[dashes:])

    def _is_revision(self, word: str) -> bool:
        """A name that is nothing yet is a commit that an earlier command fetches or makes."""
        if GAP in word:
            folder = os.path.dirname(word.partition(GAP)[0])
            is_in_folder = folder and os.path.isdir(os.path.join(self.directory, folder))
            return not (self._has_listed_files or is_in_folder)
        if word in ("HEAD", "-") or resolve(self.git, word):
            return True
        path = os.path.normpath(os.path.join(self.directory, word))
        if os.path.splitext(word)[1][1:].isalpha() and not self.has("-f --force"):
            return False
        if relative(path, self.git.top) is None or os.path.lexists(path):
            return False
        return not (self.has("--ours --theirs") or self.git.run("ls-files", "--", path))


def stash_use(words: Sequence[str]) -> tuple[str, str]:
    """The verb among the arguments of `git stash`, and the name of the stash that it would take."""
    verb = words[0] if words and not words[0].startswith("-") else "push"
    operands = Options(words[1:]).operands[verb == "branch" :]
    return verb, next(iter(operands), "0")


def stash_place(name: str) -> int | None:
    """How far down the stack `2`, `stash@{2}` or `stash` is. None for any other kind of name."""
    number = name.removeprefix("refs/").removeprefix("stash@{").removesuffix("}")
    return int(number[:9]) if number.isdecimal() else 0 if number == "stash" else None


def _stash(line: GitLine) -> Iterator[Operation]:
    verb, name = stash_use(line.words)
    operands = line.parse("-m --message")[line.words[:1] == [verb] :]
    if verb in ("push", "save"):
        message = " ".join(operands) if verb == "save" else line.value("-m --message")
        states, flags = TRACKED, []
        if line.has("-S --staged"):
            states, flags = STAGED, ["--staged"]
        elif line.has("-a --all"):
            states, flags = EVERYTHING, ["--all"]
        elif line.has("-u --include-untracked"):
            states, flags = TRACKED | UNTRACKED, ["-u"]
        if line.has("-k --keep-index"):
            states, flags = states - STAGED, [*flags, "--keep-index"]
        flags += ["-p"] * line.has("-p --patch")
        narrowed = ("stash", "push", *flags, *(("-m", message) if message else ()))
        paths = line.paths(operands) if verb == "push" else ()
        yield Operation(STASH, states, paths, narrowed=narrowed)
    elif verb == "clear":
        yield Operation(DROP_STASH, revision=EVERY_STASH, narrowed=("stash", "drop"))
    elif verb in ("pop", "apply", "drop", "branch"):
        branch = operands[: verb == "branch"]
        name = f"stash@{{{name}}}" if name.isdecimal() else name
        if verb != "drop":
            yield Operation(APPLY_STASH, revision=name)
        if verb != "apply":
            yield Operation(DROP_STASH, revision=name, narrowed=("stash", verb, *branch))


def _reset(line: GitLine) -> Iterator[Operation]:
    operands = line.parse()
    revision = operands[0] if operands and operands[0] != "HEAD" else None
    afterwards = ("reset", "--keep", revision) if revision else ()
    if line.has("--hard"):
        yield Operation(DISCARD, TRACKED, (), revision, _RESTORE, afterwards)
    elif line.has("--merge"):
        yield Operation(DISCARD, STAGED, (), revision, _RESTORE, afterwards)
    elif line.has("--keep"):
        yield Operation(SWITCH, revision=revision)
    elif not line.has("--soft"):
        # A revision that is taken for a path matches nothing, which errs toward caution.
        paths = line.paths([word for word in operands if not word.startswith("HEAD")])
        yield Operation(UNSTAGE, STAGED, paths)


def _move_to(line: GitLine, revision: str | None, forces: str, creates: str) -> Iterator[Operation]:
    """`checkout` or `switch` with no path."""
    if line.has(forces):
        target = ["--detach"] * line.has("-d --detach")
        for flag in creates.split():
            target += (word for name in line.options.values(flag) for word in (flag, name))
        target += filter(None, [revision])
        afterwards = (line.name, *target) if target else ()
        yield Operation(DISCARD, TRACKED, (), revision, _RESTORE, afterwards)
    elif revision:
        yield Operation(SWITCH, revision=revision)


def _checkout(line: GitLine) -> Iterator[Operation]:
    creates = "-b -B --orphan"
    operands = line.parse(f"{creates} --conflict")
    if line.has(creates):
        yield from _move_to(line, next(iter(operands), None), "-f --force", creates)
        return
    revision, paths = line.revision_and_paths()
    if paths or line.has("-p --patch"):
        sides = [side for side in ("--ours", "--theirs") if line.has(side)]
        narrowed = ("checkout", *sides, *filter(None, [revision]))
        states = TRACKED if revision else MODIFIED
        yield Operation(DISCARD, states, paths, revision, narrowed)
    else:
        yield from _move_to(line, revision, "-f --force", creates)


def _switch(line: GitLine) -> Iterator[Operation]:
    creates = "-c -C --create --force-create --orphan"
    operands = line.parse(f"{creates} --conflict")
    return _move_to(line, next(iter(operands), None), "-f --force --discard-changes", creates)


def _restore(line: GitLine) -> Iterator[Operation]:
    paths = line.paths(line.parse("-s --source --conflict"))
    source, staged = line.value("-s --source"), line.has("-S --staged")
    if not paths and not line.has("-p --patch"):
        return
    if staged and not line.has("-W --worktree"):
        yield Operation(UNSTAGE, STAGED, paths)
        return
    flags = [f"--source={source}"] * bool(source) + ["--staged", "--worktree"] * staged
    states = TRACKED if staged or source else MODIFIED
    yield Operation(DISCARD, states, paths, source, ("restore", *flags))


def _is_forced(line: GitLine, options: str) -> bool:
    """Whether a command that cleans would go ahead."""
    if line.has("-n --dry-run"):
        return False
    return line.has(options) or not line.is_set("clean.requireforce", True)


def _clean(line: GitLine) -> Iterator[Operation]:
    paths = tuple(line.parse("-e --exclude"))
    if not _is_forced(line, "-f --force -i --interactive"):
        return
    flag = "X" if line.has("-X") else "x" if line.has("-x") else ""
    states = {"X": IGNORED, "x": UNTRACKED | IGNORED, "": UNTRACKED}[flag]
    is_deep = bool(paths) or line.has("-d")
    yield Operation(
        DISCARD,
        states,
        paths or ("",),
        narrowed=("clean", f"-f{flag}"),
        spared=() if flag == "X" else tuple(line.options.values("-e --exclude")),
        enters_new_directories=is_deep,
        removes_repositories=is_deep and len(line.options.values("-f --force")) > 1,
    )


def _rm(line: GitLine) -> Iterator[Operation]:
    """Unless it is forced, it refuses a file that has changes."""
    paths = line.paths(line.parse())
    if not paths or line.has("-n --dry-run"):
        return
    if line.has("--cached"):
        yield Operation(UNTRACK, TRACKED, paths)
    elif line.has("-f --force"):
        yield Operation(DISCARD, TRACKED, paths, narrowed=("rm", "-f"))


def _mv(line: GitLine) -> Iterator[Operation]:
    *sources, target = line.parse() or [""]
    if sources and line.has("-f --force") and not line.has("-n --dry-run"):
        targets = [target]
        if GAP not in target and os.path.isdir(os.path.join(line.directory, target)):
            targets = [os.path.join(target, os.path.basename(each)) for each in sources]
        yield Operation(DISCARD, EVERYTHING, tuple(targets))


def _apply(line: GitLine) -> Iterator[Operation]:
    """`git diff | git apply -R` is a checkout by other means."""
    files = [word for word in line.parse("-p --directory --exclude --include") if word != "-"]
    is_unknown = GAP in ("".join(files) or line.stdin)
    if is_unknown and line.has("-R --reverse") and not line.has("--cached --check --stat"):
        yield Operation(DISCARD, TRACKED, (":/",), certain=False)


def _read_tree(line: GitLine) -> Iterator[Operation]:
    operands = line.parse()
    if line.has("--reset") and line.has("-u") and not line.has("-n --dry-run"):
        yield Operation(DISCARD, TRACKED, (), next(iter(operands), None), _RESTORE)


def _checkout_index(line: GitLine) -> Iterator[Operation]:
    paths = tuple(line.parse("--prefix")) or (("",) if line.has("-a --all") else ())
    if paths and line.has("-f --force") and not line.has("--prefix --temp"):
        yield Operation(DISCARD, MODIFIED, paths, narrowed=("restore",))


def _worktree(line: GitLine) -> Iterator[Operation]:
    """Unless it is forced, `remove` refuses changes, but still deletes ignored files."""
    operands = line.parse()
    if len(operands) != 2 or operands[0] != "remove":
        return
    states = EVERYTHING if line.has("-f --force") else IGNORED
    for top in line.worktrees(operands[1]):
        yield Operation(DISCARD, states, top=top, directory=top, certain=GAP not in operands[1])


def _sparse_checkout(line: GitLine) -> Iterator[Operation]:
    """`clean` deletes the directories outside the cone. `set` deletes what is ignored in them."""
    verb, *cone = line.parse() or [""]
    if verb == "clean" and _is_forced(line, "-f --force"):
        # A git that has no such command, or a checkout that is not sparse, lists nothing.
        listed = os.fsdecode(line.git.run(line.name, verb, "--dry-run", statuses=(0, 128, 129)))
        if paths := literally(each.removeprefix("Would remove ") for each in listed.splitlines()):
            yield Operation(DISCARD, EVERYTHING, paths)
    elif verb == "set" and not line.has("--no-cone --stdin"):
        tracked = fields(line.git.run("ls-tree", "-r", "-d", "-z", "--name-only", "HEAD"))
        here = relative(line.directory, line.git.top) or ""
        kept = [os.path.normpath(os.path.join(here, name)) for name in cone]
        leaving = (name for name in tracked if not any(are_nested(name, each) for each in kept))
        if paths := literally(leaving):
            yield Operation(DISCARD, IGNORED, paths)


def literally(paths: Iterable[str]) -> tuple[str, ...]:
    """Pathspecs for paths that start at the top of the checkout."""
    return tuple(f":(top,literal){path}" for path in paths)


def _integrate(line: GitLine) -> Iterator[Operation]:
    """`merge`, `rebase`, `pull`, `am`, `cherry-pick` and `revert`."""
    valued = "-s --strategy -X --strategy-option --onto -F --file"
    if line.name in ("cherry-pick", "revert"):
        valued = "-m --mainline --strategy -X --strategy-option"
    elif line.name != "pull":
        valued += " -x --exec" if line.name == "rebase" else " -m --message"
    operands = line.parse(valued, "-S")
    if line.has("--abort --skip"):
        if line.name != "pull" and layout.is_in_progress(line.git.top, line.name):
            # A rebase resets hard. The others keep changes that were never staged.
            states = TRACKED if line.name == "rebase" else STAGED
            yield Operation(DISCARD, states)
    elif line.has("--continue"):
        yield Operation(COMMIT, STAGED)
    elif line.name in ("cherry-pick", "revert"):
        yield from (Operation(PICK, revision=word) for word in operands)
    elif line.name != "am" and not line.has("--quit --edit-todo --show-current-patch"):
        rebases = line.name == "rebase" or (line.name == "pull" and pull_rebases(line))
        if _autostashes(line, rebases):
            words = (word for word in line.words if not word.startswith("--autos"))
            # A merge can go round others' changes. A rebase needs a clean checkout.
            afterwards = () if rebases else (line.name, "--no-autostash", *words)
            yield Operation(STASH, TRACKED, afterwards=afterwards, is_temporary=True)
        if line.name != "pull" and operands:
            yield Operation(MERGE, revision=line.value("--onto") or operands[0])


def _submodule(line: GitLine) -> Iterator[Operation]:
    verb, *paths = line.parse("-j --jobs --reference --depth") or [""]
    if verb in ("update", "deinit") and line.has("-f --force"):
        wanted = [os.path.normpath(os.path.join(line.directory, path, "")) for path in paths]
        for top in checkout.submodules(line.git.top, recursive=line.has("--recursive")):
            if not wanted or any(relative(top, path) is not None for path in wanted):
                states = TRACKED if verb == "update" else EVERYTHING
                yield Operation(DISCARD, states, top=top, directory=top)


def run_in_submodules(line: GitLine) -> list[tuple[str, str]]:
    """The shell text that a command would have run in submodules, with each one's top."""
    words = [word for word in line.words if word not in ("-q", "--quiet", "--recursive")]
    if line.name == "submodule" and words[:1] == ["foreach"]:
        text, recursive = " ".join(words[1:]), "--recursive" in line.words
    elif line.name in ("reset", "checkout", "switch") and line.has("--hard -f --force"):
        if not checkout.submodules(line.git.top) or line.has("--no-recurse-submodules"):
            return []
        if not (line.has("--recurse-submodules") or line.is_set("submodule.recurse")):
            return []
        text, recursive = "git reset --hard", True
    else:
        return []
    return [(text, top) for top in checkout.submodules(line.git.top, recursive=recursive)]


def pull_rebases(line: GitLine) -> bool:
    if line.has("-r --rebase --no-rebase"):
        return not line.has("--no-rebase") and line.value("--rebase") != "false"
    branch = checkout.current_branch(line.git.top)
    return line.is_set(f"branch.{branch}.rebase", line.is_set("pull.rebase"))


def _autostashes(line: GitLine, rebases: bool) -> bool:
    if line.has("--no-autostash --autostash"):
        return not line.has("--no-autostash")
    by_default = line.is_set("rebase.autostash" if rebases else "merge.autostash")
    return line.is_set("pull.autostash", by_default) if line.name == "pull" else by_default


def _add(line: GitLine) -> Iterator[Operation]:
    paths = line.paths(line.parse("--chmod"))
    if line.has("-n --dry-run -N --intent-to-add --refresh"):
        return
    if line.has("-u --update -p --patch --renormalize"):
        yield Operation(STAGE, MODIFIED, paths, narrowed=("add",))
    elif paths or line.has("-A --all --no-ignore-removal"):
        force = ("-f",) * line.has("-f --force")
        states = MODIFIED | UNTRACKED | IGNORED if force else MODIFIED | UNTRACKED
        yield Operation(STAGE, states, paths, narrowed=("add", *force))


def _commit(line: GitLine) -> Iterator[Operation]:
    paths = line.paths(line.parse(COMMIT_VALUED, "-S -u"))
    if line.has("--dry-run --short --porcelain"):
        return
    widening = ("-a", "--all", "-i", "--include", "-o", "--only", _FROM_FILE)
    narrowed = ["commit"]
    for name, value in line.options.given:
        if any(stands_for(name, each) for each in COMMIT_VALUED.split()):
            narrowed += (name, value)
        elif not any(stands_for(name, each) for each in widening):
            narrowed.append(f"{name}={value}" if value and name.startswith("--") else name + value)
    if paths:
        yield Operation(COMMIT, TRACKED, paths, narrowed=tuple(narrowed))
    if line.has("-i --include") or not (paths or line.has("-o --only")):
        states = TRACKED if line.has("-a --all") else STAGED
        # With no file of one's own to name, `--only` changes just the message.
        afterwards = (*narrowed, "--only") if line.has("--amend --allow-empty") else ()
        yield Operation(COMMIT, states, narrowed=tuple(narrowed), afterwards=afterwards)


SUBCOMMANDS: dict[str, Callable[[GitLine], Iterator[Operation]]] = {
    "stash": _stash,
    "reset": _reset,
    "checkout": _checkout,
    "switch": _switch,
    "restore": _restore,
    "clean": _clean,
    "rm": _rm,
    "mv": _mv,
    "apply": _apply,
    "read-tree": _read_tree,
    "checkout-index": _checkout_index,
    "worktree": _worktree,
    "submodule": _submodule,
    "sparse-checkout": _sparse_checkout,
    "add": _add,
    "stage": _add,
    "commit": _commit,
    **dict.fromkeys(("merge", "rebase", "pull", "am", "cherry-pick", "revert"), _integrate),
}
