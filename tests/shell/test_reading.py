import pytest

from agentstate.shell.reading import only_reads
from tests.guards import test_shell, test_writers

READS = r"""
git rev-parse HEAD
cat a | jq .
rg x | head
sed -n 1,5p f
sed -n '/^def a/,/^def b/p' f | sed -E 's/a\/b/w/g; s|x|e|'
find . -name x
find . -name '*.py' -exec grep -l "a > b" {} \; 2>/dev/null | xargs wc -l
git branch --show-current
git branch -a --contains abc
git -C sub --no-pager log --format='%h (%s)' -5 2>&1
git stash list; git remote -v && git config --get user.name
cd "$(git rev-parse --show-toplevel)" && ls >/dev/null
for f in *.py; do echo "$f" >&2; wc -l < "$f"; done
LC_ALL=C sort -u f | uniq -c # > out
awk 'NR>1 {print $1}' f
gh pr view 3 --json title
cat <<'EOF'⏎$(rm x) > y⏎EOF
diff <(ls a) <(ls b)
"""
MAY_WRITE = r"""
sort -o f g
sort -uo f g
sort --out=f g
sort "-o" f g
sort $flags g
uniq a b
tree -o out
find . -delete
find . -exec rm {} +
find . -exec sed -i s/a/b/ {} +
find . -fprint out
ls | xargs rm
ls | xargs sort
git branch -D x
git branch x
git branch --list -D x
git tag v1
git config user.name x
git symbolic-ref HEAD refs/heads/x
git stash
git stash -m list
git remote -v add a b
git reflog expire --all
git fetch
git push
git diff --output=f
git -c core.pager=./x log
git st
GIT_EXTERNAL_DIFF=./x git diff
sed -i s/a/b/ f
sed -ni p f
sed -n 'w out' f
sed 's/a/b/w out' f
sed 's/a/b/e' f
sed 's/[/]/p/w p' f
sed -f script f
awk '{print > "out"}' f
awk 'BEGIN {system("x")}'
rg --pre ./x y
cat a > b
cat a>>b
cat a &> b
cat a >& b
cat a >| b
cat a 2> b
cat a >2
cat a >=1
cat <> b
> b
cat a > "$out"
ls & rm x
ls⏎rm x
ls # it's⏎rm x # it's
echo "$(rm x)"
echo `rm x`
echo ${a:-$(rm x)}
cat <<EOF⏎$(rm x)⏎EOF
cat <(rm x)
ls | tee out
ls 'unclosed
ls() { rm x; }; ls
./cat a
$program a
gh pr checkout 3
gh api -X DELETE x
make
"""


@pytest.mark.parametrize(("commands", "expected"), [(READS, True), (MAY_WRITE, False)])
def test_only_what_certainly_changes_nothing_only_reads(commands, expected):
    lines = [line.replace("⏎", "\n") for line in commands.strip().splitlines()]
    assert [line for line in lines if only_reads(line) != expected] == []


def test_nothing_in_which_the_reader_finds_a_write_only_reads():
    tables = (test_shell.STRUCTURE, test_shell.SUBSTITUTIONS, test_shell.WORDS, test_shell.WRAPPED)
    lines = "".join((*tables, test_writers.WRITES)).split("\n")
    assert [line for line in lines if line and only_reads(line.replace("⏎", "\n"))] == []


def test_powershell_is_read_by_its_own_rules():
    assert only_reads(r"Get-Content src\a.py | Select-Object -First 5", "powershell")
    for text in (r"Get-Item a\; Remove-Item b", "Get-Item a > b", "Get-Item (Remove-Item b)"):
        assert not only_reads(text, "powershell")


def test_text_past_a_limit_may_write():
    assert not only_reads("echo " + "$(echo " * 200 + ")" * 200)
    assert not only_reads("echo " + "x" * 100_000)
