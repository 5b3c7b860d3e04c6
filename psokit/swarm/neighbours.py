"""Who informs whom, as compressed lists."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from psokit.arrays import Floats, Indices
from psokit.swarm.state import Swarm


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The neighbours of i are `indices[starts[i]:starts[i + 1]]`. Build one with a class method.

    Where `shared` is true all particles are neighbours, and both arrays are empty.
    """

    particles: int
    starts: Indices
    indices: Indices
    shared: bool = False

    @staticmethod
    @lru_cache(maxsize=16)
    def everyone(particles: int) -> Neighbours:
        nothing = np.empty(0, dtype=np.intp)
        return Neighbours(particles, nothing, nothing, shared=True)

    @classmethod
    def from_table(cls, indices: ArrayLike) -> Neighbours:
        """From an (n, k) array whose row i lists the neighbours of i."""
        table = np.asarray(indices)
        if table.ndim != 2 or not table.size:
            raise ValueError(f"a table of neighbours has shape (particles, k), not {table.shape}")
        starts = np.arange(0, table.size + 1, table.shape[1])
        return cls(len(table), starts, _checked(table.reshape(-1), len(table)))

    @classmethod
    def from_links(cls, listeners: ArrayLike, informants: ArrayLike, particles: int) -> Neighbours:
        """From two arrays in which `informants[j]` informs `listeners[j]`: for uneven lists."""
        targets, sources = _checked(listeners, particles), _checked(informants, particles)
        if targets.ndim != 1 or targets.shape != sources.shape:
            raise ValueError("listeners and informants must be flat arrays of one length")
        counts = np.bincount(targets, minlength=particles)
        if not counts.all():
            raise ValueError(f"particle {counts.argmin()} has no neighbour: make it its own")
        starts = np.concatenate(([0], counts.cumsum()))
        return cls(particles, starts, sources[targets.argsort(kind="stable")])

    def best(self, swarm: Swarm) -> Indices:
        """The index of each particle's best neighbour."""
        if self.shared:
            return np.full(self.particles, swarm.leader)
        return swarm.best_of_lists(self.starts, self.indices)

    def guides(self, swarm: Swarm) -> Floats:
        """The personal best of each particle's best neighbour, as a new (n, d) array."""
        return swarm.best_position.take(self.best(swarm), axis=0)


def _checked(indices: ArrayLike, particles: int) -> Indices:
    array = np.asarray(indices)
    if array.dtype.kind not in "iu":
        raise ValueError(f"neighbour indices must be integers, not {array.dtype}")
    if array.size and (array.min() < 0 or array.max() >= particles):
        raise ValueError(
            f"neighbour indices run from {array.min()} to {array.max()}, outside 0 to "
            f"{particles - 1}: wrap them with `% swarm.particles`"
        )
    return np.ascontiguousarray(array, dtype=np.intp)
