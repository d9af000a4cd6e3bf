"""The operator passes a denial while the real client runs."""

from tests.e2e.model import bash


def test_a_denied_call_is_allowed_once_runs_and_is_denied_again(box, claude):
    box.write("vault/.block", "")
    append = "echo ran >> vault/log"

    def allow(_):
        assert not (box.project / "vault/log").exists()
        box.cli("allow", "--last")
        return bash(append)

    claude.run("go", "--allowedTools", "Bash", main=[bash(append), allow, bash(append), "done"])
    assert (box.project / "vault/log").read_text() == "ran\n"
    assert box.sql("SELECT verdict, uses FROM decisions ORDER BY id") == [("deny", 1), ("deny", 0)]
    seen = claude.model.seen("main")
    assert seen.count("Only the user can let this call through") == 2
    assert "The user has allowed" in seen
