"""Runs `python -m psokit` in forks of one process that has imported the slow libraries.

Each command still has a process, an exit code and a shutdown of its own, but starts far sooner.
"""

import gc
import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

LIBRARIES = ["bs4", "psokit.cli", "scipy.optimize", "scipy.stats", "matplotlib.figure"]


class Forker:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        env = {**os.environ, "PYTHONIOENCODING": "utf-8"}
        self.process = subprocess.Popen([sys.executable, __file__], env=env, **pipes)

    def run(self, arguments):
        with tempfile.TemporaryDirectory() as folder:
            outputs = [str(Path(folder, name)) for name in ("stdout", "stderr")]
            order = arguments, str(Path.cwd()), dict(os.environ), outputs
            print(json.dumps(order), file=self.process.stdin)
            code = int(self.process.stdout.readline())
            texts = (Path(path).read_text(encoding="utf-8") for path in outputs)
            return subprocess.CompletedProcess(arguments, code, *texts)


def become_command(arguments, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate([os.devnull, *outputs]):
        os.dup2(opened := os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
        os.close(opened)
    sys.path[0], sys.argv[1:] = folder, arguments
    runpy.run_module("psokit", run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    for name in LIBRARIES:
        with suppress(ModuleNotFoundError):
            import_module(name)
    gc.freeze()
    gc.set_threshold(50_000)
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            become_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
