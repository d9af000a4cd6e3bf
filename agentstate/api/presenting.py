"""What front ends need beside `State`: the words, limits and layouts that they present."""

from agentstate import events as events
from agentstate.agents import tree as tree
from agentstate.agents.registry import label as label
from agentstate.agents.registry import short_label as short_label
from agentstate.broadcasts.drafts import MAX_BODY_BYTES as MAX_BODY_BYTES
from agentstate.broadcasts.drafts import OPERATOR as OPERATOR
from agentstate.broadcasts.drafts import is_cut as is_cut
from agentstate.broadcasts.drafts import is_no_signal as is_no_signal
from agentstate.broadcasts.targets import FORMS as FORMS
from agentstate.claims.claiming import DEFAULT_TTL as DEFAULT_TTL
from agentstate.clients import NAMES as NAMES
from agentstate.delivery.receipts import READ as READ
from agentstate.locks import lock_command as lock_command
from agentstate.settings import SEVERITIES as SEVERITIES
from agentstate.settings import Settings as Settings
from agentstate.shell.script import MAX_COMMAND_CHARS as MAX_COMMAND_CHARS
