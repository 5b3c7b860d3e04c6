"""The swarm, and its strategies."""
