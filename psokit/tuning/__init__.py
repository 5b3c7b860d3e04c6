"""Tuning an algorithm's own options on a study's problems."""

from psokit.tuning.runner import tune

__all__ = ["tune"]
