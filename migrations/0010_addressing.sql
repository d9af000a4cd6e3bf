-- A delivery that is still pending is derived, and gets its row when a hook first reserves it.

ALTER TABLE broadcasts ADD COLUMN serial INTEGER NOT NULL DEFAULT 0; -- rises when it is addressed
ALTER TABLE broadcasts ADD COLUMN starts_at REAL;   -- if it is scheduled
ALTER TABLE broadcasts ADD COLUMN grace REAL;       -- a hand-off note's life after its first reader
ALTER TABLE broadcasts ADD COLUMN question INTEGER NOT NULL DEFAULT 0;
ALTER TABLE broadcasts ADD COLUMN reply_to TEXT;
ALTER TABLE broadcasts ADD COLUMN implicit INTEGER NOT NULL DEFAULT 0; -- a turn's last words
ALTER TABLE broadcasts ADD COLUMN speaker TEXT;     -- the sender by its handle, if it has one
DROP INDEX broadcasts_live;
CREATE INDEX broadcasts_live ON broadcasts (live_until, withdrawn_at, serial);
CREATE INDEX broadcasts_serial ON broadcasts (serial);
CREATE INDEX broadcasts_replies ON broadcasts (reply_to) WHERE reply_to IS NOT NULL;

ALTER TABLE inboxes ADD COLUMN addresses TEXT;        -- each between two newlines
ALTER TABLE inboxes ADD COLUMN inherited TEXT;        -- those from before a /clear, one a line
ALTER TABLE inboxes ADD COLUMN opened_at REAL;        -- when it took on these addresses,
ALTER TABLE inboxes ADD COLUMN opened_after INTEGER;  -- and the last serial then
ALTER TABLE inboxes ADD COLUMN closed_after INTEGER;  -- the last serial while its agent ran
ALTER TABLE inboxes ADD COLUMN checked INTEGER NOT NULL DEFAULT -1; -- nothing is due up to here,
ALTER TABLE inboxes ADD COLUMN recheck_at REAL;       -- until a scheduled broadcast starts
ALTER TABLE inboxes ADD COLUMN weighed INTEGER NOT NULL DEFAULT -1; -- the same for the allowance
ALTER TABLE inboxes ADD COLUMN feed_renewed_at REAL NOT NULL DEFAULT 0;
ALTER TABLE inboxes ADD COLUMN woken_for TEXT;        -- the broadcasts that began this turn
CREATE INDEX inboxes_open ON inboxes (opened_at) WHERE closed_after IS NULL;

ALTER TABLE deliveries ADD COLUMN seen_at REAL;
UPDATE deliveries SET allowance = NULL WHERE allowance = 'over' AND broadcast IN
  (SELECT id FROM broadcasts WHERE severity IN ('nuclear', 'critical', 'alert'));

ALTER TABLE injections ADD COLUMN anchor TEXT;        -- a checksum of the bytes before offset
ALTER TABLE injections ADD COLUMN prompted INTEGER NOT NULL DEFAULT 0; -- 1 once past a prompt
ALTER TABLE injections ADD COLUMN rewritten INTEGER NOT NULL DEFAULT 0; -- 1 if the anchor was lost

CREATE VIEW _pairs AS            -- every delivery, stored or derived
SELECT agent, broadcast, state, sent_at, acked_at FROM deliveries
UNION ALL
SELECT i.agent, b.id, 'pending', NULL, NULL FROM inboxes i, broadcasts b
WHERE length AND serial <= ifnull(closed_after, serial)
  AND (serial > opened_after OR opened_at <
    CASE WHEN fixed_at IS NULL THEN ifnull(withdrawn_at, live_until) ELSE starts_at END)
  AND sender != 'agent:' || i.agent
  AND (audience = 'all' OR (SELECT min(value NOT GLOB 'except:*') FROM json_each('["' ||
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
  (SELECT count(*) FROM broadcasts b WHERE live_until > strftime('%s') + 0
    AND ifnull(starts_at, 0) <= strftime('%s') + 0 AND EXISTS (SELECT 1 FROM _pairs
      WHERE agent = c.key AND broadcast = b.id AND state = 'pending')) AS unread,
  handle, worktree, branch, task,
  (SELECT summary FROM calls WHERE agent = c.key ORDER BY at_prompt DESC, noted_at DESC) AS doing,
  needs, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS needs_since, model
FROM conversations c;

DROP VIEW live_broadcasts;
CREATE VIEW live_broadcasts AS
SELECT id, severity, message, channel, audience, sender_name AS sender, source, key, persistent,
  holds, origin, content_hash,
  strftime('%Y-%m-%dT%H:%M:%SZ', created_at, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', expires_at, 'unixepoch') AS expires_at,
  strftime('%Y-%m-%dT%H:%M:%SZ', starts_at, 'unixepoch') AS starts_at, reply_to
FROM broadcasts
WHERE live_until > (julianday() - 2440587.5) * 86400 AND sender_kind != 'notice';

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
FROM _pairs d JOIN broadcasts b ON b.id = d.broadcast JOIN conversations c ON c.key = d.agent
WHERE sender_kind != 'notice';
