"""Real conflicts between worktrees, a default branch that moves, and what is ready to land."""
