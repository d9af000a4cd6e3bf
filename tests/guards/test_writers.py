"""Which programs write what. These commands are only ever judged, never run."""

from agentstate.shell.writers import WRITERS

DIFF = "--- a/vault/a.txt\n+++ b/vault/a.txt\n@@ -1 +1 @@\n-a\n+b\n"
WRITES = """
rm -- vault/a.txt
rmdir vault/sub
unlink vault/a.txt
trash vault
trash-put vault/sub
npx rimraf vault
shred -n 3 vault/a.txt
mv -t vault notes.txt
mv vault elsewhere
cp -r src vault
cp -a src/. vault
cp --parents src/m.py vault
ln -sf notes.txt vault/a.txt
link notes.txt vault/n
cd vault && ln -s ../notes.txt
install -m 644 notes.txt vault/n
install -d vault/new
rsync -a --delete src/ .
rsync --remove-source-files vault/a.txt src/
rsync host:file vault/
scp -P 22 host:file vault/
rename s/a/b/ vault/a.txt
touch -d yesterday vault/a.txt
mkdir -m 700 vault/new
mkfifo vault/pipe
echo x | tee notes.txt vault/a.txt
echo x | sponge vault/a.txt
truncate -s 0 vault/a.txt
fallocate -l 1M vault/big
dd of=vault/a.txt
chmod -x vault/a.txt
chmod -R 755 .
chown me:me vault/a.txt
chgrp --reference=notes.txt vault/a.txt
chflags hidden vault/a.txt
chattr +i vault/a.txt
setfacl -m u:me:r vault/a.txt
sed -i '' s/a/b/ vault/a.txt
sed -Ei.bak -e s/a/b/ -e s/c/d/ vault/a.txt
gsed --in-place=.bak s/a/b/ vault/a.txt
perl -i.bak -pe s/a/b/ vault/a.txt
perl -0777 -pi -e s/a/b/ vault/a.txt
ruby -pi -e 'x' vault/a.txt
awk -i inplace -v a=1 '{print}' vault/a.txt
gawk --include=inplace -f edit.awk vault/a.txt
yq -i '.a = 1' vault/a.txt
sd a b vault/a.txt
ed -s vault/a.txt
ex -c wq vault/a.txt
vi vault/a.txt
vim -c wq vault/a.txt
nvim vault/a.txt
nano vault/a.txt
emacs vault/a.txt
dos2unix vault/a.txt
unix2dos vault/a.txt
patch -p1 < fix.diff
patch -p1 -i fix.diff
patch -d vault a.txt fix.diff
patch -o vault/out notes.txt fix.diff
patch -p0 <<'EOF'⏎--- vault/a.txt⏎+++ vault/a.txt⏎EOF
sqlite3 vault/db 'select 1; delete from t'
sort -o vault/a.txt notes.txt
shuf -o vault/a.txt notes.txt
iconv -o vault/a.txt notes.txt
pandoc notes.txt --output=vault/a.pdf
base64 -o vault/a.txt
uniq notes.txt vault/a.txt
xxd -r notes.txt vault/a.txt
split -l 1 notes.txt vault/part
cc -o vault/a m.c
gcc m.c -ovault/a
g++ -o vault/a m.c
c++ -o vault/a m.c
clang -o vault/a m.c
clang++ -o vault/a m.c
rustc -o vault/a m.rs
ld -o vault/a m.o
go build -o vault/a
tsc --outDir vault
protoc --go_out=paths=source_relative:vault a.proto
python -m grpc_tools.protoc --python_out=vault a.proto
uv export -o vault/a.txt
uv pip compile requirements.in -o vault/a.txt
pip-compile --output-file vault/a.txt
pip install -t vault rich
pip3 install --target vault rich
uv pip install --target vault rich
pg_dump -f vault/a.sql
/usr/bin/time -o vault/a make
strace -o vault/a make
openssl rand -out vault/a 8
gpg -o vault/a -d notes.txt
ssh-keygen -t ed25519 -f vault/key
curl -sSLo vault/a https://example.invalid/a
curl --output-dir vault -O https://example.invalid/a
wget -P vault https://example.invalid/a
wget -O vault/a https://example.invalid/a
tar xfC x.tar vault
tar czf vault/x.tgz src
gtar -xf x.tar vault/a.txt
bsdtar --remove-files -cf x.tar vault
cd vault && unzip ../x.zip
zip -r vault/x.zip src
zip -m x.zip vault/a.txt
7z x x.7z -ovault
7za a vault/x.7z src
7zz e x.7z -ovault
gzip -k vault/a.txt
gunzip vault/a.gz
pigz vault/a.txt
bzip2 vault/a.txt
bunzip2 vault/a.bz2
xz vault/a.txt
unxz vault/a.xz
zstd vault/a.txt
unzstd x.zst -o vault/a.txt
black vault
isort vault/a.txt
rustfmt vault/a.txt
ruff format vault
ruff check --fix vault/a.txt
eslint --fix vault
stylelint --fix vault
prettier --write vault/a.txt
gofmt -w vault
goimports -w vault
shfmt -w vault
clang-format -i vault/a.txt
autopep8 --in-place vault/a.txt
yapf -i vault/a.txt
terraform fmt vault
terraform -chdir=vault fmt a.txt
tofu fmt vault
sqlfluff fix -d ansi vault
sqlfluff format vault
biome format --write vault
biome check --fix vault
git rm -r vault
git rm '*.txt'
git mv notes.txt vault
git restore --staged --worktree vault/a.txt
git checkout HEAD~1 vault/a.txt
git checkout .
git --work-tree=vault checkout -- a.txt
git clean -fd vault
git stash push -m why vault/a.txt
git stash -- vault/a.txt
git stash -u -m why -- vault
cd src && git restore :/vault
go fmt vault/a.txt
go test -coverprofile=vault/c.out ./...
gofumpt -w vault
golangci-lint run --fix vault/...
cargo fmt -- vault/a.txt
dotnet format vault
ast-grep -p a -r b -U vault
python -m venv vault/v
virtualenv vault/v
uv venv vault/v
cargo new vault/x
mockgen -destination=vault/m.go a
ffmpeg -i a.mp4 vault/a.mp4
convert a.png vault/a.png
magick a.png vault/a.png
docker cp box:/a vault
podman cp box:/a vault/a.txt
gh run download 1 -D vault
gh release download -D vault
git restore ':(glob)vault/**'
git merge-file vault/a.txt a b
git checkout-index -f vault/a.txt
git config -f vault/a.txt a.b c
git bundle create vault/x HEAD
echo x >! vault/a.txt
markdownlint --fix vault/a.txt
markdownlint-cli --fix vault/a.txt
markdownlint-cli2 --fix vault/a.txt
oxlint --fix vault
standard --fix vault
swiftlint --fix vault
rubocop -A vault
standardrb --fix vault
codespell -w vault
typos -w vault
autoflake -i vault/a.txt
docformatter -i vault/a.txt
mdformat vault
pyupgrade vault/a.txt
stylua vault
swiftformat vault
taplo fmt vault/a.txt
deno fmt vault
dprint fmt vault
mix format vault/a.txt
dart format vault
zig fmt vault
yamlfmt vault
nixfmt vault/a.txt
duckdb vault/db -c 'CREATE TABLE t (a INT)'
srm vault/a.txt
ditto src vault
xattr -d com.apple.quarantine vault/a.txt
plutil -replace a -string b vault/a.txt
PlistBuddy -c 'Set :a b' vault/a.txt
git apply fix.diff
cat > new.diff <<'EOF'⏎--- a/vault/a.txt⏎+++ b/vault/a.txt⏎EOF⏎git apply new.diff
git clone https://example.invalid/r.git vault/r
git init vault/r
git worktree add -b x vault/w
git submodule add https://example.invalid/r.git vault/r
git archive -o vault/x.tar HEAD
git format-patch -o vault HEAD~1
git diff --output=vault/x.diff
git log --output=vault/log
git show --output vault/x.diff
"""
LEAVES_ALONE = """
rm notes.txt
rm --help vault/a.txt
cp vault/a.txt .
cp -r vault/sub src
cp -t src vault/a.txt
ln -s vault/a.txt link
install vault/a.txt src/
rsync -a vault/sub/ src/
rsync -an src/ vault/
rsync -a src/ host:vault/
scp vault/a.txt host:
mkdir -p vault/sub
truncate -r vault/a.txt notes.txt
dd if=vault/a.txt of=notes.txt
chmod --reference=vault/a.txt notes.txt
sed -n -f vault/a.txt notes.txt
sed -i -f vault/a.txt notes.txt
perl -Mstrict -ne print vault/a.txt
awk '{print}' vault/a.txt
yq .a vault/a.txt
patch --dry-run -p1 < fix.diff
patch -o out vault/a.txt fix.diff
sqlite3 vault/db 'SELECT * FROM t'
sqlite3 -readonly vault/db < script.sql
sort vault/a.txt -o notes.txt
uniq vault/a.txt
tar tf vault/x.tar
tar -xf vault/x.tar -C src
tar -cf x.tar -C vault .
unzip -l vault/x.zip
zip -r x.zip vault
gzip -c vault/a.txt > a.gz
cd vault && curl -s https://example.invalid/a
cd vault && wget -qO- https://example.invalid/a
black --check vault
ruff check vault
ruff format .
prettier --check vault
ruff format --stdin-filename vault/a.txt -
terraform fmt -check vault
biome check vault
pip install vault
git rm --cached vault/a.txt
git restore --staged vault/a.txt
git checkout -b vault
git checkout main
git stash show vault
git config -f vault/a.txt --get a.b
docker cp vault/a.txt box:/a
terraform fmt -write=false vault
zip -sf vault/x.zip
sqlite3 'file:vault/db?mode=ro' < script.sql
cd vault; rustfmt -V; black --version
plutil -p vault/a.txt
PlistBuddy -c Print vault/a.txt
markdownlint vault
git apply --check fix.diff
git diff vault/a.txt
git log -- vault
git add vault
git commit -m 'rm vault/a.txt' vault
"""


