"""Reading what git knows about a checkout."""
