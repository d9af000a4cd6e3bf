PRAGMA journal_mode = WAL;
PRAGMA user_version = 29;
BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'agentstate','0001_identity','2027-01-02 07:16:16.022652+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'agentstate','0002_broadcasts','2027-01-02 07:16:16.024335+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'agentstate','0003_brain','2027-01-02 07:16:16.026232+00:00');
INSERT INTO "_sqlite_migrations" VALUES(4,'agentstate','0004_guards','2027-01-02 07:16:16.027063+00:00');
INSERT INTO "_sqlite_migrations" VALUES(5,'agentstate','0005_extensions','2027-01-02 07:16:16.027692+00:00');
INSERT INTO "_sqlite_migrations" VALUES(6,'agentstate','0006_claims','2027-01-02 07:16:16.028553+00:00');
INSERT INTO "_sqlite_migrations" VALUES(7,'agentstate','0007_relay','2027-01-02 07:16:16.029322+00:00');
INSERT INTO "_sqlite_migrations" VALUES(8,'agentstate','0008_history','2027-01-02 07:16:16.029922+00:00');
INSERT INTO "_sqlite_migrations" VALUES(9,'agentstate','0009_presence','2027-01-02 07:16:16.037736+00:00');
INSERT INTO "_sqlite_migrations" VALUES(10,'agentstate','0010_addressing','2027-01-02 07:16:16.050916+00:00');
INSERT INTO "_sqlite_migrations" VALUES(11,'agentstate','0011_changes','2027-01-02 07:16:16.055909+00:00');
INSERT INTO "_sqlite_migrations" VALUES(12,'agentstate','0012_allowances','2027-01-02 07:16:16.069558+00:00');
INSERT INTO "_sqlite_migrations" VALUES(13,'agentstate','0013_locks','2027-01-02 07:16:16.073223+00:00');
INSERT INTO "_sqlite_migrations" VALUES(14,'agentstate','0014_relay_receipts','2027-01-02 07:16:16.082301+00:00');
INSERT INTO "_sqlite_migrations" VALUES(15,'agentstate','0015_derived','2027-01-02 07:16:16.084137+00:00');
INSERT INTO "_sqlite_migrations" VALUES(16,'agentstate','0016_log','2027-01-02 07:16:16.085091+00:00');
INSERT INTO "_sqlite_migrations" VALUES(17,'agentstate','0017_feed_notices','2027-01-02 07:16:16.086646+00:00');
INSERT INTO "_sqlite_migrations" VALUES(18,'agentstate','0018_subscribed_at','2027-01-02 07:16:16.088464+00:00');
INSERT INTO "_sqlite_migrations" VALUES(19,'agentstate','0019_background_calls','2027-01-02 07:16:16.090030+00:00');
INSERT INTO "_sqlite_migrations" VALUES(20,'agentstate','0020_calls','2027-01-02 07:16:16.091743+00:00');
INSERT INTO "_sqlite_migrations" VALUES(21,'agentstate','0021_unguarded','2027-01-02 07:16:16.093403+00:00');
INSERT INTO "_sqlite_migrations" VALUES(22,'agentstate','0022_prompts','2027-01-02 07:16:16.096061+00:00');
INSERT INTO "_sqlite_migrations" VALUES(23,'agentstate','0023_journal','2027-01-02 07:16:16.112064+00:00');
INSERT INTO "_sqlite_migrations" VALUES(24,'agentstate','0024_commits','2027-01-02 07:16:16.116190+00:00');
INSERT INTO "_sqlite_migrations" VALUES(25,'agentstate','0025_branches','2027-01-02 07:16:16.117841+00:00');
INSERT INTO "_sqlite_migrations" VALUES(26,'agentstate','0026_turns','2027-01-02 07:16:16.124844+00:00');
INSERT INTO "_sqlite_migrations" VALUES(27,'agentstate','0027_branches_by_repository','2027-01-02 07:16:16.125644+00:00');
INSERT INTO "_sqlite_migrations" VALUES(28,'agentstate','0028_call_fingerprints','2027-01-02 07:16:16.127466+00:00');
INSERT INTO "_sqlite_migrations" VALUES(29,'agentstate','0029_ignored_work','2027-01-02 07:16:16.130587+00:00');
CREATE TABLE authorship (        -- whose work each uncommitted file holds, as its weave has it
  checkout TEXT NOT NULL,
  path NOT NULL,
  agent TEXT NOT NULL,           -- empty for nobody that we know
  evidence TEXT NOT NULL,
  changed_ns INTEGER NOT NULL,
  PRIMARY KEY (checkout, path, agent, evidence)
) WITHOUT ROWID;
INSERT INTO "authorship" VALUES('/scratch/home/project','notes.txt','ben','edit',1798874180129458688);
INSERT INTO "authorship" VALUES('/scratch/home/topic','notes.txt','cat','edit',1798874180341499648);
CREATE TABLE branch_hazards (   -- what would go wrong in a merge, once from each side
  worktree TEXT NOT NULL,
  other TEXT NOT NULL,           -- another worktree, or empty for the default branch
  other_name TEXT NOT NULL,
  kind TEXT NOT NULL,            -- conflict, name, migration, or unknown if git failed
  what TEXT NOT NULL,
  path TEXT NOT NULL,
  lines TEXT NOT NULL,
  other_path TEXT NOT NULL,
  other_lines TEXT NOT NULL
);
INSERT INTO "branch_hazards" VALUES('/scratch/home/topic','/scratch/home/project','main','conflict','content','notes.txt','1','notes.txt','1');
INSERT INTO "branch_hazards" VALUES('/scratch/home/project','/scratch/home/topic','topic','conflict','content','notes.txt','1','notes.txt','1');
CREATE TABLE branch_states (     -- each worktree, as of its repository's last survey
  worktree TEXT PRIMARY KEY NOT NULL,
  repository TEXT NOT NULL,
  branch TEXT,
  head TEXT NOT NULL,
  state TEXT NOT NULL,           -- head, or a digest of it and the uncommitted files
  operation TEXT,                -- a merge, rebase, cherry-pick or revert that has stopped halfway
  fixed INTEGER NOT NULL,        -- 1 for the main checkout and a locked worktree
  trunk TEXT,                    -- the default branch
  tips TEXT NOT NULL,            -- its commits, here and on the remote, at the time
  remotes TEXT NOT NULL,         -- a digest of the remote-tracking refs at the time
  fork TEXT,                     -- where it left the default branch
  commits TEXT NOT NULL,         -- its newest commits since then
  ahead INTEGER NOT NULL,
  behind INTEGER NOT NULL,
  uncommitted INTEGER NOT NULL,
  pushed INTEGER NOT NULL,
  merged INTEGER NOT NULL,
  changed_at REAL NOT NULL,      -- when `state` last changed
  checked_at REAL NOT NULL,      -- when anything here did
  news_at REAL NOT NULL          -- when a hazard last came or went; it only ever rises
, ignored TEXT NOT NULL DEFAULT '', ignored_at REAL NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "branch_states" VALUES('/scratch/home/project','/scratch/home/project','main','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','b1b2737693f88e0542023582b7dba9ca',NULL,1,'main','main:fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','',0,0,1,0,0,1.79887418016490530968e+09,1.79887418016490530968e+09,1.79887418036937475206e+09,'',0.0);
INSERT INTO "branch_states" VALUES('/scratch/home/topic','/scratch/home/project','topic','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','2135fced8a1bf3216f0e2006ce7ddd9c',NULL,0,'main','main:fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','',0,0,1,0,1,1.79887418036937475206e+09,1.79887418036937475206e+09,1.79887418036937475206e+09,'',0.0);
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
INSERT INTO "breakers" VALUES('/scratch/home/.agentstate/config.toml','broken','/scratch/home/project','be79b0ce',3,'exited 1',1.79887423846278023719e+09,0.0,0,1.7988741784627802372e+09);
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
INSERT INTO "broadcasts" VALUES('x96nbrntsr','info','brain','main
teammates',NULL,1,5,'feed:brain','feed','the brain feed',NULL,'note','29d912224e1203b9',NULL,0,1,1,NULL,1.79887417776122570042e+09,0,NULL,NULL,NULL,13,'[note]
A note','[note]
A note',1798874177761225,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('4661fnq5wg','info',NULL,'alice@crew',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'8cd1920d535040b9',NULL,0,0,1,NULL,1.79887417811810064321e+09,0,1.79896057811810064315e+09,NULL,NULL,50,'You are alice in team crew. Live peers: team-lead.','You are alice in team crew. Live peers: team-lead.',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('f2cey6a7nt','critical',NULL,'all',NULL,1,0,'operator','operator','the operator',NULL,NULL,'fc30b281d504c468','git push',0,0,0,NULL,1.79887417823748445508e+09,0,NULL,NULL,NULL,36,'Deploy freeze: 凍結, until it''s lifted','Deploy freeze: 凍結, until it''s lifted',1798874178237484,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('4nby47szkb','info','ops','all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'f11aa7875e81b9a6',NULL,0,0,0,NULL,1.79887417826447534559e+09,0,1.79888857826447534559e+09,1.79887417827236795425e+09,'retracted',9,'Withdrawn','Withdrawn',1798874178264475,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('nr8633vtcj','info',NULL,'all',NULL,0,0,'operator','operator','the operator',NULL,NULL,'fa78df74ad763593',NULL,0,0,0,'there',1.79887417820706248285e+09,0,NULL,NULL,NULL,20,'From another machine','From another machine',1798874178348494,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('2wsy6p1a0a','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'ce666571421f4834',NULL,1,0,1,NULL,1.79887417861710953706e+09,0,1.79887477861710953709e+09,NULL,NULL,118,'The user has allowed your Bash call once within 10m. Make exactly the same call again, in the same directory: git push','The user has allowed your Bash call once within 10m. Make exactly the same call again, in the same directory: git push',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('gab9657kyy','info',NULL,'session:reader',1.79887417862369418147e+09,0,0,'operator','operator','the operator',NULL,NULL,'1e197d1dbeb6a4ac',NULL,1,0,0,NULL,1.79887417862369418147e+09,0,NULL,NULL,NULL,7,'Status?','Status?',1798874178623694,NULL,14400.0,1,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('kympfb6fxc','info',NULL,'operator',NULL,0,0,'agent:reader','agent','main agent reader',NULL,NULL,'a7d1d22a7678d53d',NULL,1,0,1,NULL,1.79887417871115016937e+09,0,1.79896057871115016939e+09,NULL,NULL,11,'Nearly done','Nearly done',1798874178711150,NULL,NULL,0,'gab9657kyy',0,'agent @project');
INSERT INTO "broadcasts" VALUES('4rzmmg78hk','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'c38ea12e7e9d92e5',NULL,0,0,1,NULL,1.79887418015738677974e+09,0,1.79896058015738677981e+09,NULL,NULL,109,'@project-4''s Write removed your uncommitted work in notes.txt. `agentstate rescue 31ex0x6jx2` brings it back.','@project-4''s Write removed your uncommitted work in notes.txt. `agentstate rescue 31ex0x6jx2` brings it back.',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('3m8q8xcvnx','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'5430e111f1d25a20',NULL,0,0,1,NULL,1.79887418015738677974e+09,0,1.79896058015738677981e+09,NULL,NULL,109,'Your Write removed uncommitted work of @project-3 (notes.txt). `agentstate rescue 31ex0x6jx2` brings it back.','Your Write removed uncommitted work of @project-3 (notes.txt). `agentstate rescue 31ex0x6jx2` brings it back.',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "broadcasts" VALUES('7rjvkmra7w','info',NULL,'all',0.0,0,1,'agentstate','notice','agentstate',NULL,NULL,'9601ec6af8f017d2',NULL,0,0,1,NULL,1.79887418089899015424e+09,0,1.7989605808989901543e+09,NULL,NULL,135,'Your work conflicts with @project-3 (branch main) in notes.txt (line 1). To see the other side: `agentstate branches --show topic main`','Your work conflicts with @project-3 (branch main) in notes.txt (line 1). To see the other side: `agentstate branches --show topic main`',0,NULL,NULL,0,NULL,0,NULL);
CREATE TABLE checkouts (
  top TEXT PRIMARY KEY NOT NULL,
  project TEXT NOT NULL,
  head TEXT NOT NULL,            -- empty before the first commit
  branch TEXT,
  looked_at REAL NOT NULL,       -- when the last look at all of it began
  changed_at REAL NOT NULL,      -- when a look last found its files or HEAD changed
  narrowed TEXT NOT NULL,        -- why only the paths that calls name are looked at, if so
  narrowed_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "checkouts" VALUES('/scratch/home/project','/scratch/home/project','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','main',1.79887418096502709388e+09,1.79887418015738677974e+09,'',0.0);
INSERT INTO "checkouts" VALUES('/scratch/home/topic','/scratch/home/project','fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','topic',1.79887418082083368306e+09,1.79887418036656904218e+09,'',0.0);
CREATE TABLE contents (          -- each is a loose git object below journal/objects
  id TEXT PRIMARY KEY NOT NULL,
  size INTEGER NOT NULL,         -- on disk
  kept_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "contents" VALUES('4fa0f2e8656b524d5febbb56afa541fb75ce37e1',4096,1.79887417941569924357e+09);
INSERT INTO "contents" VALUES('650bb3a9401da3ec54bf2ce4858934dc923e9c3d',4096,1.79887417954538488384e+09);
INSERT INTO "contents" VALUES('6def5a40ff984b4319941ca17216e4fa94ee1f82',4096,1.79887418007919216156e+09);
INSERT INTO "contents" VALUES('70022e2e552dd80d54c9e05f3bbb96e4f94236c4',4096,1.79887418015738677974e+09);
INSERT INTO "contents" VALUES('837058627ced5d05e135c3020db7932068d6319a',4096,1.79887417954538488384e+09);
INSERT INTO "contents" VALUES('b95381329afd918169ff93bc53185443186af1d0',4096,1.79887418007919216156e+09);
INSERT INTO "contents" VALUES('bc5aeae56c17fbab503c1de5b28e1a43f93f3cd9',4096,1.7988741808518409729e+09);
INSERT INTO "contents" VALUES('da2bdc1b30ad8d1a827b1f81f14f674716f00927',4096,1.79887418036656904218e+09);
INSERT INTO "contents" VALUES('edea74a4a47f5a2c6db76380170f3c5c63332db9',4096,1.79887418015738677974e+09);
CREATE TABLE contents_total (    -- one row, so that no look has to add up the sizes
  only INTEGER PRIMARY KEY,
  size INTEGER NOT NULL
);
INSERT INTO "contents_total" VALUES(1,36864);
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
, handle TEXT, worktree TEXT, branch TEXT, task TEXT, needs TEXT, needs_since REAL, model TEXT, terminal TEXT, pane TEXT, status_since REAL NOT NULL DEFAULT 0, title TEXT, tmux_socket TEXT, session_file TEXT, machine TEXT, unguarded INTEGER NOT NULL DEFAULT 0, known_worktree TEXT, known_branch TEXT, said TEXT, stopped_by TEXT, turn_need TEXT, turn_need_since REAL, attended_at REAL) WITHOUT ROWID;
INSERT INTO "conversations" VALUES('ahelper','reader','ahelper','subagent','Explore',NULL,NULL,0,NULL,'/scratch/home/project',NULL,'claude',NULL,'working',1.79887417817277765275e+09,1.79887417817277765275e+09,NULL,NULL,0,NULL,'/scratch/home/project','main',NULL,NULL,NULL,NULL,'reader',NULL,1.79887417817277765275e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/project','main',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "conversations" VALUES('ann','ann',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/home/project',NULL,'claude',NULL,'working',1.79887417874211025239e+09,1.79887417884140276905e+09,NULL,NULL,0,'project-3','/scratch/home/project','main',NULL,NULL,NULL,NULL,'ann',NULL,1.79887417884140276905e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/project','main',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "conversations" VALUES('ben','ben',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/home/project',NULL,'claude',NULL,'working',1.79887417879551172257e+09,1.79887418011246132849e+09,NULL,NULL,0,'project-4','/scratch/home/project','main',NULL,NULL,NULL,NULL,'ben',NULL,1.79887418011246132849e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/project','main',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "conversations" VALUES('cat','cat',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/home/project',NULL,'claude',NULL,'working',1.79887418023458313942e+09,1.79887418092511796943e+09,NULL,NULL,0,'topic','/scratch/home/topic','topic',NULL,'permission',1.79887418092511796943e+09,NULL,'cat',NULL,1.79887418031073474883e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/topic','topic',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "conversations" VALUES('late','late',NULL,'teammate',NULL,'alice','crew',1,NULL,'/scratch/home/project',NULL,'claude',NULL,'idle',1.79887417791240882868e+09,1.79887417791240882868e+09,NULL,NULL,0,'project-2','/scratch/home/project','main',NULL,NULL,NULL,NULL,'late',NULL,1.79887417791240882868e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/project','main',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "conversations" VALUES('reader','reader',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/home/project',NULL,'claude',NULL,'working',1.79887417770731663701e+09,1.7988741784664902687e+09,NULL,NULL,0,'project','/scratch/home/project','main','go',NULL,NULL,NULL,'reader',NULL,1.7988741784664902687e+09,NULL,NULL,NULL,'vm',0,'/scratch/home/project','main',NULL,NULL,NULL,NULL,1.79887417839589786525e+09);
INSERT INTO "conversations" VALUES('remote','remote',NULL,'main',NULL,NULL,NULL,0,NULL,'/scratch/peers/n1/home/project',NULL,'claude','there','idle',1.79887417818988132474e+09,1.79887417818988132474e+09,NULL,NULL,0,'project','/scratch/peers/n1/home/project',NULL,NULL,NULL,NULL,NULL,'remote',NULL,1.79887417818988132474e+09,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "deliveries" VALUES('ahelper','4nby47szkb','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','f2cey6a7nt','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','gab9657kyy','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ahelper','nr8633vtcj','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ann','4rzmmg78hk','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ann','f2cey6a7nt','seen',NULL,1.79887417874593305588e+09,1.79887417874593305588e+09,NULL,NULL,1.79887417874593305588e+09);
INSERT INTO "deliveries" VALUES('ann','nr8633vtcj','seen',NULL,1.79887417874593305588e+09,1.79887417874593305588e+09,NULL,NULL,1.79887417874593305588e+09);
INSERT INTO "deliveries" VALUES('ann','x96nbrntsr','seen','within',1.79887417874593305588e+09,1.79887417874593305588e+09,NULL,NULL,1.79887417874593305588e+09);
INSERT INTO "deliveries" VALUES('ben','3m8q8xcvnx','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('ben','f2cey6a7nt','seen',NULL,1.7988741787979955673e+09,1.7988741787979955673e+09,NULL,NULL,1.7988741787979955673e+09);
INSERT INTO "deliveries" VALUES('ben','nr8633vtcj','seen',NULL,1.7988741787979955673e+09,1.7988741787979955673e+09,NULL,NULL,1.7988741787979955673e+09);
INSERT INTO "deliveries" VALUES('ben','x96nbrntsr','seen','within',1.7988741787979955673e+09,1.7988741787979955673e+09,NULL,NULL,1.7988741787979955673e+09);
INSERT INTO "deliveries" VALUES('cat','7rjvkmra7w','seen',NULL,1.79887418090134572987e+09,1.79887418090134572987e+09,NULL,NULL,1.79887418090134572987e+09);
INSERT INTO "deliveries" VALUES('cat','f2cey6a7nt','seen',NULL,1.79887418023863673213e+09,1.79887418023863673213e+09,NULL,NULL,1.79887418023863673213e+09);
INSERT INTO "deliveries" VALUES('cat','nr8633vtcj','seen',NULL,1.79887418023863673213e+09,1.79887418023863673213e+09,NULL,NULL,1.79887418023863673213e+09);
INSERT INTO "deliveries" VALUES('cat','x96nbrntsr','seen','within',1.79887418023863673213e+09,1.79887418023863673213e+09,NULL,NULL,1.79887418023863673213e+09);
INSERT INTO "deliveries" VALUES('late','4661fnq5wg','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','4nby47szkb','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','f2cey6a7nt','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','nr8633vtcj','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('late','x96nbrntsr','sent','within',1.79887417792136859893e+09,1.79887417792136859893e+09,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','2wsy6p1a0a','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','4nby47szkb','expired',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','f2cey6a7nt','seen',NULL,1.79887417839782500265e+09,1.79887417839782500265e+09,NULL,NULL,1.79887417839782500265e+09);
INSERT INTO "deliveries" VALUES('reader','gab9657kyy','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('reader','nr8633vtcj','seen',NULL,1.79887417839782500265e+09,1.79887417839782500265e+09,NULL,NULL,1.79887417839782500265e+09);
INSERT INTO "deliveries" VALUES('reader','x96nbrntsr','seen','within',1.79887417779003620146e+09,1.79887417779003620146e+09,NULL,NULL,1.79887417779003620146e+09);
INSERT INTO "deliveries" VALUES('remote','f2cey6a7nt','pending',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('remote','nr8633vtcj','pending',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE edits (             -- each agent's latest edit of a file with an edit tool
  repository TEXT NOT NULL,      -- the same for all of its worktrees
  path TEXT NOT NULL,            -- from the top of the checkout
  checkout TEXT NOT NULL,
  agent TEXT NOT NULL,
  edited_at REAL NOT NULL,
  PRIMARY KEY (repository, path, checkout, agent)
) WITHOUT ROWID;
INSERT INTO "edits" VALUES('/scratch/home/project','notes.txt','/scratch/home/project','ann',1.79887417999732208244e+09);
INSERT INTO "edits" VALUES('/scratch/home/project','notes.txt','/scratch/home/project','ben',1.7988741801294586658e+09);
INSERT INTO "edits" VALUES('/scratch/home/project','notes.txt','/scratch/home/topic','cat',1.79887418034149956704e+09);
CREATE TABLE feed_items (        -- what each source held at its last good sync
  source TEXT NOT NULL REFERENCES feed_sources ON DELETE CASCADE,
  content_hash TEXT NOT NULL,
  broadcast TEXT REFERENCES broadcasts ON DELETE SET NULL,
  part TEXT,                     -- the file or id that it came from
  ttl REAL,                      -- seconds of life that each sync gives it; NULL for no end
  retracted INTEGER NOT NULL DEFAULT 0, -- 1 while the operator's retraction keeps it out
  PRIMARY KEY (source, content_hash)
) WITHOUT ROWID;
INSERT INTO "feed_items" VALUES('brain','29d912224e1203b9','x96nbrntsr','note.md',NULL,0);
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
INSERT INTO "feed_sources" VALUES('brain','/scratch/home/.agentstate/brain-feed','43668a33da6e7ba3',1.79887417776122570042e+09,NULL,1.79887417776122570042e+09,NULL,NULL,NULL);
CREATE TABLE file_versions (
  id TEXT NOT NULL UNIQUE,
  checkout TEXT NOT NULL,
  path NOT NULL,
  seen_at REAL NOT NULL,
  agents TEXT NOT NULL,          -- JSON: who may have made it; an empty key is the person
  evidence TEXT NOT NULL,        -- edit, command, script, uncertain or unknown
  effect TEXT NOT NULL,          -- created, edited, deleted, reverted, restored, staged or stashed
  content TEXT NOT NULL,
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  before TEXT NOT NULL,          -- the content that it replaced
  before_mode INTEGER NOT NULL,
  committed INTEGER NOT NULL,    -- 1 once the file has been committed since
  released INTEGER NOT NULL      -- 1 once the operator has ended its author's ownership
);
INSERT INTO "file_versions" VALUES('8cqegzdzzb','/scratch/home/project','notes.txt',1.79887417888208580012e+09,'["ann"]','edit','edited','4fa0f2e8656b524d5febbb56afa541fb75ce37e1',33188,32,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,0,0);
INSERT INTO "file_versions" VALUES('t4h9vx55hy','/scratch/home/project','notes.txt',1.79887417913490557674e+09,'["ann"]','command','reverted','da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,9,'4fa0f2e8656b524d5febbb56afa541fb75ce37e1',33188,0,0);
INSERT INTO "file_versions" VALUES('knnf39q811','/scratch/home/project','notes.txt',1.79887417950509548181e+09,'["ann"]','edit','edited','650bb3a9401da3ec54bf2ce4858934dc923e9c3d',33188,32,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,0,0);
INSERT INTO "file_versions" VALUES('yvq998100x','/scratch/home/project','notes.txt',1.79887417978647255896e+09,'["ann"]','command','reverted','da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,9,'650bb3a9401da3ec54bf2ce4858934dc923e9c3d',33188,0,0);
INSERT INTO "file_versions" VALUES('r7ka4562xh','/scratch/home/project','notes.txt',1.79887417999732208244e+09,'["ann"]','edit','edited','6def5a40ff984b4319941ca17216e4fa94ee1f82',33188,32,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,0,0);
INSERT INTO "file_versions" VALUES('9dm7bmy01z','/scratch/home/project','notes.txt',1.7988741801294586658e+09,'["ben"]','edit','edited','70022e2e552dd80d54c9e05f3bbb96e4f94236c4',33188,32,'6def5a40ff984b4319941ca17216e4fa94ee1f82',33188,0,0);
INSERT INTO "file_versions" VALUES('mkbj9ef78b','/scratch/home/topic','notes.txt',1.79887418034149956704e+09,'["cat"]','edit','edited','bc5aeae56c17fbab503c1de5b28e1a43f93f3cd9',33188,32,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,0,0);
CREATE TABLE files (             -- each file that differs from HEAD, or lately did, as last seen
  checkout TEXT NOT NULL,
  path NOT NULL,
  status TEXT NOT NULL,          -- modified, added, deleted, untracked, ignored, skipped or clean
  staged INTEGER NOT NULL,
  base TEXT NOT NULL,            -- HEAD's blob
  base_mode INTEGER NOT NULL,
  origin TEXT NOT NULL,          -- the content that git makes of that blob, if it was seen
  indexed TEXT NOT NULL,         -- the staged content, if that is not HEAD's
  content TEXT NOT NULL,         -- empty for no file; starts with ~ if not kept, ! if shredded
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  folders TEXT NOT NULL,         -- the modes of the directories above it
  stamp TEXT NOT NULL,
  steps TEXT NOT NULL,           -- the ids of the versions that led here, separated by spaces
  weave TEXT NOT NULL,           -- the content that says which of them wrote each line
  seen_at REAL NOT NULL,
  PRIMARY KEY (checkout, path)
);
INSERT INTO "files" VALUES('/scratch/home/project','notes.txt','modified',0,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,'da2bdc1b30ad8d1a827b1f81f14f674716f00927','','70022e2e552dd80d54c9e05f3bbb96e4f94236c4',33188,32,'','32 2286584 1798874180126069516','8cqegzdzzb t4h9vx55hy knnf39q811 yvq998100x r7ka4562xh 9dm7bmy01z','edea74a4a47f5a2c6db76380170f3c5c63332db9',1.79887418014958095548e+09);
INSERT INTO "files" VALUES('/scratch/home/topic','notes.txt','modified',0,'da2bdc1b30ad8d1a827b1f81f14f674716f00927',33188,'da2bdc1b30ad8d1a827b1f81f14f674716f00927','','bc5aeae56c17fbab503c1de5b28e1a43f93f3cd9',33188,32,'','32 2369105 1798874180339143950','mkbj9ef78b','',1.79887418083566737172e+09);
CREATE TABLE history (           -- what the log shows that no other table remembers
  id INTEGER PRIMARY KEY,
  at REAL NOT NULL,
  kind TEXT NOT NULL,
  agent TEXT,                    -- its key; NULL for the operator
  handle TEXT,                   -- as it was then
  summary TEXT NOT NULL
);
INSERT INTO "history" VALUES(1,1.79887417770731663701e+09,'started','reader','project','started in /scratch/home/project on main');
INSERT INTO "history" VALUES(2,1.79887417791240882868e+09,'started','late','project-2','started in /scratch/home/project on main');
INSERT INTO "history" VALUES(3,1.79887417817277765275e+09,'started','ahelper','project','Explore ahelper started in /scratch/home/project on main');
INSERT INTO "history" VALUES(4,1.79887417843707752228e+09,'finished','reader','project','ended its turn');
INSERT INTO "history" VALUES(5,1.79887417845052266117e+09,'finished','reader','project','ended its turn');
INSERT INTO "history" VALUES(6,1.79887417845927953725e+09,'finished','reader','project','ended its turn');
INSERT INTO "history" VALUES(7,1.79887417861710953706e+09,'allowed','reader','project','once within 10m, past HOLD: git push');
INSERT INTO "history" VALUES(8,1.79887417874211025239e+09,'started','ann','project-3','started in /scratch/home/project on main');
INSERT INTO "history" VALUES(9,1.79887417879551172257e+09,'started','ben','project-4','started in /scratch/home/project on main');
INSERT INTO "history" VALUES(10,1.79887418015738677974e+09,'lost','ben',NULL,'Write removed uncommitted work of @project-3 (notes.txt). Rescue id: 31ex0x6jx2');
INSERT INTO "history" VALUES(11,1.79887418023458313942e+09,'started','cat','topic','started in /scratch/home/topic on topic');
INSERT INTO "history" VALUES(12,1.79887418092511796943e+09,'waiting','cat','topic','needs approval');
CREATE TABLE inboxes (
  agent TEXT PRIMARY KEY NOT NULL REFERENCES conversations ON DELETE CASCADE,
  addressed_as TEXT NOT NULL,    -- who it was when its deliveries were last worked out
  channels TEXT NOT NULL,        -- from its settings, one a line
  feed_bytes INTEGER NOT NULL DEFAULT 0, -- feed allowance used since its last compaction
  feed_cut INTEGER NOT NULL DEFAULT 0    -- 1 once it was told that some were left out
, addresses TEXT, inherited TEXT, opened_at REAL, opened_after INTEGER, closed_after INTEGER, checked INTEGER NOT NULL DEFAULT -1, recheck_at REAL, weighed INTEGER NOT NULL DEFAULT -1, feed_renewed_at REAL NOT NULL DEFAULT 0, woken_for TEXT) WITHOUT ROWID;
INSERT INTO "inboxes" VALUES('ahelper','
1798874178.1727777','brain',0,0,'
all
subagents
agent:ahelper
session:reader
type:Explore
project:/scratch/home/project
host:here
except:terminal:reader
worktree:/scratch/home/project
branch:main
',NULL,1.79887417817433643341e+09,1798874177761225,NULL,-1,NULL,-1,0.0,NULL);
INSERT INTO "inboxes" VALUES('ann','
1798874178.7421103','brain',113,0,'
all
main
agent:ann
session:ann
project:/scratch/home/project
host:here
terminal:ann
worktree:/scratch/home/project
branch:main
',NULL,1.79887417874384617803e+09,1798874178711150,NULL,1798874178711150,NULL,1798874178711150,0.0,NULL);
INSERT INTO "inboxes" VALUES('ben','
1798874178.7955117','brain',113,0,'
all
main
agent:ben
session:ben
project:/scratch/home/project
host:here
terminal:ben
worktree:/scratch/home/project
branch:main
',NULL,1.7988741787965562344e+09,1798874178711150,NULL,1798874178711150,NULL,1798874178711150,0.0,NULL);
INSERT INTO "inboxes" VALUES('cat','
1798874180.2345831','brain',113,0,'
all
main
agent:cat
session:cat
project:/scratch/home/project
host:here
terminal:cat
worktree:/scratch/home/topic
branch:topic
',NULL,1.7988741802360327244e+09,1798874178711150,NULL,1798874178711150,NULL,1798874178711150,0.0,NULL);
INSERT INTO "inboxes" VALUES('late','alice@crew
1798874177.9124088','brain',113,0,'
all
subagents
teammates
alice@crew
agent:late
session:late
team:crew
project:/scratch/home/project
host:here
terminal:late
worktree:/scratch/home/project
branch:main
',NULL,1.79887417811810064321e+09,1798874177761225,NULL,-1,NULL,-1,0.0,NULL);
INSERT INTO "inboxes" VALUES('reader','
1798874177.7073166','brain',113,0,'
all
main
agent:reader
session:reader
project:/scratch/home/project
host:here
terminal:reader
worktree:/scratch/home/project
branch:main
',NULL,1.79887417772099280355e+09,0,NULL,1798874178348494,NULL,1798874177761225,0.0,NULL);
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
INSERT INTO "injections" VALUES('1xy4geca54','reader','UserPromptSubmit','seen',0,1.79887417839782500265e+09,15475.983687916,'/scratch/home/.claude/projects/p/reader.jsonl',250,'17ef48cca6c026e2',0,0);
INSERT INTO "injections" VALUES('djx1b4nedc','ben','SessionStart','seen',0,1.7988741787979955673e+09,15476.384358142,'/scratch/home/.claude/projects/p/ben.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('j029rvq3x7','cat','SessionStart','seen',0,1.79887418023863673213e+09,15477.827298281,'/scratch/home/.claude/projects/p/cat.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('mx8t7wet7p','ann','SessionStart','seen',0,1.79887417874593305588e+09,15476.332782522,'/scratch/home/.claude/projects/p/ann.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('qnz4d332tq','reader','SessionStart','seen',0,1.79887417779003620146e+09,15475.37685927,'/scratch/home/.claude/projects/p/reader.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('x9cfe9hpvq','late','SessionStart','sent',1,1.79887417792136859893e+09,15475.507738423,'/scratch/home/.claude/projects/p/late.jsonl',0,'',0,0);
INSERT INTO "injections" VALUES('yazfgfkgy3','cat','PostToolBatch','seen',0,1.79887418090134572987e+09,15478.486885789,'/scratch/home/.claude/projects/p/cat.jsonl',502,'5b6cd993c4a0e46',0,0);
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
INSERT INTO "leases" VALUES('e7mq3bdxfc','/scratch/home/project/src','**','reader','main agent reader','Refactoring',1.79887417859671187403e+09,1.79887597859671187396e+09,0);
CREATE TABLE lock_requests (     -- in order of arrival; a row is deleted when it ends
  id TEXT NOT NULL,              -- a `lock` command lives while it keeps the file locks/ID locked
  name TEXT NOT NULL COLLATE NOCASE,
  state TEXT NOT NULL,           -- held, waiting, or denied: to be told when the lock is free
  agent TEXT,                    -- NULL for the operator
  holder TEXT NOT NULL,
  command TEXT NOT NULL,
  since REAL NOT NULL,
  pid INTEGER,                   -- of a `lock` command; NULL for a tool call
  call_id TEXT
);
INSERT INTO "lock_requests" VALUES('z3r16gmjt1','devdb','held','ann','@project-3','make migrate',1.79887418020094251632e+09,NULL,'toolu_cab064aa7e49489193a93d2a47c1895f');
CREATE TABLE lost_files (
  loss TEXT NOT NULL,
  checkout TEXT NOT NULL,
  path NOT NULL,
  content TEXT NOT NULL,
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  folders TEXT NOT NULL,
  base TEXT NOT NULL,            -- these three are the file's as it was, so its authors return too
  steps TEXT NOT NULL,
  weave TEXT NOT NULL,
  left_behind TEXT NOT NULL,     -- the content that the call left, which is not newer work
  victims TEXT NOT NULL,         -- JSON: whom to tell; an empty key is the person
  PRIMARY KEY (loss, path)
);
INSERT INTO "lost_files" VALUES('73zcvjdn68','/scratch/home/project','notes.txt','4fa0f2e8656b524d5febbb56afa541fb75ce37e1',33188,32,'','da2bdc1b30ad8d1a827b1f81f14f674716f00927','8cqegzdzzb','','da2bdc1b30ad8d1a827b1f81f14f674716f00927','[]');
INSERT INTO "lost_files" VALUES('wqtd23s93s','/scratch/home/project','notes.txt','650bb3a9401da3ec54bf2ce4858934dc923e9c3d',33188,32,'','da2bdc1b30ad8d1a827b1f81f14f674716f00927','8cqegzdzzb t4h9vx55hy knnf39q811','837058627ced5d05e135c3020db7932068d6319a','da2bdc1b30ad8d1a827b1f81f14f674716f00927','[]');
INSERT INTO "lost_files" VALUES('31ex0x6jx2','/scratch/home/project','notes.txt','6def5a40ff984b4319941ca17216e4fa94ee1f82',33188,32,'','da2bdc1b30ad8d1a827b1f81f14f674716f00927','8cqegzdzzb t4h9vx55hy knnf39q811 yvq998100x r7ka4562xh','b95381329afd918169ff93bc53185443186af1d0','70022e2e552dd80d54c9e05f3bbb96e4f94236c4','["ann"]');
CREATE TABLE made_commits (
  id TEXT NOT NULL,
  project TEXT NOT NULL,
  checkout TEXT NOT NULL,        -- where it was made
  agent TEXT NOT NULL,           -- empty for the person, or if it is not certain
  made_at REAL NOT NULL,
  PRIMARY KEY (project, id)
) WITHOUT ROWID;
INSERT INTO "made_commits" VALUES('fcb8a17e69122aa8fd9f606f77386ddb1ae8af14','/scratch/home/project','/scratch/home/project','',1.79887417617418980597e+09);
CREATE TABLE mentions (          -- the overlaps and claims that an agent has been told of
  agent TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
  subject TEXT NOT NULL,
  told_at REAL NOT NULL,
  PRIMARY KEY (agent, subject)
) WITHOUT ROWID;
INSERT INTO "mentions" VALUES('cat','branches',1.79887418089899015424e+09);
INSERT INTO "mentions" VALUES('cat','branches /scratch/home/topic',1.79887418036937475206e+09);
INSERT INTO "mentions" VALUES('cat','conflict
/scratch/home/topic
/scratch/home/project
conflict
notes.txt',1.79887418089899015424e+09);
CREATE TABLE pieces (            -- what an injection carried
  agent TEXT NOT NULL,
  broadcast TEXT NOT NULL,
  token TEXT NOT NULL REFERENCES injections ON DELETE CASCADE,
  start INTEGER NOT NULL,        -- a range of characters in broadcasts.text;
  stop INTEGER NOT NULL,         -- empty for a reminder
  PRIMARY KEY (agent, broadcast, token),
  FOREIGN KEY (agent, broadcast) REFERENCES deliveries ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "pieces" VALUES('ann','f2cey6a7nt','mx8t7wet7p',0,36);
INSERT INTO "pieces" VALUES('ann','nr8633vtcj','mx8t7wet7p',0,20);
INSERT INTO "pieces" VALUES('ann','x96nbrntsr','mx8t7wet7p',0,13);
INSERT INTO "pieces" VALUES('ben','f2cey6a7nt','djx1b4nedc',0,36);
INSERT INTO "pieces" VALUES('ben','nr8633vtcj','djx1b4nedc',0,20);
INSERT INTO "pieces" VALUES('ben','x96nbrntsr','djx1b4nedc',0,13);
INSERT INTO "pieces" VALUES('cat','7rjvkmra7w','yazfgfkgy3',0,135);
INSERT INTO "pieces" VALUES('cat','f2cey6a7nt','j029rvq3x7',0,36);
INSERT INTO "pieces" VALUES('cat','nr8633vtcj','j029rvq3x7',0,20);
INSERT INTO "pieces" VALUES('cat','x96nbrntsr','j029rvq3x7',0,13);
INSERT INTO "pieces" VALUES('late','x96nbrntsr','x9cfe9hpvq',0,13);
INSERT INTO "pieces" VALUES('reader','f2cey6a7nt','1xy4geca54',0,36);
INSERT INTO "pieces" VALUES('reader','nr8633vtcj','1xy4geca54',0,20);
INSERT INTO "pieces" VALUES('reader','x96nbrntsr','qnz4d332tq',0,13);
CREATE TABLE registrations (     -- from `team register`; checked against the team at every use
  session_id TEXT PRIMARY KEY NOT NULL,
  name TEXT NOT NULL,
  team TEXT NOT NULL,
  pid INTEGER,
  registered_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "registrations" VALUES('late','alice','crew',NULL,1.79887417811810064321e+09);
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
INSERT INTO "relay" VALUES('ty0bv14ccv','here',NULL,1798874178382571,0.0,NULL,1.7988741783850343228e+09,1.79887417838505148885e+09,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE relay_outbox (      -- what has changed since it was last sent
  kind TEXT NOT NULL,            -- agent, broadcast, ending or receipt
  broadcast TEXT NOT NULL,       -- empty for an agent
  agent TEXT NOT NULL,           -- empty for a broadcast or an ending
  queued_at REAL NOT NULL,
  changes INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (kind, broadcast, agent)
) WITHOUT ROWID;
INSERT INTO "relay_outbox" VALUES('agent','','ahelper',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','ann',1.79887417874201250081e+09,2);
INSERT INTO "relay_outbox" VALUES('agent','','ben',1.79887417879600524902e+09,2);
INSERT INTO "relay_outbox" VALUES('agent','','cat',1.79887418023498344421e+09,3);
INSERT INTO "relay_outbox" VALUES('agent','','late',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('agent','','reader',1.79887417839298987395e+09,5);
INSERT INTO "relay_outbox" VALUES('broadcast','f2cey6a7nt','',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('broadcast','gab9657kyy','',1.79887417862400865549e+09,2);
INSERT INTO "relay_outbox" VALUES('clearance','f2cey6a7nt','',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','4nby47szkb','reader',1.7988741783980190754e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','ahelper',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','ann',1.79887417874800705904e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','ben',1.79887417879898262019e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','cat',1.79887418024198412896e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','late',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','f2cey6a7nt','reader',1.79887417839898467062e+09,3);
INSERT INTO "relay_outbox" VALUES('receipt','gab9657kyy','ahelper',1.79887417862400865549e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','gab9657kyy','reader',1.79887417862400865549e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','ahelper',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','ann',1.79887417874800705904e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','ben',1.79887417879898262019e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','cat',1.79887418024198412896e+09,4);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','late',1.79887418104053592674e+09,1);
INSERT INTO "relay_outbox" VALUES('receipt','nr8633vtcj','reader',1.79887417839898467062e+09,3);
CREATE TABLE relay_records (     -- the latest word on each thing that the fleet shares
  name TEXT PRIMARY KEY NOT NULL, -- its kind, a space and its key
  machine TEXT NOT NULL,         -- who sent it
  host TEXT NOT NULL,
  version INTEGER NOT NULL,
  sent_at REAL NOT NULL,
  awaits TEXT,                   -- the name of what must arrive before it can apply,
  body BLOB                      -- and the record itself until then
);
INSERT INTO "relay_records" VALUES('heartbeat g1z2dfqrf6','g1z2dfqrf6','there',1798874178274467,1.79887417827564263339e+09,NULL,X'7B227265636F7264223A22686561727462656174222C226D616368696E65223A2267317A32646671726636222C22686F7374223A227468657265222C2276657273696F6E223A313739383837343137383237343436372C2270726F746F636F6C223A317D');
INSERT INTO "relay_records" VALUES('clearance f2cey6a7nt ty0bv14ccv','ty0bv14ccv','here',1798874178277323,1.79887417827732300754e+09,NULL,X'7B227265636F7264223A22636C656172616E6365222C226D616368696E65223A2274793062763134636376222C22686F7374223A2268657265222C2276657273696F6E223A313739383837343137383237373332332C226964223A2266326365793661376E74222C22686F6C6473223A5B226769742070757368225D2C226167656E7473223A5B5D7D');
INSERT INTO "relay_records" VALUES('broadcast f2cey6a7nt','ty0bv14ccv','here',1798874178343497,1.79887417834349703791e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('broadcast nr8633vtcj','g1z2dfqrf6','there',1798874178346689,1.79887417834847593311e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('agent remote','g1z2dfqrf6','there',1798874178346690,1.79887417834847688677e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt nr8633vtcj remote','g1z2dfqrf6','there',1798874178346691,1.79887417834847807883e+09,NULL,NULL);
INSERT INTO "relay_records" VALUES('receipt f2cey6a7nt remote','g1z2dfqrf6','there',1798874178384108,1.7988741783850343228e+09,NULL,NULL);
CREATE TABLE relay_requests (    -- other machines' broadcasts whose receipts are wanted here
  broadcast TEXT PRIMARY KEY NOT NULL,
  asked_at REAL NOT NULL,
  fetched INTEGER NOT NULL DEFAULT 0 -- 1 while the relay is up to date with them
) WITHOUT ROWID;
INSERT INTO "relay_requests" VALUES('nr8633vtcj',1.79887418102216601377e+09,0);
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
, call INTEGER, untold TEXT);
INSERT INTO "rescue_copies" VALUES('73zcvjdn68',1.79887417941680288315e+09,'ann','@project-3','git stash',32,0,'["/scratch/home/project/notes.txt"]','{}',5,NULL);
INSERT INTO "rescue_copies" VALUES('wqtd23s93s',1.79887417990721511836e+09,'ann','@project-3','git checkout -- notes.txt',32,0,'["/scratch/home/project/notes.txt"]','{}',7,NULL);
INSERT INTO "rescue_copies" VALUES('31ex0x6jx2',1.7988741801583516597e+09,'ben','@project-4','Write: notes.txt',32,0,'["/scratch/home/project/notes.txt"]','{}',9,NULL);
CREATE TABLE stashes (
  id TEXT PRIMARY KEY NOT NULL,  -- its commit
  agent TEXT NOT NULL,           -- empty for nobody that we know
  inferred INTEGER NOT NULL,
  made_at REAL NOT NULL
, project TEXT, files TEXT) WITHOUT ROWID;
INSERT INTO "stashes" VALUES('c30c8224a22443321bc9a8896e37d79e3febe545','ann',0,1798874179.0,'/scratch/home/project','[["notes.txt","4fa0f2e8656b524d5febbb56afa541fb75ce37e1",33188,32,"","da2bdc1b30ad8d1a827b1f81f14f674716f00927"]]');
CREATE TABLE subscriptions (     -- from `channel subscribe`
  channel TEXT NOT NULL,         -- * for all
  target TEXT NOT NULL, made_at REAL,          -- who subscribes
  PRIMARY KEY (channel, target)
) WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES('ops','all',1.79887417765406274795e+09);
CREATE TABLE tool_calls (
  number INTEGER PRIMARY KEY,
  terminal TEXT NOT NULL,
  session_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  id TEXT NOT NULL,              -- the client's, or else made from its input
  tool TEXT NOT NULL,
  cwd TEXT NOT NULL,
  started_at REAL NOT NULL,      -- when it had its verdict
  state TEXT NOT NULL CHECK (state IN
    ('judged', 'waiting', 'running', 'background', 'done', 'failed', 'refused', 'interrupted')),
  command TEXT NOT NULL,
  writes TEXT NOT NULL,          -- paths, separated by NULs
  summary TEXT,
  is_shell INTEGER NOT NULL,
  may_write INTEGER NOT NULL,
  partial INTEGER NOT NULL,      -- 1 if the record leaves out a command or a file
  was_asked INTEGER NOT NULL,    -- 1 if it was put to the person
  task TEXT,                     -- the client's id for it in the background
  ended_at REAL,
  attributed INTEGER NOT NULL DEFAULT 0 -- 1 once a command of ours was traced to it
, prompt TEXT, shown_at REAL, named TEXT NOT NULL DEFAULT '', places TEXT NOT NULL DEFAULT '', approved_at REAL, fingerprint INTEGER NOT NULL DEFAULT 0);
INSERT INTO "tool_calls" VALUES(1,'reader','reader','reader','toolu_5f03a8d1930f4ccdb45f739f8890806a','Bash','/scratch/home/project',1.79887417849274587632e+09,'refused','git push','','Bash: git push',1,1,0,0,NULL,1.79887417849355435374e+09,0,NULL,NULL,'','/scratch/home/project',NULL,974414408);
INSERT INTO "tool_calls" VALUES(2,'reader','reader','reader','toolu_f38b10e04da0498ba264d023ff9f547c','Bash','/scratch/home/project',1.79887417851654958728e+09,'judged','agentstate claim src/** --reason Refactoring','','Bash: agentstate claim src/** --reason Refactoring',1,1,0,0,NULL,NULL,1,NULL,NULL,'','/scratch/home/project',NULL,492983142);
INSERT INTO "tool_calls" VALUES(3,'reader','reader','reader','toolu_16a7d6531abf41048b6fac44544e3afd','Bash','/scratch/home/project',1.79887417863042545313e+09,'judged','agentstate reply gab9657kyy Nearly done --json','','Bash: agentstate reply gab9657kyy Nearly done --json',1,1,0,0,NULL,NULL,1,NULL,NULL,'','/scratch/home/project',NULL,66348691);
INSERT INTO "tool_calls" VALUES(4,'ann','ann','ann','28ee889dfb0d4238a8fae34e0423e912','Write','/scratch/home/project',1.7988741788708260059e+09,'done','','/scratch/home/project/notes.txt','Write: notes.txt',0,1,0,0,NULL,1.79887417888208580012e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,324248856);
INSERT INTO "tool_calls" VALUES(5,'ann','ann','ann','toolu_65e9082d9593408298ec4f8a1c2a3fcc','Bash','/scratch/home/project',1.79887417907465481763e+09,'done','git stash','','Bash: git stash',1,1,0,0,NULL,1.79887417913490557674e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,317034558);
INSERT INTO "tool_calls" VALUES(6,'ann','ann','ann','165f082c3853448aa8e61cadba4234a6','Write','/scratch/home/project',1.79887417949091529844e+09,'done','','/scratch/home/project/notes.txt','Write: notes.txt',0,1,0,0,NULL,1.79887417950509548181e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,324248856);
INSERT INTO "tool_calls" VALUES(7,'ann','ann','ann','toolu_e67565ddd3634bd6bc2c543fe07cf192','Bash','/scratch/home/project',1.79887417974671483039e+09,'done','git checkout -- notes.txt','','Bash: git checkout -- notes.txt',1,1,0,0,NULL,1.79887417978647255896e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,457133589);
INSERT INTO "tool_calls" VALUES(8,'ann','ann','ann','c82319136f594142b782f8ce2069be63','Write','/scratch/home/project',1798874179.98475,'done','','/scratch/home/project/notes.txt','Write: notes.txt',0,1,0,0,NULL,1.79887417999732208244e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,324248856);
INSERT INTO "tool_calls" VALUES(9,'ben','ben','ben','aea88ee54f9f4e2dbe16864192a6235a','Write','/scratch/home/project',1.79887418011448407175e+09,'done','','/scratch/home/project/notes.txt','Write: notes.txt',0,1,0,0,NULL,1.7988741801294586658e+09,0,NULL,NULL,'/scratch/home/project/notes.txt','/scratch/home/project',NULL,324248856);
INSERT INTO "tool_calls" VALUES(10,'ann','ann','ann','toolu_cab064aa7e49489193a93d2a47c1895f','Bash','/scratch/home/project',1.79887418020046734807e+09,'judged','make migrate','','Bash: make migrate',1,1,0,0,NULL,NULL,0,NULL,NULL,'','/scratch/home/project',NULL,172378896);
INSERT INTO "tool_calls" VALUES(11,'cat','cat','cat','fd98294bc38e4599b3a7a3261c85b20e','Write','/scratch/home/topic',1.79887418033592796319e+09,'done','','/scratch/home/topic/notes.txt','Write: notes.txt',0,1,0,0,NULL,1.79887418034149956704e+09,0,NULL,NULL,'/scratch/home/topic/notes.txt','/scratch/home/topic',NULL,761554119);
INSERT INTO "tool_calls" VALUES(12,'cat','cat','cat','t2','Bash','/scratch/home/topic',1.79887418091685962677e+09,'waiting','make docs','','Bash: make docs',1,1,0,1,NULL,NULL,0,'d15507',NULL,'','/scratch/home/topic',NULL,322217723);
INSERT INTO "tool_calls" VALUES(13,'reader','reader','reader','t1','Bash','/scratch/home/project',1.7988741809389157295e+09,'background','make serve','','Bash: make serve',1,1,0,0,'b1',NULL,0,NULL,NULL,'','/scratch/home/project',NULL,745457255);
CREATE TABLE turns (             -- when each terminal had its latest prompt
  terminal TEXT PRIMARY KEY NOT NULL,
  started_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "turns" VALUES('reader',1.7988741783957633972e+09);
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
INSERT INTO "verdicts" VALUES(1,1.79887417849274587632e+09,'deny','reader',NULL,NULL,'Bash','git push','HOLD','Deploy freeze: 凍結, until it''s lifted (broadcast f2cey6a7nt from the operator holds `git push` until retracted). Do other work until the hold is lifted.','/scratch/home/project','71a627','4f26141082d62bee763c2ce9','7784da3bbb45b166a1907825',1.79887477861710953709e+09,1,0);
CREATE TABLE warnings (          -- for the person, shown at this session's next hook
  session_id TEXT NOT NULL,
  text TEXT NOT NULL,
  raised_at REAL NOT NULL
);
INSERT INTO "warnings" VALUES('late','A file was too large to keep',1.79887418103951215748e+09);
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
CREATE INDEX tool_calls_agent ON tool_calls (agent, ended_at);
CREATE INDEX tool_calls_end ON tool_calls (ended_at);
CREATE VIEW calls AS
SELECT agent,
  (SELECT handle FROM conversations WHERE key = tool_calls.session_id) AS handle,
  tool, summary, state, cwd,
  strftime('%Y-%m-%dT%H:%M:%fZ', started_at, 'unixepoch') AS started_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', ended_at, 'unixepoch') AS ended_at
FROM tool_calls ORDER BY number;
CREATE INDEX verdicts_call ON verdicts (call_digest);
CREATE VIEW prompts AS
SELECT prompt AS id, agent,
  (SELECT handle FROM conversations WHERE key = tool_calls.session_id) AS handle,
  needs, tool, summary, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS since
FROM tool_calls JOIN conversations ON key = agent
WHERE ended_at IS NULL AND state = 'waiting' AND needs NOT NULL ORDER BY number;
CREATE INDEX checkouts_project ON checkouts (project);
CREATE TRIGGER content_added AFTER INSERT ON contents BEGIN
  INSERT INTO contents_total VALUES (1, new.size)
  ON CONFLICT (only) DO UPDATE SET size = size + new.size;
END;
CREATE TRIGGER content_deleted AFTER DELETE ON contents BEGIN
  UPDATE contents_total SET size = size - old.size WHERE only = 1;
END;
CREATE INDEX file_versions_path ON file_versions (checkout, path);
CREATE INDEX file_versions_time ON file_versions (seen_at);
CREATE INDEX rescue_copies_untold ON rescue_copies (untold) WHERE untold NOT NULL;
CREATE INDEX rescue_copies_id ON rescue_copies (id);
CREATE INDEX lost_files_path ON lost_files (checkout, path);
CREATE INDEX warnings_session ON warnings (session_id);
CREATE INDEX stashes_project ON stashes (project);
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
  FROM authorship WHERE typeof(path) = 'text' GROUP BY 1, 2, 5
) GROUP BY 1;
CREATE VIEW versions AS
SELECT v.id, checkout || '/' || path AS path, checkout,
  strftime('%Y-%m-%dT%H:%M:%fZ', seen_at, 'unixepoch') AS seen_at,
  agents, evidence, effect, v.size, c.id AS content
FROM file_versions v LEFT JOIN contents c ON c.id = content
WHERE typeof(path) = 'text' ORDER BY v.rowid;
CREATE INDEX made_commits_by_checkout ON made_commits (checkout, agent, made_at);
CREATE VIEW commits AS
SELECT m.id, m.project, checkout, nullif(agent, '') AS agent,
  (SELECT s.handle FROM conversations a JOIN conversations s ON s.key = a.session_id
    WHERE a.key = m.agent) AS handle,
  strftime('%Y-%m-%dT%H:%M:%fZ', made_at, 'unixepoch') AS made_at
FROM made_commits m;
CREATE INDEX branch_hazards_pair ON branch_hazards (worktree, other, path);
CREATE VIEW conflicts AS
SELECT repository, branch, worktree, other_name AS other_branch, nullif(other, '') AS other_worktree,
  kind, what, path, lines, other_path, other_lines
FROM branch_states JOIN branch_hazards USING (worktree);
CREATE VIEW branches AS
SELECT repository, branch, worktree, agents, ahead, behind, uncommitted, pushed, merged,
  merged AND NOT (uncommitted OR fixed) AND operation IS NULL AND agents = '[]' AS removable,
  (SELECT json_group_array(json_object('with', other_name, 'paths', json(paths))) FROM (
    SELECT other_name, json_group_array(DISTINCT path) AS paths FROM branch_hazards f
    WHERE f.worktree = s.worktree AND kind = 'conflict' GROUP BY 1 ORDER BY min(other) != '', 1
  )) AS conflicts,
  trunk AS default_branch, operation,
  strftime('%Y-%m-%dT%H:%M:%SZ', changed_at, 'unixepoch') AS changed_at
FROM (
  SELECT *, (
    SELECT json_group_array(DISTINCT session.handle) FROM conversations agent
    JOIN conversations session ON session.key = agent.session_id
    WHERE agent.worktree = branch_states.worktree AND agent.status IN ('working', 'idle')
      AND agent.host IS NULL
  ) AS agents FROM branch_states
) s;
CREATE VIEW overlaps AS
SELECT a.repository, a.path, a.agent, a.checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', a.edited_at, 'unixepoch') AS edited_at,
  b.agent AS other_agent, b.checkout AS other_checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', b.edited_at, 'unixepoch') AS other_edited_at,
  EXISTS (SELECT 1 FROM branch_hazards f WHERE f.worktree = a.checkout AND f.other = b.checkout
    AND f.path = a.path AND f.kind = 'conflict') AS conflict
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
  (SELECT summary FROM tool_calls WHERE agent = c.key AND ended_at IS NULL AND task IS NULL
     AND status = 'working' ORDER BY state = 'waiting' DESC, number DESC) AS doing,
  ifnull(needs, CASE WHEN status = 'idle' THEN turn_need END) AS needs,
  strftime('%Y-%m-%dT%H:%M:%SZ',
    ifnull(needs_since, CASE WHEN status = 'idle' THEN turn_need_since END), 'unixepoch'
  ) AS needs_since,
  model, unguarded, said, stopped_by
FROM conversations c;
CREATE INDEX branch_states_by_repository ON branch_states (repository);
CREATE TRIGGER relay_broadcasts_insert AFTER INSERT ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_update AFTER UPDATE ON broadcasts BEGIN INSERT INTO relay_outbox SELECT 'broadcast', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1;INSERT INTO relay_outbox SELECT 'ending', new.id, '', (julianday() - 2440587.5) * 86400, 1 WHERE old.withdrawn_at IS NULL AND new.withdrawn_at NOT NULL AND EXISTS (SELECT 1 FROM relay_records WHERE name = 'broadcast ' || new.id) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_broadcasts_delete AFTER DELETE ON broadcasts BEGIN DELETE FROM relay_outbox WHERE kind IN ('broadcast', 'receipt', 'clearance') AND broadcast = old.id; END;
CREATE TRIGGER relay_conversations_insert AFTER INSERT ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_update AFTER UPDATE ON conversations BEGIN INSERT INTO relay_outbox SELECT 'agent', '', new.key, (julianday() - 2440587.5) * 86400, 1 WHERE new.host IS NULL AND (old.host, old.turn_need, old.session_id, old.kind, old.client, old.status, old.running_since, old.last_seen_at, old.agent_id, old.agent_type, old.name, old.team, old.declared, old.parent, old.project, old.repository, old.handle, old.worktree, old.branch, old.needs, old.needs_since, old.model, old.terminal, old.status_since) IS NOT (new.host, new.turn_need, new.session_id, new.kind, new.client, new.status, new.running_since, new.last_seen_at, new.agent_id, new.agent_type, new.name, new.team, new.declared, new.parent, new.project, new.repository, new.handle, new.worktree, new.branch, new.needs, new.needs_since, new.model, new.terminal, new.status_since) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_conversations_delete AFTER DELETE ON conversations BEGIN DELETE FROM relay_outbox WHERE kind = 'agent' AND broadcast = '' AND agent = old.key; END;
CREATE TRIGGER relay_deliveries_insert AFTER INSERT ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local AND NOT (new.state = 'pending' AND audience = 'all' AND channel IS NULL AND (SELECT ifnull(receipts != 'agentstate.v1.receipt.*.*.*', 0) FROM relay)) FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_update AFTER UPDATE OF state, acked_at ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', new.broadcast, new.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = new.agent) AND (SELECT NOT local AND 1 FROM broadcasts WHERE id = new.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
CREATE TRIGGER relay_deliveries_delete AFTER DELETE ON deliveries BEGIN INSERT INTO relay_outbox SELECT 'receipt', old.broadcast, old.agent, (julianday() - 2440587.5) * 86400, 1 WHERE (SELECT host IS NULL FROM conversations WHERE key = old.agent) AND (SELECT NOT local AND 1 FROM broadcasts WHERE id = old.broadcast) ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1; END;
COMMIT;
