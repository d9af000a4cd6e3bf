"""The life of a tool call, from its verdict to its end."""
