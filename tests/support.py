"""Helpers that several test files share."""

import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "docs" / "examples"
FIXTURES = ROOT / "tests" / "fixtures"
BOX = [(-5, 5)] * 3
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such thing")


def sphere(x):
    return (x * x).sum(axis=-1)


def write(name, text):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8", newline="")
    return path


def outcome(result):
    """All that two runs must share to count as the same, bit for bit."""
    x = result.x.tolist() if isinstance(result.x, np.ndarray) else result.x
    return x, repr(result.fun), result.nfev, result.nit, result.history


def drive(optimizer, function, batches=None):
    while not optimizer.done and batches != 0:
        points = optimizer.ask()
        optimizer.tell([function(**p) if isinstance(p, dict) else function(p) for p in points])
        batches = batches and batches - 1
    return optimizer.result()


def start_python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, *map(str, arguments)], **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def lines_in(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []
