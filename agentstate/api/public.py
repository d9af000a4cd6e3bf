"""Every public name. `agentstate.__all__` is this list."""

from agentstate.agents.teams import Teammate as Teammate
from agentstate.api.broadcasts import Channel as Channel
from agentstate.api.delivery import Progress as Progress
from agentstate.api.guards import CheckResult as CheckResult
from agentstate.api.guards import Decision as Decision
from agentstate.api.runner import Runner as Runner
from agentstate.api.state import State as State
from agentstate.api.status import Reach as Reach
from agentstate.api.status import Snapshot as Snapshot
from agentstate.base.errors import AgentStateError as AgentStateError
from agentstate.base.errors import InputError as InputError
from agentstate.base.errors import StoreError as StoreError
from agentstate.brain.sources import SourceStatus as SourceStatus
from agentstate.broadcasts.messages import Broadcast as Broadcast
from agentstate.broadcasts.publishing import Published as Published
from agentstate.delivery.receipts import Receipt as Receipt
from agentstate.events import Agent as Agent
from agentstate.events import AgentKind as AgentKind
from agentstate.events import AgentStatus as AgentStatus
from agentstate.events import Event as Event
from agentstate.events import ReceiptState as ReceiptState
from agentstate.events import Severity as Severity
from agentstate.events import ToolCall as ToolCall
from agentstate.extensions.result import Result as Result
from agentstate.guards.findings import Finding as Finding
from agentstate.workspace.claims import Claim as Claim
