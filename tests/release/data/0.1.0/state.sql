PRAGMA journal_mode = WAL;
PRAGMA user_version = 7;
BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'agentstate','0001_identity','2026-12-25 08:45:07.708747+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'agentstate','0002_broadcasts','2026-12-25 08:45:07.730233+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'agentstate','0003_brain','2026-12-25 08:45:07.733760+00:00');
INSERT INTO "_sqlite_migrations" VALUES(4,'agentstate','0004_guards','2026-12-25 08:45:07.736027+00:00');
INSERT INTO "_sqlite_migrations" VALUES(5,'agentstate','0005_extensions','2026-12-25 08:45:07.738665+00:00');
INSERT INTO "_sqlite_migrations" VALUES(6,'agentstate','0006_claims','2026-12-25 08:45:07.742284+00:00');
INSERT INTO "_sqlite_migrations" VALUES(7,'agentstate','0007_relay','2026-12-25 08:45:07.746490+00:00');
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
INSERT INTO "breakers" VALUES('/scratch/n0/home/.agentstate/config.toml','broken','/scratch/n0/home/project','7bf038d7',3,'exited 1',1.79818836839425325391e+09,0.0,0,1.79818830839425325396e+09);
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
INSERT INTO "broadcasts" VALUES('b775k0r09n','info','brain','main
teammates',NULL,1,5,'feed:brain','feed','the brain feed',NULL,'note','29d912224e1203b9',NULL,0,1,1,NULL,1.79818830819676280016e+09,0,NULL,NULL,NULL,13,'[note]
A note','[note]
A note');
INSERT INTO "broadcasts" VALUES('fxsjnfv3db','info',NULL,'alice@crew',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'8cd1920d535040b9',NULL,0,0,1,NULL,1.79818830828927469253e+09,0,1.79827470828927469259e+09,NULL,NULL,50,'You are alice in team crew. Live peers: team-lead.','You are alice in team crew. Live peers: team-lead.');
INSERT INTO "broadcasts" VALUES('m6kbp32xjt','critical',NULL,'all',NULL,1,0,'operator','operator','the operator',NULL,NULL,'fc30b281d504c468','git push',0,0,0,NULL,1.79818830834438967702e+09,0,NULL,NULL,NULL,36,'Deploy freeze: 凍結, until it''s lifted','Deploy freeze: 凍結, until it''s lifted');
INSERT INTO "broadcasts" VALUES('203jvxncqr','info','ops','all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'f11aa7875e81b9a6',NULL,0,0,0,NULL,1.79818830834797286979e+09,0,1.79820270834797286984e+09,1.79818830834928870205e+09,'retracted',9,'Withdrawn','Withdrawn');
INSERT INTO "broadcasts" VALUES('7kevnpmzxn','info',NULL,'all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'fa78df74ad763593',NULL,0,0,0,'there',1.79818830833728599549e+09,0,NULL,NULL,NULL,20,'From another machine','From another machine');
CREATE TABLE calls (             -- tool calls in progress that mention agentstate
  agent TEXT NOT NULL,
  tool_use_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  command TEXT NOT NULL,
  noted_at REAL NOT NULL,
  used INTEGER NOT NULL DEFAULT 0, -- 1 once a command was attributed to it
  PRIMARY KEY (agent, tool_use_id)
) WITHOUT ROWID;
INSERT INTO "calls" VALUES('reader','toolu_9a6f7325ee6843818e129e04c04d49ca','reader','agentstate claim src/** --reason Refactoring',1.79818830841514205928e+09,1);
CREATE TABLE conversations (
  key TEXT PRIMARY KEY NOT NULL, -- agent_id, or else session_id
  session_id TEXT NOT NULL,      -- the session it runs in now
  agent_id TEXT,                 -- NULL for an agent with a session of its own
  kind TEXT NOT NULL CHECK (kind IN ('main', 'subagent', 'teammate')),
  agent_type TEXT,
  name TEXT,                     -- in its team
  team TEXT,
  declared INTEGER NOT NULL,     -- 1 if name and team are its own word
  parent TEXT,                   -- key of the agent that started it
  project TEXT,                  -- the repository or directory it started in
  repository TEXT,               -- that project's origin remote
  client TEXT NOT NULL,
  host TEXT,                     -- NULL on this machine
  status TEXT NOT NULL CHECK (status IN ('working', 'idle', 'stopped', 'ended')),
  running_since REAL NOT NULL,   -- when it last started or resumed
  last_seen_at REAL NOT NULL,    -- up to 30 s behind
  pid INTEGER,                   -- of the client
  process TEXT,                  -- boot, pid namespace and start time, since pids are reused
  made_calls INTEGER NOT NULL DEFAULT 0 -- 1 once a tool event has carried its agent_id
) WITHOUT ROWID;
INSERT INTO "conversations" VALUES('ahelper','reader','ahelper','subagent','Explore',NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.7981883083234171867e+09,1.7981883083234171867e+09,NULL,NULL,0);
INSERT INTO "conversations" VALUES('late','late',NULL,'teammate',NULL,'alice','crew',1,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'idle',1.79818830820871901517e+09,1.79818830820871901517e+09,NULL,NULL,0);
INSERT INTO "conversations" VALUES('reader','reader',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.79818830818266272545e+09,1.79818830839610123636e+09,NULL,NULL,0);
INSERT INTO "conversations" VALUES('remote','remote',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n1/home/project',NULL,'claude','there','idle',1.79818830832812523844e+09,1.79818830832812523844e+09,NULL,NULL,0);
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
INSERT INTO "deliveries" VALUES('ahelper','203jvxncqr','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','7kevnpmzxn','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','m6kbp32xjt','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','203jvxncqr','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','7kevnpmzxn','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','b775k0r09n','sent','within',1.79818830821141266819e+09,1.79818830821141266819e+09,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','fxsjnfv3db','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','m6kbp32xjt','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','203jvxncqr','expired',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','7kevnpmzxn','seen',NULL,1.79818830837049651143e+09,1.79818830837049651143e+09,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','b775k0r09n','seen','within',1.79818830820288610462e+09,1.79818830820288610462e+09,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','m6kbp32xjt','seen',NULL,1.79818830837049651143e+09,1.79818830837049651143e+09,NULL,NULL);
INSERT INTO "deliveries" VALUES('remote','7kevnpmzxn','pending',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('remote','m6kbp32xjt','pending',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE feed_items (        -- what each source held at its last good sync
  source TEXT NOT NULL REFERENCES feed_sources ON DELETE CASCADE,
  content_hash TEXT NOT NULL,
  broadcast TEXT REFERENCES broadcasts ON DELETE SET NULL,
  part TEXT,                     -- the file or id that it came from
  ttl REAL,                      -- seconds of life that each sync gives it; NULL for no end
  retracted INTEGER NOT NULL DEFAULT 0, -- 1 while the operator's retraction keeps it out
  PRIMARY KEY (source, content_hash)
) WITHOUT ROWID;
INSERT INTO "feed_items" VALUES('brain','29d912224e1203b9','b775k0r09n','note.md',NULL,0);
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
INSERT INTO "feed_sources" VALUES('brain','/scratch/n0/home/.agentstate/brain-feed','-42b45660cf3a15e6',1.79818830819676280016e+09,NULL,1.79818830819676280016e+09,NULL,NULL);
CREATE TABLE inboxes (
  agent TEXT PRIMARY KEY NOT NULL REFERENCES conversations ON DELETE CASCADE,
  addressed_as TEXT NOT NULL,    -- who it was when its deliveries were last worked out
  channels TEXT NOT NULL,        -- from its settings, one a line
  feed_bytes INTEGER NOT NULL DEFAULT 0, -- feed allowance used since its last compaction
  feed_cut INTEGER NOT NULL DEFAULT 0    -- 1 once it was told that some were left out
) WITHOUT ROWID;
INSERT INTO "inboxes" VALUES('ahelper','
subagent (''reader'', ''Explore'', None, 1798188308.3234172, (''brain'',), ''here'')','brain',0,0);
INSERT INTO "inboxes" VALUES('late','alice@crew
teammate (''late'', None, ''crew'', 1798188308.208719, (''brain'',), ''here'')','brain',113,0);
INSERT INTO "inboxes" VALUES('reader','
main (''reader'', None, None, 1798188308.1826627, (''brain'',), ''here'')','brain',113,0);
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
INSERT INTO "injections" VALUES('09sfq40qb9','late','SessionStart','sent',1,1.79818830821141266819e+09,2879.313055249,'/scratch/n0/home/.claude/projects/p/late.jsonl',0);
INSERT INTO "injections" VALUES('3d0fjp9xe6','reader','UserPromptSubmit','seen',0,1.79818830837049651143e+09,2879.472082482,'/scratch/n0/home/.claude/projects/p/reader.jsonl',268);
INSERT INTO "injections" VALUES('prk2x8why8','reader','SessionStart','seen',0,1.79818830820288610462e+09,2879.305077644,'/scratch/n0/home/.claude/projects/p/reader.jsonl',0);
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
INSERT INTO "leases" VALUES('vj86rhsdwp','/scratch/n0/home/project/src','**','reader','main agent reader','Refactoring',1.79818830848755598075e+09,1.79819010848755598064e+09,0);
CREATE TABLE pieces (            -- what an injection carried
  agent TEXT NOT NULL,
  broadcast TEXT NOT NULL,
  token TEXT NOT NULL REFERENCES injections ON DELETE CASCADE,
  start INTEGER NOT NULL,        -- a range of characters in broadcasts.text;
  stop INTEGER NOT NULL,         -- empty for a reminder
  PRIMARY KEY (agent, broadcast, token),
  FOREIGN KEY (agent, broadcast) REFERENCES deliveries ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "pieces" VALUES('late','b775k0r09n','09sfq40qb9',0,13);
INSERT INTO "pieces" VALUES('reader','7kevnpmzxn','3d0fjp9xe6',0,20);
INSERT INTO "pieces" VALUES('reader','b775k0r09n','prk2x8why8',0,13);
INSERT INTO "pieces" VALUES('reader','m6kbp32xjt','3d0fjp9xe6',0,36);
CREATE TABLE registrations (     -- from `team register`; checked against the team at every use
  session_id TEXT PRIMARY KEY NOT NULL,
  name TEXT NOT NULL,
  team TEXT NOT NULL,
  pid INTEGER,
  registered_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "registrations" VALUES('late','alice','crew',NULL,1.79818830828927469253e+09);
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
INSERT INTO "relay" VALUES('azpgn3sx6p','here',NULL,1798188308363449,0.0,NULL,1.79818830836522102357e+09,1.7981883083652305603e+09,NULL,0,NULL);
CREATE TABLE relay_outbox (      -- what has changed since it was last sent
  kind TEXT NOT NULL,            -- agent, broadcast, ending or receipt
  broadcast TEXT NOT NULL,       -- empty for an agent
  agent TEXT NOT NULL,           -- empty for a broadcast or an ending
  queued_at REAL NOT NULL,
  changes INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (kind, broadcast, agent)
) WITHOUT ROWID;
INSERT INTO "relay_outbox" VALUES('agent','','ahelper',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','late',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','reader',1.79818830836798238754e+09,5);
INSERT INTO "relay_outbox" VALUES('broadcast','m6kbp32xjt','',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','203jvxncqr','reader',1.79818830836999416344e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','7kevnpmzxn','ahelper',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','7kevnpmzxn','late',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','7kevnpmzxn','reader',1798188308.371,3);
INSERT INTO "relay_outbox" VALUES('receipt','m6kbp32xjt','ahelper',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','m6kbp32xjt','late',1.79818830893061137204e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','m6kbp32xjt','reader',1798188308.371,3);
CREATE TABLE relay_records (     -- the latest word on each thing that the fleet shares
  name TEXT PRIMARY KEY NOT NULL, -- its kind, a space and its key
  machine TEXT NOT NULL,         -- who sent it
  host TEXT NOT NULL,
  version INTEGER NOT NULL,
  sent_at REAL NOT NULL,
  awaits TEXT,                   -- the name of what must arrive before it can apply,
  body BLOB                      -- and the record itself until then
);
INSERT INTO "relay_records" VALUES('heartbeat 3ztxk631jm','3ztxk631jm','there',1798188308350109,1.79818830835069847105e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('broadcast m6kbp32xjt','azpgn3sx6p','here',1798188308351608,1.79818830835160541536e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('agent remote','3ztxk631jm','there',1798188308354137,1.79818830835578584675e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('broadcast 7kevnpmzxn','3ztxk631jm','there',1798188308354138,1.79818830835578584675e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt 7kevnpmzxn remote','3ztxk631jm','there',1798188308354139,1.79818830835578584675e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt m6kbp32xjt remote','3ztxk631jm','there',1798188308364422,1.79818830836522102357e+09,NULL,NULL);
CREATE TABLE subscriptions (     -- from `channel subscribe`
  channel TEXT NOT NULL,         -- * for all
  target TEXT NOT NULL,          -- who subscribes
  PRIMARY KEY (channel, target)
) WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES('ops','all');
CREATE TABLE verdicts (          -- one row for each call that was denied or put to the user
  id INTEGER PRIMARY KEY,
  decided_at REAL NOT NULL,
  verdict TEXT NOT NULL CHECK (verdict IN ('ask', 'deny')),
  session_id TEXT NOT NULL,
  agent_id TEXT,                 -- NULL for an agent with a session of its own
  agent_type TEXT,
  tool TEXT NOT NULL,
  call TEXT NOT NULL,            -- the command, path or input, cut short and with secrets masked
  rules TEXT NOT NULL,           -- ids of the deciding findings, separated by spaces
  reason TEXT NOT NULL,          -- their messages
  cwd TEXT NOT NULL
);
INSERT INTO "verdicts" VALUES(1,1.79818830841308665278e+09,'deny','reader',NULL,NULL,'Bash','git push','HOLD','Deploy freeze: 凍結, until it''s lifted (broadcast m6kbp32xjt from the operator holds `git push` until retracted). Do other work until the hold is lifted.','/scratch/n0/home/project');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX conversations_session ON conversations (session_id);
CREATE INDEX conversations_status ON conversations (status, last_seen_at);
CREATE INDEX conversations_pid ON conversations (pid, last_seen_at) WHERE agent_id IS NULL;
CREATE VIEW teammates AS
SELECT name, team, session_id, agent_id, agent_type, status, declared, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at
FROM conversations WHERE kind = 'teammate';
CREATE INDEX broadcasts_live ON broadcasts (live_until, withdrawn_at);
CREATE INDEX broadcasts_content ON broadcasts (content_hash, sender, live_until);
CREATE INDEX broadcasts_keyed ON broadcasts (sender, key, live_until) WHERE key IS NOT NULL;
CREATE INDEX broadcasts_holding ON broadcasts (live_until) WHERE holds IS NOT NULL;
CREATE INDEX broadcasts_reminding ON broadcasts (live_until)
  WHERE persistent AND sender_kind != 'feed';
CREATE INDEX deliveries_broadcast ON deliveries (broadcast);
CREATE INDEX deliveries_due ON deliveries (agent)
  WHERE state = 'pending' AND allowance IS NOT 'over';
CREATE INDEX injections_agent ON injections (agent, open, claimed_at);
CREATE INDEX injections_age ON injections (claimed_at);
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
CREATE INDEX feed_items_broadcast ON feed_items (broadcast);
CREATE INDEX verdicts_age ON verdicts (decided_at);
CREATE VIEW decisions AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', decided_at, 'unixepoch') AS decided_at,
  verdict, session_id, agent_id, agent_type, tool, call, rules, reason, cwd
FROM verdicts;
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
CREATE INDEX relay_records_awaiting ON relay_records (awaits) WHERE awaits IS NOT NULL;
CREATE TRIGGER relay_broadcasts_insert AFTER INSERT ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_update AFTER UPDATE ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1;INSERT INTO relay_outbox SELECT 'ending', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE old.withdrawn_at IS NULL AND new.withdrawn_at NOT NULL AND EXISTS (SELECT 1 FROM relay_records WHERE name = 'broadcast ' || new.id) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_delete AFTER DELETE ON broadcasts BEGIN DELETE FROM relay_outbox WHERE kind IN ('broadcast', 'receipt') AND broadcast = old.id; END;
CREATE TRIGGER relay_conversations_insert AFTER INSERT ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_update AFTER UPDATE ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_delete AFTER DELETE ON conversations BEGIN DELETE FROM relay_outbox WHERE kind = 'agent' AND broadcast = '' AND agent = old.key; END;
CREATE TRIGGER relay_deliveries_insert AFTER INSERT ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_update AFTER UPDATE OF state, acked_at ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_delete AFTER DELETE ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', old.broadcast, old.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = old.agent) AND (SELECT NOT local FROM broadcasts WHERE id = old.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
COMMIT;
