CREATE TABLE edits (             -- each agent's latest edit of a file with an edit tool
  repository TEXT NOT NULL,      -- the same for all of its worktrees
  path TEXT NOT NULL,            -- from the top of the checkout
  checkout TEXT NOT NULL,
  agent TEXT NOT NULL,
  edited_at REAL NOT NULL,
  PRIMARY KEY (repository, path, checkout, agent)
) WITHOUT ROWID;
CREATE INDEX edits_agent ON edits (agent);

CREATE TABLE authorship (        -- who changed a file that was uncommitted when last seen
  checkout TEXT NOT NULL,
  path TEXT NOT NULL,
  agent TEXT NOT NULL,           -- empty for nobody that we know
  evidence TEXT NOT NULL,        -- edit, command, overlap (one of several commands) or unknown
  changed_ns INTEGER NOT NULL,   -- the file's ctime after the change
  deleted INTEGER NOT NULL,
  PRIMARY KEY (checkout, path, agent, evidence)
) WITHOUT ROWID;

CREATE TABLE runs (              -- when a shell call ran, for each checkout that it ran in
  agent TEXT NOT NULL,
  call_id TEXT NOT NULL,         -- or the id of the background task that it has become
  checkout TEXT NOT NULL,
  started_at REAL NOT NULL,
  ended_at REAL NOT NULL,        -- an estimate while it runs
  running INTEGER NOT NULL,
  stashes INTEGER NOT NULL,      -- 1 if its text mentions the stash
  watched BLOB                   -- while it runs: the files that it names, as they were before
);
CREATE INDEX runs_agent ON runs (agent, running, ended_at);
CREATE INDEX runs_checkout ON runs (checkout, ended_at, agent);

CREATE TABLE stashes (
  id TEXT PRIMARY KEY NOT NULL,  -- its commit
  agent TEXT NOT NULL,           -- empty for nobody that we know
  inferred INTEGER NOT NULL,
  made_at REAL NOT NULL
) WITHOUT ROWID;

CREATE VIEW changes AS
SELECT checkout || '/' || path AS path,
  json_group_array(handle) FILTER (WHERE handle NOT NULL) AS agents,
  max(handle NOT NULL AND inferred) AS inferred, checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', max(changed_ns) / 1000000000, 'unixepoch') AS changed_at
FROM (
  SELECT checkout, path, min(evidence != 'edit') AS inferred, max(changed_ns) AS changed_ns,
    (SELECT latest.handle FROM conversations author JOIN conversations latest USING (terminal)
      WHERE author.key = agent AND latest.agent_id IS NULL
      ORDER BY latest.running_since DESC) AS handle
  FROM authorship GROUP BY 1, 2, 5
) GROUP BY 1;
