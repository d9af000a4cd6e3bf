"""Which agent made each commit. This is the only module that writes `made_commits`."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.hints import Iterator, Sequence
from agentstate.base.masking import mask
from agentstate.base.record import Record
from agentstate.git import layout
from agentstate.git.checkout import project_of, shared_file
from agentstate.git.run import Git
from agentstate.journal.causes import Suspects
from agentstate.journal.tables import Checkout
from agentstate.store import history
from agentstate.store.connection import Store

_MOST_NEW = 200
_MARGIN = 0.02
"""A file's time may lag the clock by this much."""
_PATIENCE = 1.0
"""A look may fall between the writing of a commit and the move of `HEAD` to it."""
_IS_KNOWN = "SELECT 1 FROM made_commits WHERE project = ? AND id = ?"
_WRITE_A_COMMIT = ("commit", "cherry-pick", "revert", "am")
_STEPS_OF_A_REBASE = (
    "(pick)",
    "(reword)",
    "(edit)",
    "(squash)",
    "(fixup)",
    "(continue)",
    "(merge)",
)


class Commit(Record):
    id: str
    project: str
    checkout: str
    agent: str
    made_at: float
    subject: str = ""
    is_news: bool = False
    """The log shows it: no rebase or merge made it, nor the person before the first look."""


def since_last_look(store: Store, git: Git, last: Checkout, suspects: Suspects) -> Iterator[Commit]:
    """Oldest first. The checkout's own reflog tells a commit that was made from one brought in."""
    if layout.head_moved_at(last.top) < suspects.since - _MARGIN:
        return
    output = git.run(
        "log", "-g", f"-{_MOST_NEW}", "--date=unix", "--format=%H%x00%gd%x00%gs%x00%s", "HEAD", "--"
    )
    objects = shared_file(last.top, "objects")
    for line in reversed(output.decode(errors="replace").split("\n")[:-1]):
        commit, selector, message, subject = line.split("\0")
        second = int(selector.partition("{")[2].rstrip("}"))
        if not _is_made(message) or store.value(_IS_KNOWN, last.project, commit):
            continue
        # A reflog has whole seconds, and takes its time from GIT_COMMITTER_DATE if that is set.
        written_at = layout.written_ns(objects, commit) / 1e9
        after, before = (written_at, written_at) if written_at else (second, second + 1)
        if before >= suspects.since - _PATIENCE:
            how = message.partition(":")[0].partition(" ")[0]
            agent = suspects.of_head(after, before, "git ", f" {how}", subject)
            is_news = how in _WRITE_A_COMMIT and bool(agent or last.looked_at)
            yield Commit(commit, last.project, last.top, agent, after, subject, is_news)


def _is_made(message: str) -> bool:
    action, _, outcome = message.partition(": ")
    if outcome.lower() == "fast-forward":
        return False
    return (
        action.partition(" ")[0] in _WRITE_A_COMMIT
        or action.endswith(_STEPS_OF_A_REBASE)
        or outcome.startswith("Merge made by")
    )


def switcher(store: Store, top: str) -> str:
    """The key of the agent that put a checkout on its present branch, if it was an agent."""
    at = layout.switched_at(top)
    suspects = Suspects(store, Checkout(top, project_of(top)), at)
    return suspects.of_head(at, at, "git ", " checkout", " switch")


def save(store: Store, new: Sequence[Commit], branch: str | None, with_text: bool) -> None:
    """A subject is shown only within its agent's project, so the person's is left out."""
    rows = [(each.id, each.project, each.checkout, each.agent, each.made_at) for each in new]
    store.execute_many("INSERT OR IGNORE INTO made_commits VALUES (?, ?, ?, ?, ?)", rows)
    for commit in (each for each in new if each.is_news):
        text = f"{commit.id[:7]} on {branch or 'no branch'}"
        if agent := registry.get(store, commit.agent):
            text += f": {mask(commit.subject)}" if with_text else ""
        handle = (agent.handle or agent.session_handle) if agent else None
        history.note(store, "committed", commit.made_at, commit.agent or None, handle, text)


def by_agents(store: Store, project: str) -> dict[str, Commit]:
    query = "SELECT * FROM made_commits WHERE project = ? AND agent != ''"
    return {row[0]: Commit(*row) for row in store.rows(query, project)}


def release(store: Store, keys: Sequence[str]) -> None:
    store.execute_many("UPDATE made_commits SET agent = '' WHERE agent = ?", zip(keys))


def prune(store: Store, before: float) -> None:
    store.execute("DELETE FROM made_commits WHERE made_at < ?", before)
