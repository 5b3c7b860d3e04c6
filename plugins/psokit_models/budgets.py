"""How presets share a budget between the model and a swarm, and size both for the workers."""

from typing import Any

from psokit_models.model_swarm import MOST_COORDINATES

_FEW = 8  # workers, which change nothing but the model's batch
_MOST_GROWTH = 5  # of the model's allowance
_LEAST_ITERATIONS = 5


def opening(
    variables: int, budget: int | None, workers: int, most: int, bits: int = 0
) -> dict[str, Any]:
    """The option `opening`, with at `most` so many evaluations, and none on a large budget.

    Swarms catch up with the model at about twice its evaluations, and need none at four times.
    Many workers get more, since a model needs many rounds, however large they are.
    It soon knows all that it can about those of the variables that are `bits`.
    """
    most = min(100 * max(variables, 1), most) * (variables <= MOST_COORDINATES)
    growth = min(max(workers / _FEW, 1), _MOST_GROWTH)
    most, enough = round(most * growth), round(max(100 * variables - 94 * bits, 150) * growth)
    evaluations = 0 if budget is None else min(max(round(2 * most - budget / 2), 0), most, enough)
    batch = workers if workers > 1 else None
    return {"name": "model-swarm", "evaluations": evaluations, "batch": batch}


def swarm_for(particles: int, workers: int, budget: int | None) -> tuple[int, int]:
    """About so many particles, in whole rounds of many workers; and the size of a round.

    Workers that would leave a swarm only a few moves are not filled.
    """
    busy = workers if budget is None else min(workers, budget // _LEAST_ITERATIONS)
    return (busy * max(round(particles / busy), 1), busy) if busy > _FEW else (particles, 1)
