CREATE TABLE lock_requests (     -- in order of arrival; a row is deleted when it ends
  id TEXT NOT NULL,              -- a `lock` command lives while it keeps the file locks/ID locked
  name TEXT NOT NULL COLLATE NOCASE,
  state TEXT NOT NULL,           -- held, waiting, or denied: to be told when the lock is free
  agent TEXT,                    -- NULL for the operator
  holder TEXT NOT NULL,
  command TEXT NOT NULL,
  since REAL NOT NULL,
  pid INTEGER,                   -- of a `lock` command; NULL for a tool call
  call_id TEXT,
  task_id TEXT                   -- once the client has moved the call to the background
);

CREATE VIEW locks AS
SELECT name, state, holder, agent, pid, command,
  strftime('%Y-%m-%dT%H:%M:%SZ', since, 'unixepoch') AS since
FROM lock_requests WHERE state != 'denied' ORDER BY name, state, rowid;

CREATE TABLE rescue_copies (     -- the files themselves are in rescue/ID.tar
  id TEXT NOT NULL,
  kept_at REAL NOT NULL,
  agent TEXT,
  caller TEXT NOT NULL,
  command TEXT NOT NULL,
  size INTEGER NOT NULL,
  not_kept INTEGER NOT NULL,
  paths TEXT NOT NULL,           -- JSON
  checkouts TEXT NOT NULL        -- JSON: what git held then, which tells newer work from older
);

CREATE VIEW rescues AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', kept_at, 'unixepoch') AS kept_at,
  caller, agent, command, size, not_kept, paths
FROM rescue_copies WHERE kept_at > (julianday() - 2440587.5 - 7) * 86400;

CREATE TABLE mentions (          -- the overlaps and claims that an agent has been told of
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  subject TEXT NOT NULL,
  told_at REAL NOT NULL,
  PRIMARY KEY (agent, subject)
) WITHOUT ROWID;

CREATE VIEW overlaps AS
SELECT a.repository, a.path, a.agent, a.checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', a.edited_at, 'unixepoch') AS edited_at,
  b.agent AS other_agent, b.checkout AS other_checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', b.edited_at, 'unixepoch') AS other_edited_at
FROM edits a JOIN edits b USING (repository, path)
JOIN conversations x ON x.key = a.agent JOIN conversations y ON y.key = b.agent
WHERE a.agent < b.agent AND x.status IN ('working', 'idle') AND y.status IN ('working', 'idle');
