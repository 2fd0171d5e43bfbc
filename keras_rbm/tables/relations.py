"""Columns of numbers that follow tightly from others, such as a total from its parts.

Levels would blur such a relation. So the machine models the *residual* of each dependent column in
its place: the difference from a linear function of earlier columns, or of their logarithms.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from keras_rbm.tables.numbers import Array

# A relation counts if it leaves at most this fraction of a column's spread.
_TIGHT = 0.4
_MOST_INPUTS, _FEWEST_ROWS, _ROWS_PER_INPUT = 12, 20, 8
# The search reads this many rows, and leaves out values this many spreads from the median.
_SEARCHED, _FAR = 3000, 12
# A column has logarithms, and a relation is exact, in spite of this fraction of the rows.
_STRAYS = 0.03
# In spreads of its column, a residual is a multiple of this, so an exact relation leaves 0.
_QUANTUM = 1e-6
_VALUES_PER_BLOCK = 2**21


@dataclasses.dataclass(frozen=True)
class Group:
    """Columns that relations join. Each depends only on those before it.

    A *score* is a value, or its logarithm, less its `origin` and over its `unit`.

    Attributes:
        columns: Their numbers in the table.
        logged: Which ones enter by their logarithms.
        origin: For each.
        unit: For each.
        weights: A row for each, with the factors on the earlier scores. It is 0 for a free column.
        offset: For each, the constant term.
    """

    columns: Array
    logged: Array
    origin: Array
    unit: Array
    weights: Array
    offset: Array

    @property
    def dependent(self) -> Array:
        return np.asarray(self.weights.any(axis=1))

    def score(self, index: int, x: Array) -> Array:
        """It is NaN for a value that has no logarithm."""
        x = np.log(np.where(x > 0, x, np.nan)) if self.logged[index] else x
        return np.asarray((x - self.origin[index]) / self.unit[index])

    def value(self, index: int, score: Array) -> Array:
        x = self.origin[index] + self.unit[index] * score
        return np.asarray(np.exp(np.minimum(x, 700)) if self.logged[index] else x)

    def scores(self, values: Array) -> Array:
        """For rows of the whole table."""
        return np.column_stack([self.score(i, values[:, j]) for i, j in enumerate(self.columns)])

    def residuals(self, scores: Array) -> Array:
        """NaN where a column or one of its inputs is missing. A free column's is its score."""
        found = scores - np.nan_to_num(scores) @ self.weights.T - self.offset
        found[np.isnan(scores) @ (self.weights.T != 0)] = np.nan
        return np.asarray(np.where(self.dependent, _QUANTUM * np.rint(found / _QUANTUM), found))

    def solve(self, scores: Array, means: Array, variances: Array) -> tuple[Array, Array]:
        """The scores with their missing values, and their variances.

        It takes the residuals for independent and normal, and holds the observed scores. If the
        `means` are a draw, the result is a draw too.
        """
        system, missing = np.eye(len(self.columns)) - self.weights, np.isnan(scores)
        found, spread = np.nan_to_num(scores), np.zeros(scores.shape)
        errors = np.nan_to_num(means + self.offset - found @ system.T)
        precisions = np.broadcast_to(1 / np.maximum(np.nan_to_num(variances), 1e-10), scores.shape)
        for rows, places in _patterns(missing):
            effects = system.T[places]
            weighted = effects * precisions[rows, None]
            covariance = np.linalg.inv(weighted @ effects.swapaxes(1, 2))
            found[rows[:, None], places] = (covariance @ weighted @ errors[rows, :, None])[..., 0]
            spread[rows[:, None], places] = covariance.diagonal(axis1=1, axis2=2)
        return found, spread


def typical(residuals: Array) -> Array:
    """The residuals without the rows that break their relation."""
    residuals = residuals[abs(residuals) < _FAR]
    exact = residuals == 0
    return np.asarray(residuals[exact] if exact.mean() > 1 - _STRAYS else residuals)


class _Relation(NamedTuple):
    gain: float  # Minus the logarithm of the fraction of the spread that it leaves.
    inputs: list[int]
    factors: Array  # The constant term comes first.

    @property
    def merit(self) -> float:
        """Of equals, a total follows from its parts: a part that followed could turn negative."""
        return self.gain + 0.2 * bool((self.factors[1:] > 0).all())


def find(values: Array, inputs: Array, outputs: Array) -> list[Group]:
    """The groups among the columns `inputs`, of which only the `outputs` may be dependent."""
    if len(inputs) < 2:
        return []
    x = values[np.ix_(np.random.default_rng(0).permutation(len(values))[:_SEARCHED], inputs)]
    positive = np.sum(x <= 0, axis=0) <= _STRAYS * np.sum(x > 0, axis=0)
    scalings = [np.zeros_like(positive), positive][: 1 + positive.any()]
    offers = [found for logged in scalings for found in _groups(x, logged, inputs, outputs)]
    groups: list[Group] = []
    for _, group in sorted(offers, key=lambda offer: -offer[0]):
        if not any(np.isin(group.columns, other.columns).any() for other in groups):
            groups.append(group)
    return groups


