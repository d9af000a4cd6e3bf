"""Seeded property tests of undo. `python -m tests.bench.undo` runs many more seeds."""

import random

import pytest

from agentstate.journal import lines, weave
from tests.journal import simulation


@pytest.mark.parametrize("seed", range(2))
def test_undoing_any_agent_gives_what_the_others_alone_would_have_made(box, seed):
    assert simulation.simulate(box, seed)["exact"]
    assert box.errors() == []


def test_the_same_holds_of_a_crowded_file_with_no_git_in_between():
    exact = 0
    for seed in range(400):
        chance, files = random.Random(seed), simulation.first_files(1, 8)
        ((path, first),) = files.items()
        woven, made = weave.start(lines.split(first.encode())), []
        while len(made) < 6:
            change = simulation.invent(chance, chance.choice("ab"), files, len(made))
            if change.kind not in ("create", "delete", "move"):
                change.play(files)
                after = lines.split(files[path].encode())
                woven = weave.apply(woven, after, f"{change.agent}{len(made)}", {}).weave
                woven = weave.decode(weave.encode(woven), after)
                made.append(change)
        assert b"".join(weave.present(woven)).decode() == files[path]
        steps, alone = {f"a{number}" for number in range(6)}, {path: first}
        try:
            for change in made:
                if change.agent == "b":
                    change.play(alone)
        except simulation.Impossible:
            continue
        if not weave.tangled(woven, steps, ()):
            assert b"".join(weave.present(weave.without(woven, steps))).decode() == alone[path], (
                seed
            )
            exact += 1
    assert exact > 100


def test_hunks_turn_any_text_into_any_other():
    chance = random.Random(1)
    for _ in range(300):
        old, new = (
            [b"%d" % chance.randrange(12) for _ in range(chance.randrange(30))] for _ in "ab"
        )
        result = list(old)
        for hunk in reversed(lines.hunks(old, new)):
            result[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
        assert result == new
