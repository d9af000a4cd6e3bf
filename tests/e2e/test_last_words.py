"""Each of the other real clients gives a turn's last words."""

import pytest

from tests.e2e.others import Codex, Copilot, Gemini, OpenCode


@pytest.mark.slow
@pytest.mark.parametrize("client", [Codex, Copilot, Gemini, OpenCode])
def test_a_finished_turn_is_logged_with_its_last_words(box, state, client):
    with client(box) as running:
        box.cli("install", "--client", client.__name__.lower())
        running.run(main=["Shall I use trigram?"])
    finished = [row.summary for row in state.log() if row.kind == "finished"]
    assert finished == ["Shall I use trigram?"]
    assert state.agents(waiting=True) == [] and box.errors() == []
