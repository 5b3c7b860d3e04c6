"""Sharing a budget among swarms of several kinds."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, Field

import psokit
from psokit_adaptive import endings, ruggedness
from psokit_adaptive.descents import Descents
from psokit_adaptive.endings import Ending

_Radius = Annotated[float, Field(gt=0, le=1)]
_FEWEST = 4  # particles
_LAST = 6  # particles, at the end of a life
_FOLLOW_UP = -1  # in place of a role's index
_REFINING_RADIUS = 1e-3  # of each range
_X0_RADIUS = 0.03
_AFTER_LIFE_RADIUS, _AFTER_LIFE_SIZE = 0.04, 1.5
_LEAP_RADIUS = 0.1  # of the leap
_NOISY_LIFE = 200  # iterations for which a swarm is left to average
_VAST = 1e-6  # a point's size, as a share of a range that dwarfs it
_LIFE = 80  # × √d: the iterations that a large swarm must be able to afford


class Role(BaseModel):
    """A kind of swarm, and its claim on the budget."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    share: float = Field(default=1.0, ge=0, description="Its weight in the sharing of evaluations.")
    size: float = Field(
        default=1.0, gt=0, description="Its particles, as a multiple of the first swarm's."
    )
    growth: float = Field(default=1.0, ge=1, description="The factor on its size at each turn.")
    start: Literal["everywhere", "somewhere", "near-best", "at-best"] = Field(
        default="everywhere",
        description="As the initializer places it; around a random point; around the best point; "
        "or as the initializer places it, with one particle at the best point.",
    )
    radius: tuple[_Radius, _Radius] = Field(
        default=(0.06, 0.06),
        description="The limits of a log-uniform draw of how far it spreads around a point, as "
        "shares of each range.",
    )
    alternative: int | None = Field(
        default=None, ge=0, description="An index into `alternatives`, for other strategies."
    )
    hope: float = Field(
        default=0.005,
        ge=0,
        description="It is given up when the spread of its costs is under this share of its "
        "distance from the record; 0 for never.",
    )
    tries: int | None = Field(
        default=None,
        ge=1,
        description="For a rule that never converges: end after this many evaluations a "
        "coordinate with no new best, or three times as many once it has set a record.",
    )
    life: int | None = Field(
        default=None,
        ge=1,
        description="For a slow rule: live for this many evaluations, and drop the worst "
        "particles meanwhile. It takes over, even with no share, if the first swarm shows the "
        "problem to be rugged. It has no turn once the budget has less left.",
    )


_WIDE = Role(growth=2.2)
_PLAIN = Role()


