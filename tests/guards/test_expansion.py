"""Word expansion and glob matching, against bash and `re`."""

import itertools
import random
import re
import shutil
import subprocess

import pytest

from agentstate.paths.disk import Disk
from agentstate.paths.patterns import PathPattern
from agentstate.shell.reader import read

SETUP = "v='a b'; w=src/m.py.bak; e=; g='*.txt'; l=(x 'y z'); set -- p 'q r'\n"
PIECES = r"""
    a / .txt src * ? [ab] [!a] {a,b} {1..3} {,x} {a,{b,c}} {a} 'q r' '*' "*" '' "" \* \\ \' '\'
    $v "$v" ${v} $e "$e" $g "$g" "$@" $@ $2 "${l[@]}" ${l[1]} ${w%.*} ${w%%.*} ${w##*/} ${w#s}
    ${w/m/n} ${e:-d} "${e:-d e}" $'a\tb' $'\x41\101\q' "a\"b" "a\b" "\$v" "it's" = é , '{a,b}'
"""


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_words_expand_as_bash_expands_them(box):
    for name in ("a.txt", "b.txt", ".hidden", "a b", "src/m.py", "src/a"):
        box.write(name, "")
    pieces = re.findall(r"""(?:"(?:\\.|[^"])*"|'[^']*'|\\.|\S)+""", PIECES)
    rng = random.Random(3)
    words = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(1500)]
    # A word that starts with `/` would list the machine's own root, and `$va` is an unknown.
    words = [word for word in words if not re.search(r"^[^a.s]*/|\$[veg][\w{]", word)]
    text = SETUP + "".join(f"printf '<%s>' - {word}; echo\n" for word in words)
    done = subprocess.run(["bash", "-c", text], capture_output=True, env={"LC_ALL": "C.UTF-8"})
    commands = read(text, str(box.project), {"SHELL": "/bin/bash"}, Disk()).commands
    ours = [
        "".join(f"<{field}>" for field in command.arguments[1:])
        for command in commands
        if command.program == "printf"
    ]
    results = zip(words, ours, done.stdout.decode().splitlines(), strict=True)
    assert [(word, mine, theirs) for word, mine, theirs in results if mine != theirs] == []


def test_a_glob_matches_what_its_regular_expression_does():
    meaning = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "."}
    rng = random.Random(4)
    matched = 0
    for _ in range(5000):
        names = ["a", "b", "*", "**", "a*", "*b", "?", "a**", "[a]", "*a*"]
        pattern = "/".join(rng.choices(names, k=rng.randint(1, 4)))
        path = "/".join(rng.choices(["a", "b", "ab", "ba", "[a]"], k=rng.randint(1, 4)))
        tokens = re.findall(r"(?<![^/])\*\*/|\*\*|.", pattern)
        expression = "".join(meaning.get(token, re.escape(token)) for token in tokens)
        expected = bool(re.fullmatch(expression, path))
        assert PathPattern(pattern).matches(path) == expected, (pattern, path)
        matched += expected
    assert matched > 300


def test_a_pattern_that_would_make_a_backtracking_matcher_hang_is_answered():
    assert not PathPattern("*a" * 200 + "b*").matches("a" * 2000)


def test_an_accented_name_matches_in_either_normal_form():
    assert PathPattern("donn\u00e9es/*").matches("donne\u0301es/a")


def test_a_patterns_options_widen_what_it_matches():
    assert not PathPattern("src", root="/p").matches("/p/src/a.py")
    assert PathPattern("src", root="/p", contents=True).matches("/p/src/a.py")
    assert not PathPattern("src", root="/p", contents=True).matches("/q/src/a.py")
    assert not PathPattern("*.py", root="/p").matches("/p/src/a.py")
    assert PathPattern("*.py", root="/p", by_name=True).matches("/q/src/a.py")
    assert [PathPattern("", root="/p").matches(path) for path in ("/p", "/p/a")] == [True, False]


def test_patterns_overlap_exactly_when_some_path_matches_both():
    rng = random.Random(5)
    paths = [
        "/".join(("/p", *names))
        for depth in range(7)
        for names in itertools.product(("a", "b"), repeat=depth)
    ]

    def pattern():
        glob = "/".join(rng.choices(["a", "b", "*", "**", "?"], k=rng.randint(0, 2)))
        root = rng.choice(["/p", "/p/a", "/p/b", "/p/a/b"])
        return PathPattern(glob, root=root, contents=rng.random() < 0.5)

    for one, other in ((pattern(), pattern()) for _ in range(400)):
        shared = any(one.matches(path) and other.matches(path) for path in paths)
        assert one.overlaps(other) == shared, (vars(one), vars(other))
