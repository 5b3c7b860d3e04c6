"""The fully connected topology."""

from numpy.random import Generator

import psokit


class GlobalBest(psokit.Topology):
    """Every particle follows the best of the whole swarm. Fast to converge, and to get stuck."""

    name = "gbest"
    reference = "Kennedy and Eberhart (1995), Particle swarm optimization"
    never_changes = True

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        return psokit.Neighbours.everyone(swarm.particles)
