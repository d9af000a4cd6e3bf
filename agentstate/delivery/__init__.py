"""Getting a broadcast to each agent once, and proving that it arrived."""
