CREATE TABLE breakers (          -- users' handlers that have failed or have a rate limit
  source TEXT NOT NULL,          -- the file that declares it, or 'python' for a callable
  name TEXT NOT NULL,
  project TEXT NOT NULL,         -- where it ran; a failure in one project stops no other
  definition TEXT NOT NULL,      -- a digest of its declaration; editing that starts afresh
  failures INTEGER NOT NULL CHECK (failures >= 0), -- crashes and timeouts in a row
  last_error TEXT NOT NULL,
  open_until REAL NOT NULL,      -- it is not run before this; 0 while the breaker is closed
  minute_began_at REAL NOT NULL, -- for max_per_minute
  runs INTEGER NOT NULL,         -- since then
  updated_at REAL NOT NULL,
  PRIMARY KEY (source, name, project)
) WITHOUT ROWID;
