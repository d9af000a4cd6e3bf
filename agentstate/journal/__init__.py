"""Every uncommitted version that a look has seen, who wrote its lines, and how to get it back."""
