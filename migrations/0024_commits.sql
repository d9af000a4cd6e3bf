-- Who made each commit, as looks found from a checkout's reflog, and the branch that each agent knows of.

CREATE TABLE made_commits (
  id TEXT NOT NULL,
  project TEXT NOT NULL,
  checkout TEXT NOT NULL,        -- where it was made
  agent TEXT NOT NULL,           -- empty for the person, or if it is not certain
  made_at REAL NOT NULL,
  PRIMARY KEY (project, id)
) WITHOUT ROWID;
CREATE INDEX made_commits_by_checkout ON made_commits (checkout, agent, made_at);

CREATE VIEW commits AS
SELECT m.id, m.project, checkout, nullif(agent, '') AS agent,
  (SELECT s.handle FROM conversations a JOIN conversations s ON s.key = a.session_id
    WHERE a.key = m.agent) AS handle,
  strftime('%Y-%m-%dT%H:%M:%fZ', made_at, 'unixepoch') AS made_at
FROM made_commits m;

-- Where the agent was at its last step, which `branch` no longer shows once someone has switched.
ALTER TABLE conversations ADD COLUMN known_worktree TEXT;
ALTER TABLE conversations ADD COLUMN known_branch TEXT;
