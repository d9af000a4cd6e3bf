-- The journal: versions of uncommitted files, kept by content. It replaces authors by file times.
-- A path that is not UTF-8 is stored as a BLOB.

CREATE TABLE checkouts (
  top TEXT PRIMARY KEY NOT NULL,
  project TEXT NOT NULL,
  head TEXT NOT NULL,            -- empty before the first commit
  branch TEXT,
  looked_at REAL NOT NULL,       -- when the last look at all of it began
  changed_at REAL NOT NULL,      -- when a look last found its files or HEAD changed
  narrowed TEXT NOT NULL,        -- why only the paths that calls name are looked at, if so
  narrowed_at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX checkouts_project ON checkouts (project);

CREATE TABLE contents (          -- each is a loose git object below journal/objects
  id TEXT PRIMARY KEY NOT NULL,
  size INTEGER NOT NULL,         -- on disk
  kept_at REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE contents_total (    -- one row, so that no look has to add up the sizes
  only INTEGER PRIMARY KEY,
  size INTEGER NOT NULL
);
CREATE TRIGGER content_added AFTER INSERT ON contents BEGIN
  INSERT INTO contents_total VALUES (1, new.size)
  ON CONFLICT (only) DO UPDATE SET size = size + new.size;
END;
CREATE TRIGGER content_deleted AFTER DELETE ON contents BEGIN
  UPDATE contents_total SET size = size - old.size WHERE only = 1;
END;

CREATE TABLE files (             -- each file that differs from HEAD, or lately did, as last seen
  checkout TEXT NOT NULL,
  path NOT NULL,
  status TEXT NOT NULL,          -- modified, added, deleted, untracked, ignored, skipped or clean
  staged INTEGER NOT NULL,
  base TEXT NOT NULL,            -- HEAD's blob
  base_mode INTEGER NOT NULL,
  origin TEXT NOT NULL,          -- the content that git makes of that blob, if it was seen
  indexed TEXT NOT NULL,         -- the staged content, if that is not HEAD's
  content TEXT NOT NULL,         -- empty for no file; starts with ~ if not kept, ! if shredded
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  folders TEXT NOT NULL,         -- the modes of the directories above it
  stamp TEXT NOT NULL,
  steps TEXT NOT NULL,           -- the ids of the versions that led here, separated by spaces
  weave TEXT NOT NULL,           -- the content that says which of them wrote each line
  seen_at REAL NOT NULL,
  PRIMARY KEY (checkout, path)
);

CREATE TABLE file_versions (
  id TEXT NOT NULL UNIQUE,
  checkout TEXT NOT NULL,
  path NOT NULL,
  seen_at REAL NOT NULL,
  agents TEXT NOT NULL,          -- JSON: who may have made it; an empty key is the person
  evidence TEXT NOT NULL,        -- edit, command, script, uncertain or unknown
  effect TEXT NOT NULL,          -- created, edited, deleted, reverted, restored, staged or stashed
  content TEXT NOT NULL,
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  before TEXT NOT NULL,          -- the content that it replaced
  before_mode INTEGER NOT NULL,
  committed INTEGER NOT NULL,    -- 1 once the file has been committed since
  released INTEGER NOT NULL      -- 1 once the operator has ended its author's ownership
);
CREATE INDEX file_versions_path ON file_versions (checkout, path);
CREATE INDEX file_versions_time ON file_versions (seen_at);

-- A row of rescue_copies is now a loss. One with no lost_files still has its rescue/ID.tar.
ALTER TABLE rescue_copies ADD COLUMN call INTEGER;
ALTER TABLE rescue_copies ADD COLUMN untold TEXT; -- its checkout, until its call has ended
CREATE INDEX rescue_copies_untold ON rescue_copies (untold) WHERE untold NOT NULL;

CREATE TABLE lost_files (
  loss TEXT NOT NULL,
  checkout TEXT NOT NULL,
  path NOT NULL,
  content TEXT NOT NULL,
  mode INTEGER NOT NULL,
  size INTEGER NOT NULL,
  folders TEXT NOT NULL,
  base TEXT NOT NULL,            -- these three are the file's as it was, so its authors return too
  steps TEXT NOT NULL,
  weave TEXT NOT NULL,
  left_behind TEXT NOT NULL,     -- the content that the call left, which is not newer work
  victims TEXT NOT NULL,         -- JSON: whom to tell; an empty key is the person
  PRIMARY KEY (loss, path)
);
CREATE INDEX rescue_copies_id ON rescue_copies (id);
CREATE INDEX lost_files_path ON lost_files (checkout, path);

CREATE TABLE warnings (          -- for the person, shown at this session's next hook
  session_id TEXT NOT NULL,
  text TEXT NOT NULL,
  raised_at REAL NOT NULL
);
CREATE INDEX warnings_session ON warnings (session_id);

ALTER TABLE stashes ADD COLUMN project TEXT;
CREATE INDEX stashes_project ON stashes (project);
ALTER TABLE stashes ADD COLUMN files TEXT; -- JSON: what it holds, as kept in the journal

ALTER TABLE tool_calls ADD COLUMN named TEXT NOT NULL DEFAULT '';  -- separated by NULs
ALTER TABLE tool_calls ADD COLUMN places TEXT NOT NULL DEFAULT ''; -- separated by NULs
ALTER TABLE tool_calls ADD COLUMN approved_at REAL;

DROP TABLE runs;

CREATE TABLE turns (             -- when each terminal had its latest prompt
  terminal TEXT PRIMARY KEY NOT NULL,
  started_at REAL NOT NULL
) WITHOUT ROWID;

DROP VIEW changes;
CREATE TEMP TABLE earlier_authors AS SELECT * FROM authorship;
DROP TABLE authorship;
CREATE TABLE authorship (        -- whose work each uncommitted file holds, as its weave has it
  checkout TEXT NOT NULL,
  path NOT NULL,
  agent TEXT NOT NULL,           -- empty for nobody that we know
  evidence TEXT NOT NULL,
  changed_ns INTEGER NOT NULL,
  PRIMARY KEY (checkout, path, agent, evidence)
) WITHOUT ROWID;
INSERT INTO authorship
SELECT checkout, path, agent, replace(evidence, 'overlap', 'uncertain'), changed_ns
FROM earlier_authors;
DROP TABLE earlier_authors;

CREATE VIEW changes AS
SELECT checkout || '/' || path AS path,
  json_group_array(handle) FILTER (WHERE handle NOT NULL) AS agents,
  max(handle NOT NULL AND inferred) AS inferred, checkout,
  strftime('%Y-%m-%dT%H:%M:%SZ', max(changed_ns) / 1000000000, 'unixepoch') AS changed_at
FROM (
  SELECT checkout, path, min(evidence != 'edit') AS inferred, max(changed_ns) AS changed_ns,
    (SELECT latest.handle FROM conversations author JOIN conversations latest USING (terminal)
      WHERE author.key = agent AND latest.agent_id IS NULL
      ORDER BY latest.running_since DESC) AS handle
  FROM authorship WHERE typeof(path) = 'text' GROUP BY 1, 2, 5
) GROUP BY 1;

CREATE VIEW versions AS
SELECT v.id, checkout || '/' || path AS path, checkout,
  strftime('%Y-%m-%dT%H:%M:%fZ', seen_at, 'unixepoch') AS seen_at,
  agents, evidence, effect, v.size, c.id AS content
FROM file_versions v LEFT JOIN contents c ON c.id = content
WHERE typeof(path) = 'text' ORDER BY v.rowid;
