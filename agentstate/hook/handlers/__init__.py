"""One module for each job that a hook does."""
