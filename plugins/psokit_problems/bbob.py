"""The BBOB suite, through ioh."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import psokit
from psokit_problems.batches import as_matrix
from psokit_problems.suite import Suite


# Kept apart from the objective, which must pickle, as ioh's problems do not.
@lru_cache(maxsize=32)
def _problem(function: int, instance: int, dimensions: int) -> Any:
    ioh = psokit.import_extra("ioh", "bbob")
    return ioh.get_problem(function, instance, dimensions, ioh.ProblemClass.BBOB)


class Bbob(Suite):
    """One of the 24 noiseless BBOB functions, in ±5. It needs the extra `psokit[bbob]`.

    Functions 1 to 5 are separable, 6 to 14 have one valley, and 15 to 24 have many.
    """

    name = "bbob"
    recorded_packages = ("ioh",)
    reference = (
        "Hansen, Finck, Ros and Auger (2009), Real-parameter black-box optimization benchmarking: "
        "noiseless functions definitions"
    )

    function: Annotated[int, Field(ge=1, le=24)] | Literal["all"] = Field(
        default=1, description='Its number in the suite. In a study, "all" gives every one.'
    )
    instance: int = Field(
        default=1, ge=1, le=100_000, description="Chooses the shift, rotation and optimal cost."
    )
    dimensions: int = Field(default=10, ge=2, le=1000, description="The number of variables.")

    def model_post_init(self, context: Any) -> None:
        psokit.import_extra("ioh", "bbob")

    def numbers(self) -> list[int]:
        return [*range(1, 25)]

    def space(self) -> list[psokit.Real]:
        return [psokit.Real(-5, 5)] * self.dimensions

    def optimum(self) -> float:
        return float(_problem(self.function, self.instance, self.dimensions).optimum.y)

    def cost(self, x: Any) -> psokit.Floats:
        problem = _problem(self.function, self.instance, self.dimensions)
        return np.array(problem(as_matrix(x).tolist()), dtype=np.float64)
