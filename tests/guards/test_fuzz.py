"""Seeded random input, and input of hostile size. Generated commands are judged, never run."""

import json
import random
import sys

import pytest

from agentstate.guards import markers
from agentstate.paths.disk import Disk
from agentstate.shell import script as limits
from agentstate.shell.reader import read
from agentstate.shell.script import PARSE_ERROR
from agentstate.shell.wrappers import WRAPPERS
from agentstate.shell.writers import WRITERS

NOISE = [
    *"'\"`\\$(){}[]<>|&;#*?~=!\n\t\0\x01\x02\x03\r\ud800é😀",
    *("$(", "${", "$((", "))", "<<", "<<<", "<<E\n", "\nE\n", "<(", "&&", "||", ";;", "$'", "2>&1"),
    *("if", "then", "fi", "for f in", "do", "done", "case x in", "esac", "f()", "[[", "]]", "time"),
    *("$f", '"$@"', "${f%.*}", "${f[0]}", "${f/a/}", "f=", "f=(", "{a,b}", "{1..3}", "$(ls)", "$1"),
    *("vault", "vault/a.txt", "..", ".", "''", "-", "--", "-r", "-i", "-c", "-o", "-t", "-C", "-f"),
    *(
        "find",
        "-exec",
        "-delete",
        "-name",
        "{}",
        "cd",
        "read",
        "shift",
        "set",
        "git push",
        "mktemp",
    ),
    *("git checkout", "agentstate", "echo", "printf", "-x", "-p1", "-m", "²", "x" * 300),
]
PROGRAMS = sorted({*WRITERS, *WRAPPERS})
ARGUMENTS = ["a", "-x", "'q r'", '"s $t"', "a=b", "==", "{}", "[", "]", "!", "in", "do", "\\;", "1",
    "${v:-w}", "$((1<<2))", "a#b", "*.py", "{a,b}", "}", "--", "=~", "+=", "-", "2", "é", "a[1]",
    "{", "esac", "-eq", "++", "a=", "0x1f", "export", "$", "./a"]  # fmt: skip
REDIRECTS = ["", "", "", " > /dev/null", " 2>&1", " <a", " <<< a", " &>/dev/null", " 2>&- b"]
FORMS = ["{} && {}", "{} || {}", "{} | {}", "{} | {} | {}", "{}; {}", "{}\n{}", "{} & {}",
    "{} |\n{}", "{} &&\n{}", "( {} )", "{{ {}; }}", "{{\n{}\n}} 2>&1", "if {}; then {}; fi",
    "if {}\nthen {}\nelif {}; then {}; else {}; fi", "while {}; do {}; done", ': "$( {} )"',
    "for v in a; do {}; done", "for v do {}; done", "case a in a|b) {};; (*) {};; esac",
    "case $v in\n  -h | --help) {} ;;\n  '') ;;\n  [a-z]*=*) {}\nesac", "v=$( {} )", ": <( {} )",
    ": <<E && {}\nit's\nE\n{}", "{} # it's\n{}", "[ -f a ] && {}", "[[ a < b || ( c ) ]] && {}",
    "((v++)) || {}", "export v=1 w; {}", "v=1 w=2\n{}", "unset v\n{}", "{}\n\n{}"]  # fmt: skip


def valid_script(rng, names, depth):
    if depth == 0 or rng.random() < 0.2:
        names.append(f"p{len(names)}")
        words = [rng.choice(["", "", "V=1"]), names[-1], *rng.sample(ARGUMENTS, rng.randrange(3))]
        return " ".join(words) + rng.choice(REDIRECTS)
    form = rng.choice(FORMS)
    inner = depth - 1 if not form.startswith(": <<E") else 0
    return form.format(*(valid_script(rng, names, inner) for _ in range(form.count("{}"))))


def noisy_command(rng):
    words = [
        rng.choice(PROGRAMS if rng.random() < 0.2 else NOISE) for _ in range(rng.randrange(14))
    ]
    return rng.choice(PROGRAMS) + " " + "".join(word + rng.choice(["", " ", " "]) for word in words)


