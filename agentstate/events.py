"""What a hook is told and what it may reply, in terms that belong to no one client."""

from __future__ import annotations

from agentstate.base.hints import Any, Iterator, Literal, Mapping, Protocol, Sequence
from agentstate.base.record import FrozenDict, Record
from agentstate.base.text import Budget, encodable

Severity = Literal["nuclear", "critical", "alert", "warning", "info", "resolved"]
AgentKind = Literal["main", "subagent", "teammate"]
AgentStatus = Literal["working", "idle", "stopped", "ended"]
Need = Literal["permission", "question", "error", "reply", "review"]
Ending = Literal["done", "failed", "refused", "interrupted"]
ReceiptState = Literal["pending", "claimed", "sent", "seen", "acked", "gone", "expired", "lost"]

# Events go by Claude Code's names. Other clients translate theirs.
SESSION_START = "SessionStart"
SESSION_END = "SessionEnd"
SUBAGENT_START = "SubagentStart"
SUBAGENT_STOP = "SubagentStop"
PROMPT = "UserPromptSubmit"
PRE_TOOL = "PreToolUse"
PERMISSION = "PermissionRequest"
MCP_QUESTION = "Elicitation"
ANSWERED = "PromptAnswered"
"""The person has answered all that the caller was waiting for."""
AWAIT_ANSWER = "AwaitAnswer"
"""A shim asks us to wait beside a prompt, in a client whose own report of that cannot wait."""
BEFORE_RUN = "BeforeToolRun"
"""A call has been approved and is about to run. Only a shim can tell."""
POST_TOOL = "PostToolUse"
TOOL_FAILURE = "PostToolUseFailure"
TOOL_BATCH = "PostToolBatch"
STOP = "Stop"
STOP_FAILURE = "StopFailure"
TEAMMATE_IDLE = "TeammateIdle"
FILE_CHANGED = "FileChanged"
CWD_CHANGED = "CwdChanged"
CLEARED = "SessionCleared"
"""The start after /clear, in a client that would discard any context sent with it."""
COMPACTING = "Compacting"
"""The conversation so far is being summarised, in a client that reports no start after that."""

AFTER_CALL = (POST_TOOL, TOOL_FAILURE)
STARTS = (SESSION_START, SUBAGENT_START)
STOPS = (STOP, STOP_FAILURE, SUBAGENT_STOP, SESSION_END)
PASSIVE = (FILE_CHANGED, CWD_CHANGED)
"""These say nothing of whether the caller is at work."""
JUDGED = (PRE_TOOL, BEFORE_RUN)
"""The reply to these may stop a call."""

NUDGE = "agentstate has a message for you"
"""How the text begins with which an idle session is woken."""
_AFTER_A_TURN = {"reply": 1, "review": 2}
"""The needs that block nothing, each with its place after those that do."""


def second_session_id(session_id: str, pid: int) -> str:
    """Our id for a session that was resumed in this process while it is still open in another."""
    return f"{pid}+{session_id}"


def client_session_id(session_id: str) -> str:
    """The id by which its client knows a session."""
    pid, plus, rest = session_id.partition("+")
    return rest if plus and pid.isdigit() else session_id


class ToolCall(Record):
    """A call that a model makes, with the parts that guards judge already picked out."""

    name: str
    input: Mapping[str, Any] = FrozenDict({})
    id: str | None = None
    command: str | None = None
    """The shell text it would run."""
    writes: tuple[str, ...] = ()
    """Files it would write without a shell, absolute or relative to the event's `cwd`."""
    reads: tuple[str, ...] = ()
    shell: str = "sh"
    """The language of `command`: `sh` or `powershell`."""
    background: bool = False
    """It goes on after the call returns."""
    removes: tuple[str, ...] = ()
    """Those of `writes` that it deletes."""
    replaces: Mapping[str, str | None] = FrozenDict({})
    """Those that a patch replaces whole, each with its new text if that is known."""
    is_followed: bool = False
    """Its client reports when it ends, also in the background."""

    @property
    def key(self) -> str:
        """Its id or, in a client that gives calls none, one that the same call always gets."""
        if self.id:
            return self.id
        text = (self.command or "\0".join(self.writes or self.reads))[:8192]
        return f"{self.name}-{_checksum(text)}"

    @property
    def fingerprint(self) -> int:
        """What tells it from other calls of its tool, in a report that gives no id."""
        return _checksum(self.command or repr(sorted(self.input.items())))


