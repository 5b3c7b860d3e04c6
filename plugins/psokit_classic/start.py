"""Better starting positions than independent draws."""

import numpy as np
from numpy.random import Generator

import psokit
from psokit_default import Scatter


def _seed(rng: Generator) -> int:
    # Given a generator, SciPy spawns a child, and a checkpoint does not hold the count of those.
    return int(rng.integers(2**63))


class Sobol(Scatter):
    """Start on a scrambled Sobol sequence. It is most even for 2, 4, 8, … particles."""

    name = "sobol"
    reference = (
        "Sobol (1967), On the distribution of points in a cube and the approximate evaluation of "
        "integrals"
    )

    def sample(self, particles: int, dimensions: int, rng: Generator) -> psokit.Floats:
        from scipy.stats import qmc

        if dimensions > qmc.Sobol.MAXDIM:
            raise psokit.ConfigError(
                f"'sobol' covers at most {qmc.Sobol.MAXDIM:,} coordinates (got {dimensions:,}): "
                "use 'latin-hypercube'"
            )
        sequence = qmc.Sobol(dimensions, rng=_seed(rng))
        points: psokit.Floats = sequence.random_base2((particles - 1).bit_length())
        return points[:particles]


class LatinHypercube(Scatter):
    """Cut each range into a slice for each particle, and start one particle in every slice."""

    name = "latin-hypercube"
    reference = (
        "McKay, Beckman and Conover (1979), A comparison of three methods for selecting values of "
        "input variables in the analysis of output from a computer code"
    )

    def sample(self, particles: int, dimensions: int, rng: Generator) -> psokit.Floats:
        from scipy.stats import qmc

        points: psokit.Floats = qmc.LatinHypercube(dimensions, rng=_seed(rng)).random(particles)
        return points


class Opposition(psokit.Initializer):
    """Evaluate n random points and their mirror images, and start at the best n of those."""

    name = "opposition"
    reference = "Rahnamayan, Tizhoosh and Salama (2008), Opposition-based differential evolution"

    def positions(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> psokit.Floats:
        shares = rng.random(swarm.position.shape)
        points = swarm.range_low + swarm.span * np.vstack((shares, 1 - shares))
        return np.minimum(points, swarm.range_high)
