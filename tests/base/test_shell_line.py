import shutil
import subprocess

import pytest

from agentstate.base.text import shell_line
from tests.support import missing

WORDS = ("=ls", "a==ls", "a=~", "~", "%1", "", "a b", "it's", "$HOME", "!!", "*", "{a,b}", "é", "#")


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh -o magicequalsubst"])
def test_each_shell_reads_the_words_back(shell):
    if not shutil.which(shell.split()[0]):
        missing(f"{shell} is not installed")
    line = shell_line("printf", "%s\\n", *WORDS)
    assert subprocess.check_output([*shell.split(), "-c", line], text=True).splitlines() == [*WORDS]


def test_plain_words_stay_plain():
    assert shell_line("git", "--source=HEAD", "src/a.py") == "git --source=HEAD src/a.py"