def _checksum(text: str) -> int:
    return int.from_bytes(text.encode("utf-8", "replace")) % 1_000_000_007


class Outcome(Record):
    """How a call returned, as its client tells it."""

    call: ToolCall
    result: Ending = "done"
    """`refused` means that it never began, as when the person turns it down."""
    task: str | None = None
    """The id of the background task that it goes on as."""
    output: str = ""
    """The end of what a shell command printed."""
    seconds: float | None = None
    """How long it ran, without any wait at a prompt."""


class Question(Record):
    """One part of what an agent asks the person."""

    text: str
    options: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    """One for each option."""
    takes_several: bool = False


class Resolution(Record):
    """The person's answer to a prompt."""

    is_approved: bool
    reason: str = ""
    """What the model is told with a refusal."""
    choices: Sequence[Sequence[str]] = ()
    """For each part of a question, the options that were picked or the person's own words."""


class Agent(Record):
    """A main agent, a subagent or a teammate."""

    session_id: str
    agent_id: str | None = None
    """None for an agent with a session of its own."""
    kind: AgentKind = "main"
    agent_type: str | None = None
    name: str | None = None
    team: str | None = None
    declared: bool = False
    """The name and team came from the agent itself, by `team register`, and grant nothing."""
    parent: str | None = None
    """The key of the agent that started it."""
    project: str | None = None
    repository: str | None = None
    """The project's `origin` remote, which names it on other machines too."""
    client: str = "claude"
    host: str | None = None
    """None on this machine."""
    status: AgentStatus = "working"
    """A subagent that is `stopped` may be resumed."""
    running_since: float = 0.0
    last_seen_at: float = 0.0
    handle: str | None = None
    """Its session's short name, without the `@`. None if it has no session of its own."""
    worktree: str | None = None
    """The checkout that it is in now. Outside git, its project, while it is inside that."""
    branch: str | None = None
    task: str | None = None
    """The start of the person's latest prompt with substance, or a subagent's description."""
    doing: str | None = None
    """The tool call in progress."""
    needs: Need | None = None
    """Why it is waiting for a person."""
    needs_since: float | None = None
    model: str | None = None
    terminal: str | None = None
    """An id that its session keeps through /clear, /rename and a resume."""
    pane: str | None = None
    """Its tmux pane, such as `%3`."""
    status_since: float = 0.0
    session_handle: str | None = None
    """For an agent with no session of its own: the handle of the one that it runs in."""
    unguarded: bool = False
    """Its session has neither the worker's mod nor script hooks, so no call there is judged."""
    said: str | None = None
    """The end of its last message, with secrets masked."""
    stopped_by: str | None = None
    """What turned it away before its turn ended, and still stands: `lock NAME` or `hold ID`."""

    @property
    def key(self) -> str:
        """The id that `--to agent:` takes."""
        return self.agent_id or self.session_id

    @property
    def is_running(self) -> bool:
        return self.status in ("working", "idle")

    @property
    def is_at_prompt(self) -> bool:
        return self.needs in ("permission", "question")

    @property
    def is_blocked(self) -> bool:
        """Whether its work cannot go on without a person, unlike a turn that has ended."""
        return self.needs is not None and self.needs not in _AFTER_A_TURN

    @property
    def urgency(self) -> tuple[int, float]:
        """A key that sorts the blocked, then replies, then reviews, each by the longest wait."""
        return _AFTER_A_TURN.get(self.needs or "", 0), self.needs_since or 0.0

    @property
    def acts_as_main(self) -> bool:
        """Whether rules treat it as the main agent. Calling oneself a teammate changes nothing."""
        return self.kind == "main" or self.declared

    def seen_from(self, project: str | None) -> Agent:
        """What an agent in `project` may know of it: `task`, `doing` and `said` stay in theirs."""
        if project is not None and project == self.project:
            return self
        return self.replace(task=None, doing=None, said=None)


class Event(Record):
    """One hook call. It is immutable all the way down."""

    name: str
    session_id: str
    cwd: str
    client: str = "claude"
    agent_id: str | None = None
    agent_type: str | None = None
    transcript_path: str | None = None
    source: str | None = None
    """Why a session started (`startup`, `resume`, `clear`, `compact`, `fork`) or ended."""
    tool: ToolCall | None = None
    background: tuple[str, ...] | None = None
    """On a stop: the ids of the session's tasks that are still running, if the client says."""
    payload: Mapping[str, Any] = FrozenDict({})
    """Everything the client sent."""
    caller: Agent | None = None
    """Who is calling. Set before any handler runs."""
    title: str | None = None
    """The name that a person gave the session."""
    prompt: str | None = None
    """What a person typed. None for a prompt that the client made."""
    needs: Need | None = None
    """Why the caller now waits for a person."""
    agent_cwd: str | None = None
    """The caller's own directory, if `cwd` is one that it chose for this call alone."""
    outcomes: tuple[Outcome, ...] = ()
    """The calls that have returned."""
    ended_tasks: tuple[str, ...] = ()
    """The background tasks that the event says are over."""
    model: str | None = None
    last_words: str | None = None
    """On a stop: the caller's final message."""
    is_nudge: bool = False
    """The prompt is the one that a wake-up of ours caused, and holds nothing else."""
    questions: tuple[Question, ...] = ()
    """On a prompt: what is asked, unless it asks for permission."""
    changed_file: str | None = None
    """The watched file that was written."""


class Hint(Record):
    """What a client's own files show of a session, where it fires no hook."""

    status: str = ""
    """`busy`, `idle` or `waiting`. A session is busy while any of its subagents runs."""
    since: float = 0.0
    needs: Need | None = None
    title: str | None = None
    """Its name, if a person chose it."""


class Reply(Record):
    """What a hook answers. There is no `allow`: that would skip the user's own prompt."""

    context: str = ""
    verdict: str | None = None
    """`ask` or `deny`."""
    reason: str = ""
    updated_input: Mapping[str, Any] | None = None
    feedback: str = ""
    """What was wrong with a tool call that has already run."""
    warning: str = ""
    """Shown to the person, not the model."""
    watch_paths: tuple[str, ...] = ()
    wake: str = ""
    """Text with which to wake an idle session."""
    refusal: str = ""
    """On a prompt: why it must not reach the model."""
    is_persons: bool = False
    """`wake` is the person's own words."""
    resolution: Resolution | None = None
    """The person's answer to a permission prompt. Nothing else ever approves a call."""


class Member(Record):
    name: str
    agent_type: str | None = None
    pane: str | None = None


class Team(Record):
    """A team as its client describes it."""

    name: str
    lead_session_id: str | None = None
    lead_pid: int | None = None
    lead_name: str | None = None
    members: tuple[Member, ...] = ()

    def is_led_by(self, session_id: str, pid: int | None) -> bool:
        """Whether the team's own file confirms that this session is its lead's.

        In-process teammates share the lead's session, so a name given to that session would be
        given to the lead. The process counts too, since the file's session id goes stale on /clear.
        """
        return session_id == self.lead_session_id or (pid is not None and pid == self.lead_pid)


class Origin(Record):
    """What a client's files and process say about an agent, beyond its payloads."""

    parent: str | None = None
    name: str | None = None
    """Set only for a teammate, as is `team`."""
    team: str | None = None
    agent_type: str | None = None
    task: str | None = None


class Line(Record):
    """A transcript line that bears on whether injected text arrived."""

    kind: str
    """`context` (accepted from a hook), `prompt`, `assistant` or `blocked` (a refused prompt).
    The last is always `end`, which says only how far the reading got."""
    at: float = 0.0
    text: str = ""
    end: int = 0
    """The byte offset just past it."""


