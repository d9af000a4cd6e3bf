"""The effects of programs whose arguments follow rules of their own."""

from __future__ import annotations

import os

from agentstate.base.files import read_bytes
from agentstate.paths.disk import FOLDER, TREE
from agentstate.shell.effects import Target
from agentstate.shell.options import Options
from agentstate.shell.unknowns import GAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.shell.effects import ProgramRun

TAR_VALUED = "-f --file -C --directory -T --files-from -X -I --exclude --strip-components"
_READING_SQL = ("select", "explain", "pragma", ".tables", ".schema", ".indexes", ".dump", ".mode",
    ".headers")  # fmt: skip
_DIFF_HEADERS = ("--- ", "+++ ", "rename from ", "rename to ")


def chmod(run: ProgramRun) -> Iterator[Target]:
    """A mode such as `-x` looks like an option."""
    has_mode = run.options.has("-r -w -x -X -s -t -i -a --reference")
    return (Target(word, run.kind) for word in run.operands[0 if has_mode else 1 :])


def yq(run: ProgramRun) -> Iterator[Target]:
    has_subcommand = run.operands[:1] in (["e"], ["eval"], ["ea"], ["eval-all"])
    return map(Target, run.operands[1 + has_subcommand :])


def protoc(run: ProgramRun) -> Iterator[Target]:
    """`--python_out=DIR`, or with the plugin's settings first, `--go_out=a=b:DIR`."""
    values = (value for name, value in run.options.given if name.endswith("_out"))
    return (Target(value.rpartition(":")[2], FOLDER) for value in values)


def split(run: ProgramRun) -> Iterator[Target]:
    yield Target((run.operands[1:] or ["x"])[0] + "aa")


def keygen(run: ProgramRun) -> Iterator[Target]:
    return map(Target, run.options.values("-f"))


def sqlite(run: ProgramRun) -> Iterator[Target]:
    sql = ";".join([*run.options.values("-cmd"), *(run.operands[1:] or [run.command.stdin])])
    statements = filter(None, map(str.strip, sql.lower().replace("\n.", ";.").split(";")))
    only_reads = all(
        text.startswith(_READING_SQL) and not (text.startswith("pragma") and "=" in text)
        for text in statements
    )
    if not only_reads:
        yield from (Target(word) for word in run.operands[:1] if word != ":memory:")


def _downloads(run: ProgramRun) -> list[str]:
    urls = (word.partition("://")[2].partition("?")[0] for word in run.operands if "://" in word)
    return [url.partition("/")[2].rpartition("/")[2] or "index.html" for url in urls]


def curl(run: ProgramRun) -> Iterator[Target]:
    names = [name for name in run.options.values("-o --output") if name != "-"]
    names += _downloads(run) if run.options.has("-O --remote-name --remote-name-all") else ()
    return (Target(os.path.join(*run.options.values("--output-dir"), name)) for name in names)


def wget(run: ProgramRun) -> Iterator[Target]:
    directories = run.options.values("-P --directory-prefix")
    return (Target(os.path.join(*directories, name)) for name in _downloads(run))


def _extracted(directories: list[str], members: list[str]) -> Iterator[Target]:
    directory = os.path.join(".", *directories)
    yield Target(directory, FOLDER)
    yield from (Target(os.path.join(directory, member)) for member in members)


def tar(run: ProgramRun) -> Iterator[Target]:
    words = list(run.command.arguments)
    if words and not words[0].startswith("-"):  # `tar xfC a.tar out`: the values follow in order.
        letters, rest, words = words[0], words[1:], []
        for letter in letters[:32]:
            words.append("-" + letter)
            words += [rest.pop(0)] if rest and letter in "fCTXI" else []
        words += rest
    options = Options(words, TAR_VALUED)
    if options.has("-x --extract --get") and not options.has("-O --to-stdout"):
        yield from _extracted(options.values("-C --directory"), options.operands)
    elif options.has("-c --create -r --append -u --update --delete"):
        yield from (Target(word) for word in options.values("-f --file") if word != "-")
        if options.has("--remove-files"):
            yield from (Target(word, TREE, follow=False) for word in options.operands)


