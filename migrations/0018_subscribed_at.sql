-- A broadcast that ended before an agent subscribed was never meant for it.

ALTER TABLE subscriptions ADD COLUMN made_at REAL;

DROP VIEW _derived;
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
      AND ifnull(made_at, 0) < ifnull(withdrawn_at, live_until)
      AND (instr(addresses, char(10) || target || char(10))
        OR target GLOB 'branch:*' AND addresses GLOB '*' || char(10) || target || char(10))))
  AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.agent = i.agent AND broadcast = b.id);