def test_each_writing_program_is_denied_a_protected_target(vault):
    vault.on_branch("x")
    assert vault.files({"fix.diff": DIFF}).misjudged("deny", WRITES) == {}


def test_every_row_of_the_table_has_a_case():
    words = set(WRITES.replace("/usr/bin/", "").split())
    assert [name for name in WRITERS if name not in words and f"\n{name} " not in WRITES] == []


def test_the_same_programs_may_read_what_is_protected(vault):
    assert vault.files({"fix.diff": DIFF}).misjudged("allow", LEAVES_ALONE) == {}


def test_a_copied_tree_is_judged_by_where_each_file_lands(guards):
    guards.files({".block": {"blocked": ["app/**/*.lock"]}, "new/x/a.lock": "", "docs/a": ""})
    assert guards.misjudged("deny", "cp -r new app\nmv new app\nrsync -a new/ app") == {}
    assert guards.misjudged("allow", "cp -r docs app\nrsync -a --exclude '*.lock' new/ app") == {}


def test_what_tools_leave_behind_may_be_cleaned_up(guards):
    guards.files({".block": {"blocked": ["**/*.lock", "db/**"]}, ".venv/.lock": ""})
    guards.files({"db/__pycache__/a.pyc": "", "db/a.py": ""})
    cleaning = (
        "rm -rf .venv\nfind . -name __pycache__ -exec rm -r {} +\nfind . -name '*.pyc' -delete"
    )
    assert guards.misjudged("allow", cleaning) == {}
    assert guards.bash("rm -r db").verdict == "deny"