def unzip(run: ProgramRun) -> Iterator[Target]:
    return _extracted(run.options.values("-d"), run.operands[1:])


def zip_archive(run: ProgramRun) -> Iterator[Target]:
    yield from (Target(word) for word in run.operands[:1] if word != "-")
    if run.options.has("-m --move"):
        yield from (Target(word, TREE, follow=False) for word in run.operands[1:])


def seven_zip(run: ProgramRun) -> Iterator[Target]:
    if run.operands[:1] in (["x"], ["e"]):
        yield from _extracted(run.options.values("-o"), run.operands[2:])
    elif run.operands[:1] in (["a"], ["d"], ["u"]):
        yield from map(Target, run.operands[1:2])


def _patched(run: ProgramRun, files: list[str], strip: str) -> Iterator[str]:
    """The files named in the headers of a diff."""
    texts = [] if files else [run.command.stdin]
    for file in files or [run.command.stdin_file or ""]:
        path = run.path(file)
        try:
            text = run.disk.draft(path) or read_bytes(path).decode(errors="replace")
            texts.append(text.replace(GAP, ""))
        except (OSError, ValueError):
            continue
    lines = "\n".join(texts).splitlines()
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        # A removed line that began with `-- ` looks like a header, but has no partner.
        paired = after.startswith("+++ ") or before.startswith("--- ") or line.startswith("rename")
        header = next((header for header in _DIFF_HEADERS if line.startswith(header)), None)
        name = line[len(header) :].partition("\t")[0].strip('"') if header and paired else ""
        if name and name != "/dev/null":
            depth = 0 if line.startswith("rename") else int(strip[:4]) if strip.isdecimal() else -1
            yield name.split("/", depth)[-1]


def patch(run: ProgramRun) -> Iterator[Target]:
    strip = "".join(run.options.values("-p --strip")[-1:])
    names = run.operands[:1] or _patched(run, run.options.values("-i --input"), strip)
    directories = run.options.values("-d --directory")
    return (Target(os.path.join(*directories, name)) for name in names)


def git_apply(run: ProgramRun) -> Iterator[Target]:
    files = [word for word in run.operands if word != "-"]
    names = _patched(run, files, (run.options.values("-p") or ["1"])[-1])
    return (Target(os.path.join(*run.options.values("--directory"), name)) for name in names)


def pathspecs(run: ProgramRun) -> Iterator[Target]:
    """git matches a quoted `*.lock` itself, at any depth."""
    for word in run.operands:
        if "*" not in word or GAP in run.path(word) or len(word) > 4096:
            yield Target(word, TREE, follow=False)
            continue
        from agentstate.paths.patterns import Wildcard

        wildcard, top = Wildcard(word.removeprefix("./")), os.path.join(run.command.cwd, "")
        for path, is_directory in run.disk.below(top):
            if not is_directory and wildcard.matches(path[len(top) :]):
                yield Target(path, follow=False)


def git_clean(run: ProgramRun) -> Iterator[Target]:
    return pathspecs(run) if run.operands else iter([Target(".", FOLDER)])


def git_restore(run: ProgramRun) -> Iterator[Target]:
    if run.options.has("-W --worktree") or not run.options.has("-S --staged"):
        yield from pathspecs(run)


def git_checkout(run: ProgramRun) -> Iterator[Target]:
    """Without `--`, the first operand is a branch unless there is such a file."""
    if run.options.dashes is not None:
        run.operands = run.operands[run.options.dashes :]
    elif run.operands and not os.path.lexists(run.path(run.operands[0])):
        run.operands = run.operands[1:]
    return pathspecs(run)


def git_clone(run: ProgramRun) -> Iterator[Target]:
    names = [os.path.basename(url.rstrip("/")).removesuffix(".git") for url in run.operands[:1]]
    return (Target(word, FOLDER) for word in run.operands[1:2] or names)
