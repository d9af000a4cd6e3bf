"""What is known of programs by name alone. This imports nothing, so it is cheap to ask."""

# fmt: off
ONLY_READ = frozenset(("echo", "printf", "cat", "bat", "ls", "tree", "head", "tail", "less", "more",
    "wc", "grep", "egrep", "fgrep", "rg", "ag", "ack", "jq", "cut", "tr", "diff", "cmp", "file",
    "stat", "du", "df", "pwd", "which", "whereis", "type", "hash", "man", "info", "tldr", "help",
    "whatis", "apropos", "test", "[", "[[", "true", "false", ":", "sleep", "date", "ps", "pgrep",
    "lsof", "basename", "dirname", "realpath", "readlink", "whoami", "uname", "printenv", "history",
    "alias", "wait", "exit", "return", "local", "declare", "say", "logger", "notify-send"))
"""Programs that neither change a file nor start the command that their arguments spell."""
READING_CMDLETS = ("get-", "write-", "select-", "where-", "sort-", "format-", "test-", "measure-")
"""A PowerShell cmdlet whose name starts with one of these verbs only reads."""
NO_WRAPPERS = frozenset(("git", "gh", "glab", "agentstate", "docker", "podman", "kubectl", "helm",
    "terraform", "aws", "az", "gcloud", "brew", "apt", "apt-get", "apt-cache", "dnf", "yum", "apk",
    "pacman", "npm", "pip", "pip3", "pipx", "uv", "poetry", "conda", "cargo", "go", "gem", "mise",
    "asdf", "make", "pytest", "systemctl", "kill", "pkill", "killall", "mktemp"))
"""Programs that never run a program named in their arguments, as in `brew install terraform`."""
GIT_COMMANDS = frozenset(("add", "am", "apply", "archive", "bisect", "blame", "branch", "bundle",
    "cat-file", "check-ignore", "checkout", "cherry", "cherry-pick", "clean", "clone", "commit",
    "config", "describe", "diff", "diff-index", "diff-tree", "fetch", "for-each-ref",
    "format-patch", "fsck", "gc", "grep", "help", "init", "log", "ls-files", "ls-remote", "ls-tree",
    "merge", "merge-base", "mv", "notes", "pull", "push", "range-diff", "read-tree", "rebase",
    "reflog", "remote", "reset", "restore", "rev-list", "rev-parse", "revert", "rm", "shortlog",
    "show", "show-ref", "sparse-checkout", "stash", "status", "submodule", "switch", "symbolic-ref",
    "tag", "update-ref", "version", "worktree"))
"""No alias can take one of these names, so git is not asked about them."""
GIT_PUSHES = frozenset(("push", "send-pack", "http-push"))
"""The subcommands that change a remote's branches."""
ABBREVIATING = frozenset(("git", "rm", "rmdir", "cp", "mv", "ln", "install", "mkdir", "touch",
    "truncate", "shred", "tee", "chmod", "chown", "chgrp", "sed", "gsed", "awk", "gawk", "sort",
    "shuf", "split", "patch", "tar", "gtar", "gzip", "gunzip", "xz", "wget", "env", "sudo",
    "timeout", "nice", "stdbuf", "flock", "time", "watch", "ionice"))
"""Programs that take the start of a long option, such as `--recur`, for all of it."""
GNU_ON_MACOS = frozenset(("grm", "grmdir", "gcp", "gmv", "gln", "gmkdir", "gtouch", "gtee", "gdd",
    "gchmod", "gchown", "gtruncate", "gshred", "ginstall", "gfind", "gxargs", "genv", "gtimeout",
    "gnice", "gnohup", "gstdbuf", "gtime", "gmake"))
_MOVING_A_BRANCH = frozenset(("checkout", "switch", "reset", "rebase", "pull", "update-ref",
    "symbolic-ref", "bisect", "filter-branch", "filter-repo", "remove", "move", "prune"))
NOT_PLAIN = GNU_ON_MACOS | {"if", "then", "elif", "else", "fi", "for", "select", "while", "until",
    "do", "done", "case", "esac", "in", "function", "cd", "pushd", "popd", "unset", "export", "set",
    "shopt", "shift", "read", "mapfile", "readarray", "declare", "typeset", "local", "readonly",
    "find", "fd", "fdfind"}
"""Words that the reader itself gives a meaning to."""
# fmt: on

