"""Programs that are known by name to do little. This imports nothing, so it is cheap to ask."""

# fmt: off
ONLY_READ = frozenset(("echo", "printf", "cat", "bat", "ls", "tree", "head", "tail", "less", "more",
    "wc", "grep", "egrep", "fgrep", "rg", "ag", "ack", "jq", "cut", "tr", "diff", "cmp", "file",
    "stat", "du", "df", "pwd", "which", "whereis", "type", "hash", "man", "info", "tldr", "help",
    "whatis", "apropos", "test", "[", "[[", "true", "false", ":", "sleep", "date", "ps", "pgrep",
    "lsof", "basename", "dirname", "realpath", "readlink", "whoami", "uname", "printenv", "history",
    "alias", "wait", "exit", "return", "local", "declare", "say", "logger", "notify-send"))
"""Programs that neither change a file nor start the command that their arguments spell."""
READING_CMDLETS = ("get-", "write-", "select-", "where-", "sort-", "format-", "test-", "measure-")
"""How the names of PowerShell's such commands start."""
NO_WRAPPERS = frozenset(("git", "gh", "glab", "agentstate", "docker", "podman", "kubectl", "helm",
    "terraform", "aws", "az", "gcloud", "brew", "apt", "apt-get", "apt-cache", "dnf", "yum", "apk",
    "pacman", "npm", "pip", "pip3", "pipx", "uv", "poetry", "conda", "cargo", "go", "gem", "mise",
    "asdf", "make", "pytest", "systemctl", "kill", "pkill", "killall", "mktemp"))
"""Others that may be given a program's name, as in `brew install terraform`, and do not run it."""
GIT_COMMANDS = frozenset(("add", "am", "apply", "archive", "bisect", "blame", "branch", "bundle",
    "cat-file", "check-ignore", "checkout", "cherry", "cherry-pick", "clean", "clone", "commit",
    "config", "describe", "diff", "diff-index", "diff-tree", "fetch", "for-each-ref",
    "format-patch", "fsck", "gc", "grep", "help", "init", "log", "ls-files", "ls-remote", "ls-tree",
    "merge", "merge-base", "mv", "notes", "pull", "push", "range-diff", "read-tree", "rebase",
    "reflog", "remote", "reset", "restore", "rev-list", "rev-parse", "revert", "rm", "shortlog",
    "show", "show-ref", "stash", "status", "submodule", "switch", "symbolic-ref", "tag",
    "update-ref", "version", "worktree"))
"""No alias can take one of these names, so git is not asked about them."""
# fmt: on
