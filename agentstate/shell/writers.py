"""Which programs write which of their arguments. Any other program is taken to write nothing.

The ways of writing come first, and then the table that gives each program one. A new program must
also be listed in `program_names`.
"""

from __future__ import annotations

import os
import sys

from agentstate.base.files import read_bytes
from agentstate.base.hints import Callable, Iterable, Iterator
from agentstate.base.record import Record
from agentstate.git import checkout
from agentstate.paths import patterns
from agentstate.paths.disk import FILE, FOLDER, TREE, Disk
from agentstate.shell import sql
from agentstate.shell.options import Options
from agentstate.shell.program_names import ABBREVIATING
from agentstate.shell.script import GAP, Command, locate
from agentstate.shell.targets import Target


class ProgramRun:
    """One run of a writing program."""

    def __init__(self, command: Command, options: Options, disk: Disk, recursive: bool) -> None:
        self.command, self.options, self.disk, self.recursive = command, options, disk, recursive
        self.operands = options.operands
        self.kind = TREE if recursive else FILE

    def path(self, word: str) -> str:
        return locate(self.command.cwd, word)


class Writer(Record):
    """How to find a program's targets. Lists of options are strings, such as `"-o --output"`."""

    effect: Callable[[ProgramRun], Iterable[Target]] | None = None
    """What it does to its operands."""
    valued: str = ""
    glued: str = ""
    skip: int = 0
    """How many operands come before the files, such as a mode or a script."""
    instead: str = ""
    """Options, such as sed's `-e`, that take the place of the skipped operands."""
    needs: str = ""
    """If there are any, the operands are written only with one of these options."""
    unless: str = ""
    """Options with which the operands are left alone."""
    recursive: str = ""
    """Options that extend the effect to whole trees, or `always`."""
    files: str = ""
    """Options whose value is a file that gets written."""
    folders: str = ""
    bundles: bool = True
    """False for a program whose long options have one dash."""
    in_order: bool = False
    """The options after its first operand belong to the command that it starts."""
    valued_in_gnu: str = ""
    """Options that take a value in GNU's version of a copying program, and none in BSD's."""

    def _options(self, command: Command, more_valued: str = "") -> Options:
        return Options(
            command.arguments,
            f"{self.valued} {self.instead} {self.files} {self.folders} {more_valued}",
            self.glued,
            in_order=self.in_order,
            bundles=self.bundles,
            abbreviates=command.program.partition(" ")[0] in ABBREVIATING,
        )

    def targets(self, command: Command, disk: Disk) -> Iterator[Target]:
        options = self._options(command)
        if options.has(self.valued_in_gnu):
            sources = [locate(command.cwd, word) for word in options.operands[:-1]]
            if sources[1:] and not all(map(os.path.lexists, sources)):
                options = self._options(command, self.valued_in_gnu)
        if any(name in ("--help", "--version", "--dry-run") for name, _ in options.given):
            return
        outputs = (word for word in options.values(self.files) if word != "-")
        yield from (Target(word, replaces=word not in options.operands) for word in outputs)
        yield from (Target(word, FOLDER) for word in options.values(self.folders))
        wanted = not self.needs or options.has(self.needs)
        if self.effect and wanted and not options.has(self.unless):
            recursive = self.recursive == "always" or options.has(self.recursive)
            run = ProgramRun(command, options, disk, recursive)
            skip = 0 if options.has(self.instead) else self.skip
            run.operands = [word for word in run.operands if word][skip:]
            yield from self.effect(run)


def change(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, run.kind) for word in run.operands if word != "-")


def remove(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, run.kind, follow=False, content="") for word in run.operands)


def destroy(run: ProgramRun) -> Iterator[Target]:
    return (target.replace(removes=True) for target in remove(run))


def shred(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, content="", removes=True) for word in run.operands if word != "-")


def touch(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, content="") for word in run.operands)


def truncate(run: ProgramRun) -> Iterator[Target]:
    content = "" if run.options.values("-s --size") == ["0"] else None
    return (Target(word, content=content, replaces=content == "") for word in run.operands)


def fill(run: ProgramRun) -> Iterator[Target]:
    """`sponge` exists to put an edited text back."""
    content = None if run.options.has("-a --append") else run.command.stdin
    replaces = content is not None and run.command.program == "tee"
    return (Target(word, content=content, replaces=replaces) for word in run.operands)


