"""Every example runs, and reaches what the docs say."""

import json
import math
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, ROOT, write

import psokit
from psokit_default import Logistic

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CONFIGS = sorted([*EXAMPLES.glob("*.toml"), *EXAMPLES.glob("*.yaml")])
approx = pytest.approx


def logistic_accuracy(w1, w2, b):
    x, y, _ = Logistic().data
    return np.mean((w1 * x + w2 * y + b > 0) == (x + 2 * y < 11))


# The load's pole sets the resistance, and the gain of I R / (k T / q) then the current, from 10 V.
LEAST_POWER = 10 * 10 ** (30 / 20) * 0.025865 * (2 * math.pi * 1e6 * 10e-12) * 1000
CONFIG_CHECKS = {
    "amplifier": lambda result: result["fun"] == approx(LEAST_POWER, rel=0.02),
    "quartic": lambda result: result["fun"] == approx(-196.175149128564, abs=1e-11),
    "logistic": lambda result: logistic_accuracy(**result["x"]) == 1,
    "tin": lambda result: result["x"] == approx({"radius": math.sqrt(44 / math.pi), "height": 7.5}),
}
SCRIPT_CHECKS = {
    "naive_logistic": lambda names: names["accuracy"](**names["result"].x) >= 0.99,
    "iris": lambda names: names["result"].fun == approx(5.949273, abs=1e-6),
    "curve_fit": lambda names: list(names["result"].x.values()) == approx([800, 25, 3, 2e-3], 0.02),
    "pressure_vessel": lambda names: names["result"].fun == approx(6059.714335, rel=1e-3),
    "svc": lambda names: names["search"].best_score_ > 0.97,
    "feature_selection": lambda names: names["result"].x.tolist() == [1] * 4 + [0] * 8,
}


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_example_config(path, cli):
    if path.stem == "amplifier" and not shutil.which("ngspice"):
        pytest.skip("ngspice is not installed")
    result = json.loads(cli("run", path, "--json").stdout)
    assert result["success"]
    if path.stem in CONFIG_CHECKS:
        assert CONFIG_CHECKS[path.stem](result), result["x"]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("example_*.py")), ids=lambda path: path.name)
def test_example_script(path):
    assert SCRIPT_CHECKS[path.stem.removeprefix("example_")](runpy.run_path(str(path)))


@pytest.mark.parametrize("seed", range(8))
def test_the_naive_logistic_loss_on_any_seed(seed):
    x, y, label = Logistic().data

    def loss(w1, w2, b):
        with np.errstate(all="ignore"):
            p = 1 / (1 + np.exp(-(np.outer(w1, x) + np.outer(w2, y) + b[:, None])))
            return -(label * np.log(p) + (1 - label) * np.log(1 - p)).sum(axis=1)

    result = psokit.minimize(loss, Logistic().space(), vectorized=True, seed=seed)
    assert math.isfinite(result.fun)
    assert logistic_accuracy(**result.x) >= 0.99


@pytest.mark.parametrize(("name", "cells"), [("topologies", 30), ("own_rule", 20)])
def test_example_study(name, cells, monkeypatch):
    table = tomllib.loads((EXAMPLES / "studies" / f"{name}.toml").read_text())
    out = Path("out").absolute()
    monkeypatch.chdir(EXAMPLES / "studies")
    comparison = psokit.compare(table | {"seeds": 2, "max_evaluations": 300}, out, report=False)
    assert (len(comparison.cells), comparison.failed) == (cells, 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_page(page, cli, monkeypatch):
    """Python blocks run in one namespace, `# name.ext` blocks are files, and `$ psokit` runs."""
    shutil.copytree(EXAMPLES, "docs/examples")
    script = {"__name__": "__main__"}
    monkeypatch.syspath_prepend(Path.cwd())
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if name := re.match(r"# (\S+\.\w+)\n", code):
            write(name[1], code.removeprefix(name[0]) if language == "text" else code)
            monkeypatch.delitem(sys.modules, name[1].removesuffix(".py"), raising=False)
        elif language == "python":
            exec(compile(code, page.name, "exec"), script)
        elif language == "toml":
            tomllib.loads(code)
        for command in re.findall(r"^\$ psokit ([^>\n]*)", code, re.M):
            cli(*shlex.split(command, comments=True))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors_of(linked)), (target, anchor)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_strategy_reference_is_current(cli):
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert cli("describe", "--all").stdout == page


def test_the_python_reference_is_current_and_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert runpy.run_path(str(ROOT / "docs" / "write_api.py"))["page"]() == page
    assert [name for name in psokit.__all__ if f"`psokit.{name}`" not in page] == []


def test_every_option_is_documented():
    page = (ROOT / "docs" / "configs.md").read_text(encoding="utf-8")
    assert [key for key in psokit.Config.model_fields if f"`{key}`" not in page] == []
