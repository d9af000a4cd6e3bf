"""What Claude Code's files and process say about teammates and subagents."""

from __future__ import annotations

import os
import time

from agentstate.base import processes
from agentstate.base.hints import Iterator, Mapping
from agentstate.base.text import safe_name
from agentstate.clients import fields, logs
from agentstate.clients.claude.sessions import FAILURE, config_directory, is_safe, subagent_file
from agentstate.events import Event, Member, Origin, Team
from agentstate.paths import disk

_MAX_TEAMS = 500
_TAIL_BYTES = 256 << 10
_TRANSCRIPT_LAG = 0.6


class AgentRecords:
    """The rest of `ClaudeRoster`, which only an agent's first events need."""

    def __init__(self, environ: Mapping[str, str], pid: int | None) -> None:
        self.environ, self._pid = environ, pid

    def team(self, name: str) -> Team | None:
        if not is_safe(name):
            return None
        config = fields.object_in(
            os.path.join(config_directory(self.environ), "teams", name, "config.json")
        )
        if config is None:
            return None
        pid = fields.mapping(config, "leadProcess").get("pid")
        lead_name = (fields.word(config, "leadAgentId") or "").partition("@")[0]
        members = (
            Member(
                safe_name(known), fields.word(item, "agentType"), fields.word(item, "tmuxPaneId")
            )
            for item in fields.objects(config, "members")
            if (known := fields.word(item, "name"))
        )
        return Team(
            name,
            fields.word(config, "leadSessionId"),
            pid if type(pid) is int else None,
            safe_name(lead_name) or None,
            tuple(members),
        )

    def origin(self, event: Event) -> Origin | None:
        if event.agent_id:
            return self._inside_session(event, event.agent_id)
        name, team = (fields.word(event.payload, key) for key in ("teammate_name", "team_name"))
        if not (name and team):
            return self._in_own_process()
        return self._teammate(name, team, None)

    def was_refused(self, event: Event, call_id: str) -> bool:
        """The transcript marks a result as an error, which a batch does not. It is written late."""
        own = subagent_file(event, event.agent_id, ".jsonl") if event.agent_id else None
        path, deadline = own or event.transcript_path or "", time.monotonic() + _TRANSCRIPT_LAG
        while os.path.exists(os.path.dirname(path)) and time.monotonic() < deadline:
            mark = f'"tool_use_id":"{call_id}"'.encode()
            for entry in logs.newest_first(logs.tail(path, _TAIL_BYTES), mark):
                for block in fields.objects(fields.mapping(entry, "message"), "content"):
                    if block.get("tool_use_id") == call_id:
                        has_run = str(block.get("content")).startswith(FAILURE)
                        return block.get("is_error") is True and not has_run
            time.sleep(0.02)
        return False

    def _inside_session(self, event: Event, agent_id: str) -> Origin | None:
        meta = fields.object_in(subagent_file(event, agent_id, ".meta.json"))
        # A teammate's id is a<name>-<16 hex digits>, and its `agent_type` is that name.
        name, _, digits = agent_id[1:].rpartition("-")
        has_teammate_id = name and len(digits) == 16 and not digits.strip("0123456789abcdef")
        if meta is not None and meta.get("taskKind") == "in_process_teammate":
            name = fields.word(meta, "name") or event.agent_type or name
            team, real_type = fields.word(meta, "teamName"), fields.word(meta, "customAgentType")
            found = self._teammate(name, team or self._team_led_by(event), event.session_id)
            task = fields.text(meta, "description")
            return found.replace(agent_type=real_type or found.agent_type, task=task)
        if has_teammate_id:
            team = fields.word(event.payload, "team_name") or self._team_led_by(event)
            return self._teammate(event.agent_type or name, team, event.session_id)
        if meta is None:
            return None
        parent = fields.word(meta, "parentAgentId") or event.session_id
        task = fields.text(meta, "description")
        return Origin(parent, agent_type=fields.word(meta, "agentType"), task=task)

    def _in_own_process(self) -> Origin | None:
        argv = processes.command_line(self._pid) if self._pid else []
        name, team = _option(argv, "--agent-name"), _option(argv, "--team-name")
        if name and team:
            return self._teammate(name, team, _option(argv, "--parent-session-id"))
        # Pane ids repeat between tmux servers, so they count only if the flags could not be read.
        pane = self.environ.get("TMUX_PANE")
        if not pane or any("claude" in os.path.basename(word) for word in argv[:2]):
            return None
        matches = [
            (member, team)
            for team in self._teams()
            for member in team.members
            if member.pane == pane
        ]
        if len(matches) != 1:
            return None
        return self._teammate(matches[0][0].name, matches[0][1].name, None)

    def _teammate(self, name: str, team_name: str | None, parent: str | None) -> Origin:
        """The parent is left out until the team is known, so that the next event looks again."""
        name = safe_name(name)
        team = self.team(team_name) if team_name else None
        types = (
            (member.agent_type for member in team.members if member.name == name) if team else ()
        )
        lead = parent or (team.lead_session_id if team else None)
        return Origin(lead if team_name else None, name, team_name, next(iter(types), None))

    def _team_led_by(self, event: Event) -> str | None:
        led = [team for team in self._teams() if team.is_led_by(event.session_id, self._pid)]
        led.sort(key=lambda team: team.lead_session_id != event.session_id)
        return led[0].name if led else None

    def _teams(self) -> Iterator[Team]:
        found = list(disk.entries_of(os.path.join(config_directory(self.environ), "teams")))
        return filter(None, (self.team(each.name) for each in found[:_MAX_TEAMS]))


def _option(argv: list[str], flag: str) -> str | None:
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        if word == flag or word.startswith(f"{flag}="):
            return word.partition("=")[2] or following or None
    return None
