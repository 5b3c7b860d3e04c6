"""A sampler for Optuna."""

from psokit.errors import import_extra

import_extra("optuna", "optuna")

from psokit.integrations.optuna.sampler import SwarmSampler  # noqa: E402

__all__ = ["SwarmSampler"]
