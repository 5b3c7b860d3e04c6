"""The CEC competitions' bound-constrained suites, through minionpy."""

from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

import psokit
from psokit_problems.batches import as_matrix
from psokit_problems.suite import Suite


class _Year(NamedTuple):
    functions: int
    lacking: dict[int, tuple[int, ...]]
    """For each number of variables, the functions that are not defined in it."""
    report: str


_EVERY_SIZE: dict[int, tuple[int, ...]] = dict.fromkeys((10, 20, 30, 50, 100), ())
_YEARS = {
    2014: _Year(
        30,
        {2: (*range(17, 23), 29, 30), **_EVERY_SIZE},
        "Liang, Qu and Suganthan (2013), Problem definitions and evaluation criteria for the CEC "
        "2014 special session and competition on single objective real-parameter numerical "
        "optimization",
    ),
    2017: _Year(
        30,
        {2: (*range(11, 23), 29, 30), **_EVERY_SIZE} | {20: (*range(11, 20), 29, 30)},
        "Awad, Ali, Liang, Qu and Suganthan (2016), Problem definitions and evaluation criteria "
        "for the CEC 2017 special session and competition on single objective real-parameter "
        "numerical optimization",
    ),
    2020: _Year(
        10,
        {2: (5, 6, 7), 5: (), 10: (), 15: (), 20: ()},
        "Yue and others (2019), Problem definitions and evaluation criteria for the CEC 2020 "
        "special session and competition on single objective bound constrained numerical "
        "optimization",
    ),
    2022: _Year(
        12,
        {2: (6, 7, 8), 10: (), 20: ()},
        "Kumar, Price, Mohamed, Hadi and Suganthan (2021), Problem definitions and evaluation "
        "criteria for the CEC 2022 special session and competition on single objective bound "
        "constrained numerical optimization",
    ),
}
_WITHDRAWN = (2017, 2)


# Kept apart from the objective, which must pickle, as minionpy's problems do not.
@lru_cache(maxsize=32)
def _problem(year: int, function: int, dimensions: int) -> Any:
    minionpy = psokit.import_extra("minionpy", "cec")
    return getattr(minionpy, f"CEC{year}Functions")(function, dimensions)


class Cec(Suite):
    """A function of a CEC competition's suite, in ±100. It needs the extra `psokit[cec]`.

    The whole suite of 2017 leaves out function 2, which its organisers withdrew, and keeps the
    others' numbers. Function 4 of 2020 has its optimum at the centre. Functions 3, 5 and 9 of 2022
    give other values than ioh's: the first two are not scaled down, as ioh's are.
    """

    name = "cec"
    recorded_packages = ("minionpy",)

    year: Literal[2014, 2017, 2020, 2022] = Field(description="2014, 2017, 2020 or 2022.")
    function: Annotated[int, Field(ge=1)] | Literal["all"] = Field(
        default="all", description='Its number in the suite. In a study, "all" gives every one.'
    )
    dimensions: int = Field(
        default=10,
        description="The number of variables. The competitions had 10, 30, 50 and 100; in 2020 "
        "they had 5, 10, 15 and 20, and in 2022 they had 10 and 20.",
    )

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        year, suite = _YEARS[self.year], f"the suite of {self.year}"
        if self.dimensions not in year.lacking:
            sizes = ", ".join(map(str, year.lacking))
            raise psokit.ConfigError(f"{suite} has these sizes: {sizes}", "dimensions")
        if self.function != "all" and self.function > year.functions:
            raise psokit.ConfigError(f"{suite} has {year.functions} functions", "function")
        lacking = year.lacking[self.dimensions]
        if lacking and self.function in ("all", *lacking):
            raise psokit.ConfigError(
                f"in {self.dimensions} variables, {suite} lacks the functions "
                f"{', '.join(map(str, lacking))}: choose among the others",
                "function",
            )
        psokit.import_extra("minionpy", "cec")
        return self

    def papers_to_cite(self) -> list[str]:
        return [_YEARS[self.year].report]

    def numbers(self) -> list[int]:
        every = range(1, _YEARS[self.year].functions + 1)
        return [number for number in every if (self.year, number) != _WITHDRAWN]

    def space(self) -> list[psokit.Real]:
        return [psokit.Real(-100, 100)] * self.dimensions

    def optimum(self) -> float:
        return float(_problem(self.year, self.function, self.dimensions).f_opt)

    def cost(self, x: Any) -> psokit.Floats:
        problem = _problem(self.year, self.function, self.dimensions)
        return np.fromiter(problem(as_matrix(x).tolist()), np.float64)
