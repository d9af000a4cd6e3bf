CREATE TABLE leases (            -- one row for each claimed pattern
  id TEXT PRIMARY KEY NOT NULL,
  base TEXT NOT NULL,            -- the pattern up to its first wildcard: a real, absolute path
  glob TEXT NOT NULL,            -- the rest of it; empty if base is the one file claimed
  holder TEXT REFERENCES conversations ON DELETE CASCADE, -- NULL for the operator
  holder_name TEXT NOT NULL,     -- as others are told it
  reason TEXT,
  claimed_at REAL NOT NULL,      -- a holder that has stopped since then no longer has it
  expires_at REAL NOT NULL,      -- a release brings this forward
  released INTEGER NOT NULL DEFAULT 0 CHECK (released IN (0, 1))
) WITHOUT ROWID;
CREATE INDEX leases_expiry ON leases (expires_at);
CREATE INDEX leases_holder ON leases (holder);

CREATE VIEW claims AS
SELECT id, CASE glob WHEN '' THEN base ELSE rtrim(base, '/') || '/' || glob END AS pattern,
  holder_name AS holder, session_id, agent_id, reason,
  strftime('%Y-%m-%dT%H:%M:%SZ', claimed_at, 'unixepoch') AS claimed_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', expires_at, 'unixepoch') AS expires_at
FROM leases LEFT JOIN conversations ON key = leases.holder
WHERE expires_at > (julianday() - 2440587.5) * 86400 AND NOT released
  AND (leases.holder IS NULL OR status IN ('working', 'idle') AND running_since <= claimed_at);
