import random

import pytest

from agentstate.base.masking import mask
from agentstate.base.text import one_line
from agentstate.shell.outline import outline, outline_summary

WAYS_TO_PASS_A_SECRET = [
    "docker login -u me -p {} registry.example",
    "redis-cli -a {} ping",
    "gh secret set DEPLOY --body {}",
    "aws configure set aws_secret_access_key {}",
    "echo {} | docker login --password-stdin",
    "printf %s {} > .env",
    "htpasswd -b users me {}",
    "vault login {}",
    "kubectl --token {} get pods",
    "kubectl -n --token {} get pods",
    "kubectl create secret generic db --from-literal=pw={}",
    "az login -u me -p {}",
    "npm config set //registry.example/:_auth {}",
    "git -c http.extraHeader={} fetch",
    "git clone https://{}@example.com/a.git",
    "PGPW={} psql",
    "export A={}; make deploy KEY={}",
    "sudo -u me env X={} ./deploy.sh {}",
    "python tools/login.py {}",
    "python -c 'login(\"a\"); {}'",
    "sh -c 'true; {}'",
    "ssh host tool {}",
    "cat > .env <<EOF\nA=1; {}\n{}\nEOF",
    "login <<< {}",
    "login \\\n {}",
    "login # it is; {}",
    "for key in {} other; do use $key; done",
    "keys=(one {}); use $(echo {}) `echo {}`",
    "login -p ab;{}",
    "login -p ab&{}",
    "login 'never closed; {}",
    "$env:KEY = '{}'; Connect-Thing -Key {}",
]


@pytest.mark.parametrize("form", WAYS_TO_PASS_A_SECRET)
def test_a_secret_never_passes_however_it_was_stored(form):
    for secret in ("swordfish", "Xk9-f2Lq_77", "'sword fish; swordfish'"):
        if "'" in secret and "'" in form:
            continue
        command = form.replace("{}", secret)
        stored = one_line(mask(command), 1000)
        for text in (command, stored, stored[:-1]):
            assert "sword" not in outline(text)
            assert "Xk9" not in outline(text)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", ""),
        ("make test", "make test"),
        ("git -C docs push origin main", "git push …"),
        ("aws configure set key value", "aws configure set …"),
        ("echo hi | docker login -p x", "echo … | docker login …"),
        ("cd web && npm run e2e -- --headed", "cd …; npm run e2e …"),
        ("CI=1 timeout 60 uv run pytest -x", "timeout … uv run pytest …"),
        ("sudo htpasswd -b users me test", "sudo …"),
        ("agentstate lock -- make test", "agentstate lock … make test"),
        ("python3 manage.py migrate app", "python3 manage.py migrate …"),
        (".venv/bin/python -m pytest", "python -m pytest"),
        ("./scripts/deploy.sh prod", "deploy.sh …"),
        ("(cd a && own-tool go)", "cd …; own-tool …"),
        ("cat <<EOF\nbody\nEOF", "cat …"),
        ("a; b; c; d; e; f; g", "a; b; c; d; e; f …"),
        ("(" * 5000, "…"),
    ],
    ids=lambda text: text[:30],
)
def test_programs_and_subcommands_are_kept(command, expected):
    assert outline(command) == expected
    assert outline(expected) == expected


def test_only_a_command_or_a_path_is_told_of_a_call():
    assert outline_summary("Bash: redis-cli -a x") == "Bash: redis-cli …"
    assert outline_summary("Edit: src/a.py") == "Edit: src/a.py"
    assert outline_summary("WebFetch: https://example.com/?k=x") == "WebFetch: …"
    assert outline_summary("mcp__db__query") == "mcp__db__query"
    assert outline_summary("Is the key x: or y?") == "…"


def test_any_text_has_an_outline_of_plain_characters():
    chance = random.Random(1)
    pieces = [*"\"'`$(){}[]<>|&;\\#\n\x01\x1b\udc80é= ", " git ", " sudo ", " if ", " -m ", "a"]
    for _ in range(500):
        shown = outline("".join(chance.choices(pieces, k=chance.randrange(25))))
        assert all(char.isalnum() or char in " …;|-_.:+" for char in shown)
