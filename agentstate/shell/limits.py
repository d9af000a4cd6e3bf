from agentstate.shell.script import MAX_COMMAND_CHARS as MAX_COMMAND_CHARS
