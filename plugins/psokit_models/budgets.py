"""How much of a budget goes to the model, for presets."""

from typing import Any

from psokit_models.model_swarm import MOST_COORDINATES


def opening(variables: int, budget: int | None, workers: int, most: int) -> dict[str, Any] | None:
    """The option `opening`, with at `most` so many evaluations; None if the budget is large.

    Swarms catch up with the model at about twice its evaluations, and need none at four times.
    """
    most = min(100 * max(variables, 1), most)
    if budget is None or variables > MOST_COORDINATES:
        return None
    evaluations = min(round(2 * most - budget / 2), most)
    batch = max(workers, 2)  # two at a time lose nothing, and halve the model's own time
    options = {"name": "model-swarm", "evaluations": evaluations, "batch": batch}
    return options if evaluations > 0 else None
