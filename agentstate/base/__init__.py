"""Small tools that every layer may use. Nothing here knows about agents or broadcasts."""
