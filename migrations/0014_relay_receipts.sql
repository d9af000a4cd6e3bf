ALTER TABLE relay ADD COLUMN receipts TEXT;         -- the subjects whose receipts it reads,
ALTER TABLE relay ADD COLUMN receipts_read_to REAL; -- and how far, as read_to
ALTER TABLE relay ADD COLUMN warning TEXT;          -- why the stream would not survive a server

CREATE TABLE relay_requests (    -- other machines' broadcasts whose receipts are wanted here
  broadcast TEXT PRIMARY KEY NOT NULL,
  asked_at REAL NOT NULL,
  fetched INTEGER NOT NULL DEFAULT 0 -- 1 while the relay is up to date with them
) WITHOUT ROWID;
