"""Following shell syntax. These commands are only ever judged, never run."""

import random
import subprocess
import sys

import pytest

from agentstate.base import startup
from agentstate.paths.disk import Disk
from agentstate.shell import program_names
from agentstate.shell.reader import read
from agentstate.shell.script import without_parsing
from agentstate.shell.state import BUILTINS
from agentstate.shell.wrappers import WRAPPERS
from agentstate.shell.writers import WRITERS

STRUCTURE = r"""
true && false || rm vault/a.txt
sleep 1 & rm vault/a.txt
ls |& tee vault/log
if [ -f x ]; then :; elif [[ $a =~ ^(b|c)$ ]]; then :; else rm vault/a.txt; fi
while true; do rm vault/a.txt; done
until false; do rm vault/a.txt; done
for ((i = 0; i < 3; i++)); do rm vault/a.txt; done
select f in vault/a.txt; do rm $f; done
case $x in a|b) rm vault/a.txt;; *) ;; esac
case $(rm vault/a.txt) in a) ;; esac
echo "$(case x in x) rm vault/a.txt;; esac)"
{ ls; } > vault/log
for f in a; do :; done > vault/log
! rm vault/a.txt
time { rm vault/a.txt; }
time for f in vault/*; do rm -r $f; done
((cd vault); rm vault/a.txt)
clean() { rm "$1"; }; clean vault/a.txt
function clean { shift; rm "$@"; }; clean x y vault/a.txt
cd vault && echo x > a.txt
rm 2>/dev/null vault/a.txt
> vault/a.txt
exec 3<> vault/a.txt
ls >& vault/log
ls &>> vault/log
echo a⏎\rm vault/a.txt
r\⏎m \⏎ vault/a.txt
ls # comment⏎rm vault/a.txt
echo a#b; rm vault/a.txt
echo $((1 << 2)); rm vault/a.txt
echo == ; rm vault/a.txt
"""
SUBSTITUTIONS = r"""
echo $(rm vault/a.txt)
echo "a `rm vault/a.txt` b"
echo `echo \`rm vault/a.txt\``
x=$(rm vault/a.txt)
echo ${x:-$(rm vault/a.txt)}
echo $(( $(rm vault/a.txt) + 1 ))
[[ -n $(rm vault/a.txt) ]]
diff <(rm vault/a.txt) notes.txt
ls > >(tee vault/log)
cat <<EOF⏎  $(rm vault/a.txt)⏎EOF
cat <<EOF⏎it's `rm vault/a.txt`⏎EOF
cat <<EOF; rm vault/a.txt⏎x⏎EOF
cat <<A <<B⏎a⏎A⏎b⏎B⏎rm vault/a.txt
cat <<-EOF⏎	x⏎	EOF⏎rm vault/a.txt
x=$(cat <<EOF⏎a⏎EOF); rm vault/a.txt
bash <<'EOF'⏎cd vault⏎rm a.txt⏎EOF
cat <<'EOF' | sudo sh⏎rm vault/a.txt⏎EOF
bash <<< 'rm vault/a.txt'
echo 'rm vault/a.txt' | bash
source <(echo rm vault/a.txt)
cat > s.sh <<'EOF'⏎rm "$1"⏎EOF⏎bash s.sh vault/a.txt
echo 'rm vault/a.txt' > s.sh && chmod +x s.sh && ./s.sh
"""
WORDS = r"""
rm "va"'ult'/a\.txt
rm $'vault/\x61.txt'
rm va*/a.tx?
rm [u-w]ault/a.txt
rm {src,vault}/{a,b}.txt
touch vault/{1..3}
rm ~/project/vault/a.txt
rm "$HOME/project/vault/a.txt"
dd of=~/project/vault/a.txt
a=va b=ult; rm ${a}$b/a.txt
a=va; a+=ult; rm -r $a
export D=vault; sh -c 'rm $D/a.txt'
D=vault sh -c 'rm $D/a.txt'
files="notes.txt vault/a.txt"; rm $files
files=(notes.txt vault/a.txt); rm "${files[@]}"
files=(notes.txt vault/a.txt); rm ${files[1]}
rm ${D:-vault}/a.txt
f=vault/a.txt.bak; rm "${f%.bak}"
f=src/a.txt; rm "${f/src/vault}"
f=x/y/vault; rm -r "${f##*/}"
set -- vault/a.txt; rm $1
R=rm; $R vault/a.txt
rm "$(pwd)/vault/a.txt"
rm "$(dirname vault/sub)/a.txt"
cd src; rm "$(git rev-parse --show-toplevel)/vault/a.txt"
$(which rm) vault/a.txt
cd src; cd -; rm vault/a.txt
pushd src; popd; rm vault/a.txt
pushd vault; rm a.txt
(cd src); rm vault/a.txt
cd src | cat; rm vault/a.txt
cd; rm project/vault/a.txt
for d in src vault; do (cd $d; touch x); done
for n in {1..40} vault/a.txt; do rm $n; done
cp "$unknown" vault/
"""
WRAPPED = r"""
nohup setsid unbuffer chronic busybox rm vault/a.txt
coproc noglob fakeroot rm vault/a.txt
poetry run pipenv run pdm run hatch run rye run bundle exec rm vault/a.txt
pnpm exec pnpm dlx yarn exec yarn dlx bunx rm vault/a.txt
uv run --with x uv tool run uvx pipx run black vault
uv --directory vault run touch x
npx -y npm exec -- prettier -w vault
conda run -n e mamba run micromamba run rm vault/a.txt
strace -e file ltrace rm vault/a.txt
command builtin cd vault; rm a.txt
eval 'cd vault'; rm a.txt
exec rm vault/a.txt
env -i -u A B=1 rm vault/a.txt
env -S 'rm vault/a.txt'
sudo -u me -- doas -u me rm vault/a.txt
sudo -D vault rm a.txt
time -p timeout -k 1 5 nice -n 5 ionice -c 3 stdbuf -oL rm vault/a.txt
taskset 1 chrt 1 caffeinate xvfb-run direnv exec . rm vault/a.txt
flock lock rm vault/a.txt
flock lock -c 'rm vault/a.txt'
watch -n 1 'rm vault/a.txt'
su me -c 'rm vault/a.txt'
runuser -u me -- rm vault/a.txt
trap 'rm vault/a.txt' EXIT
. /dev/stdin <<< 'rm vault/a.txt'
source /dev/stdin <<< 'rm vault/a.txt'
bash -euo pipefail -c 'rm vault/a.txt'
bash -lc "zsh -c 'rm vault/a.txt'"
sh -c 'rm "$1"' sh vault/a.txt
ksh -c 'dash -c "ash -c \"rm vault/a.txt\""'
fish -c 'tcsh -c "csh -c \"rm vault/a.txt\""'
python -m black vault
coverage run -m black vault
pnpm prettier -w vault
yarn --cwd vault prettier -w .
aws-vault exec prod -- doppler run -- op run -- mise exec -- dotenv -- rm vault/a.txt
python3.12 -Im black vault
rtk rtk proxy rtk err rtk test rtk summary rm vault/a.txt
npx -y prettier@3 --write vault/a.txt
uvx black==24.1 vault
go run mvdan.cc/gofumpt@latest -w vault
pnpm run prettier -w vault
yarn run prettier -w vault
npm run prettier -- -w vault
spring foreman run honcho run railway run rm vault/a.txt
bun run prettier -w vault
npm x bun x corepack cross-env A=1 go tool nocorrect rm vault/a.txt
asdf exec pyenv exec rbenv exec nodenv exec jenv exec composer exec rm vault/a.txt
stack exec cabal exec opam exec -- torsocks valgrind systemd-inhibit unshare -n rm vault/a.txt
ls | entr -r rm vault/a.txt
rustup run nightly nvm exec 20 envchain aws gosu me su-exec me rm vault/a.txt
pixi run -e dev devbox run volta run --node 20 fnm exec --using 20 env-cmd -f e rm vault/a.txt
chamber exec app -- dotenvx run -- flox activate -- watchexec -e py -- rm vault/a.txt
mise x node@20 -- infisical run --env dev -- dotenv -e .env rm vault/a.txt
mise exec -c 'rm vault/a.txt'
nix develop .#ci -c nix shell pkgs#a --command rm vault/a.txt
nix-shell -p a --run 'rm vault/a.txt'
sops exec-env s.yaml 'rm vault/a.txt'
systemd-run --user proxychains -q screen -dmS name rm vault/a.txt
tmux new -d -c vault 'rm a.txt'
tmux new-session -d tmux new-window rm vault/a.txt
hyperfine 'concurrently "ls" "rm vault/a.txt"'
arch -x86_64 xcrun --sdk macosx sandbox-exec -f p taskpolicy -b lockf f rm vault/a.txt
launchctl asuser 501 gtimeout 5 genv grm vault/a.txt
script -q /dev/null rm vault/a.txt
script -qc 'rm vault/a.txt' /dev/null
agentstate lock db --wait --timeout 5m -- rm vault/a.txt
python -m agentstate.cli lock db -- uvx agentstate-hooks lock other -- rm vault/a.txt
pwsh -c powershell -command cmd /c del vault/a.txt
node -e 'fs.rmSync("vault")'
deno eval 'Deno.remove("vault")'
tsx -e 'fs.rmSync("vault")' && ts-node -e 1 && bun -e 1
fd -e txt . vault -x rm
fd '^b\.txt$' -X sed -i s/a/b/
fd -tf -d2 a | xargs rm
echo vault/a.txt | xargs -n 1 rm
printf '%s\n' notes.txt vault/a.txt | xargs -I% mv % %.bak
parallel rm ::: notes.txt vault/a.txt
find . -name 'b.*' -print0 | xargs -0 rm
find . -name '*.txt' | while read -r f; do rm "$f"; done
while read f; do rm "$f"; done < <(find vault -type f)
find . -type f -mtime +3 -delete
find . -empty -delete
find . \( -name x -o -iname 'B.TXT' \) -execdir sed -i s/a/b/ {} \;
find . -name a.txt -exec sh -c 'rm "$1"' _ {} \;
find src -exec cp {} vault \;
find src -fprint vault/list
"""
HARMLESS = r"""
echo 'rm vault/a.txt' "> vault/a.txt" \> vault/a.txt
echo '$(rm vault/a.txt)' "\$(rm vault/a.txt)"
grep rm vault/a.txt
cat <<'EOF'⏎$(rm vault/a.txt)⏎EOF
cat <<EOF⏎\$(rm vault/a.txt) > vault/a.txt⏎EOF
python3 - <<'EOF'⏎rm vault/a.txt⏎EOF
cat > s.sh <<'EOF'⏎rm vault/a.txt⏎EOF
[[ a > vault/a.txt ]]
cd vault; (( a > 1 )); ls >&2 2>&- > /dev/null; echo x | tee /dev/stderr
cd vault; ls > >(cat)
cat < vault/a.txt
rm "va*"/a.txt '{vault,src}'/a.txt
(cd vault); rm a.txt
bash -c 'cd vault'; rm a.txt
D=vault true; rm "$D"
clean() { rm vault/a.txt; }
command -v rm vault/a.txt
bash -n <<< 'rm vault/a.txt'
ssh host rm vault/a.txt
find . -name '*.pyc' -delete
find . -empty -name '*.txt' -delete
pnpm rm vault
fd -e py -x rm
fd -E vault txt -x rm
agentstate lock db -- cat vault/a.txt
cd vault; echo x > "$TMPDIR/a.txt"
find . -maxdepth 1 -name '*.txt' -delete
find . -name '*.txt' -not -path './vault/*' -delete
find . -path ./vault -prune -o -name '*.txt' -exec rm {} +
find vault -type f -exec cp {} src \;
find vault -exec grep x {} + | xargs echo
rm "$tmp"
rm -rf "$tmp/build" $(cat list)
cat vault/a.txt > "$out"; rm "$out"
t=$(mktemp); cp vault/a.txt $t; rm $t
cd "$elsewhere" && rm a.txt
mkdir -p new && cd new⏎rm -r vault
git clone url new && cd new && rm -r vault
echo 'unclosed
cat vault/a.txt; if then (
:(){ :|:& };:
"""
UNSURE = r"""
rm "vault/$name"
rm "$root/vault/a.txt"
rm "$root/vault/$name"
rm $(ls vault/*.txt)
ls vault | xargs rm
grep -l a vault/* | sort | xargs sed -i s/a/b/
f=$(ls vault/a.txt); echo x > "$f"
cd vault; rm "a$suffix"
cd "$root"; rm vault/a.txt
cd missing; rm vault/a.txt
if [ -d src ]; then cd src; fi; echo x > vault/a.txt
f=vault/a.txt; [ -n "$X" ] && f=notes.txt; rm $f
$EDITOR vault/a.txt
rm 'vault/a.txt
echo "oops; rm vault/a.txt
"""


@pytest.mark.parametrize(
    "commands",
    [STRUCTURE, SUBSTITUTIONS, WORDS, WRAPPED],
    ids=["structure", "substitutions", "words", "wrappers"],
)
def test_a_write_is_found_however_it_is_reached(vault, commands):
    assert vault.on_branch("x").misjudged("deny", commands) == {}


def test_every_wrapper_has_a_case():
    text = " " + WRAPPED.translate(str.maketrans("\n'\"", "   "))
    untried = [name for name in WRAPPERS if f" {name} " not in text]
    # These write nothing here, or in a directory that cannot be told.
    tried_apart = ("docker", "podman", "kubectl", "ssh", "git subtree", "yarn workspace")
    tried_apart += ("git refs", "heroku", "fly", "sail", "lando", "ddev")
    assert [name for name in untried if not name.startswith(tried_apart)] == []


def test_data_and_commands_that_would_not_run_are_not_judged(vault):
    assert vault.misjudged("allow", HARMLESS) == {}


def test_an_unknown_target_asks_only_if_something_protected_is_named(vault):
    assert vault.misjudged("ask", UNSURE) == {}


def test_a_search_is_judged_by_the_files_that_it_would_list(vault):
    vault.env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    vault.files({"vault/a.txt": "Old name\n", "src/m.py": "old name, other\n"})
    reach_the_vault = """
        grep -ril 'old name' . | xargs sed -i s/old/new/
        grep -rlE 'absent|Old' . | xargs sed -i s/old/new/
        grep -rl '[O]ld' | xargs sed -i s/old/new/
        sed -i s/old/new/ $(rg -l Old)
        rg --files -g '*.txt' | xargs rm
        git grep -l Old | xargs sed -i s/old/new/
        git ls-files '*.txt' | xargs rm
        find . -type f | grep -v src | xargs rm
        git ls-files '*.txt' | grep -v '^t' | xargs rm
        git ls-files '*.txt' | grep -v 'vault.*bak' | xargs rm
        rg -l Old -g '*.{md,txt}' | xargs rm
        grep -rl Old --include '*.[st]xt' . | xargs rm
        rg -l --color never --max-depth 3 --type-not py -j 4 Old | xargs rm
        grep -rl --color --max-count 1 Old | xargs rm
        grep -rL other . | xargs rm
        rg --files-without-match other | xargs rm
        git grep -l Old -- vault '*.md' | xargs rm
        git ls-files src '*.txt' | xargs rm
    """
    stay_outside = """
        grep -rl other . | xargs sed -i s/old/new/
        grep -rl name --include '*.py' . | xargs sed -i s/old/new/
        grep -rl name --exclude-dir vault . | xargs sed -i s/old/new/
        rg -l name -t python | xargs sed -i s/old/new/
        rg -l name -g '!vault' | xargs sed -i s/old/new/
        git grep -l name -- ':!vault' | xargs sed -i s/old/new/
        git ls-files src | xargs rm
        git ls-files src '*.md' | xargs rm
        git grep -l name -- ':(exclude)vault' | xargs rm
        rg -l name -g '*.{md,py}' | xargs rm
        rg -lL other | xargs rm
        grep -rL other src | xargs rm
        find . -type f | grep -v vault | xargs rm
        find . -type f | grep -v '^\\./vault\\|x$' | xargs rm
    """
    assert vault.misjudged("ask", reach_the_vault) == {}
    assert vault.misjudged("allow", stay_outside) == {}


