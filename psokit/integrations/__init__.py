"""psokit inside other libraries: `scipy.pso`, `sklearn.SwarmSearchCV`, `optuna.SwarmSampler`."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name in ("optuna", "scipy", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
