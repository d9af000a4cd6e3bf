"""One fleet across machines: an outbox, a NATS JetStream stream, and records that converge."""
