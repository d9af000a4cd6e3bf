CREATE TABLE branch_states (     -- each worktree, as of its repository's last survey
  worktree TEXT PRIMARY KEY NOT NULL,
  repository TEXT NOT NULL,
  branch TEXT,
  head TEXT NOT NULL,
  state TEXT NOT NULL,           -- head, or a digest of it and the uncommitted files
  operation TEXT,                -- a merge, rebase, cherry-pick or revert that has stopped halfway
  fixed INTEGER NOT NULL,        -- 1 for the main checkout and a locked worktree
  trunk TEXT,                    -- the default branch
  tips TEXT NOT NULL,            -- its commits, here and on the remote, at the time
  remotes TEXT NOT NULL,         -- a digest of the remote-tracking refs at the time
  fork TEXT,                     -- where it left the default branch
  commits TEXT NOT NULL,         -- its newest commits since then
  ahead INTEGER NOT NULL,
  behind INTEGER NOT NULL,
  uncommitted INTEGER NOT NULL,
  pushed INTEGER NOT NULL,
  merged INTEGER NOT NULL,
  changed_at REAL NOT NULL,      -- when `state` last changed
  checked_at REAL NOT NULL,      -- when anything here did
  news_at REAL NOT NULL          -- when a hazard last came or went; it only ever rises
) WITHOUT ROWID;

CREATE TABLE branch_hazards (   -- what would go wrong in a merge, once from each side
  worktree TEXT NOT NULL,
  other TEXT NOT NULL,           -- another worktree, or empty for the default branch
  other_name TEXT NOT NULL,
  kind TEXT NOT NULL,            -- conflict, name, migration, or unknown if git failed
  what TEXT NOT NULL,
  path TEXT NOT NULL,
  lines TEXT NOT NULL,
  other_path TEXT NOT NULL,
  other_lines TEXT NOT NULL
);
CREATE INDEX branch_hazards_pair ON branch_hazards (worktree, other, path);

CREATE VIEW conflicts AS
SELECT repository, branch, worktree, other_name AS other_branch, nullif(other, '') AS other_worktree,
  kind, what, path, lines, other_path, other_lines
FROM branch_states JOIN branch_hazards USING (worktree);

CREATE VIEW branches AS
SELECT repository, branch, worktree, agents, ahead, behind, uncommitted, pushed, merged,
  merged AND NOT (uncommitted OR fixed) AND operation IS NULL AND agents = '[]' AS removable,
  (SELECT json_group_array(json_object('with', other_name, 'paths', json(paths))) FROM (
    SELECT other_name, json_group_array(DISTINCT path) AS paths FROM branch_hazards f
    WHERE f.worktree = s.worktree AND kind = 'conflict' GROUP BY 1 ORDER BY min(other) != '', 1
  )) AS conflicts,
  trunk AS default_branch, operation,
  strftime('%Y-%m-%dT%H:%M:%SZ', changed_at, 'unixepoch') AS changed_at
FROM (
  SELECT *, (
    SELECT json_group_array(DISTINCT session.handle) FROM conversations agent
    JOIN conversations session ON session.key = agent.session_id
    WHERE agent.worktree = branch_states.worktree AND agent.status IN ('working', 'idle')
      AND agent.host IS NULL
  ) AS agents FROM branch_states
) s;

DROP VIEW overlaps;
CREATE VIEW overlaps AS
SELECT a.repository, a.path, a.agent, a.checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', a.edited_at, 'unixepoch') AS edited_at,
  b.agent AS other_agent, b.checkout AS other_checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', b.edited_at, 'unixepoch') AS other_edited_at,
  EXISTS (SELECT 1 FROM branch_hazards f WHERE f.worktree = a.checkout AND f.other = b.checkout
    AND f.path = a.path AND f.kind = 'conflict') AS conflict
FROM edits a JOIN edits b USING (repository, path)
JOIN conversations x ON x.key = a.agent JOIN conversations y ON y.key = b.agent
WHERE a.agent < b.agent AND x.status IN ('working', 'idle') AND y.status IN ('working', 'idle');
