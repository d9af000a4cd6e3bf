"""The guard that stops an agent from moving a branch on which another is working."""

from __future__ import annotations

from agentstate.base.hints import Iterator
from agentstate.base.text import first_few, one_line
from agentstate.events import Agent
from agentstate.git.checkout import current_branch, project_of
from agentstate.git.status import commit_of, resolve
from agentstate.guards.context import CallContext
from agentstate.guards.effects.moves import AMEND, DELETE, REBASE, RENAME, RESET, SWITCH, Move
from agentstate.guards.findings import Finding
from agentstate.guards.losses import orphaned
from agentstate.guards.work.company import Company, names, names_are, stop
from agentstate.guards.work.safe_ways import SafeWays
from agentstate.journal import commits
from agentstate.shell.script import GAP

_WORKED_HERE = (
    "SELECT agent, max(edited_at) FROM edits WHERE checkout = ?1 GROUP BY agent"
    " UNION ALL SELECT agent, max(made_at) FROM made_commits WHERE checkout = ?1 GROUP BY agent"
    " UNION ALL SELECT DISTINCT agent, NULL FROM authorship WHERE checkout = ?1"
)
"""Who has changed or committed something, and when. Work that is uncommitted has no time."""
_FETCHING = frozenset(("fetch", "pull", "remote"))


def judge(context: CallContext, company: Company) -> Iterator[Finding]:
    """Only the first objection is given, since the safe way changes what follows it."""
    for move in context.moves:
        if move.kind not in (SWITCH, RESET, AMEND, REBASE, DELETE, RENAME):
            continue
        if any(map(company.is_stranger, company.at_work_in(move.top))):
            company.catch_up(move.top)
        objection = _Objection(context, company, move)
        if finding := objection.to_switching() or objection.to_taking() or objection.to_dropping():
            yield finding
            return


class _Objection:
    def __init__(self, context: CallContext, company: Company, move: Move) -> None:
        self._context, self._company, self._move = context, company, move
        self._git, self._project = context.git(move.top), project_of(move.top)
        self._ways = SafeWays(context, company.journal, move)
        self._is_current = move.branch == current_branch(move.top)

    def to_switching(self) -> Finding | None:
        move = self._move
        if move.kind != SWITCH and not (move.kind in (RENAME, DELETE) and self._is_current):
            return None
        if not (workers := self._workers()):
            return None
        branch = current_branch(move.top)
        place = "this checkout" if move.top == self._context.caller.worktree else move.top
        what = (
            f"take {one_line(place, 200)} off {one_line(branch, 100) if branch else 'its commit'},"
            f" and {names_are(workers)} working on it there."
        )
        return stop("OTHERS-BRANCH", what, self._ways.own_worktree(), is_certain=move.certain)

    def _workers(self) -> list[Agent]:
        """The other sessions at work here. One that has committed and left counts for a while."""
        company, top = self._company, self._move.top
        present = {agent.session_id for agent in company.running if agent.worktree == top}
        found = {}
        for key, at in company.journal.rows(_WORKED_HERE, top):
            agent = company.owner(key)
            if not (agent and company.is_stranger(agent) and company.is_at_work(agent)):
                continue
            if at is None or agent.session_id in present or company.is_recent(at):
                found[agent.key] = agent
        return list(found.values())

    def to_taking(self) -> Finding | None:
        """git itself refuses only some ways of changing a branch that a worktree has out."""
        move = self._move
        if move.kind not in (RESET, DELETE, RENAME) or self._is_current or not move.branch:
            return None
        if not move.certain and move.command and "branch" in move.command.words:
            return None  # Whatever names `git branch` is given, it passes over this one.
        holders = [
            agent
            for agent in self._company.others
            if agent.worktree not in (None, move.top)
            and project_of(agent.worktree) == self._project
            and current_branch(agent.worktree) == move.branch
        ]
        if not holders:
            return None
        what = (
            f"{move.kind} {one_line(move.branch, 100)}, on which {names_are(holders)} working in"
            f" {one_line(holders[0].worktree or '', 200)}."
        )
        return stop("OTHERS-BRANCH", what, self._ways.other_name(), is_certain=move.certain)

    def to_dropping(self) -> Finding | None:
        move, company, caller = self._move, self._company, self._context.caller
        if move.kind not in (RESET, AMEND, REBASE, DELETE):
            return None
        is_shared = self._is_current and move.kind != DELETE
        made = commits.by_agents(company.journal, self._project)
        makers = {
            commit.id: agent
            for commit in made.values()
            if (commit.checkout == move.top or not is_shared)
            and (agent := company.owner(commit.agent))
            and company.is_stranger(agent)
        }
        if not makers:
            return None
        dropped = self._rewritten() if is_shared else orphaned(self._git, move, self._moved())
        if not (theirs := [commit for commit in dropped if commit in makers]):
            return None
        which = first_few([f"commit {each[:7]}" for each in theirs], 1)
        verb = {RESET: "drop", DELETE: "drop", AMEND: "amend", REBASE: "rewrite"}[move.kind]
        what = f"{verb} {which}, which {names(makers[each] for each in theirs)} made."
        own = [each[:12] for each in dropped if each in made and made[each].agent == caller.key]
        way_out = self._ways.keeping_history(own) if is_shared else self._ways.other_name()
        is_certain = move.certain and GAP not in (move.target or "")
        return stop("OTHERS-COMMIT", what, way_out, is_certain=is_certain)

    def _moved(self) -> list[str]:
        return [each.branch for each in self._context.moves if each.kind != SWITCH and each.branch]

    def _rewritten(self) -> list[str]:
        """The commits that would leave the branch, newest first."""
        move, git = self._move, self._git
        if not (tip := commit_of(git, move.tip)):
            return []
        if move.kind == AMEND:
            return [tip]
        target = resolve(git, move.target) if move.target and GAP not in move.target else None
        may_fetch = any(not _FETCHING.isdisjoint(each.words) for each in self._context.commands)
        if target and move.is_catching_up and not may_fetch and not self._listed(target, tip):
            return []
        if target or not move.target:
            return self._listed(tip, *filter(None, [target]))
        if GAP in move.target:
            return self._listed(tip, f"--exclude={move.branch}", "--branches")
        return self._listed(tip, "--remotes") if may_fetch else []

    def _listed(self, tip: str, *kept: str) -> list[str]:
        return self._git.run("rev-list", tip, "--not", *kept).decode().split()
