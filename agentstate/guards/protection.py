from agentstate.guards.markers import protection as protection
