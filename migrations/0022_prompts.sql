-- Each prompt has an id, so that an answer from elsewhere reaches that prompt and no other.

ALTER TABLE tool_calls ADD prompt TEXT;   -- the id of its latest prompt
ALTER TABLE tool_calls ADD shown_at REAL; -- when `answer` showed that to the person
UPDATE tool_calls SET prompt = lower(hex(randomblob(3))) WHERE state = 'waiting';

CREATE VIEW prompts AS
SELECT prompt AS id, agent,
  (SELECT handle FROM conversations WHERE key = tool_calls.session_id) AS handle,
  needs, tool, summary, strftime('%Y-%m-%dT%H:%M:%SZ', needs_since, 'unixepoch') AS since
FROM tool_calls JOIN conversations ON key = agent
WHERE ended_at IS NULL AND state = 'waiting' AND needs NOT NULL ORDER BY number;
