"""Upgrading a run's state from format 2, whose searches knew no ids.

A swarm or a single searcher goes on exactly, and so does one whose polish is not at work. Any other
combination begins anew from the run's best point.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from psokit.arrays import Saved
from psokit.engine.snapshot import save_report
from psokit.engine.trial_log import Members
from psokit.problem.judge import Judge
from psokit.problem.notation import read_variables
from psokit.problem.space import Space
from psokit.search.protocol import Report, savable
from psokit.search.status import Best

_GROUPS = ("queued", "out", "landed")


def engine_from_format_2(engine: Saved, config: Saved) -> Saved:
    ledger, pending = engine["ledger"], engine["pending"]
    groups = [pending[name] for name in _GROUPS if pending[name] is not None]
    ids = np.sort(np.concatenate([np.empty(0, np.int64), *(group["ids"] for group in groups)]))
    report = _report(engine, config)
    search = _Batch(ids, groups, pending["overlaps"], config).search(engine["search"])
    start = engine["start"] and engine["start"] | {"known": None, "earlier": None}
    if search is None:
        start = _new_start(engine, report)
    routes = np.c_[ids, ids] if search is not None and pending["overlaps"] else np.empty((0, 2))
    own = {"overlaps": pending["overlaps"] or search is None, "routes": routes.astype(np.int64)}
    shared = {"proposed": pending["proposed"], "swarms": 1, "members": [""], "notes": []}
    generators = {k.replace("recall", "cache"): v for k, v in engine["generators"].items()}
    best = _best(ledger["best"]).save()
    return engine | {
        "start": start,
        "ledger": ledger | {"best": best, "edits": 0, "members": Members().save()},
        "pending": pending | own | {"batch_ids": pending["proposed"] - len(ids)},
        "search": search,
        "shared": shared | {"generators": generators},
        "report": report,
    }


def _best(saved: Saved) -> Best:
    return Best.load({key: saved[key] for key in Best.__dataclass_fields__ if key in saved})


def _report(engine: Saved, config: Saved) -> Saved:
    """What the searches had added to the result."""
    ledger, report, answer = engine["ledger"], Report(engine["remark"]), None
    if ledger["noise"] is not None:
        error = None if ledger["front"] else np.nan
        remark = "The objective is noisy, and the best value is a lucky draw."
        if estimate := ledger["estimate"]:
            answer, error = _best(estimate).as_trials(Judge()), estimate["error"]
            remark = f"Under noise, `fun` is the mean of {estimate['draws']:,} fresh evaluations."
        report = report.adding(remark, False, error=error, noise=ledger["noise"])
    if measured := ledger["uncertainty"]:
        position, cost = measured["position"], ledger["best"]["key"][1]
        is_near = (np.abs(ledger["best"]["position"] - position) <= measured["reach"]).all()
        if is_near and cost >= 0.99 * measured["cost"]:
            stderr = Space(read_variables(config["space"])).shaped(measured["stderr"], position)
            fields = {"stderr": stderr, "correlation": measured["correlation"]}
            report = report.adding(measured["remark"], fields=fields, on_bounds=measured["held"])
    return save_report(answer, report)


def _new_start(engine: Saved, report: Saved) -> Saved:
    ledger, pending = engine["ledger"], engine["pending"]
    best, noise = ledger["estimate"] or ledger["best"], ledger["noise"]
    evaluations = ledger["evaluations"] + len((pending["landed"] or {}).get("ids", ()))
    counts = {"iterations": engine["iterations"], "evaluations": evaluations, "noise": noise}
    start = engine["start"] or {"remark": "", "digest": None, "x0": None}
    return start | {
        "x0": start["x0"] if best["position"] is None else best["position"][None],
        "known": ledger["trials"]["trials"] if noise is None else None,
        "earlier": report | counts,
    }


def _state(kept: Saved, inner: Any = None) -> Saved:
    return {"kept": savable(kept, "state"), "inner": inner}


class _Batch:
    """The pending trials keep the ids that users know, and the searches await them under those."""

    def __init__(self, ids: Any, groups: list[Saved], overlaps: bool, config: Saved) -> None:
        self._ids, self._groups, self._overlaps, self._config = ids, groups, overlaps, config

    def search(self, old: Saved) -> Saved | None:
        """The searches were nested, and each is known by its keys."""
        if "flight" in old:
            return self._swarm(old)
        if "copies" in old:
            return self._searcher(old)
        if "polished" not in old or old["interlude"] or any(old["cut"][key] for key in _GROUPS):
            return None
        kept = {"last": tuple(old["last"]), "_polished": tuple(old["polished"])}
        main = self.search(old["main"])
        return main and self._turns("main", main, kept | {"_taken": old["spent"]})

    def _turns(self, name: str, member: Saved, kept: Saved) -> Saved:
        owners = [(key, name) for key in self._ids.tolist() if name == "0"]
        inner = {"turn": name, "members": {name: member}, "owners": owners}
        return _state(kept | {"_member_starts": {name: {}}}, inner)

    def _swarm(self, old: Saved) -> Saved | None:
        if old["descents"]["descent"]:
            return None
        ids, stream = self._ids, old["stream"]
        kept = {f"_{key}": old[key] for key in ("placed", "iterations", "credit")}
        if stream is None and len(ids):
            kept |= {"_batch_missing": len(ids), "_first_id": ids.item(0)}
        flight = old["flight"]
        swarm = _state(kept | {"_number": 0}) | {
            "asynchronous": stream and {"out": self._particles(stream), "landed": stream["landed"]},
            "size": (old["particles"], old["alternative"]),
            "seen": (old["evaluations"], old["noise"], old["progress"]),
            "motion": flight | {"states": flight["states"] | {"restart": old["restart"]}},
        }
        if not self._config["restart"]:
            return swarm
        spent = {"spent": {"descent": old["descents"]["spent"][0]}}
        return self._turns("swarm", swarm, spent) | {"descent": None}

    def _particles(self, stream: Saved) -> list[tuple[int, Any]]:
        """Those that are out were known by their positions."""
        waiting = {np.array(position).tobytes(): each for position, each in stream["out"]}
        return [
            (key, particles.pop(0))
            for group in self._groups
            for key, position in zip(group["ids"].tolist(), group["position"], strict=True)
            if (particles := waiting.get(position.tobytes()))
        ]

    def _searcher(self, old: Saved) -> Saved | None:
        if self._overlaps or old["x0_waits"] or len(old["copies"]) > 1:
            return None
        if self._config["x0"] is not None and not old["iterations"]:
            return None
        ((own, _, _),) = old["copies"]
        kept = {"_batch_missing": len(self._ids), "_batch_count": old["iterations"] + 1}
        is_stepwise = not ({"waiting_for", "fitter"} & own.keys())
        search = _state(kept | {"state": own}) if is_stepwise else own | _state(kept)
        return self._turns("0", search, {"_iterations": old["iterations"]})
