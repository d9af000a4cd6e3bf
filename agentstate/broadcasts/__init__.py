"""Publishing a message, getting it to each agent once, and proving that it arrived."""
