"""Topologies in which a particle has only a few neighbours."""

import math

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

_TREE_DIMENSIONS = 10  # beyond this, a k-d tree has to measure nearly every pair
_FAR = 1e100  # in ranges; squared distances beyond it could overflow


class LocalTopology(psokit.Topology):
    """Lists each particle's other neighbours, and adds the particle itself."""

    include_self: bool = Field(
        default=True,
        description="Whether a particle is its own neighbour. One that has no other always is.",
    )

    def _from_others(self, others: psokit.Indices) -> psokit.Neighbours:
        if self.include_self or not others.size:
            others = np.column_stack((np.arange(len(others)), others))
        return psokit.Neighbours.from_table(others)

    def _from_offsets(self, offsets: list[int], particles: int) -> psokit.Neighbours:
        # In a small swarm two offsets may reach one particle, which must not count twice.
        distinct = np.array(sorted({offset % particles for offset in offsets} - {0}), np.intp)
        return self._from_others((np.arange(particles)[:, None] + distinct) % particles)

    def _from_links(
        self, listeners: psokit.Indices, informants: psokit.Indices, particles: int
    ) -> psokit.Neighbours:
        alone = np.bincount(listeners, minlength=particles) == 0
        selves = np.flatnonzero(alone | self.include_self)
        return psokit.Neighbours.from_links(
            np.concatenate((selves, listeners)), np.concatenate((selves, informants)), particles
        )


def other_particles(
    own: psokit.Indices, particles: int, shape: tuple[int, ...], rng: Generator
) -> psokit.Indices:
    """Random particles other than `own`, unless the swarm has no other."""
    return (own + rng.integers(1, max(particles, 2), shape)) % particles


class Ring(LocalTopology):
    """Particles stand in a circle with their neighbours beside them. News travels slowly.

    The neighbours of i are i ± 1, …, i ± `radius`. That keeps several valleys in play for longer
    than gbest does, at the price of slower convergence.
    """

    name = "ring"
    reference = "Eberhart and Kennedy (1995), A new optimizer using particle swarm theory"
    never_changes = True

    radius: int = Field(default=1, ge=1, description="The neighbours on each side.")

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        reach = min(self.radius, swarm.particles // 2)
        return self._from_offsets(list(range(-reach, reach + 1)), swarm.particles)


class VonNeumann(LocalTopology):
    """Particles stand on a torus with four neighbours each: between ring and gbest.

    They are i ± 1 and i ± √n, rounded. The paper's grid is a rectangle; here each row runs
    on into the next, so that the swarm may have any size, even a prime one.
    """

    name = "von-neumann"
    reference = "Kennedy and Mendes (2002), Population structure and particle swarm performance"
    never_changes = True

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        row = round(math.sqrt(swarm.particles))
        return self._from_offsets([-row, -1, 1, row], swarm.particles)


class Wheel(LocalTopology):
    """The first particle is a hub with all the others as neighbours, and they have only the hub."""

    name = "wheel"
    reference = "Kennedy (1999), Small worlds and mega-minds"
    never_changes = True

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        rim = np.arange(1, swarm.particles)
        hub = np.zeros_like(rim)
        return self._from_links(
            np.concatenate((hub, rim)), np.concatenate((rim, hub)), swarm.particles
        )


class RandomLinks(LocalTopology):
    """Each particle informs a few random others, drawn anew whenever the best fails to improve.

    A particle may therefore have no informant or many. The standard can draw a particle as its own
    listener; here the draws are among the others, and a link drawn twice counts once.
    """

    name = "random"
    reference = "Clerc (2012), Standard Particle Swarm Optimisation"

    informs: int = Field(default=3, ge=1, le=1000, description="The draws that each one makes.")

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        return {"listeners": self._draw(swarm.particles, rng)}

    def _draw(self, particles: int, rng: Generator) -> psokit.Indices:
        own = np.arange(particles)[:, None]
        return np.sort(other_particles(own, particles, (particles, self.informs), rng), axis=1)

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        listeners = state["listeners"]
        if swarm.stall:
            listeners[:] = self._draw(swarm.particles, rng)
        wanted = listeners != np.arange(swarm.particles)[:, None]
        wanted[:, 1:] &= listeners[:, 1:] != listeners[:, :-1]
        return self._from_links(listeners[wanted], wanted.nonzero()[0], swarm.particles)


class Nearest(LocalTopology):
    """Neighbours are the particles that are now closest, so a swarm can split among valleys.

    Distance is measured in units of each range, and in many dimensions between all pairs. The paper
    widens the neighbourhood over the run; here it keeps its size.
    """

    name = "nearest"
    reference = "Suganthan (1999), Particle swarm optimiser with neighbourhood operator"

    count: int = Field(default=5, ge=1, description="The other particles that inform each one.")

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        count = min(self.count, swarm.particles - 1)
        with np.errstate(over="ignore"):
            points = ((swarm.position - swarm.range_low) / swarm.span).clip(-_FAR, _FAR)
        found = _nearest(points, count + 1)
        # Among particles at one point, a particle need not be the first of its list, or in it.
        dropped = found == np.arange(swarm.particles)[:, None]
        dropped[:, -1] |= ~dropped.any(axis=1)
        return self._from_others(found[~dropped].reshape(swarm.particles, count))


def _nearest(points: psokit.Floats, count: int) -> psokit.Indices:
    """For each point, the rows of so many that are nearest to it, in order."""
    size, dimensions = points.shape
    if dimensions <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        return np.reshape(KDTree(points).query(points, count)[1], (size, -1))
    # Rounded to whole numbers whose products are exact, so that any BLAS gives the same neighbours.
    points = points - np.median(points[:: size // 16 + 1], axis=0)
    points = np.rint(points * (2**25 / dimensions**0.5 / (np.abs(points).max() or 1.0)))
    halves, found = np.vecdot(points, points) / 2, []
    for block in np.array_split(points, size * size // 2**17 + 1):
        distances = np.subtract(halves, (products := block @ points.T), out=products)
        rows, columns = np.arange(len(block)), []
        for _ in range(count):  # for a few, this is much quicker than a partition
            columns.append(distances.argmin(axis=1))
            distances[rows, columns[-1]] = np.inf
        found.append(np.column_stack(columns))
    return np.concatenate(found)


class MultiSwarm(LocalTopology):
    """Small groups search apart and are often reshuffled; near the end they merge into one.

    Particles that are left over join the groups. Once merged, each is informed by all, itself
    included, as under gbest.
    """

    name = "multi-swarm"
    reference = "Liang and Suganthan (2005), Dynamic multi-swarm particle swarm optimizer"

    size: int = Field(default=3, ge=2, description="The particles in a group.")
    period: int = Field(default=5, ge=1, description="The iterations between reshuffles.")
    merge_at: float = Field(
        default=0.9, gt=0, le=1, description="The share of the budget before merging; 1 for never."
    )

    @property
    def uses_progress(self) -> bool:
        return self.merge_at < 1

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        return {"seated": rng.permutation(swarm.particles)}

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        particles, seated = swarm.particles, state["seated"]
        if self.uses_progress and swarm.progress >= self.merge_at:
            return psokit.Neighbours.everyone(particles)
        if swarm.iteration and swarm.iteration % self.period == 0:
            rng.shuffle(seated)
        groups = max(particles // self.size, 1)
        seats = np.arange(particles)[:, None]
        mates = seats % groups + np.arange(0, particles, groups)  # seat s is in group s % groups
        wanted = (mates < particles) & (mates != seats)
        return self._from_links(seated[wanted.nonzero()[0]], seated[mates[wanted]], particles)
