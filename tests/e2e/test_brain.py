"""What the real client's model receives of a feed and a manifesto."""

from tests.brain.support import Feed
from tests.e2e.model import bash, spawn


def test_the_model_receives_the_sample_feed_once_without_the_empty_signal(box, claude):
    Feed(box).copy_samples()
    claude.run("hello", main=[bash("echo 1"), spawn("SCOUT"), "done"], SCOUT=["found"])
    first, last = claude.model.to()[0].text, claude.model.seen()
    for text in ("billing-retry", "[Release: café 凍結]", "confirmation from QA", "02:00 UTC"):
        assert first.count(text) == last.count(text) == 1
    assert "No active signals." not in last
    assert "billing-retry" not in claude.model.seen("SCOUT")
    assert box.errors() == []


def test_the_model_receives_all_of_a_manifesto_that_no_hook_could_carry(box, bare_claude):
    rules = "".join(f"Rule {number}: keep the build green.\n" for number in range(700))
    box.cli("install", env={"CI_MANIFESTO_PATH": str(box.write(box.home / "rules.md", rules))})
    bare_claude.run("hello", main=["done"])
    assert rules.strip() in bare_claude.model.seen()
