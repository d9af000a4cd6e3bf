"""Named locks: one holder at a time, and a queue. `guards.locks` takes them for calls."""
