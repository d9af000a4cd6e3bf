"""How agentstate runs git, and what happens when git is missing, slow or failing."""

import shutil

import pytest

from agentstate.git import checkout, run


def with_git(box, script):
    """The environment in which `git` is this shell script."""
    path = box.write(box.root / "bin/git", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{box.env['PATH']}"}


def logging_git(box):
    log = box.write(box.root / "git.log", "")
    return log, with_git(box, f'echo "$*" >> {log}\nexec {shutil.which("git")} "$@"')


def test_a_call_that_only_reads_starts_no_look_and_an_ordinary_one_waits_for_none(box, repo):
    log, env = logging_git(box)
    ann = repo.agent("ann", env=env)
    log.write_text("")
    for command in ("git status && git diff", "git rev-parse HEAD", "cat a.py | jq ."):
        ann.run(command, does="true")
    ann.end(ann.begin("Read", file_path=str(repo.top / "a.py"))[0])
    for command in ("make", "git commit -am 'Fix it'", "echo x > a.py", "rm -f a.py /tmp/missing"):
        assert ann.begin("Bash", command=command)[1].verdict is None
    ann.begin("Edit", file_path=str(repo.top / "a.py"))
    assert log.read_text() == ""


def test_the_runs_of_git_do_not_grow_with_the_parts_of_a_call(box, repo, ann):
    log, env = logging_git(box)
    bob = repo.agent("bob", env=env)
    ann.fake.run("claim", "docs/**")
    ann.edit("a.py")
    log.write_text("")
    assert bob.ask("git add -A; git stash; git reset --hard; git clean -fd; rm -r src").verdict
    assert sum(" status " in line for line in log.read_text().splitlines()) <= 3


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "git was not found"),
        ("echo 'fatal: index file corrupt' >&2; exit 128", "failed: fatal: index file corrupt"),
        ("sleep 600 & wait", "took too long"),
    ],
)
def test_a_broken_git_warns_a_lone_agent_and_asks_in_company(
    box, repo, monkeypatch, script, message
):
    env = with_git(box, script) if script else {"PATH": str(box.root / "tmp")}
    usual = run.TIMEOUT
    if "too long" in message:
        monkeypatch.setattr(run, "TIMEOUT", 0.3)
    bob = repo.agent("bob", env=env)
    answer = bob.ask("git reset --hard")
    assert answer.verdict is None and message in answer.output["systemMessage"]

    with monkeypatch.context() as patch:  # Ann has the real git, which may be slow too.
        patch.setattr(run, "TIMEOUT", usual)
        repo.agent("ann").edit("a.py")
    for command in ("git reset --hard", "git checkout a.py"):
        answer = bob.ask(command)
        assert answer.verdict == "ask" and message in answer.reason
    if "too long" not in message:
        done = box.cli("changes", env=env, check=False)
        assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1


def test_nothing_that_the_repository_configures_is_run_and_the_index_is_untouched(
    box, repo, ann, bob
):
    ran = box.root / "ran"
    program = box.write(box.root / "program", f"#!/bin/sh\necho $0 >> {ran}\ncat\n")
    program.chmod(0o755)
    box.write(".gitattributes", "*.md filter=one diff=one\nb.py filter=Two.2\n")
    repo.sh("git add -A; git commit -qm attributes; git branch other")
    ann.edit("a.py")
    bob.edit("a.py")
    repo.sh("git add a.py; touch b.py c.py docs/guide.md")
    for hook in ("post-index-change", "reference-transaction"):
        shutil.copy(program, repo.top / ".git/hooks" / hook)
    keys = "core.fsmonitor core.pager diff.external diff.one.textconv gpg.program"
    for key in (*keys.split(), "filter.one.clean", "filter.Two.2.process"):
        repo.sh(f"git config {key} {program}")
    repo.sh("git config filter.one.required true; git config log.showSignature true")
    index = repo.top / ".git/index"
    before = (index.stat().st_ino, index.stat().st_mtime_ns)

    assert repo.owners()["a.py"] == ["ann", "bob"]
    assert bob.ask("git clean -f; git stash; git reset --hard other").verdict == "deny"
    assert not ran.exists()
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == before
    repo.sh("git config --unset filter.Two.2.process; git status")
    assert ran.exists()


def test_a_partial_clone_is_not_fetched_from(box, repo):
    repo.sh("git config uploadpack.allowFilter true; git switch -qc other")
    repo.sh("echo x > new.py; git add -A; git commit -qm new; git switch -q main")
    repo.sh("git clone -q --filter=tree:0 file://$PWD ../partial")
    partial, contacted = box.home / "partial", box.root / "contacted"
    repo.sh(f"git config remote.origin.uploadpack 'touch {contacted}; git-upload-pack'", partial)

    answer = repo.agent("ann", partial).ask("git reset --hard origin/other")
    assert "could not be checked" in answer.output["systemMessage"]
    assert not contacted.exists()
    repo.sh("git reset --hard origin/other", partial)
    assert contacted.exists()


def test_a_filtered_file_that_only_looks_changed_is_nobodys(box, repo, ann, bob):
    repo.sh(
        "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'"
    )
    box.write(".gitattributes", "*.secret filter=rot\n")
    ann.edit("key.secret", "hello")
    ann.run("git add -A && git commit -qm secret")
    ann.script("touch key.secret")
    assert repo.owners() == {"key.secret": []}
    assert bob.ask("git reset --hard").verdict is None
    ann.edit("key.secret")
    assert bob.ask("git reset --hard").verdict == "deny"


def test_gits_own_variables_in_the_clients_environment_do_not_redirect_it(box, repo, ann):
    ann.edit("a.py")
    env = {"GIT_DIR": str(box.root / "nowhere"), "GIT_INDEX_FILE": str(box.root / "index")}
    assert "@ann (a.py)" in repo.agent("bob", env=env).ask("git stash").reason


def test_an_origin_is_read_through_includes_and_rewrites(box, repo):
    box.write(box.home / "remotes", '[remote "origin"]\nurl = hub:team/app.git\n')
    repo.sh("git config include.path ~/remotes")
    repo.sh("git config --global url.https://git.example.invalid/.insteadOf hub:")
    assert checkout.origin_of(str(repo.top), box.env) == "git.example.invalid/team/app"


def test_a_hook_that_the_configuration_defines_is_not_run(box, current_git, repo):
    ran = box.root / "ran"
    repo.sh(f"git config hook.Note.command 'touch {ran}'")
    repo.sh("git config hook.Note.event post-index-change; touch -t 202001010000 a.py")
    git = run.Git(str(repo.top), box.env)
    git.run("diff", "--name-only")
    git.run("update-index", "--refresh")
    assert not ran.exists()
    repo.sh("touch -t 202101010000 a.py; git diff")
    assert ran.exists()
