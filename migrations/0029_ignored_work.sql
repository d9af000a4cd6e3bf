-- For a worktree that could otherwise be removed: the ignored files that only it has, a line each,
-- and the time of the look that they follow. With any, `fixed` is 1.
ALTER TABLE branch_states ADD COLUMN ignored TEXT NOT NULL DEFAULT '';
ALTER TABLE branch_states ADD COLUMN ignored_at REAL NOT NULL DEFAULT 0;
