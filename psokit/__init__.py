"""Particle swarm optimisation with interchangeable plugins and reproducible configs."""

import importlib
from typing import TYPE_CHECKING, Any

from psokit.api.functions import maximize, minimize, run
from psokit.api.optimizer import Optimizer, Suggestion
from psokit.arrays import Floats, Indices, Mask, Saved, State
from psokit.config.hooks import hookimpl
from psokit.config.model import Config
from psokit.engine.history import History
from psokit.engine.result import Failures, Result
from psokit.errors import (
    ConfigError,
    Interrupted,
    ObjectiveError,
    PluginError,
    PsokitError,
    import_extra,
)
from psokit.evaluation.abandoning import abandoned
from psokit.options.references import Function, RelativePath
from psokit.options.schedule import Coefficient, Schedule
from psokit.options.strategy import Strategy
from psokit.problem.arguments import BareCall, Call, Calling
from psokit.problem.constraints import Constraint
from psokit.problem.feasibility import Feasibility
from psokit.problem.numbers import WrongCount
from psokit.problem.objective import Objective
from psokit.problem.outcome import Outcome
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Trials
from psokit.problem.variables import Binary, Choice, Integer, Permutation, Real, Subset
from psokit.redaction import redact
from psokit.search.searcher import Search, Searcher
from psokit.search.solver import Evaluate, Solver
from psokit.search.task import Task
from psokit.swarm.kernels import Backend, Kernels, Sprint
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.state import Swarm
from psokit.swarm.strategies import (
    Boundary,
    Descent,
    Initializer,
    Mutation,
    NewSwarm,
    Parts,
    Ranking,
    Restart,
    Topology,
    VelocityRule,
)
from psokit.windows_job import WindowsJob

if TYPE_CHECKING:
    from psokit import integrations as integrations
    from psokit import plot as plot
    from psokit import testing as testing
    from psokit.studies import compare, load_results

__all__ = [
    "Backend", "BareCall", "Binary", "Boundary", "Call", "Calling", "Choice", "Coefficient",
    "Config", "ConfigError", "Constraint", "Descent", "Evaluate", "Failures", "Feasibility",
    "Floats", "Function", "History", "Indices", "Initializer", "Integer", "Interrupted", "Kernels",
    "Mask", "Mutation", "Neighbours", "NewSwarm", "Objective", "ObjectiveError", "Optimizer",
    "Outcome", "Parts", "Permutation", "PluginError", "PsokitError", "Ranking", "Real",
    "RelativePath", "Restart", "Result", "Saved", "Schedule", "Search", "Searcher", "Solver",
    "Space", "Sprint", "State", "Strategy", "Subset", "Suggestion", "Swarm", "Table", "Task",
    "Topology", "Trials", "VelocityRule", "WindowsJob", "WrongCount", "abandoned", "compare",
    "hookimpl", "import_extra", "load_results", "maximize", "minimize", "redact", "run",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import the heavier parts on first use."""
    if name in ("integrations", "plot", "testing"):
        return importlib.import_module(f"psokit.{name}")
    if name in ("compare", "load_results"):
        return getattr(importlib.import_module("psokit.studies"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("psokit")
    raise AttributeError(f"module 'psokit' has no attribute {name!r}")