# The first words of the rows in `writers` and `wrappers`, so that those load only when needed.
_WRITING = """
    7z 7za 7zz PlistBuddy ast-grep autoflake autopep8 awk base64 biome black bsdtar bunzip2 bzip2
    c++ cargo cc chattr chflags chgrp chmod chown clang clang++ clang-format codespell convert cp
    curl dart dd deno ditto docformatter docker dos2unix dotnet dprint duckdb ed emacs eslint ex
    fallocate ffmpeg g++ gawk gcc gh git_apply git_archive git_bundle git_checkout
    git_checkout-index git_clean git_clone git_config git_diff git_format-patch git_init git_log
    git_merge-file git_mv git_restore git_rm git_show git_stash git_submodule git_worktree go gofmt
    gofumpt goimports golangci-lint gpg grpc_tools.protoc gsed gtar gunzip gzip iconv install isort
    ld link ln magick markdownlint markdownlint-cli markdownlint-cli2 mdformat mix mkdir mkfifo
    mockgen mv nano nixfmt nvim openssl oxlint pandoc patch perl pg_dump pigz pip pip-compile plutil
    podman prettier protoc pyupgrade rename rimraf rm rmdir rsync rubocop ruby ruff rustc rustfmt
    scp sd sed setfacl shfmt shred shuf sort split sponge sqlfluff sqlite3 srm ssh-keygen standard
    standardrb strace stylelint stylua swiftformat swiftlint taplo tar tee terraform time tofu touch
    trash trash-put truncate tsc typos uniq unix2dos unlink unxz unzip unzstd uv venv vi vim
    virtualenv wget xattr xxd xz yamlfmt yapf yq zig zip zstd
"""
_WRAPPING = """
    . agentstate agentstate-hooks agentstate.cli arch asdf ash aws-vault bash builtin bun bundle
    bunx busybox cabal caffeinate chamber chronic chrt cmd command composer concurrently conda
    coproc corepack coverage cross-env csh dash ddev deno devbox direnv doas docker docker-compose
    doppler dotenv dotenvx entr env env-cmd envchain eval exec fakeroot fish flock flox fly flyctl
    fnm foreman git_refs git_subtree go gosu hatch heroku honcho hyperfine infisical ionice jenv ksh
    kubectl lando launchctl lockf ltrace mamba micromamba mise nice nix nix-shell nocorrect node
    nodenv noglob nohup npm npx nvm op opam parallel pdm pipenv pipx pixi pnpm podman poetry
    powershell proxychains pwsh pyenv python railway rbenv rtk runuser rustup rye sail sandbox-exec
    screen script setsid sh sops source spring ssh stack stdbuf strace su su-exec sudo
    systemd-inhibit systemd-run taskpolicy taskset tcsh time timeout tmux torsocks trap ts-node tsx
    unbuffer unshare uv uvx valgrind volta watch watchexec xargs xcrun xvfb-run yarn zsh
"""
WRITING, WRAPPING = frozenset(_WRITING.split()), frozenset(_WRAPPING.split())


def key(words: tuple[str, ...]) -> str:
    """A command's name in `WRITING` and `WRAPPING`. Each of git's subcommands has its own."""
    if words[0] == "git":
        return "_".join(words[:2])
    name = words[0].rstrip("0123456789.")
    return name if name in ("python", "pip") else words[0]


def starts_nothing(program: str) -> bool:
    """Whether a program that is not in `WRAPPING` is known never to run its arguments."""
    return program in ONLY_READ or program in NO_WRAPPERS or program in WRITING


def may_move_branch(words: tuple[str, ...]) -> bool:
    """Whether a command could change a branch, a checkout's `HEAD` or a worktree."""
    if words[0] in ("gh", "glab", "hub", "gt"):
        return words[0] == "gt" or not {"checkout", "co", "develop", "merge"}.isdisjoint(words)
    if words[0] != "git":
        return False
    if "branch" in words or "worktree" in words:
        short = "".join(word for word in words if word[:1] == "-" and word[:2] != "--")
        is_long = any(word.startswith(("--d", "--mo", "--forc")) for word in words)
        if is_long or not set("dDmMfCB").isdisjoint(short) or "stash" in words:
            return True
    return (
        not _MOVING_A_BRANCH.isdisjoint(words)
        or any(word.startswith("--am") for word in words)
        or ("fetch" in words and ":" in "".join(words))
        or ("push" in words and "." in words)
    )
