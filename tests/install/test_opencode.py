import pytest

from tests.install.support import fake_client, run_inline

CLIENT = ("--client", "opencode")


@pytest.mark.parametrize(("scope", "has_plugins"), [("user", False), ("project", True)])
def test_uninstall_leaves_what_was_there(box, scope, has_plugins):
    moved = {"XDG_CONFIG_HOME": str(box.project / "config")}
    top = box.project / ("config/opencode" if scope == "user" else ".opencode")
    if has_plugins:
        box.write(top / "plugins" / "mine.js", "")
    before = set(box.project.rglob("*"))
    said = run_inline(box, "install", *CLIENT, "--scope", scope, env=moved).stdout
    assert (top / "plugins" / "agentstate-worker.js").exists()
    assert ("Commit .opencode/plugins." in said) == (scope == "project")
    run_inline(box, "uninstall", *CLIENT, "--scope", scope, env=moved)
    assert set(box.project.rglob("*")) == before


@pytest.mark.parametrize(
    ("version", "cause"),
    [("1.2.0", "update to OpenCode 1.19.0"), ("2.0.1", "cannot run our plugin")],
)
def test_a_version_that_would_not_run_the_plugin_is_refused(box, version, cause):
    env = fake_client(box, "opencode", version)
    assert cause in run_inline(box, "install", *CLIENT, env=env, check=False).stderr
    assert not (box.home / ".config").exists()


def test_there_is_nothing_to_print(box):
    assert "nothing to paste" in run_inline(box, "install", *CLIENT, "--print", check=False).stderr
