"""Moving state in and out: `agentstate import` and `agentstate export`."""
