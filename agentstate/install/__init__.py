"""Putting agentstate into a client's settings, and taking it out again."""
