"""What a backend offers: compiled stand-ins that give the same bits as the steps they replace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from psokit.arrays import Indices


@dataclass(frozen=True)
class Kernels:
    """Whatever is left out runs on NumPy."""

    methods: Mapping[type, Callable[..., Callable[..., object]]] = field(default_factory=dict)
    """For exactly this class, `bind(strategy, swarm, rng)` returns its `move`, `confine` or
    `update`."""
    pairs: Mapping[tuple[type, type], Callable[..., Callable[..., bool]]] = field(
        default_factory=dict
    )
    """For exactly this rule and boundary, `bind(rule, boundary, swarm, rng)` returns both steps
    as one pass: `step(swarm, neighbours)`, whose result is that of `swarm.is_inside()` after it."""
    iterations: Mapping[tuple[type, ...], Callable[..., Callable[..., None] | None]] = field(
        default_factory=dict
    )
    """For exactly this topology, rule, boundary and ranking, `bind(rule, boundary, swarm, rng,
    call)` returns a function that fills in `CompiledIterations`, or None if it cannot."""
    is_inside: Callable[..., bool] | None = None
    """Stands in for `Swarm.is_inside`."""
    best_of_lists: Callable[..., Indices] | None = None
    """Stands in for `Swarm.best_of_lists`."""


@dataclass(frozen=True)
class Backend:
    """A set of kernels that the `backend` option can name."""

    name: str
    repays: Callable[[int, int, int], bool]
    """Whether `auto` should load it for this many particles, coordinates and iterations."""
    load: Callable[[], Kernels]
