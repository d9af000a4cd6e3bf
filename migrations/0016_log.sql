-- The log: one timeline, from the tables that already hold its facts.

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
