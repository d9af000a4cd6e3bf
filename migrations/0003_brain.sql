CREATE TABLE feed_sources (
  name TEXT PRIMARY KEY NOT NULL, -- brain, amygdala, or sync:CHANNEL for State.sync
  place TEXT,                    -- the directory, file or URL that was last read
  stamp TEXT,                    -- sums up a local source's files at that reading
  attempted_at REAL NOT NULL DEFAULT 0, -- when a sync last ran, or a hook last started one
  shortest_ttl REAL,             -- of its entries, in seconds; NULL if the last sync failed
  last_success_at REAL,
  last_error TEXT,               -- a line for each fault of the last sync; NULL if it had none
  last_error_at REAL
) WITHOUT ROWID;

CREATE TABLE feed_items (        -- what each source held at its last good sync
  source TEXT NOT NULL REFERENCES feed_sources ON DELETE CASCADE,
  content_hash TEXT NOT NULL,
  broadcast TEXT REFERENCES broadcasts ON DELETE SET NULL,
  part TEXT,                     -- the file or id that it came from
  ttl REAL,                      -- seconds of life that each sync gives it; NULL for no end
  retracted INTEGER NOT NULL DEFAULT 0, -- 1 while the operator's retraction keeps it out
  PRIMARY KEY (source, content_hash)
) WITHOUT ROWID;
CREATE INDEX feed_items_broadcast ON feed_items (broadcast);
