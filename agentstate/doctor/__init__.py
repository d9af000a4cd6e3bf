"""Problem what is wrong with an installation, and mending what is safe to mend."""
