CREATE TABLE history (           -- what the log shows that no other table remembers
  id INTEGER PRIMARY KEY,
  at REAL NOT NULL,
  kind TEXT NOT NULL,
  agent TEXT,                    -- its key; NULL for the operator
  handle TEXT,                   -- as it was then
  summary TEXT NOT NULL
);
CREATE INDEX history_age ON history (at);

CREATE TABLE replayed (          -- deferred events that were applied, while their files remain
  name TEXT PRIMARY KEY NOT NULL
) WITHOUT ROWID;