def test_an_allowed_list_admits_the_directories_that_lead_to_its_files(guards):
    guards.files({".block": {"allowed": ["src/**/*.py"]}, "src/m.py": "", "README.md": ""})
    admitted = "mkdir -p src/a/b\nmkdir src/d && cp src/m.py src/d\nruff format src\nrm -r src"
    assert guards.misjudged("allow", admitted) == {}
    assert guards.misjudged("deny", "mkdir docs\nmkdir src/d && cp README.md src/d") == {}


def test_options_are_read_as_gnus_and_bsds_manuals_give_them(vault):
    writes = """
        env -P /bin rm vault/a.txt
        sudo -R / rm vault/a.txt
        echo vault/a.txt | xargs -R 1 -S 999 -I % rm %
        cp -S notes.txt vault/a.txt
        cp -SR src vault
        cp -S .bak notes.txt vault/a.txt
        install -S notes.txt vault/a.txt
        cp --target vault notes.txt
        sed -l -i '' s/a/b/ vault/a.txt
        sed --in-pl s/a/b/ vault/a.txt
        chmod -N vault/a.txt
        xattr -d name vault/a.txt notes.txt
        cd src; find -E ../vault -delete
        cd src; find -f ../vault -delete
        tar -cf a.tar -g vault/snapshot src
        zip a.zip notes.txt --out vault/b.zip
        rsync -ab --backup-dir vault src/ copy
        curl --trace vault/log https://example.invalid
        wget -O - --save-cookies vault/jar https://example.invalid
        eslint -o vault/report src
        rm --d vault/a.txt
    """
    assert vault.misjudged("deny", writes) == {}


def test_an_options_value_is_not_taken_for_a_target(guards):
    guards.files({".block": {"allowed": ["src/**"]}, "src/a": "", "src/b": ""})
    commands = """
        sed -i .bak s/a/b/ src/a
        sed -i .bak -e s/a/b/ src/a
        touch -A 01 --time atime src/a
        chmod +a "admin allow write" src/a
        chown --from root me src/a
        install -f uchg -B .old src/a src/b
        cp src/a src/b --sparse never
        rsync -a src/a src/b --max-size 1m
        uniq --skip-fields 1 src/a
        split --lines 5 src/a src/part
        patch -V none src/a fix.diff
        xz --threads 2 src/a
        prettier --write --log-level warn src/a
        eslint --fix --max-warnings 0 src
        git clone --reference other url src/clone
    """
    assert guards.misjudged("allow", commands) == {}


def test_on_macos_a_copied_directory_with_a_slash_lands_as_its_contents(guards, monkeypatch):
    guards.files({".block": {"blocked": ["app/uv.lock"]}, "app/uv.lock": "", "new/uv.lock": ""})
    monkeypatch.setattr("sys.platform", "linux")
    assert guards.bash("cp -R new/ app").verdict == "allow"
    monkeypatch.setattr("sys.platform", "darwin")
    assert guards.bash("cp -R new/ app").verdict == "deny"
