import gc
import os
import subprocess
import sys
from importlib.util import find_spec
from threading import current_thread, main_thread

import pytest
from forking import Forker
from hypothesis import settings

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of many processes compiles psokit anew
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

OPTIONAL = ["cmaes", "distributed", "hatchling", "ioh", "jinja2", "jsonschema", "matplotlib"]
OPTIONAL += ["minionpy", "numba", "optuna", "PIL", "pymoo", "sklearn", "statsmodels"]
MISSING = [name for name in OPTIONAL if find_spec(name) is None]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all the libraries that the tests import
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def forker():
    with (forker := Forker()).process:
        yield forker


@pytest.fixture
def cli(forker):
    """Run the command line in a real process. With any option of `subprocess`, it is no fork."""

    def run(*arguments, code=0, **options):
        words = [*map(str, arguments)]
        if sys.platform == "linux" and not options and current_thread() is main_thread():
            done = forker.run(words)
        else:
            # On Windows a pipe would get the local code page.
            env = {"PYTHONIOENCODING": "utf-8", **options.pop("env", os.environ)}
            command = [sys.executable, "-m", "psokit", *words]
            done = subprocess.run(
                command, capture_output=True, encoding="utf-8", env=env, **options
            )
        assert done.returncode == code, done.stderr
        return done

    return run


def skip_if_it_needs_a_missing_extra(report, path):
    """So that the tests also run where only some of the optional packages are installed."""
    text = str(report.longrepr) if report.failed else ""
    for name in MISSING:
        signs = [f"No module named '{name}", f"{name} is not installed"]
        signs += ["report.html"] * (name == "matplotlib")  # a study then writes none
        if any(sign in text for sign in signs):
            report.outcome, report.longrepr = "skipped", (str(path), 0, f"{name} is not installed")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skip_if_it_needs_a_missing_extra((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skip_if_it_needs_a_missing_extra((yield), item.path)
