-- Who each agent is, where it works, what it is doing, and whether it needs a person.

ALTER TABLE conversations ADD handle TEXT;
ALTER TABLE conversations ADD worktree TEXT;
ALTER TABLE conversations ADD branch TEXT;
ALTER TABLE conversations ADD task TEXT;
ALTER TABLE conversations ADD needs TEXT;        -- permission, question or error
ALTER TABLE conversations ADD needs_since REAL;
ALTER TABLE conversations ADD model TEXT;
ALTER TABLE conversations ADD terminal TEXT;     -- the same for the sessions before and after /clear
ALTER TABLE conversations ADD pane TEXT;         -- in tmux
ALTER TABLE conversations ADD status_since REAL NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD title TEXT;        -- the client's name for the session, as last seen
ALTER TABLE conversations ADD tmux_socket TEXT;
ALTER TABLE conversations ADD session_file TEXT; -- where the client keeps the session's status
ALTER TABLE conversations ADD machine TEXT;      -- the host name that goes with `process`
UPDATE conversations SET terminal = session_id, status_since = last_seen_at;
CREATE INDEX conversations_terminal ON conversations (terminal);

-- `calls` now holds every tool call in progress. `noted_at` is when it began.
ALTER TABLE calls ADD tool TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD paths TEXT NOT NULL DEFAULT ''; -- separated by NULs
ALTER TABLE calls ADD cwd TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD at_prompt INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD summary TEXT;

DROP VIEW agents;
CREATE VIEW agents AS
SELECT session_id, agent_id, kind, agent_type, name, team, status, parent, project, client, host,
  strftime('%Y-%m-%dT%H:%M:%SZ', last_seen_at, 'unixepoch') AS last_seen_at,
  (SELECT count(*) FROM deliveries d JOIN broadcasts b ON b.id = d.broadcast
   WHERE d.agent = c.key AND state = 'pending' AND allowance IS NOT 'over'
     AND live_until > strftime('%s') + 0) AS unread,
  handle, worktree, branch, task,
  (SELECT summary FROM calls WHERE agent = c.key ORDER BY at_prompt DESC, noted_at DESC) AS doing,
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model
FROM conversations c;
