"""Upgrading the files of earlier releases. Only `old_searches` knows more of old formats."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from psokit.arrays import Floats, Saved, State
from psokit.config.model import Config
from psokit.engine.stopping import BY_CALLBACK, Stop
from psokit.problem.constraints import without_code
from psokit.problem.feasibility import Feasibility
from psokit.problem.judge import Judge
from psokit.problem.trials import Results, Trials
from psokit.storage.digests import code_digest, data_digest, file_digest
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.old_searches import engine_from_format_2
from psokit.storage.replay import Unentered, point_key
from psokit.swarm.state import PARTICLE_ARRAYS

_RANKING = {"name": "feasible-first"}  # format 1 had this one built in
_NO_TRIALS = {"queued": None, "out": None, "landed": None, "overlaps": False}
FORMAT_2_METHOD = "format 2"
_ALL_DATA = "an argument or a file"


def from_format_2(content: Saved) -> Saved:
    """A checkpoint's content."""
    digests = fingerprint_from_format_2(**content["fingerprint"])
    engine = engine_from_format_2(content["engine"], content["config"])
    return content | {"fingerprint": digests.save(), "engine": engine}


def fingerprint_from_format_2(
    strategies: dict[str, str] | None = None, code: str | None = None, data: str = ""
) -> Fingerprint:
    """Of a checkpoint or a study's cell. The end of `code` stood for the objective's options."""
    if code is None:
        return Fingerprint()
    return Fingerprint(FORMAT_2_METHOD, strategies or {}, {"text": code[:20]}, {_ALL_DATA: data})


def format_2_fingerprint(config: Config) -> Fingerprint:
    """Today's, taken as it was then."""
    args = config.args.values() if isinstance(config.args, dict) else config.args
    files = [Path(arg) for arg in args if isinstance(arg, str) and os.path.isfile(arg)]  # noqa: PTH113
    files += [*config.paths.values(), *(config.objective.inputs() if config.objective else ())]
    code = code_digest([config.objective, *config.constraints], data_digest)
    data = data_digest([*map(data_digest, args), *map(file_digest, files)])
    return fingerprint_from_format_2({}, code, data)


def config_from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """A resolved config, of a checkpoint or of a study's cell."""
    polish = config.get("polish")
    return config | {"ranking": _RANKING, "polish": polish and {"name": "local-search", **polish}}


def as_format_1_had(stored: Saved, today: Saved) -> Saved:
    """The options that presets have since added to, as they were if `stored` is of that time.

    Both are resolved configs. Stored runs go on without the additions.
    """
    earlier: Saved = {"noisy": None} if stored.get("noisy") is None else {}
    if stored.get("opening") is None and (today["opening"] or {}).get("name") == "chain":
        earlier["opening"] = None
    old, restart = stored.get("restart") or {}, today["restart"] or {}
    if "roles" in old and len(restart.get("alternatives", ())) > 3:  # `adaptive` had further roles
        earlier["restart"] = old
    if "restart" in earlier and "descents" not in old:
        earlier["opening"] = None
        if today["opening"] is not None and today["opening"]["name"] != "chain":
            earlier["polish"] = stored["polish"]
        if today["initializer"].get("tries") and stored["velocity"]["name"] == "learned-axes":
            earlier |= {key: stored[key] for key in ("initializer", "particles", "velocity")}
    return earlier


def from_format_1(header: Saved, arrays: State) -> tuple[Saved, Unentered]:
    """A checkpoint's content in format 2, and the results that stood beside its state."""
    old = _Format1(header, arrays)
    options = header["preset"]["options"] | {"ranking": _RANKING}
    if header["config"]["polish"] is None:  # ask/tell left the preset's polish out
        options.pop("polish", None)
    content = {
        "config": config_from_format_1(header["config"]),
        "horizon": header["horizon"],
        "preset": header["preset"] | {"options": options},
        "token": None,
        "fingerprint": {},  # its digests covered psokit's own source, so the options must suffice
        "engine": old.engine(),
    }
    return content, old.unentered()


