"""A *gap* is a residual that is NaN or masked at every point, as a missing measurement makes it.

Gaps are left out of a fit. Any other NaN means that the model has failed at that point. Only the
whole run can tell the two apart, so each result carries the places of its NaNs until it is entered.
"""

from __future__ import annotations

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats, Indices, Mask
from psokit.errors import counted, listed
from psokit.problem.trials import Results, Trials

_KEY = "_gaps"  # in a result's info


def with_residuals(results: Results, residuals: Floats | None) -> Results:
    results.residuals = residuals
    if residuals is not None and (is_missing := np.isnan(residuals)).any():
        if results.info is None:
            results.info = np.full(len(residuals), None)
        for row in np.flatnonzero(is_missing.any(axis=1) & ~is_missing.all(axis=1)):
            text = b64encode(zlib.compress(is_missing[row].tobytes(), 1)).decode()
            results.info[row] = (results.info[row] or {}) | {_KEY: text}
    return results


@dataclass(frozen=True)
class Gaps:
    places: Mask | None = None
    """Where every result so far has had NaN. It is None before the first, and empty for no gaps."""

    def after(self, trials: Trials) -> Gaps:
        """As these further results leave them. Those with any other NaN are made unusable."""
        places = self.places
        if trials.info is None and places is not None and not places.size:
            return self
        if not len(rows := np.flatnonzero(trials.cost < np.inf)):
            return self
        texts = [((trials.info is not None and trials.info[row]) or {}).get(_KEY) for row in rows]
        patterns = {text: _pattern(text) for text in set(texts)}
        for own in patterns.values():
            places = own if places is None or not own.size else places & own[: places.size]
            places = places if places.any() else places[:0]
        assert places is not None
        fits = {text: np.array_equal(own, places) for text, own in patterns.items()}
        _settle(trials, rows[[not fits[text] for text in texts]], places)
        return Gaps(places)

    def refutes(self, earlier: Gaps) -> bool:
        """Whether the results from before had a NaN that has turned out to be no gap."""
        if earlier.places is None or self.places is None:
            return False
        return bool(self.places.sum() < earlier.places.sum())

    @property
    def remark(self) -> str:
        if self.places is None or not (indices := np.flatnonzero(self.places)).size:
            return ""
        return (
            f"{counted(len(indices), 'residual')} of {len(self.places):,} had no value at any "
            f"point, and so {'was' if len(indices) == 1 else 'were'} left out: "
            f"{listed([*map(str, indices)])}."
        )


def _pattern(text: str | None) -> Mask:
    return np.frombuffer(zlib.decompress(b64decode(text)) if text else b"", dtype=bool)


def _settle(trials: Trials, failed: Indices, places: Mask) -> None:
    """New arrays, since the journal may still hold the old ones."""
    trials.void(failed)
    if trials.info is not None:
        rest = [None if info is None or [*info] == [_KEY] else info for info in trials.info]
        trials.info = np.fromiter(rest, dtype=object) if any(rest) else None
    if trials.residuals is not None and places.size:
        trials.residuals = trials.residuals[:, ~places]
