"""Registration, faults in real runs, and the package that `new-plugin` writes."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from support import BOX, EXAMPLES, sphere, write

import psokit
from psokit.config.registry import KINDS

DRIFT = (EXAMPLES / "my_rule.py").read_text()


def install(name, source):
    """A real distribution, on the path of the processes that are given the returned env."""
    write(f"site/{name}.py", source)
    write(
        f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}-dist\nVersion: 1"
    )
    write(f"site/{name}-1.dist-info/entry_points.txt", f"[psokit]\nplugin = {name}")
    return os.environ | {"PYTHONPATH": str(Path("site").absolute())}


def test_a_broken_plugin_is_named_and_stops_nothing_else(cli):
    install("broken", "import no_such_module")
    env = install("fine", DRIFT)
    run = ("run", EXAMPLES / "quartic.toml", "--set")
    cli(*run, "velocity=drift", env=env)
    assert "broken (broken-dist) failed" in cli("list", env=env).stderr
    assert "no_such_module" in cli(*run, "velocity=theirs", env=env, code=2).stderr


def test_a_checkpoint_notices_an_edit_to_an_installed_plugin(cli):
    run = ("run", EXAMPLES / "quartic.toml", "--set", "velocity=drift", "--out", "out", "--resume")
    cli(*run, env=install("mine", DRIFT))
    edited = install("mine", DRIFT.replace("0.7", "0.25"))
    assert "another velocity" in cli(*run, env=edited, code=2).stderr


@pytest.mark.filterwarnings("ignore:Field name")
def test_an_annotated_name_is_refused():
    with pytest.raises(TypeError, match="with no type"):

        class Mine(psokit.VelocityRule):
            name: str = "mine"


def test_two_plugins_with_one_name_are_both_named():
    plugins = [str(write(name, DRIFT)) for name in ("one.py", "two.py")]
    with pytest.raises(psokit.PluginError, match=r"one\.py and .*two\.py"):
        psokit.minimize(sphere, BOX, plugins=plugins, velocity="drift")
    assert psokit.minimize(sphere, BOX, plugins=plugins[:1] * 2, velocity="drift", iterations=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("psokit_strategies", "psokit_strategys", "psokit_strategys"),
        ("@psokit.hookimpl", "", "needs the decorator"),
        ("[Drift]", "Drift", "must return a list"),
        ("[Drift]", "[Drift()]", "must list strategy classes"),
        ("VelocityRule", "Boundary", "must define confine"),
        ("rng.random(towards.shape)", "float('nan')", "'drift' from .*rule.py.*not finite"),
    ],
)
def test_a_mistake_in_a_plugin_file_is_named(old, new, message):
    path = write("rule.py", DRIFT.replace(old, new))
    with pytest.raises(psokit.PluginError, match=message):
        psokit.minimize(sphere, BOX, plugins=[str(path)], velocity="drift")


@pytest.mark.parametrize("value", [99.0, np.nan])
def test_a_boundary_cannot_get_a_bad_point_to_the_objective(value):
    class Sieve(psokit.Boundary):
        def confine(self, swarm, state, rng):
            swarm.position[0, 0] = value

    def objective(x):
        assert (np.abs(x) <= 5).all()
        return 0.0

    with pytest.raises(psokit.PluginError, match="boundary plugin 'sieve' from test_plugins"):
        psokit.minimize(objective, BOX, boundary=Sieve())


def test_new_plugins_install_list_run_and_pass_their_tests(cli):
    venv.create("env")
    folders = sysconfig.get_paths("venv", {"base": Path("env").absolute()})
    python = str(Path(folders["scripts"], "python"))
    # The new environment borrows psokit and its dependencies, so that no network is needed.
    borrowed = "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    write(Path(folders["purelib"], "borrowed.pth"), borrowed)

    def run(*arguments):
        done = subprocess.run([python, "-m", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    kinds = (*KINDS, "solver", "wrapper")
    folders = [f"./my-{kind}" for kind in kinds]
    for kind, folder in zip(kinds, folders, strict=True):
        cli("new-plugin", folder, "--kind", kind)
    run("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", *folders)
    listing = run("psokit", "list")
    assert all(f"(psokit-{folder[2:]})" in listing for folder in folders)
    assert "success: True" in run("psokit", "run", f"{folders[0]}/example.toml")
    write(
        "each.py",
        f"import psokit\nfor f in {folders}: assert psokit.run(f + '/example.toml').success",
    )
    run("each")
    assert "11 passed" in run("pytest", *folders)
    assert "not empty" in cli("new-plugin", folders[0], code=2).stderr
    assert not list(Path(sys.prefix).glob("lib/*/site-packages/psokit_my_*"))


def test_a_boundary_that_only_repairs_is_called_only_when_a_particle_is_outside():
    outside = []

    class Clip(psokit.Boundary):
        only_repairs = True

        def confine(self, swarm, state, rng):
            clipped = swarm.position.clip(swarm.lower, swarm.upper)
            outside.append((clipped != swarm.position).any())
            swarm.position = clipped

    psokit.minimize("sphere", boundary=Clip(), particles=10, iterations=200, seed=1)
    assert all(outside) and 0 < len(outside) < 200
