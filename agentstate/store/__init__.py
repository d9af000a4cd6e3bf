"""The one SQLite file: connecting, transactions, checkpoints and upgrades."""
