"""Turning an outside memory system's feed into broadcasts."""