def _groups(x: Array, logged: Array, names: Array, outputs: Array) -> Iterator[tuple[float, Group]]:
    """Those on one scaling of the columns, each with its gain."""
    x = np.where(logged, np.log(np.where(x > 0, x, np.nan)), x)
    origin, unit = np.array([_place(column) for column in x.T]).T
    scores = (x - origin) / unit
    scores[abs(scores) > _FAR] = np.nan
    free = np.ones(len(names), bool)
    first = {i: _best(scores, i, free) for i, name in enumerate(names) if name in outputs}
    terms, gains, order = np.zeros((len(free), len(free) + 1)), np.zeros(len(free)), []
    # Once a column is dependent it is no input to those that follow, so no cycle can form.
    for index in sorted(first, key=lambda i: -first[i].merit):
        if first[index].gain > -np.log(_TIGHT) < (found := _best(scores, index, free)).gain:
            terms[index, [-1, *found.inputs]], gains[index] = found.factors, found.gain
            free[index] = False
            order.append(index)
    ordered = np.array([*np.flatnonzero(free), *reversed(order)])
    _, parts = connected_components(terms[:, :-1] != 0, directed=False)
    for part in np.unique(parts[~free]):
        own = ordered[parts[ordered] == part]
        scaling = logged[own], origin[own], unit[own]
        yield gains[own].sum(), Group(names[own], *scaling, terms[np.ix_(own, own)], terms[own, -1])


def _best(scores: Array, output: int, allowed: Array) -> _Relation:
    """Adds the input that is most like the residual, for as long as that clearly helps."""
    rows, best = scores[~np.isnan(scores[:, output])], _Relation(0.0, [], np.zeros(1))
    left = [int(each) for each in np.flatnonzero(allowed) if each != output]
    residual = rows[:, output] - rows[:, output].sum() / max(len(rows), 1)
    while left and len(best.inputs) < _MOST_INPUTS and best.gain < -np.log(_QUANTUM):
        seen, others = ~np.isnan(rows[:, left]), np.nan_to_num(rows[:, left])
        others = (others - others.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen
        likeness = (residual @ others) ** 2 / np.maximum((others**2).sum(axis=0), 1e-12)
        inputs = [*best.inputs, left.pop(int(np.argmax(likeness)))]
        kept = ~np.isnan(rows[:, inputs[-1]])
        if kept.sum() < max(_FEWEST_ROWS, _ROWS_PER_INPUT * len(inputs)):
            break
        rows, before = rows[kept], np.std(residual[kept])
        factors, residual = _regression(rows[:, inputs], rows[:, output])
        # The best of many useless inputs gains about the logarithm of their number.
        chance = np.exp((np.log(len(allowed)) + np.log(len(rows)) / 2) / len(rows))
        if before < max(chance, 1.02) * np.std(residual):
            break
        spreads = np.maximum([_spread(rows[:, output]), _spread(residual)], _QUANTUM / 2)
        best = _Relation(float(np.log(spreads[0] / spreads[1])), inputs, factors)
    return best


def _regression(x: Array, y: Array) -> tuple[Array, Array]:
    """Least squares, again without the rows far from the first fit. Residuals are clipped there."""
    design, near = np.column_stack([np.ones(len(x)), x]), np.ones(len(x), bool)
    for _ in range(3):
        factors = np.linalg.lstsq(design[near], y[near])[0]
        residual = y - design @ factors
        limit = 5 * _spread(residual) + _QUANTUM / 10
        if (near := abs(residual - np.median(residual)) <= limit).all():
            break
    return factors, np.clip(residual - np.median(residual), -limit, limit)


def _spread(x: Array) -> float:
    """For a normal law it is the standard deviation, and a few outliers do not change it."""
    return float(np.diff(np.quantile(x, [0.05, 0.95]))[0] / 3.29)


def _place(x: Array) -> tuple[float, float]:
    x = x[~np.isnan(x)]
    return (float(np.median(x)), _spread(x) or float(x.std()) or 1.0) if len(x) else (0.0, 1.0)


def _patterns(missing: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of rows that lack equally many values, and the places of those."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        blocks = 1 + len(rows) * count * missing.shape[1] // _VALUES_PER_BLOCK
        for block in np.array_split(rows, min(blocks, len(rows))):
            yield block, np.nonzero(missing[block])[1].reshape(-1, count)
