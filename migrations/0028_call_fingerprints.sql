-- A prompt does not give its call's id, so a checksum of the input tells parallel calls apart.
ALTER TABLE tool_calls ADD COLUMN fingerprint INTEGER NOT NULL DEFAULT 0;
