"""A sparse polynomial in orthonormal terms, whose own Sobol' indices are sums of squares."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import psokit

Term = tuple[tuple[int, int], ...]
"""A product of basis functions: for each factor in it, its number and that of the function."""
Bases = Sequence[psokit.Floats]
"""For each factor, a (rows, 2, functions) array: its basis at the points A and B of each row."""

_MOST_TERMS, _SHORTLIST, _MOST_ROUNDS = 200, 100, 12
_FITTED_VALUES, _FITTED_ROWS = 3000, 128  # a fit takes the more of these, at most


def at_points(term: Term, bases: Bases) -> psokit.Floats:
    """A term's values in each row: at A, at B, and at A with each factor taken from B."""
    values = np.ones((len(bases[0]), len(bases) + 2))
    for factor, function in term:
        values *= bases[factor][:, _sides(factor, len(bases)), function]
    return values


def _sides(factor: int, count: int) -> psokit.Indices:
    """For each point of a row, 0 if it has this factor from A, and 1 if from B."""
    sides = np.zeros(count + 2, dtype=np.intp)
    sides[[1, factor + 2]] = 1
    return sides


def _contrasts(values: psokit.Floats) -> psokit.Floats:
    """The values at A and B, and the changes from A. Unlike a row's values, they differ freely."""
    contrasts = values.copy()
    contrasts[:, 2:] -= values[:, :1]
    return contrasts.ravel()


def cross_fit(
    bases: Bases, values: psokit.Floats, folds: list[psokit.Mask]
) -> list[dict[Term, float]]:
    """For each fold of rows, a polynomial that is fitted to the others.

    All are shrunk by one factor, as far as they turn out to have fitted mere chance.
    """
    fits, predicted = [], np.zeros(values.shape)
    for own in folds:
        others = np.flatnonzero(~own)[: max(_FITTED_VALUES // values.shape[1], _FITTED_ROWS)]
        fits.append(terms := _fit([basis[others] for basis in bases], values[others]))
        unseen = [basis[own] for basis in bases]
        predicted[own] = sum(size * at_points(term, unseen) for term, size in terms.items())
    guess = _contrasts(predicted)
    trust = min(max(float(guess @ _contrasts(values) / (guess @ guess or 1.0)), 0.0), 1.0)
    return [{term: trust * size for term, size in terms.items()} for terms in fits]


def _fit(bases: Bases, values: psokit.Floats) -> dict[Term, float]:
    """The coefficient of each term, by forward selection and least squares."""
    target = _contrasts(values)
    functions = [(k, j) for k, basis in enumerate(bases) for j in range(basis.shape[2])]
    singles = np.hstack(
        [b[:, _sides(k, len(bases))].reshape(values.size, -1) for k, b in enumerate(bases)]
    )
    most = min(_MOST_TERMS, values.size // 3)
    terms: list[Term] = [()]
    design = _contrasts(at_points((), bases))[:, None]
    for _ in range(_MOST_ROUNDS):
        axes = np.linalg.qr(design).Q
        rest = target - axes @ (axes.T @ target)
        if not functions or rest @ rest <= 1e-24 * (target @ target):
            break
        shortlist = _promising(terms, functions, singles, bases, rest.reshape(values.shape))
        if not shortlist:
            break
        columns = np.column_stack([_contrasts(at_points(term, bases)) for term in shortlist])
        chosen = _select(
            columns, axes, rest, most - len(terms), np.array([*map(_degree, shortlist)])
        )
        if not chosen:
            break
        terms += [shortlist[index] for index in chosen]
        design = np.hstack((design, columns[:, chosen]))
    return dict(zip(terms, np.linalg.lstsq(design, target)[0].tolist(), strict=True))


def _promising(
    terms: list[Term],
    functions: list[tuple[int, int]],
    singles: psokit.Floats,
    bases: Bases,
    rest: psokit.Floats,
) -> list[Term]:
    """New terms that resemble the `rest`. Each adds or changes one factor of a simpler term."""
    shorter = [term[:k] + term[k + 1 :] for term in terms for k in range(len(term))]
    linear = [(each,) for each in functions if each[1] == 0]
    parents = list(dict.fromkeys([*terms, *shorter, *linear]))
    weights = rest.copy()  # the transpose of `_contrasts`
    weights[:, 0] -= rest[:, 2:].sum(axis=1)
    weighted = np.array([(at_points(parent, bases) * weights).ravel() for parent in parents])
    likeness = (weighted @ singles) ** 2 / np.array([[len(parent) + 2] for parent in parents])
    # Among many intricate terms, some would fit by chance.
    likeness /= np.add.outer([*map(_degree, parents)], [j + 1 for _, j in functions])
    found: dict[Term, None] = {}
    for place in np.argsort(-likeness, axis=None, kind="stable").tolist():
        parent, function = parents[place // len(functions)], functions[place % len(functions)]
        term = tuple(sorted((*parent, function)))
        if function[0] not in dict(parent) and term not in terms:
            found[term] = None
        if len(found) == _SHORTLIST:
            break
    return sorted(found, key=_degree)


def _degree(term: Term) -> int:
    return sum(function + 1 for _, function in term)


def _select(
    columns: psokit.Floats,
    axes: psokit.Floats,
    rest: psokit.Floats,
    most: int,
    degrees: psokit.Indices,
) -> list[int]:
    """The columns that add most to the orthonormal `axes`, while each gains more than by chance."""
    least = 0.05 * (columns**2).sum(axis=0)  # a column that is nearly there would be unstable
    columns = columns - axes @ (axes.T @ columns)
    gram, products, squares = columns.T @ columns, columns.T @ rest, rest @ rest
    chosen: list[int] = []
    floor = 1e-14 * squares
    while len(chosen) < most and squares > floor:
        sizes = gram.diagonal()
        gains = products**2 / np.where(sizes > least, sizes, np.inf)
        scores = gains / (2 + 2 * degrees)  # Akaike's price of a term, and more for its degree
        best = int(scores.argmax())
        freedom = len(rest) - axes.shape[1] - len(chosen)
        if scores[best] * freedom <= squares:
            break
        chosen.append(best)
        step = gram[best] / sizes[best]
        squares, products = squares - gains[best], products - step * products[best]
        gram = gram - np.outer(step, gram[best])
    return chosen
