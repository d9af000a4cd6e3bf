-- SQLite cannot pass a condition into a union that is joined, so each view now does its own.

DROP VIEW _pairs;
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
      AND (instr(addresses, char(10) || target || char(10))
        OR target GLOB 'branch:*' AND addresses GLOB '*' || char(10) || target || char(10))))
  AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.agent = i.agent AND broadcast = b.id);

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
  (SELECT summary FROM calls WHERE agent = c.key ORDER BY at_prompt DESC, noted_at DESC) AS doing,
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model
FROM conversations c;

DROP VIEW receipts;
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

-- A feed's broadcast that comes back is derived anew, and no longer revived row by row.
UPDATE deliveries SET state = 'pending' WHERE state = 'expired' AND broadcast IN
  (SELECT id FROM broadcasts WHERE sender_kind = 'feed' AND withdrawn_at IS NULL);