def make_folders(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, FOLDER) for word in run.operands if not os.path.isdir(run.path(word)))


def reformat(run: ProgramRun) -> Iterator[Target]:
    """With no operand, a formatter takes the current directory."""
    return (Target(word) for word in run.operands or ["."] if word != "-")


def operand(position: int, kind: str = FILE) -> Callable[[ProgramRun], Iterator[Target]]:
    """The effect of a program that writes just one of its operands."""
    return lambda run: (Target(word, kind) for word in run.operands[position:][:1] if word != "-")


def copy(run: ProgramRun) -> Iterator[Target]:
    """To BSD's `cp -R`, `source/` means what is in it. A Mac may have GNU's too."""
    yield from _landings(run, follow=True)
    sources, destination = _ends(run)
    for source in sources if sys.platform == "darwin" else ():
        if source.endswith("/"):
            yield from _contents(run, source, destination)


def link(run: ProgramRun) -> Iterator[Target]:
    if len(run.operands) == 1 and not run.options.has("-t --target-directory"):
        run.operands = [*run.operands, "."]
    return _landings(run, follow=False)


def move(run: ProgramRun) -> Iterator[Target]:
    yield from (Target(word, TREE, follow=False, content="") for word in _ends(run)[0])
    yield from _landings(run, follow=False)


def install(run: ProgramRun) -> Iterator[Target]:
    return make_folders(run) if run.options.has("-d --directory") else copy(run)


def synchronise(run: ProgramRun) -> Iterator[Target]:
    """rsync and scp: `host:path` is elsewhere, and to rsync `source/` means what is in it."""
    if len(run.operands) < 2:
        return
    *sources, destination = run.operands
    if run.options.has("--remove-source-files"):
        yield from (Target(word, run.kind, follow=False) for word in sources if not _remote(word))
    if _remote(destination):
        return
    deletes = any(name.startswith("--del") for name, _ in run.options.given)
    filtered = run.options.has("--exclude --exclude-from --include --filter --files-from")
    for source in sources:
        name = os.path.basename(source.partition(":")[2] if _remote(source) else source)
        is_tree = os.path.isdir(run.path(source))
        into = is_tree or len(sources) > 1 or _is_folder(run, destination)
        landing = os.path.join(destination, name) if into else destination
        kind = TREE if deletes else FOLDER if is_tree else FILE
        yield _copied(run, source, landing).replace(kind=kind, removes=deletes)
        if not filtered:
            yield from _contents(run, source, landing)


def _remote(word: str) -> bool:
    return ":" in word.partition("/")[0][1:]


def _ends(run: ProgramRun) -> tuple[list[str], str]:
    """The sources and the destination."""
    for directory in run.options.values("-t --target-directory"):
        return run.operands, directory + "/"
    return run.operands[:-1], "".join(run.operands[-1:])


def _is_folder(run: ProgramRun, word: str) -> bool:
    return word.endswith("/") or run.disk.is_directory(run.path(word))


def _landings(run: ProgramRun, *, follow: bool) -> Iterator[Target]:
    sources, destination = _ends(run)
    exact = run.options.has("-T --no-target-directory") or (
        run.options.has("-n -h") and not follow and os.path.islink(run.path(destination))
    )
    into = not exact and (len(sources) > 1 or _is_folder(run, destination))
    for source in sources:
        name = source if run.options.has("--parents") else os.path.basename(source.rstrip("/"))
        landing = os.path.join(destination, name.lstrip("/")) if into else destination
        if into and GAP in name:
            yield Target(destination, FOLDER)
        is_tree = run.recursive and run.disk.is_directory(run.path(source))
        yield _copied(run, source, landing).replace(kind=FOLDER if is_tree else FILE, follow=follow)
        yield from _contents(run, source, landing)


def _copied(run: ProgramRun, source: str, landing: str) -> Target:
    draft = run.disk.draft(run.path(source))
    origin = None if draft is not None or GAP in run.path(source) else run.path(source)
    if run.command.program in ("ln", "link", "git mv"):
        replaces = run.options.has("-f --force")
    else:
        replaces = not run.options.has("-n --no-clobber --ignore-existing --append")
    return Target(landing, content=draft, source=origin, replaces=replaces)


