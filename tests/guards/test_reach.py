"""Wrappers, other shells, inline scripts and MCP tools. These commands are only ever judged."""

import random
import re
import shlex

import pytest

from agentstate.paths.disk import Disk
from agentstate.shell.reader import read

INLINE_WRITES = r"""
python3 -c "open('vault/a.txt', 'w').write('x')"
python -c "open('vault/new', mode='ab')"
python3 - <<'EOF'⏎p = "vault/a.txt"⏎s = open(p).read()⏎with open(p, "w") as f:⏎  f.write(s)⏎EOF
python3 <<EOF⏎from pathlib import Path⏎(Path("vault") / "a.txt").write_text("x")⏎EOF
python -c "import pathlib; p = pathlib.Path('vault', 'a.txt'); p.open('r+')"
python -c "import os; os.remove(os.path.join('vault', 'a.txt'))"
python -c "import shutil; shutil.rmtree('vault')"
python -c "import shutil; shutil.copy('notes.txt', 'vault')"
python -c "import os; os.replace('vault/a.txt', 'b')"
python -c "import os; os.chdir('vault'); open('a.txt', 'w')"
python -c "d = 'vault'; open(f'{d}/a.txt', 'w')"
python -c "import sys; open(sys.argv[1], 'w')" vault/a.txt
python - <<'EOF'⏎for name in ["notes.txt", "vault/a.txt"]:⏎    open(name, "w")⏎EOF
python - <<'EOF'⏎# don't⏎t = '''it's⏎long'''⏎json.dump({}, open("vault/a.txt", "w"))⏎EOF
python -c "import subprocess; subprocess.run(['rm', 'a.txt'], cwd='vault')"
python -c "import os; os.system('rm vault/a.txt')"
f=vault/a.txt; uv run python -c "open('$f', 'w')"
cat > e.py <<'EOF'⏎open("vault/a.txt", "w")⏎EOF⏎python3 e.py
python -c "from os import remove; p: str = 'vault/a.txt'; remove(p)"
python -c "from pathlib import Path; (Path.cwd() / 'vault/a.txt').touch()"
python -c "import os; open(os.path.expanduser('~/project/vault/a.txt'), 'w')"
python -c "import fileinput; list(fileinput.input('vault/a.txt', inplace=True))"
python - <<'EOF'⏎def put(text, p):⏎    Path(p).write_text(text)⏎put('x', 'vault/a.txt')⏎EOF
python - <<'EOF'⏎p = 'vault/a.txt'⏎(open(p, 'w')).write('x')⏎EOF
node -e "function put(p) { require('node:fs').rm(p) }; put('vault/a.txt')"
node -e "require('fs').writeFileSync('vault/a.txt', 'x')"
node -e 'const p = path.join("vault", "a.txt"); s.replace(/"/g, ""); fs.promises.writeFile(p, s)'
node <<'EOF'⏎const d = 'vault' // it's here⏎fs.rmSync(`${d}/sub`, {recursive: true})⏎EOF
node -e "['a'].forEach(n => { fs.unlinkSync('vault/a.txt') })"
node -e "fs.appendFileSync(process.argv[1], 'x')" vault/a.txt
bun -e "await Bun.write('vault/a.txt', 'x')"
"""
INLINE_READS = r"""
python3 -c "print(open('vault/a.txt').read())"
python3 -c "open('notes.txt', 'w').write(open('vault/a.txt', 'rb').read())"
python -c "print(\"open('vault/a.txt', 'w')\")"
python - <<'EOF'⏎# open('vault/a.txt', 'w')⏎EOF
python -c "p = 'vault/a.txt'; p = other(); open(p, 'w')"
python -c "p = 'vault/a.txt'; print(p.replace('a', 'b')); names.remove(p)"
python -c "import shutil; shutil.copy('vault/a.txt', 'src')"
python -c "open(root + '/vault/a.txt', 'w')"
python -c "open('vault/a.txt', encoding='ascii')"
cd vault; python -c "df.rename('a', 'b'); browser.open('a', 'w'); names.remove('a')"
python - <<'EOF'⏎def put(a, b):⏎    open(b, 'w').write(open(a).read())⏎put('vault/a.txt', 'c')⏎EOF
cd vault; python -c "def put(p): open(p, 'w')"
cd vault; python -c "import sys; sys.stdout.write('x')"
node -e "fs.writeFileSync('notes.txt', fs.readFileSync('vault/a.txt'))"
node -e "// fs.unlinkSync('vault/a.txt')"
"""
POWERSHELL_WRITES = r"""
Remove-Item vault\a.txt
remove-item -Recurse -Force .\vault
Remove-Item -Path notes.txt, vault/a.txt -ErrorAction SilentlyContinue
del "vault\*.txt"
rm -r -fo vault
Set-Content -Value x -Path vault/a.txt
Set-Content -Encoding utf8 vault/a.txt 'it''s'
Add-Content -LiteralPath:'vault/a.txt' x
"x" | Out-File -FilePath vault/a.txt -Append
'x' > vault\a.txt
Get-Date *>> vault/log
@'⏎it's "text"⏎'@ | Set-Content vault/a.txt
New-Item -ItemType File -Path vault -Name b.txt
mkdir vault\new
Copy-Item notes.txt -Destination vault
Copy-Item -Destination vault -Path notes.txt
Move-Item vault/a.txt src
Rename-Item vault/a.txt -NewName b.txt
Set-Location vault; Clear-Content a.txt
$f = "vault\a.txt"; Remove-Item $F
$d = 'vault'; Remove-Item "$d\a.txt"
Remove-Item (Join-Path vault a.txt)
Remove-Item $env:HOME\project\vault\a.txt
Remove-Item ~\project\vault\a.txt
if (Test-Path vault) { Remove-Item vault/a.txt } else { echo no }
try { ri vault/a.txt } catch {}
foreach ($f in 'notes.txt', 'vault/a.txt') { Remove-Item $f }
Get-ChildItem -Recurse -Filter b.txt | Remove-Item
gci vault -File | ForEach-Object { Remove-Item $_.FullName }
(Get-Content vault/a.txt) -replace 'a', 'b' | Set-Content vault/a.txt
[System.IO.File]::WriteAllText("vault/a.txt", "x")
Remove-Item `⏎  vault/a.txt # gone
Invoke-WebRequest https://example.invalid -OutFile vault/a.txt
Expand-Archive x.zip -DestinationPath vault
Invoke-Expression 'Remove-Item vault/a.txt'
git.exe checkout -- vault\a.txt
cmd /c del vault\a.txt
"""
POWERSHELL_READS = r"""
Get-Content vault/a.txt | Set-Content notes.txt
Copy-Item vault/a.txt src
Set-Content notes.txt vault/a.txt
Remove-Item vault/a.txt -WhatIf
Write-Host "Remove-Item vault/a.txt"
'Remove-Item vault/a.txt'
# Remove-Item vault/a.txt
<# Remove-Item vault/a.txt #> Get-Date
cd vault; Get-ChildItem 2>$null; git status 2>&1 > $null
Get-ChildItem -Recurse -Filter *.pyc | Remove-Item
Get-ChildItem . | Where-Object { $_.Length -gt 0 } | Select-Object -First 3
$h = @{ path = 'vault/a.txt' }; $h.path
"""
ONLY_FLAGS_AND_QUERIES = r"""
go build -tags=integration -mod=mod ./...
go build -ldflags "-X example.com/app/info.Commit=abc" -o /dev/null .
go test -count=1 -cover -timeout 5s ./...
gcc -fsyntax-only -Wno-error -fopenmp a.c
clang-format -assume-filename=a.c a.c
rustc -Copt-level=3 --version
iconv -fiso-8859-1 -tutf8 a.txt
pandoc -fmarkdown -tdocx a.txt
pip install -rrequirements.txt
gofmt -l -d .
openssl x509 -noout -outform PEM
/usr/bin/time -v grep -o foo a.txt
strace -eopen ls -o a.txt
d=$(mktemp -d); cd "$d"; git init; echo x > f
sqlite3 -header -column db "WITH t AS (SELECT 1) SELECT replace(a, 'x', 'y') FROM t"
sqlite3 db <<EOF⏎-- rows; all of them⏎/* delete */ SELECT count(*) FROM t;⏎EOF
sqlite3 db "SELECT 'a; DROP TABLE t'; PRAGMA table_info(t); PRAGMA busy_timeout = 5"
sqlite3 db '.timer on' 'BEGIN; VALUES (1); COMMIT' .databases
"""
STILL_WRITES = r"""
go build -tags=integration -o app .
go build -o=app
gcc -Wno-error -oapp a.c
sqlite3 db "WITH t AS (SELECT 1) DELETE FROM u"
sqlite3 db <<EOF⏎-- tidy⏎DELETE FROM t;⏎EOF
sqlite3 db "SELECT '--'; UPDATE t SET a = 1"
sqlite3 db 'PRAGMA user_version = 3'
sqlite3 db '.import a.csv t'
sqlite3 -readonly /elsewhere/db '.backup copy.db'
sqlite3 db < unknown.sql
"""


