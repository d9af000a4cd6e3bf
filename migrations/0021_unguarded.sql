-- A session is unguarded while it has neither the worker's mod nor script hooks for its calls.
ALTER TABLE conversations ADD COLUMN unguarded INTEGER NOT NULL DEFAULT 0;

DROP VIEW agents;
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
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model,
  unguarded
FROM conversations c;
