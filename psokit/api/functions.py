"""The functions that run a whole search."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from inspect import signature
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Never, ParamSpec

from psokit.api.loop import Loop
from psokit.api.session import holding
from psokit.config.algorithm import Role
from psokit.config.formats import read_file
from psokit.config.model import Config, Horizon, options_for
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.options.references import relative_to
from psokit.options.user_modules import forget_files
from psokit.problem.objective import Objective
from psokit.search.searcher import Searcher
from psokit.swarm.strategies import (
    Boundary,
    Initializer,
    Mutation,
    Ranking,
    Restart,
    Topology,
    VelocityRule,
)

P = ParamSpec("P")


def minimize(
    objective: Callable[..., Any] | Objective | str | dict[str, Any],
    space: Any = None,
    *,
    constraints: Any = (),
    direction: Literal["minimize", "maximize"] = "minimize",
    objectives: int | Sequence[str] | Mapping[str, str] | None = None,
    residuals: bool = False,
    gradient: Callable[..., Any] | bool | None = None,
    plugins: Sequence[str] = (),
    preset: str | None = None,
    searcher: str | dict[str, Any] | Searcher | None = None,
    particles: int | None = None,
    topology: str | dict[str, Any] | Topology | None = None,
    velocity: str | dict[str, Any] | VelocityRule | None = None,
    mutations: Sequence[str | dict[str, Any] | Mutation] | None = None,
    boundary: str | dict[str, Any] | Boundary | None = None,
    initializer: str | dict[str, Any] | Initializer | None = None,
    ranking: str | dict[str, Any] | Ranking | None = None,
    restart: str | dict[str, Any] | Restart | Literal[False] | None = None,
    opening: str | dict[str, Any] | Searcher | Literal[False] | None = None,
    polish: bool | str | dict[str, Any] | Searcher | None = None,
    noisy: bool | Literal["auto"] | None = None,
    seed: int | None = None,
    x0: Any = None,
    known: Any = None,
    backend: str = "auto",
    iterations: int | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    stall: int | None = None,
    callback: Callable[[Result], object] | None = None,
    horizon: dict[str, Any] | Horizon | None = None,
    vectorized: bool = False,
    args: Any = (),
    paths: Mapping[str, str | Path] = MappingProxyType({}),
    workers: int = 1,
    executor: Any = None,
    asynchronous: bool = False,
    timeout: float | None = None,
    retries: int = 0,
    on_error: Literal["raise", "skip"] = "raise",
    progress: bool = False,
    checkpoint: str | Path | None = None,
    resume: bool = False,
    verify: bool = True,
    keep_trials: bool | None = None,
    record_positions: bool = False,
    **misspelt: Never,
) -> Result:
    """Find the point of `space` at which `objective` is lowest.

    `space` is a dict of ranges, for `f(x=..., y=...)`, or a list of them, for `f(x)` with an
    array. A range is `(low, high)`, a `Real`, an `Integer`, a `Choice` or a `Binary`. In place of a
    function, `objective` may be a plugin's, which can bring its own space.

    The keywords are the keys of a config file; `psokit.Config` describes each. For real problems,
    start with `preset="adaptive"` and the `max_evaluations` that you can afford.

    Raises `ConfigError` for bad input. `ObjectiveError` and `Interrupted` carry the best so far
    as `.result`.
    """
    options = dict(locals())
    options |= options.pop("misspelt")
    if callable(objective) and not isinstance(objective, Objective):
        options["objective"] = {"name": "python", "function": objective}
    forget_files()
    return _run(Config(**options))


def _run(config: Config) -> Result:
    with holding(config.checkpoint):
        return Loop(config).run()


def _maximizing(function: Callable[P, Result]) -> Callable[P, Result]:
    def maximize(*args: P.args, **options: P.kwargs) -> Result:
        """As `minimize`, for the highest value. Every value, `target` too, keeps its sign."""
        if options.setdefault("direction", "maximize") != "maximize":
            raise ConfigError("maximize cannot take another direction", "direction")
        return function(*args, **options)

    vars(maximize).update(__signature__=signature(function))
    maximize.__qualname__ = "maximize"
    return maximize


maximize = _maximizing(minimize)
"""As `minimize`, for the highest value. Every value, `target` too, keeps its sign."""


def run(config: str | Path | Mapping[str, Any] | Config, /, **overrides: Any) -> Result:
    """Run a TOML, YAML or JSON file, a dict or a `Config`. Keywords replace its options.

    A config can name code to run: treat one as you would a script.
    """
    forget_files()
    if isinstance(config, Config | Mapping):
        given = config.given() if isinstance(config, Config) else config
        return _run(Config(**{**given, **overrides}))
    if not isinstance(config, str | Path):
        raise ConfigError(f"expected a path, a dict or a Config (got {config!r})", "config")
    paths = {key: overrides[key] for key in overrides.keys() & options_for(Role.PATH)}
    overrides |= Config(**paths).given()  # they are the caller's paths, and not the file's
    with ExitStack() as stack:
        with relative_to(Path(config).parent):
            resolved = Config(**read_file(Path(config)) | overrides)
            stack.enter_context(holding(resolved.checkpoint))
            loop = Loop(resolved)
        return loop.run()
