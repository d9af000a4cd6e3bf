-- One table follows each tool call from its verdict to its end.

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
);
CREATE INDEX tool_calls_agent ON tool_calls (agent, ended_at);
CREATE INDEX tool_calls_end ON tool_calls (ended_at);

INSERT INTO tool_calls
SELECT NULL, ifnull((SELECT terminal FROM conversations WHERE key = agent), session_id),
  session_id, agent, tool_use_id, tool, cwd, noted_at,
  CASE WHEN task_id NOT NULL THEN 'background' WHEN at_prompt THEN 'waiting' ELSE 'judged' END,
  command, CASE WHEN reads THEN '' ELSE paths END, summary, is_shell,
  is_shell OR NOT reads AND paths != '', partial OR is_shell AND command = '', at_prompt,
  task_id, NULL, 0
FROM (
  SELECT *, tool IN ('Read', 'Grep') AS reads, command != '' OR tool = 'Bash' AS is_shell FROM (
    SELECT session_id, agent, tool_use_id, tool, cwd, noted_at, at_prompt, command, paths, summary,
      partial, NULL AS task_id FROM calls
    UNION ALL
    SELECT session_id, agent, tool_use_id, tool, cwd, noted_at, at_prompt, command, paths, summary,
      partial, task_id FROM background_calls
  )
) ORDER BY noted_at;

DROP VIEW agents;
DROP TABLE calls;
DROP TABLE background_calls;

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
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model
FROM conversations c;

CREATE VIEW calls AS
SELECT agent,
  (SELECT handle FROM conversations WHERE key = tool_calls.session_id) AS handle,
  tool, summary, state, cwd,
  strftime('%Y-%m-%dT%H:%M:%fZ', started_at, 'unixepoch') AS started_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', ended_at, 'unixepoch') AS ended_at
FROM tool_calls ORDER BY number;

-- A rule's lock now lasts as long as its call, so it no longer follows the call's task itself.
CREATE TEMP TABLE kept_requests AS
SELECT id, name, state, agent, holder, command, since, pid, call_id
FROM lock_requests ORDER BY rowid;
DROP TABLE lock_requests;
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
INSERT INTO lock_requests SELECT * FROM kept_requests ORDER BY rowid;
DROP TABLE kept_requests;

UPDATE conversations SET task = NULL WHERE status = 'ended';

-- A call is judged again after its approval, which looks up what it has been asked about.
DROP INDEX verdicts_allowed;
CREATE INDEX verdicts_call ON verdicts (call_digest);