def test_every_command_of_a_valid_script_is_found_once(box):
    rng = random.Random(1)
    for _ in range(1000):
        names = []
        text = valid_script(rng, names, 3)
        script = read(text, str(box.project), {}, Disk())
        found = [command.program for command in script.commands if command.program[:1] == "p"]
        assert (sorted(found), PARSE_ERROR in script.features) == (sorted(names), False), text


@pytest.mark.parametrize("mode", ["standard", "paranoid"])
def test_no_command_crashes_a_guard(vault, mode):
    rng = random.Random(mode)
    vault.on_branch("main").env["AGENTSTATE_SECURITY_MODE"] = mode
    verdicts = {vault.bash(noisy_command(rng)).verdict for _ in range(1500)}
    assert verdicts >= {"allow", "deny"}


def test_no_marker_crashes_the_guard_and_one_that_is_not_understood_denies(guards):
    rng = random.Random(2)
    good = {"blocked": ["*.lock", {"pattern": "a/**", "guide": "g"}], "agents": ["Explore"]}
    pieces = [*'{}[],:"\\/*#\n\0', "null", "1e999", "//", "/*", "\\ud800", '"allowed"', "9" * 5000]
    broken = 0
    for _ in range(600):
        text = json.dumps(good)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(4) :]
        data = text.encode(rng.choice(["utf-8", "utf-8", "utf-16"]))
        path = guards.box.write(".block", data if rng.random() < 0.9 else rng.randbytes(40))
        judged = guards.write("free.py", agent_type="Explore")
        judged.reason.encode()
        if markers.read(str(path)).mode == markers.BROKEN:
            broken += 1
            assert judged.rules == {"BLOCK-CONFIG"}
    assert 100 < broken < 600


def calls_made(action):
    """Work, counted in calls of Python and C functions."""
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("delimiter", ["EOF", "'EOF'"])
def test_a_megabyte_of_heredoc_takes_linear_work_and_never_reaches_the_parser(vault, delimiter):
    line = 'rm vault/a.txt; echo "$x" and then a good deal more text on the line $(date)\n'

    def command(size, target):
        return f"cat > {target} <<{delimiter}\n{line * (size // len(line))}EOF"

    assert vault.bash(command(1 << 20, "vault/new")).rules == {"BLOCK"}
    assert vault.bash(command(1 << 20, "notes.txt")).verdict == "allow"
    small = calls_made(lambda: vault.bash(command(1 << 15, "notes.txt")))
    assert calls_made(lambda: vault.bash(command(1 << 18, "notes.txt"))) < 8.5 * small


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("x" * (limits.MAX_COMMAND_CHARS + 1), "8,388,608 characters"),
        ("a " * limits.MAX_SYNTAX_CHARS, "outside quotes"),
        ("a|" * 5000, "2,000 pipes"),
        ("$(" * 5000, "48 levels"),
        ("{ " * 99 + "a" + "; }" * 99, "48 levels"),
        ("sudo " * 99 + "a", "48 levels"),
        ("echo " + "{a,b}" * 40, "50,000"),
        ("x=aaaa;" + "x=$x$x;" * 60, "50,000"),
        ("for a in {1..30}; do " * 8 + "a;" + "done;" * 8, "50,000"),
        ("touch " + "a/" * 3000, "4,096 characters"),
        ("cd a;" * 3000, "50,000"),
        ("cd " + "a/" * 200, "128 directories deep"),
        ("cd " + "a/" * 110 + ";cd ../b; touch c" * 1000, "50,000"),
        (("cd " + "a" * 200 + ";") * 30, "4,096 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_a_command_past_a_limit_asks_and_names_the_limit(guards, command, named):
    judged = guards.bash(command)
    assert (judged.verdict, judged.rules) == ("ask", {"GUARD-LIMIT"})
    assert named in judged.reason


def test_what_was_read_before_a_limit_still_denies(vault):
    assert vault.bash("rm vault/a.txt; echo " + "{a,b}" * 40).verdict == "deny"


def test_a_find_that_writes_nothing_walks_nothing(vault):
    assert vault.bash("find . -exec sed -n 1p {} + | xargs wc").case.disk.entries_read == 0
