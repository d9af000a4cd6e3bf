"""Path patterns, and a bounded view of the files on disk."""
