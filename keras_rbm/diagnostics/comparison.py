"""Two sets of rows, side by side."""

import dataclasses
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from keras_rbm.data import adapter_for
from keras_rbm.data.batch import Batch
from keras_rbm.data.moments import Moments
from keras_rbm.data.schema import Schema
from keras_rbm.units.base import Units
from keras_rbm.units.names import units_from
from keras_rbm.units.table import Table

Array = NDArray[np.float64]
#: The pairs are held in memory, in several square matrices of this side.
MOST_SIGNALS = 5000
# Distances are taken between this many rows of each set at most.
_MOST_NEIGHBOURS = 5000
_FEWEST_THINNED = 20


@dataclasses.dataclass(frozen=True)
class Comparison:
    """How far samples resemble data. Each category of a categorical column counts as a column.

    Attributes:
        mean_error: The root mean square of the differences between the two sets' column means.
        mean_correlation: Pearson's r between those means, over the discrete columns.
        pair_correlation: Pearson's r between their connected correlations, ⟨xᵢxⱼ⟩ − ⟨xᵢ⟩⟨xⱼ⟩.
        adversarial_accuracy: How often a row's nearest neighbour is in its own set. It is 0.5 for
            two sets from one source, more if they can be told apart, and less for copies.
        means: The column means of the samples and of the data, of shape (2, columns).
        pairs: Their connected correlations, of shape (2, pairs).
        projections: Their rows on the data's first two principal components.
    """

    mean_error: float
    mean_correlation: float
    pair_correlation: float
    adversarial_accuracy: float
    means: Array = dataclasses.field(repr=False)
    pairs: Array = dataclasses.field(repr=False)
    projections: tuple[Array, Array] = dataclasses.field(repr=False)


def compare(
    samples: Any, data: Any, visible: str | Units = "bernoulli", *, sample_weight: Any = None
) -> Comparison:
    """Compares two sets of rows. Pass training rows as `samples` to see the best to hope for.

    Real columns are first standardised by the data's mean and spread. Means and pairs use the
    observed values; in distances and projections a missing one stands at its column's mean.

    Args:
        samples: Rows, in any form that `fit` takes.
        data: Held-out rows.
        visible: Their unit type.
        sample_weight: How much each row of `data` counts. Distances and projections use a random
            part of the rows, in which each has a chance in proportion to its weight.
    """
    units = units_from("visible", visible)
    schema = Schema(units, "float64", None, allow_missing=True)
    weighted = dataclasses.replace(schema, weighted=sample_weight is not None)
    held = adapter_for(data, weighted, None, sample_weight)
    units = held.schema.units if isinstance(units, Table) else units
    schema = dataclasses.replace(
        schema, units=units, row_shape=held.row_shape, names=held.schema.names
    )
    x, _, weights = held.whole()
    rows = [adapter_for(samples, schema).whole().x, x]
    space = Space(units.sized_for(np.fmax.reduce(np.vstack(rows), initial=0)), x, weights)
    if min(map(len, rows)) < 2:
        raise ValueError("A comparison needs at least two rows in each set.")
    sets = [Batch(space.signals(rows[0])), Batch(space.signals(x), None, weights)]
    means = np.array([Moments.of([each]).mean for each in sets])
    apart = space.columns[:, None] < space.columns
    pairs = np.array([_connected(*pair)[apart] for pair in zip(sets, means, strict=True)])
    ours, theirs = map(space.centered, (rows[0], thinned(x, weights)))
    accuracy = _adversarial_accuracy(ours, theirs)
    projections = ours @ space.axes, theirs @ space.axes
    error = float(np.sqrt(np.mean(np.diff(means, axis=0) ** 2)))
    correlations = _pearson(means[:, ~space.real]), _pearson(pairs)
    return Comparison(error, *correlations, accuracy, means, pairs, projections)


class Space:
    """Rows as points: one-hot categories, standardised real columns, and principal axes."""

    def __init__(self, units: Units, data: NDArray[Any], weights: Array | None = None) -> None:
        width = data.shape[1]
        if (size := units.encoding.signals(width)) > MOST_SIGNALS:
            raise ValueError(
                f"Diagnostics are limited to {MOST_SIGNALS} columns or categories; the data has "
                f"{size}. Call `compare` on some of the columns."
            )
        self._units = units
        #: The data column of each signal.
        self.columns = np.repeat(np.arange(width), units.encoding.repeats(width))
        self.real = np.array(
            [not units.encoding.of_column(each).states for each in self.columns.tolist()]
        )
        self._mean, spread = Moments.of([Batch(self._encoded(data), None, weights)])
        self._scale = np.where(self.real & (spread > 0), spread, 1)
        centered = self.centered(data) * (1 if weights is None else np.sqrt(weights)[:, None])
        top = [max(size - 2, 0), size - 1]
        self.axes = scipy.linalg.eigh(centered.T @ centered, subset_by_index=top)[1][:, [-1, 0]]

    def signals(self, x: NDArray[Any]) -> Array:
        scaled: Array = (self._encoded(x) - self.real * self._mean) / self._scale
        return scaled

    def centered(self, x: NDArray[Any]) -> Array:
        return np.nan_to_num((self._encoded(x) - self._mean) / self._scale)

    def _encoded(self, x: NDArray[Any]) -> Array:
        return np.asarray(self._units.encoding.encode(x.astype("float32")), "float64")


def thinned(x: NDArray[Any], weights: Array | None) -> NDArray[Any]:
    """As many of the rows as can follow the weights with none taken twice, but not very few."""
    if weights is None or not np.ptp(weights):
        return x
    order = np.argsort(np.random.default_rng(0).random(len(x)) / weights)
    return x[order[: max(round(weights.sum() / weights.max()), _FEWEST_THINNED)]]


def _connected(rows: Batch, mean: Array) -> Array:
    roots = 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
    seen, values = roots * ~np.isnan(rows.x) * 1.0, roots * np.nan_to_num(rows.x - mean)
    counts = seen.T @ seen
    return np.where(counts > 0, values.T @ values / np.where(counts > 0, counts, 1), np.nan)


def _pearson(pair: Array) -> float:
    """NaN if either side is constant."""
    known = pair[:, ~np.isnan(pair).any(axis=0)]
    varies = known.size and np.ptp(known, axis=1).all()
    return float(np.asarray(np.corrcoef(known))[0, 1]) if varies else np.nan


def _adversarial_accuracy(first: Array, second: Array) -> float:
    """Of Yale et al. (2019), on sets cut to one size. Ties, common in discrete data, count half."""
    count, rng = min(len(first), len(second), _MOST_NEIGHBOURS), np.random.default_rng(0)
    first, second = (x[np.sort(rng.permutation(len(x))[:count])] for x in (first, second))

    def nearest(x: Array, among: Array) -> Array:
        squares = (x**2).sum(axis=1)[:, None] + (among**2).sum(axis=1) - 2 * x @ among.T
        if among is x:
            np.fill_diagonal(squares, np.inf)
        least: Array = squares.min(axis=1)
        return least

    own, other = (
        np.concatenate([nearest(first, a), nearest(second, b)])
        for a, b in ((first, second), (second, first))
    )
    return float(np.mean(np.where(np.isclose(own, other), 0.5, own < other)))