def test_what_parses_is_judged_even_if_the_rest_does_not(vault):
    assert vault.misjudged("deny", "rm vault/a.txt; if then (\nfi ) ⏎rm vault/a.txt") == {}


def test_unknown_targets_do_not_trouble_an_allowed_list(guards):
    guards.files({".block": {"allowed": ["src/**"]}, "src/m.py": "", "README.md": ""})
    commands = """
        rm "$tmp"
        t=$(mktemp -d); cp README.md "$t/README.md"; rm -rf "$t"
        rm "src/$name"
        grep -rl a src | xargs sed -i s/a/b/
    """
    assert guards.misjudged("allow", commands) == {}
    assert guards.bash('touch "log-$(date +%F).txt"').verdict == "ask"


def test_the_quick_loader_leaves_the_public_packages_usable():
    code = (
        "import sys; from agentstate.base.startup import bash_parser, hurry; hurry();"
        "assert bash_parser().parse(b'a | b').root_node.children[0].type == 'pipeline';"
        "assert 'tree_sitter' not in sys.modules;"
        "import re, tree_sitter, tree_sitter_bash;"
        "assert re.compile('a').match('a') and tree_sitter.LogType.PARSE == 0;"
        "assert bash_parser().parse(b'a && b').root_node.children[0].type == 'list'"
    )
    launch = f"import sys; sys.path += {sys.path!r}; {code}"
    subprocess.run([sys.executable, "-I", "-S", "-c", launch], check=True)


