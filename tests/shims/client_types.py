"""Copies Claude Code's types for mods to a directory. It writes them as it loads a mod."""

import shutil
import sys
import tempfile
from contextlib import closing

from tests.e2e.claude import Claude
from tests.support import wait_for
from tests.support.sandbox import Sandbox

FILES = ("claude-code/index.d.ts", "claude-code-tools/index.d.ts", "claude-code-mcp/index.d.ts")


def main(target):
    with tempfile.TemporaryDirectory(prefix="as-", ignore_cleanup_errors=True) as root:
        box = Sandbox(root)
        box.write("mod/.claude-plugin/plugin.json", {"name": "empty"})
        box.write("mod/hooks/hooks.json", {"modules": ["./empty.js"]})
        box.write("mod/hooks/empty.js", "export function register() {}")
        types = box.project / "mod" / ".claude-plugin" / "types"
        with closing(Claude(box)) as claude:
            terminal = claude.open("--plugin-dir", "mod")
            wanted = [types / name for name in (*FILES, "tsconfig.json", "../../tsconfig.json")]
            wait_for(lambda: all(path.exists() for path in wanted), terminal.screen)
        shutil.copytree(types, target, dirs_exist_ok=True)


main(sys.argv[1])
