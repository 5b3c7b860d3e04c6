"""How much of a budget goes to the model, for presets."""

from typing import Any

from psokit_models.model_swarm import MOST_COORDINATES


def opening(variables: int, budget: int | None, workers: int, most: int) -> dict[str, Any]:
    """The option `opening`, with at `most` so many evaluations, and none on a large budget.

    Swarms catch up with the model at about twice its evaluations, and need none at four times.
    """
    most = min(100 * max(variables, 1), most) * (variables <= MOST_COORDINATES)
    evaluations = 0 if budget is None else min(max(round(2 * most - budget / 2), 0), most)
    batch = max(workers, 2)  # two at a time lose nothing, and halve the model's own time
    return {"name": "model-swarm", "evaluations": evaluations, "batch": batch}
