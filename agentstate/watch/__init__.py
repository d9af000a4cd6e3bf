"""`agentstate watch`: the fleet on one live screen."""