class _Format1:
    def __init__(self, header: Saved, arrays: State) -> None:
        self._header, self._data, self._arrays = header, header["snapshot"], arrays
        self._widths = tuple(self._data["constraint_widths"] or ())
        self._moved = self._data["search"]["moved"]
        self._iterations = self._data["search"]["iterations"] - self._moved
        self._partial = self._group("partial")
        self._known = np.flatnonzero(self._partial.get("known", ()))
        self._evaluations = self._data["evaluations"] - len(self._known)
        # A failure's serial number was its iteration × 2e8, plus its particle.
        self._partial_causes = {
            serial % 200_000_000: cause
            for serial, _, cause in self._data["failures"]
            if self._moved and serial // 200_000_000 == self._iterations + 1
        }
        constraints = [*map(without_code, header["config"]["constraints"])]
        self._feasibility = Feasibility(constraints, self._widths) if self._widths else None
        if self._feasibility is not None and "constraint_scale" in arrays:
            self._feasibility.calibrate(arrays["constraint_scale"])

    def _group(self, prefix: str) -> State:
        return {
            name.removeprefix(f"{prefix}."): value
            for name, value in self._arrays.items()
            if name.startswith(f"{prefix}.")
        }

    def _constraint_values(self, excess: Floats | None, signed: bool = False) -> Floats | None:
        """Format 1 kept only excesses. These are values that give the same ones."""
        feasibility = self._feasibility
        if excess is None or feasibility is None:
            return None
        with np.errstate(invalid="ignore"):
            above, below = feasibility.upper + excess, feasibility.lower - excess
            is_above = (above - feasibility.upper == excess) | np.isinf(feasibility.lower)
        values = np.where(is_above | (feasibility.equality & signed), above, below)
        unlimited = np.isinf(feasibility.lower) & np.isinf(feasibility.upper)
        return np.where(np.isfinite(excess), np.where(unlimited, 0.0, values), np.nan)

    def engine(self) -> Saved:
        search, data, swarm = self._search(), self._data, self._group("swarm")
        pending: Saved = {"proposed": self._evaluations, **_NO_TRIALS}
        if "asked" in self._header["extras"]:
            points = swarm["position"][swarm["active"]]
            asked = Trials(self._evaluations, points, Judge())
            budget = self._header["config"]["max_evaluations"]
            out = len(points) if budget is None else budget - self._evaluations
            pending["proposed"] += len(points)
            pending["out"] = asked[:out].save()
            pending["queued"] = asked[out:].save() if out < len(points) else None
            search |= {"placed": False, "is_out": True, "iterations": self._iterations + 1}
        if self._header["config"]["polish"] is not None:
            unpolished = {"interlude": None, "polished": (np.inf, np.inf), "last": (0, 0)}
            cut = {"proposed": 0, **_NO_TRIALS}
            search = {"main": search, "cut": cut, "spent": 0, "own_iterations": 0, **unpolished}
        return {
            "ledger": self._ledger() | {"noise": None, "estimate": None, "front": None},
            "pending": pending,
            "search": search,
            "generators": data["generators"],
            "iterations": self._iterations,
            "stall": data["search"]["stall"],
            "idle": data["search"]["idle"],
            "seconds": data["seconds"],
            "start": None,
            "has_gained": False,
            "stop": self._stop(),
            "remark": "",
        }

    def _stop(self) -> Saved | None:
        """Format 1 did not say whether its run had ended, but its limits do."""
        data, config = self._data, self._header["config"]
        if data["stopped_by_callback"]:
            return vars(BY_CALLBACK)
        polish = len(self._arrays.get("extra.polish_points", ()))
        reached = {
            "iterations": self._iterations,
            "max_evaluations": data["evaluations"] + polish,
            "max_seconds": data["seconds"],
            "stall": data["search"]["stall"],
        }
        ends = [key for key in reached if config[key] is not None and reached[key] >= config[key]]
        sign = 1.0 if config["direction"] == "minimize" else -1.0
        violation, cost = self._arrays["best.key"].tolist()
        if config["target"] is not None and violation == 0 and cost <= sign * config["target"]:
            ends.append("target")
        return vars(Stop(f"Reached {ends[0]}.")) if ends else None

    def _ledger(self) -> Saved:
        data, best, sizes = self._data, self._group("best"), self._data["frame_sizes"]
        excess = best.get("excess")
        if excess is not None and self._feasibility is not None:
            excess = excess + self._feasibility.tolerance
        rows = len(self._arrays["log"]) // 3
        earlier = len(data["failures"]) - len(self._partial_causes)
        return {
            "judge": {
                "widths": self._widths if self._widths or data["unconstrained"] else None,
                "scale": self._arrays.get("constraint_scale"),
            },
            "evaluations": self._evaluations,
            "best": {
                "key": best["key"].tolist(),
                "value": best["value"].item(),
                "position": best.get("position"),
                "constraints": self._constraint_values(excess),
                "excess": best["violation"].item(),
                "is_inferred": excess is not None,
            },
            "trials": {"why_not": "psokit 0.1.0 kept no trials", "trials": None},
            "uncertainty": None,
            "given": None,
            "given_ids": 0,
            "witnesses": self._witnesses(),
            "failure_count": data["failure_count"] - len(self._partial_causes),
            "failures": [(np.array(x), cause) for _, x, cause in data["failures"][:earlier]],
            "history": self._arrays["log"],
            "frames": np.column_stack((np.arange(rows - len(sizes), rows), sizes)),
            "positions": self._arrays.get("positions"),
        }

    def _witnesses(self) -> list[Saved]:
        """The worst and the median of the personal bests."""
        swarm = self._group("swarm")
        usable = np.flatnonzero(np.isfinite(swarm["best_cost"]))
        ranked = usable[swarm["best_cost"][usable].argsort()]
        rows = ranked[[-1, len(ranked) // 2]] if len(ranked) else ranked
        excess = swarm["best_miss"][rows] if "best_miss" in swarm else None
        results = self._results(swarm["best_cost"][rows], excess)
        return [results | {"position": swarm["best_position"][rows]}] if len(rows) else []

    def _results(self, cost: Floats, excess: Floats | None) -> Saved:
        sign = 1.0 if self._header["config"]["direction"] == "minimize" else -1.0
        return {
            "ids": np.arange(len(cost)),
            "values": sign * cost[:, None],
            "constraints": self._constraint_values(excess),
            "causes": [],
            "seconds": np.nan,
            "info": None,
        }

    def _search(self) -> Saved:
        data, swarm = self._data, self._group("swarm")
        states = {kind: self._state(kind) for kind in data["states"]}
        states["ranking"] = self._group("relaxation")
        if self._header["config"]["velocity"]["name"] == "learned-axes" and states["velocity"]:
            states["velocity"]["guide"] = swarm["best_position"][data["swarm"]["leader"]].copy()
        best_miss = swarm.get("best_miss")
        saved = {name: swarm[name] for name in PARTICLE_ARRAYS} | data["swarm"]
        saved |= {
            "relaxed": bool(np.any(states["ranking"].get("slack", 0))),
            "previous_position": swarm.get("previous_position"),
            "latest": self._results(np.full(data["particles"], np.inf), None),
            "bests": None if best_miss is None else self._results(swarm["best_cost"], best_miss),
        }
        if best_miss is None:
            saved["best_violation"] = np.zeros(data["particles"])
        return {
            "iterations": self._iterations,
            "placed": self._moved,
            "particles": data["particles"],
            "alternative": data["alternative"],
            "evaluations": self._evaluations,
            "progress": None,
            "noise": None,
            "is_out": False,
            "stream": None,
            "descents": {"descent": None, "spent": (0, 0)},
            "credit": 0,
            "flight": {"swarm": saved, "states": states, "spares": None},
            "restart": states.get("restart", {}),
        }

    def _state(self, kind: str) -> Saved:
        stored, forms = self._group(f"state.{kind}"), self._data["states"][kind]
        read = {"array": lambda a: a, "numpy": lambda a: a[()], "python": lambda a: a.item()}
        return {key: read[form](stored[key]) for key, form in forms.items()}

    def unentered(self) -> Unentered:
        unentered = Unentered()

        def add(key: bytes, value: float, constraints: Floats | None, cause: str | None) -> None:
            if constraints is None or not np.isfinite(value):
                unentered.add(key, Results(np.array([[value]])), cause)
            else:
                unentered.add(key, Results(np.array([[value]]), constraints[None], self._widths))

        table = self._constraint_values(self._partial.get("miss"))
        for row in self._known.tolist():
            key = point_key(self._arrays["swarm.position"][row])
            constraints = None if table is None else table[row]
            add(key, self._partial["values"][row], constraints, self._partial_causes.get(row))

        polish = self._group("extra")
        if "polish_points" in polish:
            failed = zip(polish["polish_failed"], polish["polish_causes"].tolist(), strict=True)
            causes = {key.tobytes(): cause for key, cause in failed}
            for key, row in zip(polish["polish_points"], polish["polish_scores"], strict=True):
                constraints = self._constraint_values(row[1:], signed=True)
                add(key.tobytes(), row[0], constraints, causes.get(key.tobytes()))
        return unentered