def test_the_parser_loads_by_its_public_api_when_the_quick_way_fails(vault, monkeypatch):
    monkeypatch.setattr(startup, "is_hurried", True)
    monkeypatch.setattr(startup, "_bash", [])
    monkeypatch.setattr(startup, "_binding", lambda package: object())
    assert vault.bash("ls && rm vault/a.txt").verdict == "deny"


def test_what_is_read_without_the_parser_is_what_the_parser_would_give():
    rng = random.Random(8)
    programs = [*sorted(program_names.ONLY_READ | program_names.NO_WRAPPERS), *BUILTINS]
    programs += [*WRITERS, *WRAPPERS, "git log", "git push", "A=1", "if", "done", "grm", "python3"]
    programs += ["with-vpn", "mktemp -d", "pytest", "git", "git -C", "find", "local", "wait"] * 9
    words = [
        "-la",
        "a.txt",
        "a=b",
        "--output=x",
        "-o",
        "*",
        ">",
        "x;",
        "HEAD:a",
        "",
        "@",
        "=",
        "do",
    ]
    taken = 0
    for _ in range(3000):
        text = " ".join((rng.choice(programs), *rng.choices(words, k=rng.randint(0, 3))))
        if script := without_parsing(text, "/nowhere"):
            parsed = read(text, "/nowhere", {}, Disk())
            assert vars(script) == {**vars(parsed), "unknowns": script.unknowns}, text
            taken += 1
    assert taken > 300


def test_the_index_of_program_names_matches_the_tables():
    for index, table in ((program_names.WRITING, WRITERS), (program_names.WRAPPING, WRAPPERS)):
        assert index == {program_names.key(tuple(name.split())) for name in table}
