"""Judging a tool call: no objection, ask or deny."""
