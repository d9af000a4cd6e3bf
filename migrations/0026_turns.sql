-- What a turn leaves for the person. `needs` itself stays for whatever blocks the agent.

ALTER TABLE conversations ADD said TEXT;       -- the end of its last message
ALTER TABLE conversations ADD stopped_by TEXT; -- lock NAME or hold ID
ALTER TABLE conversations ADD turn_need TEXT;  -- reply or review; it shows while the agent is idle
ALTER TABLE conversations ADD turn_need_since REAL;
ALTER TABLE conversations ADD attended_at REAL; -- when the person last prompted or dismissed it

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
  ifnull(needs, CASE WHEN status = 'idle' THEN turn_need END) AS needs,
  strftime('%Y-%m-%dT%H:%M:%SZ',
    ifnull(needs_since, CASE WHEN status = 'idle' THEN turn_need_since END), 'unixepoch'
  ) AS needs_since,
  model, unguarded, said, stopped_by
FROM conversations c;
