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
    *("ranking", "mutation", "searcher", "polish", "recall", "descent"),
    *("opening", "noise"),
)


class Generators(dict[str, Generator]):
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __missing__(self, slot: str) -> Generator:
        sequence = np.random.SeedSequence(self._seed, spawn_key=(_SLOTS.index(slot),))
        generator = self[slot] = Generator(np.random.SFC64(sequence))
        return generator

    def save(self) -> Saved:
        states = {slot: generator.bit_generator.state for slot, generator in self.items()}
        return {
            slot: [*state["state"]["state"].tolist(), state["has_uint32"], state["uinteger"]]
            for slot, state in states.items()
        }

    def load(self, saved: Saved) -> None:
        """Set the generators in place, since kernels hold on to their addresses."""
        for slot, (*words, has_uint32, uinteger) in saved.items():
            self[slot].bit_generator.state = {
                "bit_generator": "SFC64",
                "state": {"state": np.array(words, dtype=np.uint64)},
                "has_uint32": has_uint32,
                "uinteger": uinteger,
            }
