ALTER TABLE feed_sources ADD COLUMN notices TEXT; -- a line for each item that agents read altered
