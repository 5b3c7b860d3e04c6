"""Published algorithms, as sets of parts."""

from typing import Any


def constriction(variables: int, budget: int | None) -> dict[str, Any]:
    """Clerc and Kennedy's swarm, with a speed limit. Quick on problems with one valley.

    Its particles start in motion: from rest, it settles before it has left its starting region.
    """
    return {
        "particles": 40,
        "topology": "gbest",
        "velocity": {"name": "constriction", "speed_limit": 0.2},
        "initializer": {"name": "uniform", "velocity": "half"},
    }


def decreasing_inertia(variables: int, budget: int | None) -> dict[str, Any]:
    """Shi and Eberhart's swarm, which roams at first and settles as the budget runs out."""
    return {
        "particles": 40,
        "topology": "gbest",
        "velocity": {
            "name": "inertia",
            "inertia": {"start": 0.9, "end": 0.4},
            "cognitive": 2.0,
            "social": 2.0,
            "draws": "coordinate",
            "speed_limit": 0.2,
        },
    }


def tvac(variables: int, budget: int | None) -> dict[str, Any]:
    """Decreasing inertia, with the pull shifting from a particle's own best to the swarm's."""
    options = decreasing_inertia(variables, budget)
    options["velocity"] |= {
        "cognitive": {"start": 2.5, "end": 0.5},
        "social": {"start": 0.5, "end": 2.5},
    }
    return options


def spso2011(variables: int, budget: int | None) -> dict[str, Any]:
    """Standard PSO 2011, a common baseline, which does not favour the coordinate axes."""
    return {
        "particles": 40,
        "topology": "random",
        "velocity": "spso2011",
        "boundary": "bounce",
        "initializer": {"name": "uniform", "velocity": "uniform"},
    }


def clpso(variables: int, budget: int | None) -> dict[str, Any]:
    """Comprehensive learning: slow, and strong on many valleys if the variables are separable."""
    return {
        "particles": 40,
        "velocity": {"name": "clpso", "speed_limit": 0.2},
        "boundary": "invisible",
    }


def fips(variables: int, budget: int | None) -> dict[str, Any]:
    """The fully informed swarm, on a grid in which no particle is its own neighbour."""
    return {
        "particles": 40,
        "topology": {"name": "von-neumann", "include_self": False},
        "velocity": "fips",
    }


def binary(variables: int, budget: int | None) -> dict[str, Any]:
    """Kennedy and Eberhart's swarm for yes-or-no variables."""
    return {"particles": 40, "topology": "gbest", "velocity": "binary"}


def cso(variables: int, budget: int | None) -> dict[str, Any]:
    """The competitive swarm optimizer, for hundreds or thousands of variables.

    Its size and its pull to the mean grow with the variables, as in its authors' code.
    """
    steps = sum(variables >= least for least in (500, 1000, 2000, 5000))
    return {
        "particles": (100, 250, 500, 1000, 1500)[steps],
        "velocity": {"name": "cso", "social": (0.0, 0.1, 0.15, 0.2, 0.2)[steps]},
    }
