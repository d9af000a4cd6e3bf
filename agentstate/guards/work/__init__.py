"""The guards on work that is not the caller's: its files, commits, branches and worktrees."""
