"""One hook run: an event goes through the registered handlers and becomes one reply."""
