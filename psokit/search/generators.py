"""A run's random numbers.

Each slot has a generator of its own, so changing one strategy leaves the others' draws alone.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from psokit.arrays import Saved

# A slot's place in this list is part of its seed, so new slots go at the end.
_SLOTS = (
    *("initializer", "topology", "velocity", "boundary", "restart", "space"),
    *("ranking", "mutation", "searcher", "polish", "cache", "descent"),
    *("opening", "noise"),
)


class Generators(dict[str, Generator]):
    """By slot. Each further swarm of a run has slots of its own, such as "velocity 2"."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __missing__(self, name: str) -> Generator:
        generator = self[name] = Generator(self._new(name))
        return generator

    def _new(self, name: str) -> np.random.SFC64:
        slot, *swarm = name.split()
        key = _SLOTS.index(slot), *map(int, swarm)
        return np.random.SFC64(np.random.SeedSequence(self._seed, spawn_key=key))

    def save(self) -> Saved:
        states = {name: generator.bit_generator.state for name, generator in self.items()}
        return {
            name: [*state["state"]["state"].tolist(), state["has_uint32"], state["uinteger"]]
            for name, state in states.items()
        }

    def load(self, saved: Saved) -> None:
        """Set the generators in place, since kernels hold on to their addresses."""
        for name in self.keys() - saved.keys():  # opening the searches may have drawn from them
            self[name].bit_generator.state = self._new(name).state
        for name, (*words, has_uint32, uinteger) in saved.items():
            self[name].bit_generator.state = {
                "bit_generator": "SFC64",
                "state": {"state": np.array(words, dtype=np.uint64)},
                "has_uint32": has_uint32,
                "uinteger": uinteger,
            }
