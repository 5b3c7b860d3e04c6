"""How honest a fit's standard errors and profiles are.

    python tests/benchmarks/uncertainty.py coverage | noise | rounding | rainfall
    python tests/benchmarks/uncertainty.py profiles --nist DIR

`rainfall` needs spotpy, and `profiles` needs lmfit and the folder of NIST's .dat files.
"""

import argparse
import re
import warnings
from pathlib import Path

import numpy as np
from quality_tasks import NIST_MODELS
from scipy import optimize, signal, stats

import psokit

TRUTH = np.array([3.0, 0.7, 0.5])
RANGES = [(0, 10), (0, 5), (-5, 5)]
LOCAL = {"residuals": True, "searcher": "local-search", "max_evaluations": 1000, "seed": 1}


def decay(x, count):
    return x[0] * np.exp(-x[1] * np.linspace(0, 5, count)) + x[2]


def autoregressive(rng, count, correlation):
    shocks = rng.normal(size=count + 500) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)[500:]


def long_memory(rng, count, order):
    lags = np.arange(1, 8 * count)
    weights = np.r_[1, np.cumprod((lags - 1 + order) / lags)]
    return signal.fftconvolve(rng.normal(size=9 * count), weights)[8 * count : 9 * count]


def coverage(_) -> None:
    cases = [("independent", autoregressive, 0.0, count, 1000) for count in (30, 200)]
    cases += [("correlation 0.8", autoregressive, 0.8, count, 300) for count in (30, 50, 200, 1000)]
    cases += [("correlation 0.98", autoregressive, 0.98, 500, 200)]
    cases += [("long memory, d = 0.4", long_memory, 0.4, 500, 200)]
    for index, (name, errors, strength, count, fits) in enumerate(cases):
        rng, rows = np.random.default_rng([2, index]), []
        for _ in range(fits):
            data = decay(TRUTH, count) + 0.05 * errors(rng, count, strength)
            fit = psokit.minimize(
                lambda x, y: decay(x, len(y)) - y, RANGES, args=[data], x0=TRUTH, **LOCAL
            )
            rows.append((fit.x - TRUTH, fit.stderr, fit.stderr_independent))
        miss, stderr, plain = np.array(rows).transpose(1, 0, 2)
        print(
            f"| {name} | {count:,} | {fits:,} | {(stderr == plain).all(axis=1).mean():.1%} | "
            f"{np.mean(abs(miss) < 2 * plain):.0%} | {np.mean(abs(miss) < 2 * stderr):.1%} | "
            f"{np.mean(np.median(stderr, axis=0) / miss.std(axis=0)):.2f} |",
            flush=True,
        )


def exact_errors(data):
    fit = optimize.least_squares(lambda x: decay(x, len(data)) - data, TRUTH)
    variance = 2 * fit.cost / (len(data) - len(TRUTH))
    return fit.x, np.sqrt(np.linalg.inv(fit.jac.T @ fit.jac).diagonal() * variance)


def noise(_) -> None:
    for share in (0.1, 0.5, 1.0):
        rng, rows = np.random.default_rng(3), []
        for seed in range(40):
            data = decay(TRUTH, 60) + rng.normal(0, 0.05, 60)
            fit = psokit.minimize(
                lambda x, y, rng, size: decay(x, 60) + rng.normal(0, size, 60) - y,
                RANGES,
                args=[data, rng, 0.05 * share],
                **{"residuals": True, "preset": "adaptive", "max_evaluations": 1500, "seed": seed},
            )
            rows.append((fit.x - TRUTH, fit.stderr, exact_errors(data)[1]))
        miss, stderr, exact = np.array(rows).transpose(1, 0, 2)
        print(
            f"| {share} | {np.isfinite(stderr).mean():.0%} | {np.median(stderr / exact):.2f} | "
            f"{np.mean(abs(miss) < 2 * stderr):.0%} |"
        )


def rounding(_) -> None:
    kinds = {"float64": np.float64, "float32": np.float32, "float16": np.float16}
    kinds["six digits"] = lambda values: [float(f"{value:.6g}") for value in values]
    for name, rounded in kinds.items():
        rng, rows = np.random.default_rng(4), []
        for seed in range(20):
            data = decay(TRUTH, 100) + rng.normal(0, 0.05, 100)
            fit = psokit.minimize(
                lambda x, y, rounded: rounded(decay(x, 100)) - y,
                RANGES,
                args=[data, rounded],
                **{"residuals": True, "preset": "adaptive", "max_evaluations": 300, "seed": seed},
            )
            values, exact = exact_errors(data)
            rows.append(((fit.x - values) / exact, fit.stderr_independent / exact - 1))
        off, error = np.abs(rows).max(axis=(0, 2))
        print(f"| {name} | {off:.4f} | {error:.3%} |")


