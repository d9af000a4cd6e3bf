-- Times are seconds since the epoch. The views show them as ISO 8601, in UTC.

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
CREATE INDEX conversations_session ON conversations (session_id);
CREATE INDEX conversations_status ON conversations (status, last_seen_at);
CREATE INDEX conversations_pid ON conversations (pid, last_seen_at) WHERE agent_id IS NULL;

CREATE TABLE registrations (     -- from `team register`; checked against the team at every use
  session_id TEXT PRIMARY KEY NOT NULL,
  name TEXT NOT NULL,
  team TEXT NOT NULL,
  pid INTEGER,
  registered_at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE calls (             -- tool calls in progress that mention agentstate
  agent TEXT NOT NULL,
  tool_use_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  command TEXT NOT NULL,
  noted_at REAL NOT NULL,
  used INTEGER NOT NULL DEFAULT 0, -- 1 once a command was attributed to it
  PRIMARY KEY (agent, tool_use_id)
) WITHOUT ROWID;

CREATE VIEW teammates AS
SELECT name, team, session_id, agent_id, agent_type, status, declared, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at
FROM conversations WHERE kind = 'teammate';
