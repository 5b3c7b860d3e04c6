"""What a backend offers: compiled stand-ins that give the same bits as the steps they replace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from psokit.arrays import Floats, Indices, Mask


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
    sprints: Mapping[tuple[type, ...], Callable[..., Callable[["Sprint"], None] | None]] = field(
        default_factory=dict
    )
    """For exactly this topology, rule, boundary and ranking, `bind(rule, boundary, swarm, rng,
    call)` returns a function that makes a `Sprint`, or None if it cannot compile that `call`."""
    is_inside: Callable[..., bool] | None = None
    """Stands in for `Swarm.is_inside`."""
    best_of_lists: Callable[..., Indices] | None = None
    """Stands in for `Swarm.best_of_lists`."""


@dataclass
class Sprint:
    """Whole iterations in one call: the order for them, and what the backend fills in."""

    records: Floats
    """A place for the leader's cost after each iteration that it may make."""
    values: Floats
    """A row of the objective's values for each iteration, or one row for the latest."""
    positions: Floats
    """The swarm's positions in each iteration, if there are any places for them."""
    leader: int
    best_position: Floats
    """(1, d): the leader's best, as of the last whole iteration."""
    target: float
    stall: int
    patience: int
    is_due: Mask
    """It ends at a cost of `target`, when `stall` has grown to `patience`, or once this is set."""
    done: int = 0
    evaluated: int | None = None
    """If it broke off after a further move, how many of the first particles have their values."""
    error: Exception | None = None
    """What the objective then raised, if that was the cause."""

    @property
    def is_broken_off(self) -> bool:
        return self.evaluated is not None


@dataclass(frozen=True)
class Backend:
    """A set of kernels that the `backend` option can name."""

    name: str
    repays: Callable[[int, int, int], bool]
    """Whether `auto` should load it for this many particles, coordinates and iterations."""
    load: Callable[[], Kernels]
