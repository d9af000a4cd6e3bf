"""A long past, written straight into a home: all of it ended, none of it old enough to prune."""

import sqlite3
import time
from contextlib import closing

BROADCASTS, SESSIONS, RECEIPTS = 100_000, 10_000, 1_000_000
TRANSCRIPT_BYTES = 100 << 20

_COUNT = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {})"


def add_history(box, agent, scale=1.0):
    """The agent is given a share of it: a tenth of the entries, and a huge transcript."""
    broadcasts, sessions, receipts = (int(n * scale) for n in (BROADCASTS, SESSIONS, RECEIPTS))
    then = time.time() - 86400
    with closing(sqlite3.connect(box.database, isolation_level=None)) as database:
        database.executescript(f"""
BEGIN;
{_COUNT.format(sessions)}
INSERT INTO conversations (key, session_id, kind, declared, client, status, running_since,
  last_seen_at, pid)
SELECT printf('past-%08d', i), printf('past-%08d', i), 'main', 0, 'claude', 'ended', {then}, {then},
  i FROM n;
{_COUNT.format(broadcasts)}
INSERT INTO broadcasts (id, severity, audience, persistent, priority, sender, sender_kind,
  sender_name, content_hash, holds, wake, metered, local, created_at, expires_at, length,
  text, message)
SELECT printf('p%09d', i), 'alert', 'all', 1, 0, 'operator', 'operator', 'the operator',
  printf('%016x', i), CASE WHEN i % 10 = 0 THEN 'git push' END, 0, 0, 0, {then},
  {then} + 60, 200, printf('%200d', i), printf('%200d', i) FROM n;
{_COUNT.format(receipts)}
INSERT INTO deliveries (agent, broadcast, state, sent_at, shown_at)
SELECT printf('past-%08d', i / {receipts // sessions}), printf('p%09d', i % {broadcasts}),
  CASE WHEN i % 10 THEN 'seen' ELSE 'pending' END, {then}, {then} FROM n;
INSERT INTO deliveries (agent, broadcast, state, sent_at, shown_at)
SELECT '{agent.key}', id, 'seen', {then}, {then} FROM broadcasts WHERE id GLOB 'p????????0'
  AND expires_at = {then} + 60;
INSERT INTO injections (token, agent, event, state, open, claimed_at, claimed_tick, transcript,
  offset)
SELECT agent || broadcast, agent, 'PostToolBatch', 'seen', 0, {then}, 0, NULL, 0 FROM deliveries
WHERE sent_at = {then} AND state = 'seen';
INSERT INTO pieces
SELECT agent, broadcast, agent || broadcast, 0, 200 FROM deliveries
WHERE sent_at = {then} AND state = 'seen';
COMMIT;
""")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    line = b'{"type": "user", "toolUseResult": "' + b"x" * 1000 + b'"}\n'
    with agent.transcript.open("ab") as transcript:
        transcript.write(line * int(TRANSCRIPT_BYTES * scale / len(line)))
