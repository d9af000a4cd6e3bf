PRAGMA journal_mode = WAL;
PRAGMA user_version = 19;
BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'agentstate','0001_identity','2026-12-26 10:26:20.906711+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'agentstate','0002_broadcasts','2026-12-26 10:26:20.936000+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'agentstate','0003_brain','2026-12-26 10:26:20.940506+00:00');
INSERT INTO "_sqlite_migrations" VALUES(4,'agentstate','0004_guards','2026-12-26 10:26:20.943547+00:00');
INSERT INTO "_sqlite_migrations" VALUES(5,'agentstate','0005_extensions','2026-12-26 10:26:20.947460+00:00');
INSERT INTO "_sqlite_migrations" VALUES(6,'agentstate','0006_claims','2026-12-26 10:26:20.952426+00:00');
INSERT INTO "_sqlite_migrations" VALUES(7,'agentstate','0007_relay','2026-12-26 10:26:20.958170+00:00');
INSERT INTO "_sqlite_migrations" VALUES(8,'agentstate','0008_history','2026-12-26 10:26:20.959585+00:00');
INSERT INTO "_sqlite_migrations" VALUES(9,'agentstate','0009_presence','2026-12-26 10:26:20.977727+00:00');
INSERT INTO "_sqlite_migrations" VALUES(10,'agentstate','0010_addressing','2026-12-26 10:26:21.015838+00:00');
INSERT INTO "_sqlite_migrations" VALUES(11,'agentstate','0011_changes','2026-12-26 10:26:21.023442+00:00');
INSERT INTO "_sqlite_migrations" VALUES(12,'agentstate','0012_allowances','2026-12-26 10:26:21.031735+00:00');
INSERT INTO "_sqlite_migrations" VALUES(13,'agentstate','0013_locks','2026-12-26 10:26:21.039173+00:00');
INSERT INTO "_sqlite_migrations" VALUES(14,'agentstate','0014_relay_receipts','2026-12-26 10:26:21.044288+00:00');
INSERT INTO "_sqlite_migrations" VALUES(15,'agentstate','0015_derived','2026-12-26 10:26:21.070028+00:00');
INSERT INTO "_sqlite_migrations" VALUES(16,'agentstate','0016_log','2026-12-26 10:26:21.090405+00:00');
INSERT INTO "_sqlite_migrations" VALUES(17,'agentstate','0017_feed_notices','2026-12-26 10:26:21.094420+00:00');
INSERT INTO "_sqlite_migrations" VALUES(18,'agentstate','0018_subscribed_at','2026-12-26 10:26:21.124235+00:00');
INSERT INTO "_sqlite_migrations" VALUES(19,'agentstate','0019_background_calls','2026-12-26 10:26:21.133147+00:00');
CREATE TABLE authorship (        -- who changed a file that was uncommitted when last seen
  checkout TEXT NOT NULL,
  path TEXT NOT NULL,
  agent TEXT NOT NULL,           -- empty for nobody that we know
  evidence TEXT NOT NULL,        -- edit, command, overlap (one of several commands) or unknown
  changed_ns INTEGER NOT NULL,   -- the file's ctime after the change
  deleted INTEGER NOT NULL,
  PRIMARY KEY (checkout, path, agent, evidence)
) WITHOUT ROWID;
INSERT INTO "authorship" VALUES('/scratch/n0/home/project','notes.txt','ann','command',1798280785908975981,0);
INSERT INTO "authorship" VALUES('/scratch/n0/home/project','notes.txt','ann','edit',1798280785937039698,0);
INSERT INTO "authorship" VALUES('/scratch/n0/home/project','notes.txt','ben','edit',1798280785967274577,0);
CREATE TABLE background_calls (  -- shell calls that have returned, and run on as a client's task
  session_id TEXT NOT NULL,
  task_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  tool_use_id TEXT NOT NULL,
  tool TEXT NOT NULL,
  command TEXT NOT NULL,
  paths TEXT NOT NULL,
  cwd TEXT NOT NULL,
  noted_at REAL NOT NULL,
  at_prompt INTEGER NOT NULL,
  summary TEXT,
  partial INTEGER NOT NULL,
  PRIMARY KEY (session_id, task_id)
) WITHOUT ROWID;
INSERT INTO "background_calls" VALUES('reader','b1','reader','t1','Bash','make serve','','/scratch/n0/home/project',1.79828078599766850468e+09,0,'Bash: make serve',0);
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
INSERT INTO "breakers" VALUES('/scratch/n0/home/.agentstate/config.toml','broken','/scratch/n0/home/project','be79b0ce',3,'exited 1',1.79828084449678397178e+09,0.0,0,1.79828078449678397179e+09);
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
, serial INTEGER NOT NULL DEFAULT 0, starts_at REAL, grace REAL, question INTEGER NOT NULL DEFAULT 0, reply_to TEXT, implicit INTEGER NOT NULL DEFAULT 0, speaker TEXT);
INSERT INTO "broadcasts" VALUES('xkf6qk677k','info','brain','main
teammates',NULL,1,5,'feed:brain','feed','the brain feed',NULL,'note','29d912224e1203b9',NULL,0,1,1,NULL,1.79828078366506052018e+09,0,NULL,NULL,NULL,13,'[note]
A note','[note]
A note',1798280783665060,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('adyhvhrmt2','info',NULL,'alice@crew',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'8cd1920d535040b9',NULL,0,0,1,NULL,1.79828078419147396093e+09,0,1.79836718419147396086e+09,NULL,NULL,50,'You are alice in team crew. Live peers: team-lead.','You are alice in team crew. Live peers: team-lead.',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('3whv3mp6k4','critical',NULL,'all',NULL,1,0,'operator','operator','the operator',NULL,NULL,'fc30b281d504c468','git push',0,0,0,NULL,1.79828078436496829979e+09,0,NULL,NULL,NULL,36,'Deploy freeze: 凍結, until it''s lifted','Deploy freeze: 凍結, until it''s lifted',1798280784364968,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('q28fsmjx7p','info','ops','all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'f11aa7875e81b9a6',NULL,0,0,0,NULL,1798280784.37532,0,1798295184.37532,1.79828078437900376325e+09,'retracted',9,'Withdrawn','Withdrawn',1798280784375320,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('4hx8xd45zr','info',NULL,'all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'fa78df74ad763593',NULL,0,0,0,'there',1.79828078435012817383e+09,0,NULL,NULL,NULL,20,'From another machine','From another machine',1798280784395383,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('thkarr8qz3','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'ce666571421f4834',NULL,1,0,1,NULL,1.79828078514188885689e+09,0,1.79828138514188885692e+09,NULL,NULL,118,'The user has allowed your Bash call once within 10m. Make exactly the same call again, in the same directory: git push','The user has allowed your Bash call once within 10m. Make exactly the same call again, in the same directory: git push',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('z050g1g21f','info',NULL,'session:reader',1.79828078514713907238e+09,0,0,'operator','operator','the operator',NULL,NULL,'1e197d1dbeb6a4ac',NULL,1,0,0,NULL,1.79828078514713907238e+09,0,1.79829518514713907243e+09,NULL,NULL,7,'Status?','Status?',1798280785147139,NULL,NULL,1,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('hyfsw8978k','info',NULL,'operator',NULL,0,0,'agent:reader','agent','main agent reader',NULL,NULL,'a7d1d22a7678d53d',NULL,1,0,1,NULL,1.79828078555225324627e+09,0,1.79836718555225324629e+09,NULL,NULL,11,'Nearly done','Nearly done',1798280785552253,NULL,NULL,0,'z050g1g21f',0,'agent @project');
INSERT INTO "broadcasts" VALUES('xgxsdttwd2','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'a0caca7acbeb111e',NULL,0,0,1,NULL,1.79828078597597932819e+09,0,1.79836718597597932812e+09,NULL,NULL,95,'Overlap with your edits: @project-3 (branch main, this checkout) also edited notes.txt, 0s ago.','Overlap with your edits: @project-3 (branch main, this checkout) also edited notes.txt, 0s ago.',0,NULL,NULL,0,NULL,0,NULL);
CREATE TABLE calls (             -- tool calls in progress that mention agentstate
  agent TEXT NOT NULL,
  tool_use_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  command TEXT NOT NULL,
  noted_at REAL NOT NULL,
  used INTEGER NOT NULL DEFAULT 0, tool TEXT NOT NULL DEFAULT '', paths TEXT NOT NULL DEFAULT '', cwd TEXT NOT NULL DEFAULT '', at_prompt INTEGER NOT NULL DEFAULT 0, summary TEXT, partial INTEGER NOT NULL DEFAULT 0, -- 1 once a command was attributed to it
  PRIMARY KEY (agent, tool_use_id)
) WITHOUT ROWID;
INSERT INTO "calls" VALUES('ann','toolu_600a029aca784a7280a81ce02a4c0c5e','ann','make migrate',1.7982807859891922474e+09,0,'Bash','','/scratch/n0/home/project',0,'Bash: make migrate',0);
INSERT INTO "calls" VALUES('reader','toolu_6ed3849520f949faa943afb98b249644','reader','agentstate claim src/** --reason Refactoring',1.79828078453997158999e+09,1,'Bash','','/scratch/n0/home/project',0,'Bash: agentstate claim src/** --reason Refactoring',0);
INSERT INTO "calls" VALUES('reader','toolu_8ab19d251ec348ccb9f33e75623eb017','reader','agentstate reply z050g1g21f Nearly done --json',1.79828078515467119219e+09,1,'Bash','','/scratch/n0/home/project',0,'Bash: agentstate reply z050g1g21f Nearly done --json',0);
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
, handle TEXT, worktree TEXT, branch TEXT, task TEXT, needs TEXT, needs_since REAL, model TEXT, terminal TEXT, pane TEXT, status_since REAL NOT NULL DEFAULT 0, title TEXT, tmux_socket TEXT, session_file TEXT, machine TEXT) WITHOUT ROWID;
INSERT INTO "conversations" VALUES('ahelper','reader','ahelper','subagent','Explore',NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.79828078429673790927e+09,1.79828078429673790927e+09,NULL,NULL,0,NULL,'/scratch/n0/home/project','main',NULL,NULL,NULL,NULL,'reader',NULL,1.79828078429673790927e+09,NULL,NULL,NULL,'vm');
INSERT INTO "conversations" VALUES('ann','ann',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.79828078563607621186e+09,1.79828078568099761005e+09,NULL,NULL,0,'project-3','/scratch/n0/home/project','main',NULL,NULL,NULL,NULL,'ann',NULL,1.79828078568099761005e+09,NULL,NULL,NULL,'vm');
INSERT INTO "conversations" VALUES('ben','ben',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.79828078565500259402e+09,1.79828078595186614989e+09,NULL,NULL,0,'project-4','/scratch/n0/home/project','main',NULL,NULL,NULL,NULL,'ben',NULL,1.79828078595186614989e+09,NULL,NULL,NULL,'vm');
INSERT INTO "conversations" VALUES('late','late',NULL,'teammate',NULL,'alice','crew',1,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'idle',1.79828078368667817112e+09,1.79828078368667817112e+09,NULL,NULL,0,'project-2','/scratch/n0/home/project','main',NULL,NULL,NULL,NULL,'late',NULL,1.79828078368667817112e+09,NULL,NULL,NULL,'vm');
INSERT INTO "conversations" VALUES('reader','reader',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n0/home/project',NULL,'claude',NULL,'working',1.79828078355287504196e+09,1.79828078450249171258e+09,NULL,NULL,0,'project','/scratch/n0/home/project','main','go',NULL,NULL,NULL,'reader',NULL,1.79828078450249171258e+09,NULL,NULL,NULL,'vm');
INSERT INTO "conversations" VALUES('remote','remote',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/n1/home/project',NULL,'claude','there','idle',1.79828078432003831861e+09,1.79828078432003831861e+09,NULL,NULL,0,'project','/scratch/n1/home/project',NULL,NULL,NULL,NULL,NULL,'remote',NULL,1.79828078432003831861e+09,NULL,NULL,NULL,NULL);
CREATE TABLE deliveries (        -- one row for each entry and each agent that it is meant for
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  broadcast TEXT NOT NULL REFERENCES broadcasts ON DELETE CASCADE,
  state TEXT NOT NULL DEFAULT 'pending'
    CHECK (state IN ('pending', 'claimed', 'sent', 'seen', 'acked', 'expired', 'lost')),
  allowance TEXT CHECK (allowance IN ('within', 'over')), -- for a metered entry, once weighed
  sent_at REAL,
  shown_at REAL,                 -- the last time, reminders included
  acked_at REAL,
  woken_at REAL, seen_at REAL,
  PRIMARY KEY (agent, broadcast)
) WITHOUT ROWID;
INSERT INTO "deliveries" VALUES('ahelper','3whv3mp6k4','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','4hx8xd45zr','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','q28fsmjx7p','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','z050g1g21f','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ann','3whv3mp6k4','seen',NULL,1.7982807856414906979e+09,1.7982807856414906979e+09,NULL,NULL,1.7982807856414906979e+09);
INSERT INTO "deliveries" VALUES('ann','4hx8xd45zr','seen',NULL,1.7982807856414906979e+09,1.7982807856414906979e+09,NULL,NULL,1.7982807856414906979e+09);
INSERT INTO "deliveries" VALUES('ann','xkf6qk677k','seen','within',1.7982807856414906979e+09,1.7982807856414906979e+09,NULL,NULL,1.7982807856414906979e+09);
INSERT INTO "deliveries" VALUES('ben','3whv3mp6k4','seen',NULL,1.79828078565969896318e+09,1.79828078565969896318e+09,NULL,NULL,1.79828078565969896318e+09);
INSERT INTO "deliveries" VALUES('ben','4hx8xd45zr','seen',NULL,1.79828078565969896318e+09,1.79828078565969896318e+09,NULL,NULL,1.79828078565969896318e+09);
INSERT INTO "deliveries" VALUES('ben','xgxsdttwd2','sent',NULL,1.79828078597945165638e+09,1.79828078597945165638e+09,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ben','xkf6qk677k','seen','within',1.79828078565969896318e+09,1.79828078565969896318e+09,NULL,NULL,1.79828078565969896318e+09);
INSERT INTO "deliveries" VALUES('late','3whv3mp6k4','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','4hx8xd45zr','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','adyhvhrmt2','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','q28fsmjx7p','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','xkf6qk677k','sent','within',1.79828078368978810314e+09,1.79828078368978810314e+09,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','3whv3mp6k4','seen',NULL,1.79828078444219017031e+09,1.79828078444219017031e+09,NULL,NULL,1.79828078444219017031e+09);
INSERT INTO "deliveries" VALUES('reader','4hx8xd45zr','seen',NULL,1.79828078444219017031e+09,1.79828078444219017031e+09,NULL,NULL,1.79828078444219017031e+09);
INSERT INTO "deliveries" VALUES('reader','q28fsmjx7p','expired',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','thkarr8qz3','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','xkf6qk677k','seen','within',1.79828078367198586459e+09,1.79828078367198586459e+09,NULL,NULL,1.79828078367198586459e+09);
INSERT INTO "deliveries" VALUES('reader','z050g1g21f','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('remote','3whv3mp6k4','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('remote','4hx8xd45zr','pending',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE edits (             -- each agent's latest edit of a file with an edit tool
  repository TEXT NOT NULL,      -- the same for all of its worktrees
  path TEXT NOT NULL,            -- from the top of the checkout
  checkout TEXT NOT NULL,
  agent TEXT NOT NULL,
  edited_at REAL NOT NULL,
  PRIMARY KEY (repository, path, checkout, agent)
) WITHOUT ROWID;
INSERT INTO "edits" VALUES('/scratch/n0/home/project','notes.txt','/scratch/n0/home/project','ann',1.7982807859422566891e+09);
INSERT INTO "edits" VALUES('/scratch/n0/home/project','notes.txt','/scratch/n0/home/project','ben',1.79828078597243905074e+09);
CREATE TABLE feed_items (        -- what each source held at its last good sync
  source TEXT NOT NULL REFERENCES feed_sources ON DELETE CASCADE,
  content_hash TEXT NOT NULL,
  broadcast TEXT REFERENCES broadcasts ON DELETE SET NULL,
  part TEXT,                     -- the file or id that it came from
  ttl REAL,                      -- seconds of life that each sync gives it; NULL for no end
  retracted INTEGER NOT NULL DEFAULT 0, -- 1 while the operator's retraction keeps it out
  PRIMARY KEY (source, content_hash)
) WITHOUT ROWID;
INSERT INTO "feed_items" VALUES('brain','29d912224e1203b9','xkf6qk677k','note.md',NULL,0);
CREATE TABLE feed_sources (
  name TEXT PRIMARY KEY NOT NULL, -- brain, amygdala, or sync:CHANNEL for State.sync
  place TEXT,                    -- the directory, file or URL that was last read
  stamp TEXT,                    -- sums up a local source's files at that reading
  attempted_at REAL NOT NULL DEFAULT 0, -- when a sync last ran, or a hook last started one
  shortest_ttl REAL,             -- of its entries, in seconds; NULL if the last sync failed
  last_success_at REAL,
  last_error TEXT,               -- a line for each fault of the last sync; NULL if it had none
  last_error_at REAL
, notices TEXT) WITHOUT ROWID;
INSERT INTO "feed_sources" VALUES('brain','/scratch/n0/home/.agentstate/brain-feed','acd296631771fee4',1.79828078366506052018e+09,NULL,1.79828078366506052018e+09,NULL,NULL,NULL);
CREATE TABLE history (           -- what the log shows that no other table remembers
  id INTEGER PRIMARY KEY,
  at REAL NOT NULL,
  kind TEXT NOT NULL,
  agent TEXT,                    -- its key; NULL for the operator
  handle TEXT,                   -- as it was then
  summary TEXT NOT NULL
);
INSERT INTO "history" VALUES(1,1.79828078355287504196e+09,'started','reader','project','started in /scratch/n0/home/project on main');
INSERT INTO "history" VALUES(2,1.79828078368667817112e+09,'started','late','project-2','started in /scratch/n0/home/project on main');
INSERT INTO "history" VALUES(3,1.79828078429673790927e+09,'started','ahelper','project','Explore ahelper started in /scratch/n0/home/project on main');
INSERT INTO "history" VALUES(4,1.79828078514188885689e+09,'allowed','reader','project','once within 10m, past HOLD: git push');
INSERT INTO "history" VALUES(5,1.79828078563607621186e+09,'started','ann','project-3','started in /scratch/n0/home/project on main');
INSERT INTO "history" VALUES(6,1.79828078565500259402e+09,'started','ben','project-4','started in /scratch/n0/home/project on main');
CREATE TABLE inboxes (
  agent TEXT PRIMARY KEY NOT NULL REFERENCES conversations ON DELETE CASCADE,
  addressed_as TEXT NOT NULL,    -- who it was when its deliveries were last worked out
  channels TEXT NOT NULL,        -- from its settings, one a line
  feed_bytes INTEGER NOT NULL DEFAULT 0, -- feed allowance used since its last compaction
  feed_cut INTEGER NOT NULL DEFAULT 0    -- 1 once it was told that some were left out
, addresses TEXT, inherited TEXT, opened_at REAL, opened_after INTEGER, closed_after INTEGER, checked INTEGER NOT NULL DEFAULT -1, recheck_at REAL, weighed INTEGER NOT NULL DEFAULT -1, feed_renewed_at REAL NOT NULL DEFAULT 0, woken_for TEXT) WITHOUT ROWID;
INSERT INTO "inboxes" VALUES('ahelper','
1798280784.296738','brain',0,0,'
all
subagents
agent:ahelper
session:reader
type:Explore
project:/scratch/n0/home/project
host:here
except:terminal:reader
worktree:/scratch/n0/home/project
branch:main
',NULL,1.79828078429857754708e+09,1798280783665060,NULL,-1,NULL,-1,0.0,NULL);
INSERT INTO "inboxes" VALUES('ann','
1798280785.6360762','brain',113,0,'
all
main
agent:ann
session:ann
project:/scratch/n0/home/project
host:here
terminal:ann
worktree:/scratch/n0/home/project
branch:main
',NULL,1.79828078563842344277e+09,1798280785552253,NULL,1798280785552253,NULL,1798280785552253,0.0,NULL);
INSERT INTO "inboxes" VALUES('ben','
1798280785.6550026','brain',113,0,'
all
main
agent:ben
session:ben
project:/scratch/n0/home/project
host:here
terminal:ben
worktree:/scratch/n0/home/project
branch:main
',NULL,1.79828078565729546547e+09,1798280785552253,NULL,1798280785552253,NULL,1798280785552253,0.0,NULL);
INSERT INTO "inboxes" VALUES('late','alice@crew
1798280783.6866782','brain',113,0,'
all
subagents
teammates
alice@crew
agent:late
session:late
team:crew
project:/scratch/n0/home/project
host:here
terminal:late
worktree:/scratch/n0/home/project
branch:main
',NULL,1.79828078419147396093e+09,1798280783665060,NULL,-1,NULL,-1,0.0,NULL);
INSERT INTO "inboxes" VALUES('reader','
1798280783.552875','brain',113,0,'
all
main
agent:reader
session:reader
project:/scratch/n0/home/project
host:here
terminal:reader
worktree:/scratch/n0/home/project
branch:main
',NULL,1.79828078355700707435e+09,0,NULL,1798280784395383,NULL,1798280783665060,0.0,NULL);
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
, anchor TEXT, prompted INTEGER NOT NULL DEFAULT 0, rewritten INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "injections" VALUES('1nmnfpk8g9','ben','PostToolBatch','sent',1,1.79828078597945165638e+09,378.2329987,'/scratch/n0/home/.claude/projects/p/ben.jsonl',502,'1fbf96e82389e4ec',0,0);
INSERT INTO "injections" VALUES('386m30y3x0','ben','SessionStart','seen',0,1.79828078565969896318e+09,377.914767271,'/scratch/n0/home/.claude/projects/p/ben.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('3dm75ndj6p','ann','SessionStart','seen',0,1.7982807856414906979e+09,377.896719616,'/scratch/n0/home/.claude/projects/p/ann.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('a5xthy7d7b','reader','UserPromptSubmit','seen',0,1.79828078444219017031e+09,376.696265651,'/scratch/n0/home/.claude/projects/p/reader.jsonl',250,'76b2452feaa294',0,0);
INSERT INTO "injections" VALUES('pkmg9ch3fd','late','SessionStart','sent',1,1.79828078368978810314e+09,375.943348476,'/scratch/n0/home/.claude/projects/p/late.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('th9zzfkgg4','reader','SessionStart','seen',0,1.79828078367198586459e+09,375.930236786,'/scratch/n0/home/.claude/projects/p/reader.jsonl',0,'',0,0);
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
INSERT INTO "leases" VALUES('xh54pd4gn9','/scratch/n0/home/project/src','**','reader','main agent reader','Refactoring',1.79828078506496238705e+09,1.79828258506496238707e+09,0);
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
INSERT INTO "lock_requests" VALUES('0ssqp8g2cb','devdb','held','ann','@project-3','make migrate',1.79828078599158978469e+09,NULL,'toolu_600a029aca784a7280a81ce02a4c0c5e',NULL);
CREATE TABLE mentions (          -- the overlaps and claims that an agent has been told of
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  subject TEXT NOT NULL,
  told_at REAL NOT NULL,
  PRIMARY KEY (agent, subject)
) WITHOUT ROWID;
INSERT INTO "mentions" VALUES('ben','overlap ann /scratch/n0/home/project/notes.txt',1.79828078597597932819e+09);
INSERT INTO "mentions" VALUES('ben','overlaps',1.79828078597597932819e+09);
CREATE TABLE pieces (            -- what an injection carried
  agent TEXT NOT NULL,
  broadcast TEXT NOT NULL,
  token TEXT NOT NULL REFERENCES injections ON DELETE CASCADE,
  start INTEGER NOT NULL,        -- a range of characters in broadcasts.text;
  stop INTEGER NOT NULL,         -- empty for a reminder
  PRIMARY KEY (agent, broadcast, token),
  FOREIGN KEY (agent, broadcast) REFERENCES deliveries ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "pieces" VALUES('ann','3whv3mp6k4','3dm75ndj6p',0,36);
INSERT INTO "pieces" VALUES('ann','4hx8xd45zr','3dm75ndj6p',0,20);
INSERT INTO "pieces" VALUES('ann','xkf6qk677k','3dm75ndj6p',0,13);
INSERT INTO "pieces" VALUES('ben','3whv3mp6k4','386m30y3x0',0,36);
INSERT INTO "pieces" VALUES('ben','4hx8xd45zr','386m30y3x0',0,20);
INSERT INTO "pieces" VALUES('ben','xgxsdttwd2','1nmnfpk8g9',0,95);
INSERT INTO "pieces" VALUES('ben','xkf6qk677k','386m30y3x0',0,13);
INSERT INTO "pieces" VALUES('late','xkf6qk677k','pkmg9ch3fd',0,13);
INSERT INTO "pieces" VALUES('reader','3whv3mp6k4','a5xthy7d7b',0,36);
INSERT INTO "pieces" VALUES('reader','4hx8xd45zr','a5xthy7d7b',0,20);
INSERT INTO "pieces" VALUES('reader','xkf6qk677k','th9zzfkgg4',0,13);
CREATE TABLE registrations (     -- from `team register`; checked against the team at every use
  session_id TEXT PRIMARY KEY NOT NULL,
  name TEXT NOT NULL,
  team TEXT NOT NULL,
  pid INTEGER,
  registered_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "registrations" VALUES('late','alice','crew',NULL,1.79828078419147396093e+09);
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
, receipts TEXT, receipts_read_to REAL, warning TEXT);
INSERT INTO "relay" VALUES('1w2mcd6855','here',NULL,1798280784413505,0.0,NULL,1.79828078441790938373e+09,1.79828078441793227197e+09,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE relay_outbox (      -- what has changed since it was last sent
  kind TEXT NOT NULL,            -- agent, broadcast, ending or receipt
  broadcast TEXT NOT NULL,       -- empty for an agent
  agent TEXT NOT NULL,           -- empty for a broadcast or an ending
  queued_at REAL NOT NULL,
  changes INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (kind, broadcast, agent)
) WITHOUT ROWID;
INSERT INTO "relay_outbox" VALUES('agent','','ahelper',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','ann',1.79828078563701057438e+09,2);
INSERT INTO "relay_outbox" VALUES('agent','','ben',1.79828078565600061418e+09,2);
INSERT INTO "relay_outbox" VALUES('agent','','late',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','reader',1.79828078443299388886e+09,5);
INSERT INTO "relay_outbox" VALUES('broadcast','3whv3mp6k4','',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('broadcast','z050g1g21f','',1.79828078514801716807e+09,2);
INSERT INTO "relay_outbox" VALUES('receipt','3whv3mp6k4','ahelper',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','3whv3mp6k4','ann',1.79828078564401125901e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','3whv3mp6k4','ben',1.79828078566300129893e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','3whv3mp6k4','late',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','3whv3mp6k4','reader',1.79828078444498324394e+09,3);
INSERT INTO "relay_outbox" VALUES('receipt','4hx8xd45zr','ahelper',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','4hx8xd45zr','ann',1.79828078564501714709e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','4hx8xd45zr','ben',1.79828078566300129893e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','4hx8xd45zr','late',1.79828078602492094041e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','4hx8xd45zr','reader',1.79828078444498324394e+09,3);
INSERT INTO "relay_outbox" VALUES('receipt','q28fsmjx7p','reader',1.79828078444301176072e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','z050g1g21f','ahelper',1.79828078514801716807e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','z050g1g21f','reader',1.79828078514801716807e+09,1);
CREATE TABLE relay_records (     -- the latest word on each thing that the fleet shares
  name TEXT PRIMARY KEY NOT NULL, -- its kind, a space and its key
  machine TEXT NOT NULL,         -- who sent it
  host TEXT NOT NULL,
  version INTEGER NOT NULL,
  sent_at REAL NOT NULL,
  awaits TEXT,                   -- the name of what must arrive before it can apply,
  body BLOB                      -- and the record itself until then
);
INSERT INTO "relay_records" VALUES('heartbeat 22hf07fqm0','22hf07fqm0','there',1798280784380972,1.79828078438228583339e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('broadcast 3whv3mp6k4','1w2mcd6855','here',1798280784384079,1.79828078438407921793e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('broadcast 4hx8xd45zr','22hf07fqm0','there',1798280784390787,1.79828078439534234998e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('agent remote','22hf07fqm0','there',1798280784390788,1.79828078439534330365e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt 4hx8xd45zr remote','22hf07fqm0','there',1798280784390789,1.79828078439534425731e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt 3whv3mp6k4 remote','22hf07fqm0','there',1798280784416141,1.79828078441790938373e+09,NULL,NULL);
CREATE TABLE relay_requests (    -- other machines' broadcasts whose receipts are wanted here
  broadcast TEXT PRIMARY KEY NOT NULL,
  asked_at REAL NOT NULL,
  fetched INTEGER NOT NULL DEFAULT 0 -- 1 while the relay is up to date with them
) WITHOUT ROWID;
INSERT INTO "relay_requests" VALUES('4hx8xd45zr',1.79828078602085375788e+09,0);
CREATE TABLE replayed (          -- deferred events that were applied, while their files remain
  name TEXT PRIMARY KEY NOT NULL
) WITHOUT ROWID;
INSERT INTO "replayed" VALUES('0');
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
INSERT INTO "rescue_copies" VALUES('9t0bcf4d5z',1.79828078590504860873e+09,'ann','@project-3','git checkout -- notes.txt',32,0,'["/scratch/n0/home/project/notes.txt"]','{"/scratch/n0/home/project":{"commits":["dfedfa20e5049a0bb0021cd4fa6749157a10468f"],"staged":{}}}');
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
INSERT INTO "runs" VALUES('reader','toolu_6ed3849520f949faa943afb98b249644','/scratch/n0/home/project',1.79828078454066658019e+09,1.79828090454066658022e+09,1,0,NULL);
INSERT INTO "runs" VALUES('reader','toolu_8ab19d251ec348ccb9f33e75623eb017','/scratch/n0/home/project',1.79828078515534186361e+09,1.79828090515534186367e+09,1,0,NULL);
INSERT INTO "runs" VALUES('ann','toolu_d88241ffd4804a8e99add9d5bd5e0816','/scratch/n0/home/project',1.79828078580968070028e+09,1798280785.8404,0,1,NULL);
INSERT INTO "runs" VALUES('ann','toolu_045bbd878e9e4b62bc8df7f3dad97943','/scratch/n0/home/project',1.79828078590739321709e+09,1.79828078592134833332e+09,0,0,NULL);
INSERT INTO "runs" VALUES('ann','toolu_600a029aca784a7280a81ce02a4c0c5e','/scratch/n0/home/project',1.79828078598977851871e+09,1.7982809059897785186e+09,1,0,NULL);
INSERT INTO "runs" VALUES('reader','b1','/scratch/n0/home/project',1.79828078599839115145e+09,1.79828258600820446019e+09,0,0,NULL);
CREATE TABLE stashes (
  id TEXT PRIMARY KEY NOT NULL,  -- its commit
  agent TEXT NOT NULL,           -- empty for nobody that we know
  inferred INTEGER NOT NULL,
  made_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "stashes" VALUES('2b599498850f2dfb0048464979af64f72101e091','ann',0,1798280785.0);
CREATE TABLE subscriptions (     -- from `channel subscribe`
  channel TEXT NOT NULL,         -- * for all
  target TEXT NOT NULL, made_at REAL,          -- who subscribes
  PRIMARY KEY (channel, target)
) WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES('ops','all',1.79828078347302699091e+09);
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
, allow_id TEXT, call_digest TEXT, rule_digests TEXT, allowed_until REAL, max_uses INTEGER, uses INTEGER NOT NULL DEFAULT 0);
INSERT INTO "verdicts" VALUES(1,1.79828078453461861607e+09,'deny','reader',NULL,NULL,'Bash','git push','HOLD','Deploy freeze: 凍結, until it''s lifted (broadcast 3whv3mp6k4 from the operator holds `git push` until retracted). Do other work until the hold is lifted.','/scratch/n0/home/project','7ccf32','911963b500d1721a1c5ae371','c2b75487ea3bbc5909f82cea',1.79828138514188885692e+09,1,0);
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX conversations_session ON conversations (session_id);
CREATE INDEX conversations_status ON conversations (status, last_seen_at);
CREATE INDEX conversations_pid ON conversations (pid, last_seen_at) WHERE agent_id IS NULL;
CREATE VIEW teammates AS
SELECT name, team, session_id, agent_id, agent_type, status, declared, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at
FROM conversations WHERE kind = 'teammate';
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
CREATE INDEX feed_items_broadcast ON feed_items (broadcast);
CREATE INDEX verdicts_age ON verdicts (decided_at);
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
CREATE INDEX history_age ON history (at);
CREATE INDEX conversations_terminal ON conversations (terminal);
CREATE INDEX broadcasts_live ON broadcasts (live_until, withdrawn_at, serial);
CREATE INDEX broadcasts_serial ON broadcasts (serial);
CREATE INDEX broadcasts_replies ON broadcasts (reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX inboxes_open ON inboxes (opened_at) WHERE closed_after IS NULL;
CREATE VIEW live_broadcasts AS
SELECT id, severity, message, channel, audience, sender_name AS sender, source, key, persistent,
  holds, origin, content_hash,
  strftime('%Y-%m-%dT%H:%M:%SZ', created_at, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', expires_at, 'unixepoch') AS expires_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', starts_at, 'unixepoch') AS starts_at, reply_to
FROM broadcasts
WHERE live_until > (julianday() - 2440587.5) * 86400 AND sender_kind != 'notice';
CREATE INDEX edits_agent ON edits (agent);
CREATE INDEX runs_agent ON runs (agent, running, ended_at);
CREATE INDEX runs_checkout ON runs (checkout, ended_at, agent);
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
CREATE INDEX verdicts_allowed ON verdicts (call_digest) WHERE allowed_until IS NOT NULL;
CREATE VIEW decisions AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', decided_at, 'unixepoch') AS decided_at,
  verdict, session_id, agent_id, agent_type, tool, call, rules, reason, cwd, allow_id,
  strftime('%Y-%m-%dT%H:%M:%SZ', allowed_until, 'unixepoch') AS allowed_until, uses
FROM verdicts;
CREATE VIEW locks AS
SELECT name, state, holder, agent, pid, command,
  strftime('%Y-%m-%dT%H:%M:%SZ', since, 'unixepoch') AS since
FROM lock_requests WHERE state != 'denied' ORDER BY name, state, rowid;
CREATE VIEW rescues AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', kept_at, 'unixepoch') AS kept_at,
  caller, agent, command, size, not_kept, paths
FROM rescue_copies WHERE kept_at > (julianday() - 2440587.5 - 7) * 86400;
CREATE VIEW overlaps AS
SELECT a.repository, a.path, a.agent, a.checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', a.edited_at, 'unixepoch') AS edited_at,
  b.agent AS other_agent, b.checkout AS other_checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', b.edited_at, 'unixepoch') AS other_edited_at
FROM edits a JOIN edits b USING (repository, path)
JOIN conversations x ON x.key = a.agent JOIN conversations y ON y.key = b.agent
WHERE a.agent < b.agent AND x.status IN ('working', 'idle') AND y.status IN ('working', 'idle');
CREATE VIEW agents AS
SELECT session_id, agent_id, kind, agent_type, name, team, status, parent, project, client, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at,
  (SELECT count(*) FROM broadcasts CROSS JOIN deliveries ON agent = c.key AND broadcast = id
   WHERE state = 'pending' AND live_until > strftime('%s') + 0
     AND ifnull(starts_at, 0) <= strftime('%s') + 0)
  + (SELECT count(*) FROM _derived WHERE agent = c.key AND live_until > strftime('%s') + 0
     AND ifnull(starts_at, 0) <= strftime('%s') + 0) AS unread,
  handle, worktree, branch, task,
  (SELECT summary FROM calls WHERE agent = c.key ORDER BY at_prompt DESC, noted_at DESC) AS doing,
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model
FROM conversations c;
CREATE VIEW receipts AS
SELECT d.broadcast AS broadcast_id, session_id, agent_id, kind, agent_type, name, team, host,
  CASE WHEN state NOT IN ('pending', 'expired') THEN state
    WHEN status IN ('stopped', 'ended') AND last_seen_at < ifnull(withdrawn_at, live_until)
      THEN 'gone'
    WHEN live_until <= (julianday() - 2440587.5) * 86400 THEN 'expired'
    ELSE state END AS state,
  strftime('%Y-%m-%dT%H:%M:%SZ', sent_at, 'unixepoch') AS sent_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', acked_at, 'unixepoch') AS acked_at, handle
FROM deliveries d JOIN broadcasts b ON b.id = d.broadcast JOIN conversations c ON c.key = d.agent
WHERE sender_kind != 'notice'
UNION ALL
SELECT broadcast, session_id, agent_id, kind, agent_type, name, team, host,
  CASE WHEN status IN ('stopped', 'ended') AND last_seen_at < ifnull(withdrawn_at, live_until)
      THEN 'gone'
    WHEN live_until <= (julianday() - 2440587.5) * 86400 THEN 'expired'
    ELSE 'pending' END,
  NULL, NULL, handle
FROM _derived JOIN conversations ON key = agent;
CREATE VIEW log AS
SELECT strftime('%Y-%m-%dT%H:%M:%fZ', instant, 'unixepoch') AS at, e.kind,
  coalesce(e.handle, c.handle,
    (SELECT handle FROM conversations WHERE key = c.session_id)) AS handle,
  summary, c.session_id, c.agent_id, broadcast_id, instant
FROM (
  SELECT at AS instant, kind, handle, summary, agent, NULL AS broadcast_id FROM history
  UNION ALL
  SELECT decided_at, CASE WHEN verdict = 'ask' THEN 'asked' ELSE 'denied' END, NULL,
    tool || ': ' || call || ' (' || rules || ')', ifnull(agent_id, session_id), NULL FROM verdicts
  UNION ALL
  SELECT CASE WHEN k.kind = 'published' THEN created_at ELSE withdrawn_at END, k.kind, NULL,
    severity || CASE WHEN audience = 'all' THEN '' ELSE ' to ' || replace(audience, char(10), ' ') END
      || ifnull(', holding ' || replace(holds, char(10), ', '), '')
      || ': ' || substr(message, 1, 200),
    CASE WHEN withdrawn_as = 'retracted' AND k.kind = 'retracted' THEN NULL
      ELSE substr(sender, instr(sender, ':') + 1) END, id
  FROM broadcasts, (SELECT 'published' AS kind UNION ALL SELECT 'retracted') k
  WHERE (k.kind = 'published' OR withdrawn_as IN ('retracted', 'removed'))
    AND (sender_kind IN ('operator', 'agent')
      OR sender_kind = 'feed' AND severity IN ('nuclear', 'critical', 'alert'))
  UNION ALL
  SELECT CASE WHEN k.kind = 'seen' THEN ifnull(seen_at, sent_at) ELSE acked_at END, k.kind, NULL,
    substr(message, 1, 200), agent, id
  FROM broadcasts CROSS JOIN deliveries ON broadcast = id,
    (SELECT 'seen' AS kind UNION ALL SELECT 'acked') k
  WHERE (state = 'acked' OR state = k.kind)
    AND (sender_kind IN ('operator', 'agent')
      OR sender_kind = 'feed' AND severity IN ('nuclear', 'critical', 'alert'))
) e LEFT JOIN conversations c ON c.key = e.agent
WHERE instant NOT NULL
ORDER BY instant;
CREATE VIEW _derived AS          -- the pending deliveries that have no row
SELECT i.agent, b.id AS broadcast, live_until, withdrawn_at, starts_at FROM inboxes i, broadcasts b
WHERE length AND serial <= ifnull(closed_after, serial)
  AND (serial > opened_after OR opened_at <
    CASE WHEN fixed_at IS NULL THEN ifnull(withdrawn_at, live_until) ELSE starts_at END)
  AND sender != 'agent:' || i.agent
  AND (NOT instr(audience, 'except:') AND instr(addresses, -- The first target usually settles it.
      char(10) || substr(audience || char(10), 1, instr(audience || char(10), char(10))))
    OR (instr(audience, char(10)) OR audience GLOB 'branch:*')
    AND (SELECT min(value NOT GLOB 'except:*') FROM json_each('["' ||
      replace(replace(replace(audience, '\', '\\'), '"', '\"'), char(10), '","') || '"]')
    WHERE instr(addresses, char(10) || value || char(10))
      OR value GLOB 'except:*' AND instr(addresses, char(10) || substr(value, 8) || char(10))
      OR replace(value, 'except:', '') GLOB 'branch:*'
        AND addresses GLOB '*' || char(10) || replace(value, 'except:', '') || char(10)))
  AND (channel IS NULL OR channel IN ('brain', 'amygdala')
    OR instr(char(10) || channels || char(10), char(10) || channel || char(10))
    OR instr(char(10) || channels || char(10), char(10) || '*' || char(10))
    OR EXISTS (SELECT 1 FROM subscriptions s WHERE s.channel IN (b.channel, '*')
      AND ifnull(made_at, 0) < ifnull(withdrawn_at, live_until)
      AND (instr(addresses, char(10) || target || char(10))
        OR target GLOB 'branch:*' AND addresses GLOB '*' || char(10) || target || char(10))))
  AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.agent = i.agent AND broadcast = b.id);
CREATE TRIGGER relay_broadcasts_insert AFTER INSERT ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_update AFTER UPDATE ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1;INSERT INTO relay_outbox SELECT 'ending', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE old.withdrawn_at IS NULL AND new.withdrawn_at NOT NULL AND EXISTS (SELECT 1 FROM relay_records WHERE name = 'broadcast ' || new.id) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_delete AFTER DELETE ON broadcasts BEGIN DELETE FROM relay_outbox WHERE kind IN ('broadcast', 'receipt', 'held') AND broadcast = old.id; END;
CREATE TRIGGER relay_conversations_insert AFTER INSERT ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_update AFTER UPDATE ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL AND (old.host, old.session_id, old.agent_id, old.kind, old.agent_type, old.name, old.team, old.declared, old.parent, old.project, old.repository, old.client, old.status, old.running_since, old.last_seen_at, old.handle, old.worktree, old.branch, old.needs, old.needs_since, old.model, old.terminal, old.status_since) IS NOT (new.host, new.session_id, new.agent_id, new.kind, new.agent_type, new.name, new.team, new.declared, new.parent, new.project, new.repository, new.client, new.status, new.running_since, new.last_seen_at, new.handle, new.worktree, new.branch, new.needs, new.needs_since, new.model, new.terminal, new.status_since) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_delete AFTER DELETE ON conversations BEGIN DELETE FROM relay_outbox WHERE kind = 'agent' AND broadcast = '' AND agent = old.key; END;
CREATE TRIGGER relay_deliveries_insert AFTER INSERT ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local AND NOT (new.state = 'pending' AND audience = 'all' AND channel IS NULL AND (SELECT ifnull(receipts != 'agentstate.v1.receipt.*.*.*', 0) FROM relay)) FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_update AFTER UPDATE OF state, acked_at ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local AND 1 FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_delete AFTER DELETE ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', old.broadcast, old.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = old.agent) AND (SELECT NOT local AND 1 FROM broadcasts WHERE id = old.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
COMMIT;