class Roster:
    """A client's records of who its agents are. This one is for a client that keeps none."""

    can_be_woken = False
    """The session waits for prompts, and can watch a file while it does."""
    is_headless = False
    """A program, and no person, is known to read the session's last message."""
    reports_every_end = False
    """Every call, and every wait for a person, ends with an event of its own."""
    shows_prompts = False
    """The session's hint is `waiting` for as long as a prompt is on screen."""
    environment_file: str | None = None
    """At a session's start: a script that the client runs before each of its commands."""

    def __init__(
        self,
        environ: Mapping[str, str],
        session_id: str | None,
        pid: int | None = None,
        directory: str | None = None,
    ) -> None:
        self.environ = environ
        self.session_id, self.pid = session_id, pid
        """The session that this hook or command runs in, and its client's process."""
        self.start_directory = directory
        """Where that session started, wherever it has moved since."""

    def tmux_pane(self) -> tuple[str | None, str | None]:
        """The tmux server's socket and the pane. $TMUX is the socket, a pid and a session."""
        pane = self.environ.get("TMUX_PANE", "")
        if not (pane[:1] == "%" and pane[1:].isdigit()):
            return None, None
        return encodable(self.environ.get("TMUX", "")).rsplit(",", 2)[0] or None, pane

    def wake_command(self, session_id: str) -> tuple[str, ...]:
        """For a session that cannot watch a file: what prompts it with one more word."""
        return ()

    def terminals(self, directory: str) -> list[int] | None:
        """For a session in a daemon: the pids of the clients that may be showing it."""
        return None

    def shim_serves(self, event: str) -> bool:
        """Whether a shim in that session sees to this event, so that a script hook must not."""
        return False

    def lacks_shim(self) -> bool:
        """Whether that session has not loaded its shim, and has no script hooks in its place."""
        return False

    def shim_is_joining(self) -> bool:
        """Whether that session has its shim, and script hooks that are kept for older sessions."""
        return False

    def has_own_process(self) -> bool:
        """Whether `pid` is known, and serves this session's terminal alone."""
        return self.pid is not None

    def follows_escape(self, event: Event, now: float) -> bool | None:
        """On a prompt: whether the caller's calls in progress are over, or None if that is unclear.

        Esc ends a call with no event, but some clients also take a prompt while a call runs.
        """
        return not self.reports_every_end

    def lets_hook_wait(self, event: Event) -> bool:
        """Whether the caller's prompt stays on screen, and works, while this event's hook waits."""
        return False

    def was_refused(self, event: Event, call_id: str) -> bool:
        """Whether a call that was reported like any other never ran. This may wait for a log."""
        return False

    def session_file(self, event: Event) -> str | None:
        """Where the client keeps the session's status, for its `status.read` to give a `Hint`."""
        return None

    def is_in_workflow(self, event: Event, agent: Agent) -> bool:
        """On a stop: whether a subagent belongs to a workflow that is still running."""
        return False

    def team(self, name: str) -> Team | None:
        """None when the name is unsafe or the team's file cannot be understood."""
        return None

    def origin(self, event: Event) -> Origin | None:
        """None when the client has no record of the caller, or none yet."""
        return Origin(event.session_id) if event.agent_id else None


class Transcripts(Protocol):
    """A client's `transcripts` module, which reads its logs of what reached each agent."""

    def path(self, event: Event) -> str | None:
        """The caller's own transcript, which need not exist yet."""

    def lines(self, path: str, offset: int) -> Iterator[Line]:
        """The whole lines from a byte offset on, for a bounded distance."""


class Client(Protocol):
    """One subpackage of `clients`."""

    NAME: str
    CAP: Budget
    """The most context that the client passes on whole."""
    BEFORE_TOOL: str
    """Its own name for the event at which a call is judged."""
    MID_TURN: str
    """The event that carries messages to a working agent."""
    HEARS_BEFORE_TOOL: bool
    """Whether context from before a tool call reaches the model."""
    CAN_ASK: bool
    """Whether a hook can put a call to the person. If not, an `ask` is sent as a `deny`."""
    SESSION_VARIABLES: tuple[str, ...]
    """The variables that it sets for an agent's commands, the most exact first."""
    NAMES_SESSION: bool
    """Whether their value is the session's id."""
    PROCESS_VARIABLES: tuple[str, ...]
    """The other variables that tie a hook to a running session."""

    def parse(
        self, payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str
    ) -> Event | None:
        """None for a payload that is not this client's. `cwd` is for one that names none."""

    def tool_call(
        self, name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str
    ) -> ToolCall:
        """Describe a call, such as one whose input a handler has rewritten."""

    def render(self, event: Event, reply: Reply) -> dict[str, Any] | list[dict[str, Any]]:
        """The object to print, or several for a line each; empty to print nothing."""

    def roster(self, environ: Mapping[str, str], parent_pid: int | None = None) -> Roster: ...
