"""`install --mcp`, and its undoing."""

import json

import pytest

from agentstate import InputError
from agentstate.install import mcp
from agentstate.install.discovery import Place
from agentstate.settings import Settings


def install(scope="user", dry_run=False):
    return mcp.install(Settings.of_process(), Place(scope=scope), dry_run=dry_run)


def uninstall(scope="user"):
    return mcp.uninstall(Settings.of_process(), Place(scope=scope), dry_run=False)


def test_it_is_optional_and_uninstall_restores_the_file(box):
    theirs = {"theme": "dark", "mcpServers": {"other": {"command": "x"}}}
    file = box.write(box.config / ".claude.json", theirs)
    box.cli("install")
    install(dry_run=True)
    assert json.loads(file.read_text()) == theirs
    assert f"Registered the MCP server in {file}" in box.cli("install", "--mcp").stdout
    assert list(json.loads(file.read_text())["mcpServers"]) == ["other", "agentstate"]
    assert "already" in install()[0]
    box.cli("uninstall")
    assert json.loads(file.read_text()) == theirs


def test_the_projects_file_holds_no_path_and_goes_with_its_last_server(box):
    install("project")
    file = box.project / ".mcp.json"
    assert "/" not in file.read_text()
    uninstall("project")
    assert not file.exists()


def test_someone_elses_server_of_the_same_name_is_left_alone(box):
    file = box.write(box.config / ".claude.json", {"mcpServers": {"agentstate": {"url": "x"}}})
    before = file.read_bytes()
    with pytest.raises(InputError, match="another MCP server named agentstate"):
        install()
    assert uninstall() == []
    assert file.read_bytes() == before


@pytest.mark.parametrize("text", ["{broken", '{"mcpServers": []}'])
def test_a_faulty_file_stops_install_but_not_uninstall(box, text):
    file = box.write(box.config / ".claude.json", text)
    with pytest.raises(InputError, match="fix it"):
        install()
    assert "Could not look" in uninstall()[0]
    assert file.read_text() == text
