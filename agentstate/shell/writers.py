"""Which programs write which of their arguments. Any other program is taken to write nothing."""

from __future__ import annotations

from agentstate.paths.disk import FOLDER
from agentstate.shell import effects as do
from agentstate.shell import tools
from agentstate.shell.effects import Writer

_RECURSIVE = "-r -R --recursive"
_DESTINATION = "-t --target-directory -S --suffix"
_NOT_IN_PLACE = "-c --stdout --to-stdout -t --test -l --list"
_ONLY_CHECKS = "--check --check-only --diff --stdin-filename"

# fmt: off
_ROWS = {
    "rm": Writer(do.remove, recursive=_RECURSIVE),
    "rmdir, unlink": Writer(do.remove),
    "trash, trash-put, rimraf": Writer(do.remove, recursive="always"),
    "shred": Writer(do.change, "-n --iterations -s --size --random-source"),
    "mv": Writer(do.move, _DESTINATION, recursive="always"),
    "cp": Writer(do.copy, _DESTINATION, recursive=f"{_RECURSIVE} -a --archive"),
    "ln, link": Writer(do.link, _DESTINATION),
    "install": Writer(do.install, f"{_DESTINATION} -m --mode -o --owner -g --group"),
    "rsync": Writer(do.synchronise, "-e --rsh -f --filter --exclude --include --exclude-from"
        " --include-from --files-from --link-dest --chmod --chown --port --timeout --bwlimit",
        unless="-n --list-only", recursive="-r --recursive -a --archive", files="--log-file"),
    "scp": Writer(do.synchronise, "-P -i -o -F -l -c -J -S", recursive="-r"),
    "rename": Writer(do.remove, skip=1, instead="-e", unless="-n", recursive="always"),
    "touch": Writer(do.touch, "-r --reference -d --date -t"),
    "mkdir": Writer(do.make_folders, "-m --mode"),
    "mkfifo": Writer(do.change, "-m --mode"),
    "tee, sponge": Writer(do.fill),
    "truncate": Writer(do.change, "-s --size -r --reference"),
    "fallocate": Writer(do.change, "-l --length -o --offset"),
    "dd": Writer(do.dd),
    "chmod": Writer(tools.chmod, "--reference", recursive="-R --recursive"),
    "chown, chgrp, chflags": Writer(do.change, skip=1, instead="--reference",
        recursive="-R --recursive"),
    "chattr": Writer(tools.chmod, recursive="-R"),
    "setfacl": Writer(do.change, "-m --modify -x --remove -M -X --set", recursive="-R --recursive"),

    "sed, gsed": Writer(do.change, "-l", "-i -I", skip=1, instead="-e --expression -f --file",
        needs="-i -I --in-place"),
    "perl": Writer(do.change, glued="-i -I -M -m -F -x", skip=1, instead="-e -E", needs="-i"),
    "ruby": Writer(do.change, "-r -I", "-i -F", skip=1, instead="-e", needs="-i"),
    "awk, gawk": Writer(do.awk, "-i --include -v --assign -F", skip=1, instead="-f --file -e"),
    "yq": Writer(tools.yq, needs="-i --inplace --in-place"),
    "sd": Writer(do.change, "-f -n", skip=2, unless="-p --preview"),
    "ed, ex, vi, vim, nvim, nano, emacs": Writer(do.change, "-c --cmd -u -S --eval", unless="-R"),
    "dos2unix, unix2dos": Writer(do.change, unless="-i --info"),
    "patch": Writer(tools.patch, "-p --strip -i --input -d --directory -F -B -z -D",
        unless="-o --output", files="-o --output -r --reject-file"),
    "sqlite3": Writer(tools.sqlite, "-cmd -init -separator", "-readonly", unless="-readonly"),

    "sort": Writer(valued="-k -t -T -S", files="-o --output"),
    "shuf, iconv, pandoc, base64": Writer(files="-o --output"),
    "uniq": Writer(do.operand(1), "-f -s -w"),
    "xxd": Writer(do.operand(1), "-c -g -l -s -o"),
    "split": Writer(tools.split, "-a -b -C -l -n -t"),
    "cc, gcc, g++, c++, clang, clang++, rustc, ld, time, strace": Writer(files="-o"),
    "go build": Writer(files="-o"),
    "tsc": Writer(files="--outFile", folders="--outDir"),
    "protoc, grpc_tools.protoc": Writer(tools.protoc),
    "uv export, uv pip compile, pip-compile": Writer(files="-o --output-file"),
    "pip install, uv pip install": Writer(folders="-t --target"),
    "pg_dump": Writer(files="-f --file"),
    "openssl": Writer(files="-out -keyout"),
    "gpg": Writer(files="-o --output"),
    "ssh-keygen": Writer(tools.keygen, "-f -t -b -C -N", unless="-l -y -F"),
    "curl": Writer(tools.curl, "-H -d -X -u -A -e -F -T -b -w -x -m -K -o --output --output-dir",
        files="-D --dump-header -c --cookie-jar"),
    "wget": Writer(tools.wget, "-P --directory-prefix -t -T -U -i --header",
        unless="-O --output-document --spider", files="-O --output-document -o --output-file -a"),

    "tar, gtar, bsdtar": Writer(tools.tar, tools.TAR_VALUED),
    "unzip": Writer(tools.unzip, "-d -x -P", unless="-l -t -p -c -v -Z"),
    "zip": Writer(tools.zip_archive, "-x -i -P -b -n"),
    "7z, 7za, 7zz": Writer(tools.seven_zip, glued="-o -p -t -m -x"),
    "gzip, gunzip, pigz": Writer(do.compress(".gz"), "-S", unless=_NOT_IN_PLACE, recursive="-r"),
    "bzip2, bunzip2": Writer(do.compress(".bz2"), unless=_NOT_IN_PLACE),
    "xz, unxz": Writer(do.compress(".xz"), "-T -S", unless=_NOT_IN_PLACE),
    "zstd, unzstd": Writer(do.compress(".zst", keeps=True), unless=_NOT_IN_PLACE, files="-o"),

    "black, isort, rustfmt": Writer(do.reformat, "-l --line-length -t --config --exclude --profile"
        " --edition", unless=f"{_ONLY_CHECKS} -c --version"),
    "ruff format": Writer(do.reformat, "--config --exclude --line-length", unless=_ONLY_CHECKS),
    "ruff check": Writer(do.reformat, "--config --exclude --select --ignore",
        needs="--fix --fix-only", unless="--diff --stdin-filename"),
    "eslint, stylelint": Writer(do.reformat, "-c --config --ext", needs="--fix"),
    "prettier": Writer(do.change, "--config --ignore-path --parser", needs="-w --write"),
    "gofmt, goimports, shfmt": Writer(do.change, "-r -i", needs="-w"),
    "terraform fmt, tofu fmt": Writer(do.reformat, glued="-check", unless="-check"),
    "sqlfluff fix, sqlfluff format": Writer(do.reformat, "-d --dialect --config -r --rules"),
    "biome format, biome check": Writer(do.reformat, needs="--write --fix"),
    "clang-format, autopep8, yapf": Writer(do.change, "-style --style", needs="-i --in-place"),

    "git rm": Writer(tools.pathspecs, unless="--cached -n", recursive="always"),
    "git mv": Writer(do.move, unless="-n", recursive="always"),
    "git restore": Writer(tools.git_restore, "-s --source", recursive="always"),
    "git checkout": Writer(tools.git_checkout, unless="-b -B --orphan", recursive="always"),
    "git clean": Writer(tools.git_clean, "-e --exclude", unless="-n", recursive="always"),
    "git stash push": Writer(tools.pathspecs, "-m --message", recursive="always"),
    "git stash --": Writer(tools.pathspecs, recursive="always"),
    "git apply": Writer(tools.git_apply, "-p --directory --exclude --include",
        unless="--check --stat --numstat --summary --cached"),
    "git clone": Writer(tools.git_clone, "-b --branch --depth -o --origin -c --config --filter -j"),
    "git init": Writer(do.operand(0, FOLDER), "-b --initial-branch --template"),
    "git worktree add": Writer(do.operand(0, FOLDER), "-b -B"),
    "git worktree remove": Writer(do.remove, recursive="always"),
    "git submodule add": Writer(do.operand(1, FOLDER), "-b --name"),
    "git archive": Writer(files="-o --output"),
    "git format-patch": Writer(folders="-o --output-directory"),
    "git diff": Writer(files="--output"),
}
# fmt: on

WRITERS = {name: writer for names, writer in _ROWS.items() for name in names.split(", ")}
