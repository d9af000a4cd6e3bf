"""The manual's examples are run, and its generated page and its links are checked."""

import re
import shutil
import subprocess
import sys

import pytest

from docs import reference
from tests.relay.wire import Wire
from tests.release import scene
from tests.release.building import run
from tests.support import REPOSITORY, missing

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def shell(script):
    return run("sh", "-ec", script)


@pytest.fixture
def _sqlite3():
    if not shutil.which("sqlite3"):
        missing("the sqlite3 shell is not installed")


def test_the_reference_is_what_the_code_says():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "run `make docs`"


def test_the_guards_pages_marker_protects_its_directory(box):
    assert shell(blocks("docs/guards.md", "sh")[-1]).startswith("deny")


@pytest.mark.usefixtures("_sqlite3")
def test_every_sql_recipe_finds_rows_in_the_sqlite3_shell(box):
    with Wire(box.root) as wire:
        database = scene.play(wire).home.database
        for recipe in blocks("docs/schema.md", "sql"):
            assert subprocess.check_output(["sqlite3", "-readonly", "-bail", database, recipe])


def test_the_python_pages_programs_run(box):
    box.session(inline=True)
    for program in blocks("docs/python.md", "python"):
        subprocess.run([sys.executable, "-c", program], check=True)
    assert "nightly-bot" in [agent.handle for agent in box.state.agents(ended=True)]


@pytest.mark.parametrize("page", ["docs/messages.md", "docs/feeds.md"])
def test_the_examples_publish_what_they_say(box, page):
    shell(blocks(page, "sh")[0])
    for program in blocks(page, "python") if page == "docs/feeds.md" else ():
        subprocess.run([sys.executable, "-c", program], check=True)
    stored = [message for (message,) in box.sql("SELECT message FROM broadcasts")]
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    assert len(stored) > 1 and all(message.splitlines()[-1] in text for message in stored)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_setting_command_and_option_that_is_named_exists(page):
    text, known = page.read_text("utf-8"), reference.PAGE.read_text("utf-8")
    variables = set(re.findall(r"\bAGENTSTATE_[A-Z_]+", text)) - {"AGENTSTATE_SYSTEM_ROOT"}
    assert {name for name in variables if f"`{name}`" not in known} == set()
    for name, rest in re.findall(r"(?:`|^|\$ )agentstate ([a-z]+)([^`\n]*)(?=`| --)", text, re.M):
        usage = "".join(re.findall(rf"^- `agentstate {name}\b[^`]*", known, re.M))
        options = re.findall(r" (--[a-z-]+)", rest.partition("&&")[0])
        assert usage and all(option in usage for option in options), (name, rest)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text("utf-8")
