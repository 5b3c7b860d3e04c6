"""The swarm, and the strategies that fly it."""
