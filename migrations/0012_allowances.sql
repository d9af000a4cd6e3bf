-- The operator can let a call that was stopped through: see `agentstate allow`.
ALTER TABLE verdicts ADD COLUMN allow_id TEXT;       -- NULL for a stop that cannot be passed
ALTER TABLE verdicts ADD COLUMN call_digest TEXT;    -- of the whole call and its directory
ALTER TABLE verdicts ADD COLUMN rule_digests TEXT;   -- of the deciding rules, separated by spaces
ALTER TABLE verdicts ADD COLUMN allowed_until REAL;
ALTER TABLE verdicts ADD COLUMN max_uses INTEGER;    -- NULL for any number
ALTER TABLE verdicts ADD COLUMN uses INTEGER NOT NULL DEFAULT 0;
CREATE INDEX verdicts_allowed ON verdicts (call_digest) WHERE allowed_until IS NOT NULL;

DROP VIEW decisions;
CREATE VIEW decisions AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', decided_at, 'unixepoch') AS decided_at,
  verdict, session_id, agent_id, agent_type, tool, call, rules, reason, cwd, allow_id,
  strftime('%Y-%m-%dT%H:%M:%SZ', allowed_until, 'unixepoch') AS allowed_until, uses
FROM verdicts;