def _contents(run: ProgramRun, source: str, landing: str) -> Iterator[Target]:
    """Where each file of a copied tree ends up."""
    top = run.path(source)
    for path, is_directory in run.disk.below(top) if run.recursive else ():
        if not is_directory:
            yield _copied(run, path, os.path.join(landing, path[len(top) :].lstrip(os.sep)))


def compress(suffix: str, *, keeps: bool = False) -> Callable[[ProgramRun], Iterator[Target]]:
    """The effect of gzip and its kin, in either direction."""

    def effect(run: ProgramRun) -> Iterator[Target]:
        undo = run.options.has("-d --decompress") or "un" in run.command.program
        if run.options.has("--rm") or not (keeps or run.options.has("-k --keep")):
            yield from remove(run)
        if not run.options.has("-o"):
            for word in run.operands:
                yield Target(word.removesuffix(suffix) if undo else word + suffix)

    return effect


def dd(run: ProgramRun) -> Iterator[Target]:
    replaces = not any("notrunc" in word for word in run.operands)
    return (Target(word[3:], replaces=replaces) for word in run.operands if word[:3] == "of=")


def awk(run: ProgramRun) -> Iterator[Target]:
    if any(value.startswith("inplace") for value in run.options.values("-i --include")):
        yield from (Target(word) for word in run.operands if "=" not in word)


_TAR_VALUED = (
    "-f --file -C --directory -T --files-from -X --exclude-from -I --use-compress-program -b -K -N"
    " -V -g --listed-incremental --exclude --include --strip-components --transform --format"
    " --owner --group --mode --mtime --newer --sort --suffix --warning"
)
_MAX_PATCH_BYTES = 16 << 20
_DIFF_HEADERS = ("--- ", "+++ ", "rename from ", "rename to ")


def chmod(run: ProgramRun) -> Iterator[Target]:
    """A mode such as `-x` looks like an option. On macOS, `+a` is followed by an ACL's entry."""
    skip = 0 if run.options.has("-r -w -x -X -s -t -i -a -N -E -I --reference") else 1
    words = run.operands[skip:]
    if words and (" allow " in words[0] or " deny " in words[0]):
        del words[0]
    return (Target(word, run.kind) for word in words)


def sed(run: ProgramRun) -> Iterator[Target]:
    """BSD's takes the suffix of `-i` from the next word, as in `sed -i .bak s/a/b/ file`."""
    pairs = zip(run.command.arguments, run.command.arguments[1:], strict=False)
    suffix = next((after for word, after in pairs if word[:1] == "-" and word[-1] in "iI"), "")
    is_suffix = suffix[:1] in (".", "~") and not os.path.lexists(run.path(suffix))
    return map(Target, run.operands[is_suffix and len(run.operands) > 1 :])


def xattr(run: ProgramRun) -> Iterator[Target]:
    skip = 2 if run.options.has("-w") else 1 if run.options.has("-d") else 0
    return (Target(word, run.kind) for word in run.operands[skip:])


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
    given = [*run.options.values("-c -s"), *run.operands[1:]] or [run.command.stdin]
    writes_database, files = sql.effects([*run.options.values("-cmd"), *given])
    yield from map(Target, files)
    if writes_database and not run.options.has("-readonly --readonly"):
        uris = (word.removeprefix("file:").partition("?") for word in run.operands[:1])
        yield from (
            Target(name) for name, _, uri in uris if name != ":memory:" and "=ro" not in uri
        )


def _downloads(run: ProgramRun) -> list[str]:
    urls = (word.partition("://")[2].partition("?")[0] for word in run.operands if "://" in word)
    return [url.partition("/")[2].rpartition("/")[2] or "index.html" for url in urls]


def curl(run: ProgramRun) -> Iterator[Target]:
    names = [name for name in run.options.values("-o --output") if name != "-"]
    names += _downloads(run) if run.options.has("-O --remote-name --remote-name-all") else ()
    directories = run.options.values("--output-dir")
    return (Target(os.path.join(*directories, name), replaces=True) for name in names)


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
            words += [rest.pop(0)] if rest and letter in "fCTXIbKNVg" else []
        words += rest
    options = Options(words, _TAR_VALUED, abbreviates=True)
    yield from map(Target, options.values("-g --listed-incremental"))
    if options.has("-x --extract --get") and not options.has("-O --to-stdout"):
        yield from _extracted(options.values("-C --directory"), options.operands)
    elif options.has("-c --create -r --append -u --update -A --concatenate --delete"):
        yield from (Target(word) for word in options.values("-f --file") if word != "-")
        if options.has("--remove-files"):
            yield from (Target(word, TREE, follow=False) for word in options.operands)


