"""Users' own handlers: declaring, trusting, running and containing them."""
