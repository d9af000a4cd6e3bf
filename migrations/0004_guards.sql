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
);
CREATE INDEX verdicts_age ON verdicts (decided_at);

CREATE VIEW decisions AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', decided_at, 'unixepoch') AS decided_at,
  verdict, session_id, agent_id, agent_type, tool, call, rules, reason, cwd
FROM verdicts;
