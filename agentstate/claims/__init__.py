"""File claims: which patterns are leased, and to whom. `guards.claims` enforces them."""
