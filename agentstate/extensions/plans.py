from agentstate.extensions.declared import in_force as in_force
from agentstate.extensions.declared import load as load
from agentstate.extensions.declared import root_of as root_of