def commands(text, **options):
    return {each.words: each for each in read(text, "/p", {}, Disk(), **options).commands}


def test_literal_paths_that_inline_python_or_node_writes_are_judged(vault):
    assert vault.misjudged("deny", INLINE_WRITES) == {}
    assert vault.misjudged("allow", INLINE_READS) == {}


def test_powershell_is_judged_by_the_files_that_it_writes(vault):
    assert vault.misjudged("deny", POWERSHELL_WRITES, tool="PowerShell") == {}
    assert vault.misjudged("allow", POWERSHELL_READS, tool="PowerShell") == {}
    assert vault.bash("pwsh -NoProfile -Command 'Remove-Item vault/a.txt'").verdict == "deny"


def test_tiers_bind_powershell(guards):
    forced = r"""
        git push --force origin main
        $out = & "C:\Program Files\Git\cmd\git.exe" push -f origin main 2>&1
        git add . ; if ($?) { Git push -f origin main }
        git fetch && git push -f origin main
        Start-Process git -ArgumentList 'push', '-f', 'origin', 'main' -Wait
        Write-Host "Result: $(git push -f origin main)"
    """
    assert guards.on_branch("x").misjudged("deny", forced, tool="PowerShell") == {}


def test_long_flags_and_queries_are_not_taken_for_writes(guards):
    guards.files({".block": "", "a.c": "", "a.txt": ""})
    assert guards.misjudged("allow", ONLY_FLAGS_AND_QUERIES) == {}
    assert guards.misjudged("deny", STILL_WRITES) == {}


@pytest.mark.parametrize(
    ("shell", "command", "verdict"),
    [
        ("/bin/zsh", "rm **/*.sql", "deny"),
        ("/bin/zsh", "rm -f db/**/*.sql(.N)", "deny"),
        ("/bin/zsh", "rm **/*.log */*.sql", "allow"),
        ("/bin/zsh", "bash -c 'rm **/*.sql'", "allow"),
        ("", "rm **/*.sql", "deny"),
        ("/bin/bash", "rm **/*.sql", "allow"),
        ("/bin/bash", "shopt -s globstar; rm **/*.sql", "deny"),
        ("/bin/bash", "zsh -c 'rm **/*.sql'", "deny"),
    ],
)
def test_a_double_star_reaches_as_deep_as_the_shell_takes_it(guards, shell, command, verdict):
    guards.files({"db/old/v1/.block": "", "db/old/v1/a.sql": "", "db/b.sql": "", "a.log": ""})
    guards.env["SHELL"] = shell
    assert guards.bash(command).verdict == verdict


@pytest.mark.parametrize(
    ("tool", "fields", "verdict"),
    [
        ("filesystem__write_file", {"path": "vault/a.txt", "content": "x"}, "deny"),
        ("filesystem__edit_file", {"path": "vault/a.txt", "edits": []}, "deny"),
        ("filesystem__edit_file", {"path": "vault/a.txt", "dryRun": True}, "allow"),
        ("filesystem__move_file", {"source": "vault", "destination": "old"}, "deny"),
        ("filesystem__move_file", {"source": "notes.txt", "destination": "vault/n"}, "deny"),
        ("filesystem__create_directory", {"path": "vault/new"}, "deny"),
        ("filesystem__create_directory", {"path": "."}, "allow"),
        ("filesystem__read_text_file", {"path": "vault/a.txt"}, "allow"),
        ("fs__copyFile", {"source": "vault/a.txt", "destination": "copy"}, "allow"),
        ("fs__deleteFiles", {"paths": ["notes.txt", "vault/a.txt"]}, "deny"),
        ("serena__replace_symbol_body", {"relative_path": "vault/a.txt"}, "deny"),
        (
            "github__create_or_update_file",
            {"branch": "x", "repo": "r", "path": "vault/a.txt"},
            "allow",
        ),
    ],
)
def test_mcp_file_tools_are_judged_by_their_paths(vault, tool, fields, verdict):
    assert vault.tool(f"mcp__{tool}", **fields).verdict == verdict


