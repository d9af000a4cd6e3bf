"""What calls leave running: whose each process is, its ports, and what a kill would hit."""
