-- The triggers that fill relay_outbox are added when a relay first runs in this home.

CREATE TABLE relay (             -- one row, once a relay has run
  machine TEXT NOT NULL,         -- a random id, since host names may repeat
  host TEXT NOT NULL,
  server TEXT,                   -- its URL, less any secret
  version INTEGER NOT NULL DEFAULT 0, -- of the last record sent
  skew REAL NOT NULL DEFAULT 0,  -- the server's clock less ours
  stream TEXT,                   -- when the server's stream was created
  read_to REAL,                  -- the server's time of the last record read from it
  contact_at REAL,
  error TEXT,                    -- why it is not connected
  skipped INTEGER NOT NULL DEFAULT 0, -- bad records
  last_skipped TEXT
);

CREATE TABLE relay_outbox (      -- what has changed since it was last sent
  kind TEXT NOT NULL,            -- agent, broadcast, ending or receipt
  broadcast TEXT NOT NULL,       -- empty for an agent
  agent TEXT NOT NULL,           -- empty for a broadcast or an ending
  queued_at REAL NOT NULL,
  changes INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (kind, broadcast, agent)
) WITHOUT ROWID;

CREATE TABLE relay_records (     -- the latest word on each thing that the fleet shares
  name TEXT PRIMARY KEY NOT NULL, -- its kind, a space and its key
  machine TEXT NOT NULL,         -- who sent it
  host TEXT NOT NULL,
  version INTEGER NOT NULL,
  sent_at REAL NOT NULL,
  awaits TEXT,                   -- the name of what must arrive before it can apply,
  body BLOB                      -- and the record itself until then
);
CREATE INDEX relay_records_awaiting ON relay_records (awaits) WHERE awaits IS NOT NULL;
