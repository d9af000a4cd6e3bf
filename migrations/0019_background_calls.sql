-- The deploy gate waits for every call that a hold may cover, for as long as it runs.

ALTER TABLE calls ADD partial INTEGER NOT NULL DEFAULT 0; -- 1 if the record may hide what it does

CREATE TABLE background_calls (  -- shell calls that have returned, and run on as a client's task
  session_id TEXT NOT NULL,
  task_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  tool_use_id TEXT NOT NULL,
  tool TEXT NOT NULL,
  command TEXT NOT NULL,
  paths TEXT NOT NULL,
  cwd TEXT NOT NULL,
  noted_at REAL NOT NULL,
  at_prompt INTEGER NOT NULL,
  summary TEXT,
  partial INTEGER NOT NULL,
  PRIMARY KEY (session_id, task_id)
) WITHOUT ROWID;