def unzip(run: ProgramRun) -> Iterator[Target]:
    return _extracted(run.options.values("-d"), run.operands[1:])


def zip_archive(run: ProgramRun) -> Iterator[Target]:
    archives = run.options.values("-O --out --output-file") or run.operands[:1]
    yield from (Target(word) for word in archives if word != "-")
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
            text = run.disk.draft(path) or read_bytes(path, _MAX_PATCH_BYTES).decode(
                errors="replace"
            )
            texts.append(text.replace(GAP, ""))
        except OSError:
            continue
        except ValueError:
            if os.path.isfile(path):
                run.disk.cut_short = f"its patch is larger than {_MAX_PATCH_BYTES >> 20} MiB"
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
        if word.startswith((":/", ":(top)")) and GAP not in run.command.cwd:
            name = word.removeprefix(":/").removeprefix(":(top)")
            start = os.path.relpath(checkout.top_of(run.command.cwd) or "/", run.command.cwd)
            word = os.path.normpath(os.path.join(start, name))
        word = word.removeprefix(":(glob)").removeprefix(":(literal)")
        if "*" not in word or GAP in run.path(word) or len(word) > 4096:
            yield Target(word, TREE, follow=False)
            continue
        wildcard = patterns.Wildcard(word.removeprefix("./"))
        top = os.path.join(run.command.cwd, "")
        for path, is_directory in run.disk.below(top):
            if not is_directory and wildcard.matches(path[len(top) :]):
                yield Target(path, follow=False)


def git_stash(run: ProgramRun) -> Iterator[Target]:
    """Options with no subcommand before them mean `push`."""
    if "".join(run.command.arguments[:1]).startswith("-"):
        yield from pathspecs(run)


def terraform_fmt(run: ProgramRun) -> Iterator[Target]:
    return iter(()) if run.options.values("-write") == ["false"] else reformat(run)


def docker_cp(run: ProgramRun) -> Iterator[Target]:
    return (Target(word) for word in run.operands[1:2] if word != "-" and not _remote(word))


def git_config(run: ProgramRun) -> Iterator[Target]:
    sets = len(run.operands) > 1 and run.operands[0] != "get" and not run.options.has("--get")
    if sets or run.options.has("--unset --unset-all --remove-section"):
        yield from map(Target, run.options.values("-f --file"))


def go_fmt(run: ProgramRun) -> Iterator[Target]:
    return (Target(word.removesuffix("...") or ".") for word in run.operands or ["."])


def ditto(run: ProgramRun) -> Iterator[Target]:
    """ditto copies what is in a directory, and not the directory itself."""
    for source in run.operands[:-1]:
        yield Target(run.operands[-1], FOLDER if os.path.isdir(run.path(source)) else FILE)
        yield from _contents(run, source, run.operands[-1])


def plist_buddy(run: ProgramRun) -> Iterator[Target]:
    if not all(text.lower().startswith("print") for text in run.options.values("-c")):
        yield from change(run)


def git_restore(run: ProgramRun) -> Iterator[Target]:
    if run.options.has("-W --worktree") or not run.options.has("-S --staged"):
        yield from pathspecs(run)


def git_checkout(run: ProgramRun) -> Iterator[Target]:
    """Without `--`, a first operand that exists is a file: the reader adds `--` after a branch."""
    if run.options.dashes is not None:
        run.operands = run.operands[run.options.dashes :]
    elif run.operands and not os.path.lexists(run.path(run.operands[0])):
        run.operands = run.operands[1:]
    return pathspecs(run)


def git_clone(run: ProgramRun) -> Iterator[Target]:
    names = [os.path.basename(url.rstrip("/")).removesuffix(".git") for url in run.operands[:1]]
    return (Target(word, FOLDER) for word in run.operands[1:2] or names)


