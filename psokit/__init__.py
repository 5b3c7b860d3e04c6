"""Particle swarm optimisation with interchangeable plugins and reproducible configs."""

import importlib
from typing import TYPE_CHECKING, Any

from psokit.api.functions import maximize, minimize, run
from psokit.api.optimizer import Optimizer, Suggestion
from psokit.api.profile import Profile, profile
from psokit.api.sensitivity import sensitivity
from psokit.arrays import Floats, Indices, Mask, Saved, State
from psokit.config.algorithm import Algorithm
from psokit.config.hooks import Layer, Opener, hookimpl
from psokit.config.model import Config
from psokit.engine.history import History
from psokit.engine.result import Failures, Result
from psokit.errors import (
    ConfigError,
    Interrupted,
    ObjectiveError,
    PluginError,
    PsokitError,
    counted,
    import_extra,
    listed,
)
from psokit.evaluation.abandoning import abandoned
from psokit.evaluation.failure import SetupError
from psokit.options.references import Function, RelativePath
from psokit.options.schedule import Coefficient, Schedule
from psokit.options.strategy import Strategy
from psokit.problem.arguments import BareCall, Call, Calling
from psokit.problem.comparing import are_single_precision, best_first
from psokit.problem.constraints import Constraint
from psokit.problem.differences import Stencil, fitted_slopes, forward_slopes
from psokit.problem.feasibility import Feasibility
from psokit.problem.judge import Judge
from psokit.problem.numbers import WrongCount
from psokit.problem.objective import Objective
from psokit.problem.outcome import Outcome
from psokit.problem.outliers import outliers
from psokit.problem.repair import Repair
from psokit.problem.rounding import residual_rounding, rounding_units
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Trials
from psokit.problem.variables import Binary, Choice, Integer, Permutation, Real, Subset
from psokit.redaction import redact
from psokit.search.checked import Once
from psokit.search.compiled import CompiledIterations, CompiledOrder
from psokit.search.findings import Optimum
from psokit.search.interleaved import Interleaved
from psokit.search.optima import Confirmation, Optima
from psokit.search.protocol import BatchSearch, Report, Search
from psokit.search.searcher import Searcher
from psokit.search.share import Share
from psokit.search.solver import Evaluate, Solver
from psokit.search.status import Best, Status
from psokit.search.task import Task
from psokit.search.turns import Turns
from psokit.swarm.kernels import Backend, Kernels
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.searcher import SwarmSearcher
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
    from psokit.tuning import tune

__all__ = [
    "Algorithm", "Backend", "BareCall", "BatchSearch", "Best", "Binary", "Boundary", "Call",
    "Calling", "Choice", "Coefficient", "CompiledIterations", "CompiledOrder", "Config",
    "ConfigError", "Confirmation", "Constraint", "Descent", "Evaluate", "Failures", "Feasibility",
    "Floats", "Function", "History", "Indices", "Initializer", "Integer", "Interleaved",
    "Interrupted", "Judge", "Kernels", "Layer", "Mask", "Mutation", "Neighbours", "NewSwarm",
    "Objective", "ObjectiveError", "Once", "Opener", "Optima", "Optimizer", "Optimum", "Outcome",
    "Parts", "Permutation", "PluginError", "Profile", "PsokitError", "Ranking", "Real",
    "RelativePath", "Repair", "Report", "Restart", "Result", "Saved", "Schedule", "Search",
    "Searcher", "SetupError", "Share", "Solver", "Space", "State", "Status", "Stencil", "Strategy",
    "Subset", "Suggestion", "Swarm", "SwarmSearcher", "Table", "Task", "Topology", "Trials",
    "Turns", "VelocityRule", "WindowsJob", "WrongCount", "abandoned", "are_single_precision",
    "best_first", "compare", "counted", "fitted_slopes", "forward_slopes", "hookimpl",
    "import_extra", "listed", "load_results", "maximize", "minimize", "outliers", "profile",
    "redact", "residual_rounding", "rounding_units", "run", "sensitivity", "tune",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import the heavier parts on first use."""
    if name in ("integrations", "plot", "testing"):
        return importlib.import_module(f"psokit.{name}")
    if name == "tune":
        return importlib.import_module("psokit.tuning").tune
    if name in ("compare", "load_results"):
        return getattr(importlib.import_module("psokit.studies"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("psokit")
    raise AttributeError(f"module 'psokit' has no attribute {name!r}")
