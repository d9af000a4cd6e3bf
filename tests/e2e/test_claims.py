"""Two real sessions contending for a file."""

from tests.e2e.model import bash, spawn, tool


def test_the_second_session_is_stopped_until_the_holder_ends(box, claude):
    file = box.project / "src/auth/login.py"
    permissive = ("--allowedTools", "Bash", "Write")

    def rival(marker):
        write = tool("Write", file_path=str(file.with_name("rival.py")), content="theirs")
        script = [bash("agentstate claim src"), write, bash(f"echo theirs >> {file}"), "done"]
        claude.run(marker, *permissive, **{marker: script})
        return claude.model.seen(marker)

    def while_it_is_held(_):
        seen = rival("SECOND")
        assert "nothing was claimed" in seen
        assert seen.count("CLAIMED: ") == 2
        assert seen.count("A call of yours needed the user's approval") == 1
        assert seen.count('("Moving to OAuth")') == 4
        assert [path.read_text() for path in file.parent.iterdir()] == ["mine"]
        return "done"

    claude.run(
        "go",
        *permissive,
        main=[
            bash("agentstate claim 'src/auth/**' --ttl 20m --reason 'Moving to OAuth'"),
            spawn("HELPER"),
            while_it_is_held,
        ],
        HELPER=[tool("Write", file_path=str(file), content="mine"), "finished"],
    )
    assert "CLAIMED" not in rival("THIRD")
    assert file.read_text() == "minetheirs\n"
    assert box.errors() == []