_RECURSIVE = "-r -R --recursive"
_DESTINATION = "-t --target-directory --suffix"
_NOT_IN_PLACE = "-c --stdout --to-stdout -t --test -l --list"
_RUFF_VALUED = "--config --exclude --extend-exclude --line-length --target-version --output-format"
_ONLY_CHECKS = "--check --check-only --diff --stdin-filename"

# fmt: off
_ROWS = {
    "rm, srm": Writer(destroy, recursive=_RECURSIVE),
    "unlink": Writer(destroy),
    "rimraf": Writer(destroy, recursive="always"),
    "rmdir": Writer(remove),
    "trash, trash-put": Writer(remove, recursive="always"),
    "shred": Writer(shred, "-n --iterations -s --size --random-source"),
    "mv": Writer(move, f"{_DESTINATION} -S", recursive="always"),
    "cp": Writer(copy, f"{_DESTINATION} --no-preserve --sparse", valued_in_gnu="-S",
        recursive=f"{_RECURSIVE} -a --archive"),
    "ln, link": Writer(link, f"{_DESTINATION} -S"),
    "install": Writer(install, f"{_DESTINATION} -m --mode -o --owner -g --group --strip-program"
        " -B -f -h -l -N", valued_in_gnu="-S", files="-M"),
    "rsync": Writer(synchronise, "-e --rsh -f --filter --exclude --include --exclude-from"
        " --include-from --files-from --link-dest --chmod --chown --port --timeout --bwlimit"
        " --compare-dest --copy-dest --rsync-path --suffix --max-size --min-size --max-delete"
        " --password-file --out-format --info -B -M -T --temp-dir",
        unless="-n --list-only", recursive="-r --recursive -a --archive",
        files="--log-file --write-batch", folders="--backup-dir --partial-dir"),
    "scp": Writer(synchronise, "-P -i -o -F -l -c -J -S -D -X", recursive="-r"),
    "rename": Writer(remove, skip=1, instead="-e", unless="-n", recursive="always"),
    "touch": Writer(touch, "-r --reference -d --date -t --time -A"),
    "mkdir": Writer(make_folders, "-m --mode"),
    "mkfifo": Writer(change, "-m --mode"),
    "tee, sponge": Writer(fill),
    "truncate": Writer(truncate, "-s --size -r --reference"),
    "fallocate": Writer(change, "-l --length -o --offset"),
    "dd": Writer(dd),
    "chmod": Writer(chmod, "--reference", recursive="-R --recursive"),
    "chown, chgrp, chflags": Writer(change, "--from", skip=1, instead="--reference",
        recursive="-R --recursive"),
    "chattr": Writer(chmod, "-v -p", recursive="-R"),
    "ditto": Writer(ditto, "--arch --bom", recursive="always"),
    "xattr": Writer(xattr, needs="-w -d -c", recursive="-r"),
    "plutil": Writer(operand(-1), needs="-insert -replace -remove -convert -create", unless="-o",
        files="-o", bundles=False),
    "PlistBuddy": Writer(plist_buddy, "-c"),
    "setfacl": Writer(change, "-m --modify -x --remove -M -X --set", recursive="-R --recursive"),

    "sed, gsed": Writer(sed, "--line-length", "-i -I", skip=1, instead="-e --expression -f --file",
        needs="-i -I --in-place"),
    "perl": Writer(change, glued="-i -I -M -m -F -x", skip=1, instead="-e -E", needs="-i"),
    "ruby": Writer(change, "-r -I", "-i -F", skip=1, instead="-e", needs="-i"),
    "awk, gawk": Writer(awk, "-i --include -v --assign -F", skip=1, instead="-f --file -e"),
    "yq": Writer(yq, needs="-i --inplace --in-place"),
    "sd": Writer(change, "-f -n", skip=2, unless="-p --preview"),
    "ed, ex, vi, vim, nvim, nano, emacs": Writer(change, "-c --cmd -u -S --eval", unless="-R"),
    "dos2unix, unix2dos": Writer(change, unless="-i --info"),
    "patch": Writer(patch, "-p --strip -i --input -d --directory -F -B -z -D -V -Y -g"
        " --fuzz --prefix --suffix --ifdef --get --version-control --reject-format",
        unless="-o --output -C --check", files="-o --output -r --reject-file"),
    "sqlite3, duckdb": Writer(sqlite, "-c -s -cmd -init -separator -newline -nullvalue",
        bundles=False),

    "sort": Writer(valued="-k -t -T -S", files="-o --output"),
    "shuf, base64": Writer(valued="-i -n -w", files="-o --output"),
    "iconv, pandoc": Writer(valued="-f -t -r -w -M -V -F -L", files="-o --output"),
    "uniq": Writer(operand(1), "-f -s -w --skip-fields --skip-chars --check-chars"),
    "xxd": Writer(operand(1), "-c -g -l -s -o -cols -len -seek", bundles=False),
    "split": Writer(split, "-a -b -C -l -n -p -t --suffix-length --additional-suffix --bytes"
        " --line-bytes --lines --number --separator", unless="--filter"),
    "cc, gcc, g++, c++, clang, clang++, rustc, ld": Writer(glued="-o", files="-o", bundles=False),
    "time": Writer(valued="-f --format", files="-o --output", in_order=True),
    "strace": Writer(valued="-e -p -s -u -E -P", files="-o --output", in_order=True),
    "go build, go test": Writer(valued="-ldflags -gcflags -tags -run", bundles=False,
        files="-o -coverprofile -cpuprofile -memprofile"),
    "tsc": Writer(files="--outFile", folders="--outDir"),
    "protoc, grpc_tools.protoc": Writer(protoc),
    "uv export, uv pip compile, pip-compile": Writer(files="-o --output-file"),
    "pip install, uv pip install": Writer(valued="-r -c -e -i -f -p", folders="-t --target"),
    "venv, virtualenv, uv venv, cargo new":
        Writer(operand(0, FOLDER), "-p --python --prompt --name"),
    "mockgen": Writer(files="-destination", bundles=False),
    "ffmpeg, convert, magick": Writer(operand(-1), "-i", bundles=False),
    "docker cp, podman cp": Writer(docker_cp),
    "gh run download, gh release download": Writer(folders="-D --dir"),
    "pg_dump": Writer(valued="-d -h -p -U -F -n -t -T", files="-f --file"),
    "openssl": Writer(files="-out -keyout", bundles=False),
    "gpg": Writer(valued="-r -u", files="-o --output"),
    "ssh-keygen": Writer(keygen, "-f -t -b -C -N", unless="-l -y -F"),
    "curl": Writer(curl, "-H -d -X -u -A -e -F -T -b -w -x -m -K -o --output --output-dir"
        " -C -E -P -Q -r -t -U -y -Y -z --data --header --proxy --referer",
        files="-D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --etag-save"
        " --libcurl --hsts --alt-svc"),
    "wget": Writer(wget, "-P --directory-prefix -t -T -U -i -e -w -l -A -B -D -I -Q -R -X --header"
        " --referer --base --post-data", unless="-O --output-document --spider",
        files="-O --output-document -o --output-file -a --append-output --save-cookies"),

    "tar, gtar, bsdtar": Writer(tar, _TAR_VALUED),
    "unzip": Writer(unzip, "-d -x -P", unless="-l -t -p -c -v -Z"),
    "zip": Writer(zip_archive, "-x -i -P -b -n -s -t -Z -O --out --output-file", "-sf",
        unless="-sf"),
    "7z, 7za, 7zz": Writer(seven_zip, glued="-o -p -t -m -x"),
    "gzip, gunzip, pigz": Writer(compress(".gz"), "-S --suffix -p -b", unless=_NOT_IN_PLACE,
        recursive="-r --recursive"),
    "bzip2, bunzip2": Writer(compress(".bz2"), unless=_NOT_IN_PLACE),
    "xz, unxz": Writer(compress(".xz"), "-T -S -F -C -M --threads --suffix --format --check",
        unless=_NOT_IN_PLACE),
    "zstd, unzstd": Writer(compress(".zst", keeps=True), "-D", unless=_NOT_IN_PLACE, files="-o",
        folders="--output-dir-flat --output-dir-mirror"),

    "black, isort, rustfmt": Writer(reformat, "-l --line-length -t --config --exclude --profile"
        " --edition --target-version --extend-exclude --include --skip --config-path",
        unless=f"{_ONLY_CHECKS} -c -V"),
    "ruff format": Writer(reformat, _RUFF_VALUED, unless=_ONLY_CHECKS),
    "ruff check": Writer(reformat, f"{_RUFF_VALUED} --select --ignore --extend-select",
        needs="--fix --fix-only", unless="--diff --stdin-filename", files="-o --output-file"),
    "eslint, stylelint": Writer(reformat, "-c --config --ext -f --format --max-warnings --rule"
        " --ignore-path --ignore-pattern --cache-location", needs="--fix",
        files="-o --output-file"),
    "prettier": Writer(change, "--config --ignore-path --parser --plugin --log-level --tab-width"
        " --print-width --trailing-comma --end-of-line --cache-location", needs="-w --write"),
    "gofmt, gofumpt, goimports, shfmt": Writer(change, "-r -i -ln -local", needs="-w --write",
        bundles=False),
    "golangci-lint run": Writer(go_fmt, "-c --config -E -D --timeout", needs="--fix"),
    "cargo fmt, dotnet format": Writer(change, "-p --package --manifest-path --include",
        unless="--check --verify-no-changes"),
    "ast-grep": Writer(change, "-p --pattern -r --rewrite -l --lang -c", needs="-U --update-all"),
    "go fmt": Writer(go_fmt, unless="-n", bundles=False),
    "terraform fmt, tofu fmt": Writer(terraform_fmt, unless="-check", bundles=False),
    "markdownlint, markdownlint-cli, markdownlint-cli2, oxlint, standard, swiftlint":
        Writer(change, "-c --config -i --ignore", needs="--fix -f"),
    "rubocop, standardrb": Writer(reformat, "-c --config --only --except",
        needs="-a -A -x --autocorrect --autocorrect-all --auto-correct --fix"),
    "codespell, typos": Writer(reformat, "-L -S -I", needs="-w --write-changes"),
    "autoflake, docformatter": Writer(change, needs="-i --in-place"),
    "mdformat, pyupgrade, stylua, swiftformat, taplo fmt, deno fmt, dprint fmt, mix format":
        Writer(change, "--config --wrap", unless="--check --lint --check-formatted"),
    "dart format, zig fmt, yamlfmt, nixfmt": Writer(change, "-l -o", unless="--check -lint -o"),
    "sqlfluff fix, sqlfluff format": Writer(reformat, "-d --dialect --config -r --rules"),
    "biome format, biome check": Writer(reformat, needs="--write --fix"),
    "autopep8, yapf": Writer(change, "--style", needs="-i --in-place"),
    "clang-format": Writer(change, "-style --style", needs="-i", unless="-n -dry-run",
        bundles=False),

    "git rm": Writer(pathspecs, unless="--cached -n", recursive="always"),
    "git mv": Writer(move, unless="-n", recursive="always"),
    "git restore": Writer(git_restore, "-s --source --conflict", recursive="always"),
    "git checkout": Writer(git_checkout, "--conflict", unless="-b -B --orphan", recursive="always"),
    "git clean": Writer(pathspecs, "-e --exclude", unless="-n", recursive="always"),
    "git stash push": Writer(pathspecs, "-m --message", recursive="always"),
    "git stash": Writer(git_stash, "-m --message", recursive="always"),
    "git apply": Writer(git_apply, "-p --directory --exclude --include",
        unless="--check --stat --numstat --summary --cached"),
    "git clone": Writer(git_clone, "-b --branch --depth -o --origin -c --config --filter -j"
        " --jobs -u --upload-pack --reference --template --shallow-since --revision",
        folders="--separate-git-dir"),
    "git init": Writer(operand(0, FOLDER), "-b --initial-branch --template --object-format"
        " --ref-format", folders="--separate-git-dir"),
    "git worktree add": Writer(operand(0, FOLDER), "-b -B --reason"),
    "git submodule add": Writer(operand(1, FOLDER), "-b --branch --name --depth --reference"),
    "git merge-file": Writer(operand(0), "-L", unless="-p --stdout"),
    "git checkout-index": Writer(change, unless="--temp --prefix"),
    "git config": Writer(git_config, "-f --file --type --default"),
    "git bundle create": Writer(operand(0)),
    "git archive": Writer(files="-o --output"),
    "git format-patch": Writer(folders="-o --output-directory"),
    "git diff, git log, git show": Writer(files="--output"),
}
# fmt: on

WRITERS = {name: writer for names, writer in _ROWS.items() for name in names.split(", ")}
