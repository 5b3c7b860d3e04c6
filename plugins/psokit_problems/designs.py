"""Constrained design problems from the engineering literature.

Powers are written as products, so that a point has the same cost in a batch of any size.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

import psokit
from psokit_problems.batches import as_matrix, check_count

_COELLO = (
    "Coello (2000), Use of a self-adaptive penalty approach for engineering optimization problems"
)


class Design(psokit.Objective):
    """Named variables, a cost and constraints. A space with no names lists them in order."""

    variables: ClassVar[dict[str, psokit.Real]]
    best_known: ClassVar[float | None] = None

    @abstractmethod
    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        """The costs and constraint values, from a column for each of `variables`."""

    def space(self) -> dict[str, psokit.Real]:
        return dict(self.variables)

    def optimum(self) -> float | None:
        return self.best_known

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        names = calling.space.names
        if names is not None and set(names) != self.variables.keys():
            raise psokit.ConfigError(
                f"the variables of {self.name!r} are {', '.join(self.variables)} (got "
                f"{', '.join(names)})",
                "space",
            )
        check_count(self.name, len(self.variables), calling)
        return super().bind(calling)

    @np.errstate(all="ignore")  # a degenerate design divides by zero
    def cost(self, x: Any) -> psokit.Outcome:
        ordered = {name: x[name] for name in self.variables} if isinstance(x, dict) else x
        return self.assess(*as_matrix(ordered).T)


class PressureVessel(Design):
    """The cheapest cylindrical tank with round heads that holds 750 cubic feet.

    The thicknesses `shell` and `head` come in steps of 1/16; `radius` and `length` are continuous.
    There are four constraints, and the least cost is 6059.714335.
    """

    name = "pressure-vessel"
    reference = _COELLO
    variables = {
        "shell": psokit.Real(0.0625, 6.1875, step=0.0625),
        "head": psokit.Real(0.0625, 6.1875, step=0.0625),
        "radius": psokit.Real(10, 200),
        "length": psokit.Real(10, 200),
    }
    best_known = 6059.714335

    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        shell, head, radius, length = columns
        cost = (
            0.6224 * shell * radius * length
            + 1.7781 * head * radius * radius
            + 3.1661 * shell * shell * length
            + 19.84 * shell * shell * radius
        )
        volume = math.pi * radius * radius * (length + 4 / 3 * radius)
        return psokit.Outcome(
            cost,
            constraints=[
                0.0193 * radius - shell,
                0.00954 * radius - head,
                1_296_000 - volume,
                length - 240,
            ],
        )


_LOAD, _OVERHANG = 6000.0, 14.0  # pounds, and inches


def _weld_cost(size: psokit.Floats, length: psokit.Floats) -> psokit.Floats:
    return 1.10471 * size * size * length


def _bar_cost(weld_length: psokit.Floats, height: psokit.Floats, width: psokit.Floats) -> Any:
    return 0.04811 * height * width * (_OVERHANG + weld_length)


def _shear(size: psokit.Floats, length: psokit.Floats, height: psokit.Floats, sides: int) -> Any:
    """In the weld. The two papers differ by a factor of `sides` in its polar moment."""
    throat = math.sqrt(2) * size * length
    half_depth_squared = np.square((size + height) / 2)
    arm = np.sqrt(np.square(length) / 4 + half_depth_squared)
    polar_moment = sides * throat * (np.square(length) / 12 + half_depth_squared)
    direct = _LOAD / throat
    torsion = _LOAD * (_OVERHANG + length / 2) * arm / polar_moment
    return np.sqrt(direct * direct + direct * torsion * length / arm + torsion * torsion)


class WeldedBeam(Design):
    """The cheapest welded cantilever that carries 6,000 pounds at 14 inches.

    The variables are `weld_size`, `weld_length`, and the bar's `height` and `width`. This is the
    variant with seven constraints, whose best known cost is 1.724852309.
    """

    name = "welded-beam"
    reference = _COELLO
    variables = {
        "weld_size": psokit.Real(0.1, 2),
        "weld_length": psokit.Real(0.1, 10),
        "height": psokit.Real(0.1, 10),
        "width": psokit.Real(0.1, 2),
    }
    best_known = 1.724852309

    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        weld_size, weld_length, height, width = columns
        load, overhang, young_modulus, shear_modulus = _LOAD, _OVERHANG, 30e6, 12e6
        bar_cost = _bar_cost(weld_length, height, width)
        shear = _shear(weld_size, weld_length, height, sides=2)
        bending = 6 * load * overhang / (width * height * height)
        deflection = 4 * load * overhang**3 / (young_modulus * width * height * height * height)
        stiffness = 4.013 * young_modulus * height * width * width * width / (6 * overhang**2)
        twist = height / (2 * overhang) * math.sqrt(young_modulus / (4 * shear_modulus))
        return psokit.Outcome(
            _weld_cost(weld_size, weld_length) + bar_cost,
            constraints=[
                shear - 13_600,
                bending - 30_000,
                weld_size - width,
                0.10471 * weld_size * weld_size + bar_cost - 5,
                0.125 - weld_size,
                deflection - 0.25,
                load - stiffness * (1 - twist),  # buckling
            ],
        )


class TensionSpring(Design):
    """The lightest coil spring within limits on deflection, shear, surge frequency and size.

    The variables are the diameters `wire` and `coil`, and the number of active `turns`, which is
    continuous. The best known cost is 0.01266523279.
    """

    name = "tension-spring"
    reference = _COELLO
    variables = {
        "wire": psokit.Real(0.05, 2),
        "coil": psokit.Real(0.25, 1.3),
        "turns": psokit.Real(2, 15),
    }
    best_known = 0.01266523279

    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        wire, coil, turns = columns
        wire_squared, coil_squared = wire * wire, coil * coil
        shear = (4 * coil_squared - wire * coil) / (12_566 * wire_squared * wire * (coil - wire))
        return psokit.Outcome(
            (turns + 2) * coil * wire_squared,
            constraints=[
                1 - coil_squared * coil * turns / (71_785 * wire_squared * wire_squared),
                shear + 1 / (5108 * wire_squared) - 1,
                1 - 140.45 * wire / (coil_squared * turns),
                (wire + coil) / 1.5 - 1,
            ],
        )


_DEB = "Deb (2001), Multi-objective optimization using evolutionary algorithms"


class TwoBarTruss(Design):
    """The `volume` of two bars that carry 100 kN, against the `stress` in them.

    The variables are the bars' areas, `long_bar` and `short_bar`, and the truss's `height`, in
    metres. The stress may not exceed 100,000 kPa.
    """

    name = "two-bar-truss"
    reference = _DEB
    variables = {
        "long_bar": psokit.Real(0, 0.01),
        "short_bar": psokit.Real(0, 0.01),
        "height": psokit.Real(1, 3),
    }

    def objectives(self) -> list[str]:
        return ["volume", "stress"]

    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        long_bar, short_bar, height = columns
        long, short = np.sqrt(16 + height * height), np.sqrt(1 + height * height)
        stress = np.maximum(20 * long / long_bar, 80 * short / short_bar) / height
        values = {"volume": long_bar * long + short_bar * short, "stress": stress}
        return psokit.Outcome(values, constraints=[stress - 1e5])


class BeamTradeOff(Design):
    """A welded cantilever's `cost`, against its `deflection` under 6,000 pounds.

    The variables are those of `welded-beam`, with wider ranges. There are four constraints, each
    as a share of its limit.
    """

    name = "beam-trade-off"
    reference = _DEB
    variables = {
        "weld_size": psokit.Real(0.125, 5),
        "weld_length": psokit.Real(0.1, 10),
        "height": psokit.Real(0.1, 10),
        "width": psokit.Real(0.125, 5),
    }

    def objectives(self) -> list[str]:
        return ["cost", "deflection"]

    def assess(self, *columns: psokit.Floats) -> psokit.Outcome:
        weld_size, weld_length, height, width = columns
        cost = _weld_cost(weld_size, weld_length) + _bar_cost(weld_length, height, width)
        buckling = 64_746.022 * (1 - 0.0282346 * height) * height * width * width * width
        return psokit.Outcome(
            {"cost": cost, "deflection": 2.1952 / (width * height * height * height)},
            constraints=[
                _shear(weld_size, weld_length, height, sides=1) / 13_600 - 1,
                6 * _LOAD * _OVERHANG / (width * height * height) / 30_000 - 1,
                (weld_size - width) / 4.875,
                1 - buckling / _LOAD,
            ],
        )