class Portfolio(psokit.Restart):
    """Restart with swarms of several roles, which share the evaluations.

    A swarm ends when the costs of its personal bests agree to rounding, when they stall, or when
    they differ by far less than its distance from the record, the best of the earlier swarms. The
    next has the role that is furthest behind its share. The first swarm counts for the first role.

    A swarm that has lived its whole `life` is followed by one of the first role around its best.
    Some records are followed up too. Where the swarm stalled short of converging, or its
    ranges dwarf its best point, a small one refines that. Where it was still crawling along a
    valley at the end of a generous lifetime, the next starts as far ahead again as the record has
    just moved.

    With `descents`, local searches start from `x0`, from the best of a swarm that is ahead or has
    just ended, and from random points. They have a share of their own, which is large only while
    they find better points than the swarms do. Each ends early if it gains too slowly to matter.

    By default the roles are ever larger swarms over the whole range, which see through ripples,
    and small ones in random places, which find isolated valleys. The paper alternates
    large and small populations of CMA-ES.
    """

    name = "portfolio"
    reference = (
        "Hansen (2009), Benchmarking a BI-population CMA-ES on the BBOB-2009 function testbed"
    )

    roles: tuple[Role, ...] = Field(
        default=(_WIDE,), min_length=1, description="The kinds of swarm."
    )
    patience: float = Field(
        default=0.7,
        gt=0,
        description="A swarm has stalled after this × (10 + 30 d / n) iterations without progress.",
    )
    max_growth: float = Field(
        default=64.0,
        ge=1,
        le=1e6,
        description="No swarm has more than this many times the particles of the first.",
    )
    multiple: int | None = Field(
        default=None,
        ge=1,
        exclude_if=lambda value: value is None,  # so that stored studies keep their configs
        description="Later swarms have a multiple of this many particles, to fill as many workers.",
    )
    under_noise: int | None = Field(
        default=None,
        ge=0,
        description="The alternative to fly once noise is found, if not the run's own strategies.",
    )
    descents: Descents | None = Field(default=None, description="Local searches; by default, none.")

    def check(self, parts: psokit.Parts) -> None:
        if self.under_noise is not None and self.under_noise >= len(self.alternatives):
            raise ValueError(f"`alternatives` has no {self.under_noise}, for `under_noise`")
        for index, role in enumerate(self.roles):
            if role.alternative is not None and role.alternative >= len(self.alternatives):
                raise ValueError(
                    f"role {index} uses alternative {role.alternative}, but `alternatives` lists "
                    f"{len(self.alternatives)}, counted from 0"
                )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        sizes = swarm.particles * np.array([role.size for role in self.roles])
        sizes[0] *= self.roles[0].growth
        return {
            "first_size": np.array(swarm.particles),
            "sizes": sizes,  # of each role's next swarm
            "spent": np.zeros(len(self.roles)),
            "role": np.array(0),  # of the present swarm, and the evaluations before it
            "begun_at": np.array(0),
            "record": np.full(2, np.inf),
            "record_position": swarm.position[0].copy(),
            "mark": np.zeros(2),  # the level at which the swarm last made progress, and when
            "marked_at": np.array(0),
        } | (self.descents.start(swarm) if self.descents else {})

    def restart(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm | psokit.Descent | None:
        if self.descents is not None:
            if descent := self.descents.due(swarm, state, rng):
                return descent
            if self.descents.has_failed_x0(swarm, state):
                order = _follow_up(swarm.best_position[0], _X0_RADIUS, swarm, state, rng)
                assert order.position is not None
                order.position[0] = swarm.best_position[0]
                return order
        return self._next_swarm(swarm, state, rng)

    def watch(self, swarm: psokit.Swarm, descent: psokit.Descent, state: psokit.State) -> bool:
        return self.descents is not None and self.descents.watch(swarm, descent, state)

    def _next_swarm(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm | None:
        if swarm.relaxed:  # its bests are not yet judged as the record is
            return None
        if swarm.noise and (suited := self._against_noise(swarm, state, rng)) is not None:
            return suited
        if endings.is_in_noise(swarm):
            is_late = swarm.evaluations > (swarm.budget or math.inf) / 2
            if swarm.iteration < _NOISY_LIFE or is_late:
                return None
        index, record = state["role"].item(), tuple(state["record"].tolist())
        role = _PLAIN if index == _FOLLOW_UP else self.roles[index]
        if role.life is not None:
            left = 1 - (swarm.evaluations - state["begun_at"].item()) / role.life
            ending = (
                endings.of_settling(swarm, record, role.hope)[0] if left > 0 else Ending.STALLED
            )
            size = math.ceil(_LAST + (role.size * state["first_size"].item() - _LAST) * left**2)
            size = self._rounded(size)
            if ending is None and size <= 0.9 * swarm.particles:  # a new swarm takes time to make
                return psokit.NewSwarm(alternative=role.alternative, keep=swarm.order[:size])
        elif role.tries is None:
            ending = endings.of_converging(swarm, state, record, self.patience, role.hope)
        else:
            ending = endings.of_probing(swarm, state, record, role.tries)
        fallback = self._fallback(swarm) if index == 0 and record[0] == math.inf else None
        if fallback is not None and ruggedness.is_slow(swarm, state):
            return ruggedness.midpoints(swarm, state, rng)
        if fallback is not None and ruggedness.are_hills_between(swarm, state):
            ending = Ending.HOPELESS
        else:
            fallback = None
        if ending is None or (self.descents and self.descents.spares(swarm, state, ending)):
            return None

        best, previous = endings.key_of(swarm, swarm.leader), state["record_position"]
        if self.descents and ending is not Ending.CONVERGED and fallback is None and not role.life:
            self.descents.follow(swarm, state)
        if best < record:
            state["record"][:] = best
            state["record_position"] = swarm.best_position[swarm.leader].copy()
        if index != _FOLLOW_UP:
            state["spent"][index] += swarm.evaluations - state["begun_at"]
        state["begun_at"][()] = swarm.evaluations

        if role.life is not None and ending is Ending.STALLED:
            return self._after_life(swarm, state, rng)
        if fallback is None and endings.clearly_better(best, record):
            point = state["record_position"]
            radii = _own_scale(point, swarm)
            if radii is not None and (np.abs(point - previous) > 0.1 * radii * swarm.span).any():
                return _follow_up(point, radii, swarm, state, rng)
            if ending is Ending.STALLED and index != _FOLLOW_UP:
                return _follow_up(point, _REFINING_RADIUS, swarm, state, rng)
            if ending is Ending.CRAWLING and math.isfinite(record[1]):
                stride = point - previous
                radius = _LEAP_RADIUS * float(np.abs(stride / swarm.span).max())
                return _follow_up(point + stride, radius, swarm, state, rng)
        return self._next_turn(swarm, state, rng, fallback)

    def _after_life(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm:
        """A swarm of the first role around the best point, which its first particle keeps."""
        size = self._rounded(_AFTER_LIFE_SIZE * state["first_size"].item())
        best = self.descents.best_position(state) if self.descents else state["record_position"]
        position = _around(best, _AFTER_LIFE_RADIUS, size, swarm, rng)
        state["role"][()], position[0] = _FOLLOW_UP, best
        return psokit.NewSwarm(size, self.roles[0].alternative, position)

    def _fallback(self, swarm: psokit.Swarm) -> int | None:
        """The role for a rugged problem, if the first swarm is still young enough to show one."""
        if (
            swarm.noise is not None
            or swarm.iteration > ruggedness.ITERATIONS[-1]
            or swarm.particles < _FEWEST
        ):
            return None
        left = (swarm.budget or math.inf) - swarm.evaluations
        return next(
            (k for k, role in enumerate(self.roles) if (role.life or math.inf) < left), None
        )

    def _rounded(self, size: float) -> int:
        multiple = self.multiple or 1
        return multiple * max(round(size / multiple), 1)

    def _against_noise(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm | None:
        """A swarm that is fit to average the noise away, unless this one is."""
        left = 20 * swarm.evaluations if swarm.budget is None else swarm.budget - swarm.evaluations
        size = round(
            min(0.6 * math.sqrt(max(left, 0)), state["first_size"].item() * self.max_growth)
        )
        is_suited = self.under_noise is None or state.get("noisy_at") == state["begun_at"]
        is_small = 2 * swarm.particles < size and endings.is_in_noise(swarm)
        if (is_suited and not is_small) or size < _FEWEST:
            return None
        size = self._rounded(size)
        state["role"][()], state["noisy_at"] = 0, state["begun_at"].copy()
        radius = 3 * (swarm.position.std(axis=0) / swarm.span).mean()
        centre = swarm.best_position.mean(axis=0).clip(swarm.lower, swarm.upper)
        return psokit.NewSwarm(size, self.under_noise, _around(centre, radius, size, swarm, rng))

    def _next_turn(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator, index: int | None
    ) -> psokit.NewSwarm:
        left = math.inf if swarm.budget is None else swarm.budget - swarm.evaluations
        used = [
            spent / role.share if role.share and (role.life or -math.inf) <= left else math.inf
            for spent, role in zip(state["spent"].tolist(), self.roles, strict=True)
        ]
        index = state["role"][()] = used.index(min(used)) if index is None else index
        role, first_size = self.roles[index], state["first_size"].item()

        largest = first_size * self.max_growth
        size = min(state["sizes"].item(index), largest)
        state["sizes"][index] = size * role.growth
        if role.life is None:
            size = min(size, max(left / (_LIFE * math.sqrt(swarm.dimensions)), first_size))
        particles = self._rounded(max(size, min(_FEWEST, first_size)))
        best = self.descents.best_position(state) if self.descents else state["record_position"]
        position = _place(role, particles, swarm, best, rng)
        return psokit.NewSwarm(particles, role.alternative, position)


def _own_scale(point: psokit.Floats, swarm: psokit.Swarm) -> psokit.Floats | None:
    """Radii that fit a point's own size, if some range is too vast for a swarm to resolve it.

    A bound such as 1e21 stands for none. Its swarm piles up on the near wall, and looks converged.
    """
    shares = np.maximum(np.abs(point), 1.0) / swarm.span
    vast = shares < _VAST
    return np.where(vast, shares, _REFINING_RADIUS) if vast.any() else None


def _follow_up(
    centre: psokit.Floats,
    radius: psokit.Floats | float,
    swarm: psokit.Swarm,
    state: psokit.State,
    rng: Generator,
) -> psokit.NewSwarm:
    """A swarm like the first, out of turn, that takes up where a record holder left off."""
    state["role"][()] = _FOLLOW_UP
    particles = state["first_size"].item()
    centre = centre.clip(swarm.lower, swarm.upper)
    return psokit.NewSwarm(particles, position=_around(centre, radius, particles, swarm, rng))


def _place(
    role: Role, particles: int, swarm: psokit.Swarm, best: psokit.Floats, rng: Generator
) -> psokit.Floats | None:
    if role.start == "everywhere":
        return None
    if role.start == "at-best":
        return best[None].copy()
    if role.start == "somewhere":
        best = swarm.range_low + swarm.span * rng.random(swarm.dimensions)
    least, most = role.radius
    return _around(best, least * (most / least) ** rng.random(), particles, swarm, rng)


def _around(
    centre: psokit.Floats,
    radius: psokit.Floats | float,
    particles: int,
    swarm: psokit.Swarm,
    rng: Generator,
) -> psokit.Floats:
    low = np.maximum(centre - radius * swarm.span, swarm.lower)
    high = np.minimum(centre + radius * swarm.span, swarm.upper)
    return rng.uniform(low, high, (particles, swarm.dimensions))
