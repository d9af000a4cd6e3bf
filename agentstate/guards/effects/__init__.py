"""What a call would do to uncommitted files, branches and worktrees. No verdict is given here."""