def rainfall(_) -> None:
    """HYMOD on five years of daily discharge, of which the first warms the model up."""
    from spotpy.examples.spot_setup_hymod_python import spot_setup

    setup = spot_setup()
    measured = np.array(setup.evaluation())

    def residuals(x):
        return np.array(setup.simulation(x.tolist())) - measured

    ranges = [(1, 500), (0.01, 2), (0.1, 0.99), (0.001, 0.1), (0.1, 0.99)]
    fit = psokit.minimize(residuals, ranges, x0=[200, 0.2, 0.5, 0.04, 0.5], **LOCAL)
    print(fit, f"stderr / stderr_independent: {fit.stderr / fit.stderr_independent}", sep="\n")
    for count in (4, 8, 16):
        blocks, fits = np.arange(len(measured)) * count // len(measured), []
        for block in range(count):
            kept = blocks != block
            options = {"x0": fit.x, "args": [kept], **LOCAL}
            fits.append(psokit.minimize(lambda x, k: residuals(x)[k], ranges, **options).x)
        jackknife = np.std(fits, axis=0) * np.sqrt(count - 1)
        print(f"jackknife of {count} / stderr_independent: {jackknife / fit.stderr_independent}")
    print(psokit.profile(fit))


def refitted(residuals, values, column, limit) -> float:
    """The least sum of squares with one parameter at this limit, by SciPy in small steps."""
    if not np.isfinite(limit):
        return np.nan
    rest = np.delete(values, column)
    for value in np.linspace(values[column], limit, 30):
        fit = optimize.least_squares(
            lambda x, v=value: residuals(np.insert(x, column, v)), rest, x_scale="jac", ftol=1e-12
        )
        rest = fit.x
    return 2 * fit.cost


def profiles(arguments) -> None:
    import lmfit

    for name, model in NIST_MODELS.items():
        text = (arguments.nist / f"{name}.dat").read_text()
        lines = re.findall(r"^ +b\d+ = +\S+ +\S+ +(\S+) +(\S+)", text, re.MULTILINE)
        values, certified = np.array(lines, dtype=float).T
        y, x = np.loadtxt(text.rsplit("Data:", 1)[1].splitlines()[1:], unpack=True)
        calls = []

        @np.errstate(all="ignore")
        def residuals(b, model=model, x=x, y=y, calls=calls):
            calls.append(1)
            return model(x, *b) - y

        ranges = [(value - 100 * abs(value), value + 100 * abs(value)) for value in values]
        fit = psokit.minimize(residuals, ranges, x0=values, **LOCAL)
        ours = psokit.profile(fit)
        limits, widening = np.c_[ours["low"], ours["high"]], fit.stderr / fit.stderr_independent

        start = lmfit.create_params(**{f"b{k}": value for k, value in enumerate(values)})
        minimizer = lmfit.Minimizer(lambda p, f=residuals: f([*p.valuesdict().values()]), start)
        theirs, found, count = minimizer.leastsq(), [], 0
        for key, wide in zip(start, widening, strict=True):
            # It knows no correlation, so it is given the level that has the same threshold.
            spread = stats.t(len(y) - len(values))
            level, before = 2 * spread.cdf(wide * spread.ppf(0.975)) - 1, len(calls)
            with warnings.catch_warnings(action="ignore"):
                ends = lmfit.conf_interval(minimizer, theirs, [key], sigmas=[level])[key]
            found.append((ends[0][1], ends[2][1]))
            count += len(calls) - before
        apart = np.abs((limits - found) / (limits - values[:, None]))
        print(
            f"| {name} | {np.abs(fit.stderr_independent / certified - 1).max():.4%} | "
            f"{widening.max():.1f} | {apart[apart < 0.01].max():.2%} | "
            f"{ours.result.nfev:,} | {count:,} | {ours.result.nfev / count:.2f} |"
        )
        for column, side in np.argwhere(~(apart < 0.01)):
            allowed = fit.fun / spread.args[0] * (widening[column] * spread.ppf(0.975)) ** 2
            for whose, limit in (("ours", limits[column, side]), ("lmfit's", found[column][side])):
                share = (refitted(residuals, values, column, limit) - fit.fun) / allowed
                print(f"  b{column + 1}: {whose} is {limit:.5g}, at {share:.3f} of the rise")


def main() -> None:
    parts = {part.__name__: part for part in (coverage, noise, rounding, rainfall, profiles)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--nist", type=Path)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
