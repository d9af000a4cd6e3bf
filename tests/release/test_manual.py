"""The manual's generated page, its names and its links are checked."""

import re

import pytest

from docs import reference
from tests.support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def test_the_reference_is_what_the_code_says():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "run `make docs`"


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