def test_a_user_may_declare_a_wrapper_and_cannot_hide_a_known_one(box, vault):
    assert vault.bash("with-env -p x prod -v rm vault/a.txt").verdict == "allow"
    records = '[[wrappers]]\ncommand = "with-env"\noptions = ["-p"]\nskip = 1\n'
    box.write(".agentstate.toml", records + '[[wrappers]]\ncommand = "sudo"\nskip = 9\n')
    wrapped = "with-env -p x prod -v rm vault/a.txt\nwith-env a 'rm vault/a.txt'\nsudo rm -r vault"
    assert vault.misjudged("deny", wrapped) == {}


def test_a_command_knows_the_locks_that_it_runs_under():
    found = commands(
        "agentstate lock --timeout 5s a -- python -m agentstate lock b -- sh -c 'x; y'"
    )
    assert [found[name,].locks for name in "xy"] == [("a", "b")] * 2
    assert commands("agentstate lock a --wait -- x --wait; y")["y",].locks == ()


@pytest.mark.parametrize(
    ("text", "background"),
    [
        ("x", False),
        ("x & y", True),
        ("y & x", False),
        ("(y; nohup x) &", True),
        ("x & wait", False),
        ("setsid x & wait", True),
        ("tmux new -d -s name x", True),
    ],
)
def test_a_command_knows_whether_it_outlives_the_call(text, background):
    assert commands(text)["x",].background == background


@pytest.mark.parametrize(
    "wrapper",
    [
        "docker exec -i -u postgres db",
        "docker --context prod container exec db",
        "docker run --rm -v a:/a postgres:16",
        "docker container run postgres",
        "podman exec db",
        "podman run db",
        "docker compose -f dev.yml exec -T db",
        "docker-compose run --rm db",
        "podman compose exec db",
        "kubectl -n prod exec -i pod --",
        "ssh -p 22 host",
    ],
)
def test_a_command_that_runs_elsewhere_is_seen_with_its_input_and_writes_nothing_here(wrapper):
    script = read(f"echo text | {wrapper} tee /p/a", "/p", {}, Disk())
    last = script.commands[-1]
    assert (last.words, last.stdin, last.elsewhere) == (("tee", "/p/a"), "text\n", True)
    assert script.writes == []


def test_only_a_delete_is_marked_as_removing():
    text = "rm a; mv b c; gzip d; echo e | xargs unlink; echo > f; dd of=/dev/sda"
    script = read(text, "/p", {}, Disk())
    assert [write.path for write in script.writes if write.removes] == ["/p/a", "/p/e"]
    assert script.devices == ["/dev/sda"]


@pytest.mark.parametrize(
    ("cases", "form"),
    [
        (POWERSHELL_WRITES + POWERSHELL_READS, "pwsh -c {}"),
        (INLINE_WRITES + INLINE_READS, "python -c {}"),
        (INLINE_WRITES + INLINE_READS, "node -e {}"),
        (ONLY_FLAGS_AND_QUERIES + STILL_WRITES, "sqlite3 db {}"),
    ],
    ids=["powershell", "python", "node", "sql"],
)
def test_mangled_text_in_another_language_is_read_without_an_error(cases, form):
    rng = random.Random(7)
    pieces = re.findall(r"\w+|.", cases.replace("⏎", "\n"), re.DOTALL)
    for _ in range(150):
        starts = rng.choices(range(len(pieces)), k=4)
        text = "".join("".join(pieces[start : start + rng.randint(1, 12)]) for start in starts)
        assert read(form.format(shlex.quote(text)), "/p", {}, Disk()).commands, text


@pytest.mark.parametrize("program", ["pwsh -c", "python -c", "node -e"])
@pytest.mark.parametrize("code", ["(" * 100, "{" * 100, "a;" * 300_000], ids=["(", "{", "long"])
def test_text_of_another_language_that_is_too_intricate_is_cut_short(program, code):
    assert read(f"{program} 'open;{code}'", "/p", {}, Disk()).cut_short
