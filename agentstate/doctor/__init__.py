"""Finding what is wrong with an installation, and fixing what is safe to fix."""
