CREATE TABLE broadcasts (
  id TEXT PRIMARY KEY NOT NULL,
  severity TEXT NOT NULL
    CHECK (severity IN ('nuclear', 'critical', 'alert', 'warning', 'info', 'resolved')),
  channel TEXT,
  audience TEXT NOT NULL,        -- targets, one a line; any may match
  fixed_at REAL,                 -- if set, only agents that were running then
  persistent INTEGER NOT NULL,
  priority INTEGER NOT NULL,     -- higher goes first
  sender TEXT NOT NULL,          -- operator, feed:NAME, agent:KEY, session:ID or agentstate
  sender_kind TEXT NOT NULL CHECK (sender_kind IN ('operator', 'agent', 'feed', 'notice')),
  sender_name TEXT NOT NULL,     -- as recipients are told it
  source TEXT,                   -- a label that the sender chose
  key TEXT,                      -- the sender's next entry with this key replaces this one
  content_hash TEXT NOT NULL,
  holds TEXT,                    -- rules it enforces, one a line
  wake INTEGER NOT NULL,
  metered INTEGER NOT NULL,      -- 1 if it counts toward a conversation's feed allowance
  local INTEGER NOT NULL,        -- 1 if it stays on this machine
  origin TEXT,                   -- the machine it came from; NULL for this one
  created_at REAL NOT NULL,
  retold INTEGER NOT NULL DEFAULT 0, -- how many times it was published with --again
  expires_at REAL,               -- NULL for never
  withdrawn_at REAL,
  withdrawn_as TEXT CHECK (withdrawn_as IN ('retracted', 'replaced', 'removed')),
  live_until REAL AS (CASE WHEN withdrawn_at IS NULL THEN ifnull(expires_at, 1e18) ELSE 0 END),
  length INTEGER NOT NULL,       -- characters of text; 0 if it is never injected
  text TEXT NOT NULL,            -- what is injected: the message, made inert and cut at 32 KB
  message TEXT NOT NULL
);
CREATE INDEX broadcasts_live ON broadcasts (live_until, withdrawn_at);
CREATE INDEX broadcasts_content ON broadcasts (content_hash, sender, live_until);
CREATE INDEX broadcasts_keyed ON broadcasts (sender, key, live_until) WHERE key IS NOT NULL;
CREATE INDEX broadcasts_holding ON broadcasts (live_until) WHERE holds IS NOT NULL;
CREATE INDEX broadcasts_reminding ON broadcasts (live_until)
  WHERE persistent AND sender_kind != 'feed';

CREATE TABLE subscriptions (     -- from `channel subscribe`
  channel TEXT NOT NULL,         -- * for all
  target TEXT NOT NULL,          -- who subscribes
  PRIMARY KEY (channel, target)
) WITHOUT ROWID;

CREATE TABLE inboxes (
  agent TEXT PRIMARY KEY NOT NULL REFERENCES conversations ON DELETE CASCADE,
  addressed_as TEXT NOT NULL,    -- who it was when its deliveries were last worked out
  channels TEXT NOT NULL,        -- from its settings, one a line
  feed_bytes INTEGER NOT NULL DEFAULT 0, -- feed allowance used since its last compaction
  feed_cut INTEGER NOT NULL DEFAULT 0    -- 1 once it was told that some were left out
) WITHOUT ROWID;

CREATE TABLE deliveries (        -- one row for each entry and each agent that it is meant for
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  broadcast TEXT NOT NULL REFERENCES broadcasts ON DELETE CASCADE,
  state TEXT NOT NULL DEFAULT 'pending'
    CHECK (state IN ('pending', 'claimed', 'sent', 'seen', 'acked', 'expired', 'lost')),
  allowance TEXT CHECK (allowance IN ('within', 'over')), -- for a metered entry, once weighed
  sent_at REAL,
  shown_at REAL,                 -- the last time, reminders included
  acked_at REAL,
  woken_at REAL,
  PRIMARY KEY (agent, broadcast)
) WITHOUT ROWID;
CREATE INDEX deliveries_broadcast ON deliveries (broadcast);
CREATE INDEX deliveries_due ON deliveries (agent)
  WHERE state = 'pending' AND allowance IS NOT 'over';

CREATE TABLE injections (        -- one hook's output
  token TEXT PRIMARY KEY NOT NULL,
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  event TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('claimed', 'sent', 'seen', 'dropped', 'abandoned')),
  open INTEGER NOT NULL,         -- 1 while its state may still change
  claimed_at REAL NOT NULL,
  claimed_tick REAL NOT NULL DEFAULT 0, -- the same by the monotonic clock, which cannot jump
  transcript TEXT,               -- where the client will log it,
  offset INTEGER NOT NULL        -- somewhere after this byte
) WITHOUT ROWID;
CREATE INDEX injections_agent ON injections (agent, open, claimed_at);
CREATE INDEX injections_age ON injections (claimed_at);

CREATE TABLE pieces (            -- what an injection carried
  agent TEXT NOT NULL,
  broadcast TEXT NOT NULL,
  token TEXT NOT NULL REFERENCES injections ON DELETE CASCADE,
  start INTEGER NOT NULL,        -- a range of characters in broadcasts.text;
  stop INTEGER NOT NULL,         -- empty for a reminder
  PRIMARY KEY (agent, broadcast, token),
  FOREIGN KEY (agent, broadcast) REFERENCES deliveries ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX pieces_token ON pieces (token);

CREATE VIEW agents AS
SELECT session_id, agent_id, kind, agent_type, name, team, status, parent, project, client, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at,
  (SELECT count(*) FROM deliveries d JOIN broadcasts b ON b.id = d.broadcast
   WHERE d.agent = c.key AND state = 'pending' AND allowance IS NOT 'over'
     AND live_until > strftime('%s') + 0) AS unread
FROM conversations c;

CREATE VIEW live_broadcasts AS
SELECT id, severity, message, channel, audience, sender_name AS sender, source, key, persistent,
  holds, origin, content_hash,
  strftime('%Y-%m-%dT%H:%M:%SZ', created_at, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', expires_at, 'unixepoch') AS expires_at
FROM broadcasts
WHERE live_until > (julianday() - 2440587.5) * 86400 AND sender_kind != 'notice';

CREATE VIEW receipts AS
SELECT d.broadcast AS broadcast_id, session_id, agent_id, kind, agent_type, name, team, host,
  CASE WHEN state NOT IN ('pending', 'expired') THEN state
    WHEN status IN ('stopped', 'ended') AND last_seen_at < ifnull(withdrawn_at, live_until)
      THEN 'gone'
    WHEN live_until <= (julianday() - 2440587.5) * 86400 THEN 'expired'
    ELSE state END AS state,
  strftime('%Y-%m-%dT%H:%M:%SZ', sent_at, 'unixepoch') AS sent_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', acked_at, 'unixepoch') AS acked_at
FROM deliveries d JOIN broadcasts b ON b.id = d.broadcast JOIN conversations c ON c.key = d.agent
WHERE sender_kind != 'notice';
