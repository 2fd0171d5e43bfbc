"""Warnings for real columns whose scale will spoil training."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import warnings
from keras_rbm.data import columns
from keras_rbm.data.batch import Batch
from keras_rbm.data.survey import Survey
from keras_rbm.layers.store import Store

# Outliers that widen a column by this factor about double the error of its imputed values.
_WIDENED = 3
# Training makes up for data that is this much farther out, or narrower, than the first.
_FARTHER, _NARROWER = 5, 20
# Fewer values than this may lie close together by chance.
_ENOUGH = 30
# The gradient divides by σ², which float32 cannot hold for spreads far beyond this or its inverse.
_EXTREME = 1e16


def check(store: Store, batches: Iterable[Batch]) -> None:
    """Compares training rows with the scale of the layer's units, which has been set."""
    if not store.settings.types[0].tail:
        return
    origin, unit = _first_moments(store)
    rows = (batch for batch in batches if len(batch.x))
    if np.isnan(unit).all() or (head := next(rows, None)) is None:
        return
    data = Survey.of(itertools.chain([head], rows))
    spread, (low, high) = data.whole.spread, data.middle
    spoilt = np.isfinite(unit + data.farthest) & (spread > _WIDENED * data.usual.spread)
    # Both the bulk and the moments have to differ, since sparse columns can mislead either one.
    reach = np.minimum(
        np.maximum(origin - low, high - origin), np.hypot(data.whole.mean - origin, spread)
    )
    narrow = (high > low) & (data.observed >= _ENOUGH) & (spread < unit / _NARROWER)
    if len(found := np.flatnonzero(spoilt)):
        first = found[0]
        _warn(
            f"{columns.listed(found, store.column_names)}: outliers, such as "
            f"{data.farthest[first]:g} among values near {data.usual.mean[first]:.3g}, raise the "
            f"standard deviation from {data.usual.spread[first]:.3g} to {spread[first]:.3g}, so "
            "the model will miss the detail of the rest. Train a new model with them corrected, "
            "or set to NaN with `allow_missing=True`; if they are real, take logarithms."
        )
    if len(found := np.flatnonzero((reach > _FARTHER * unit) | narrow)):
        first = found[0]
        _warn(
            f"{columns.listed(found, store.column_names)}: the model's first data fixed the scale "
            f"for good, at {origin[first]:.3g} ± {unit[first]:.3g} where this data has "
            f"{data.whole.mean[first]:.3g} ± {spread[first]:.3g}, so it will fit poorly. Scale the "
            "data as before, or make a new model and start it on rows that are typical of all, as "
            "`fit(x, epochs=0)` does."
        )
    if problem := beyond_float32(store):
        _warn(problem)


def beyond_float32(store: Store) -> str | None:
    """The cause and the remedy, if a column's scale can make training diverge at any rate."""
    unit = _first_moments(store)[1]
    found = np.flatnonzero((unit > _EXTREME) | (unit < 1 / _EXTREME))
    if store.dtype != "float32" or not len(found):
        return None
    return (
        f"{columns.listed(found, store.column_names)}: a scale of {unit[found[0]]:.0e} is beyond "
        f"what float32 can train on, which is {1 / _EXTREME:g} to {_EXTREME:g}. Rescale the data "
        "towards 1, and train a new model."
    )


def _first_moments(store: Store) -> NDArray[Any]:
    """`Units.first_moments` for each column."""
    units = backend.map_tree(backend.to_numpy, store.weights.stored_units()[0])
    widths = units.encoding.repeats(int(np.prod(store.row_shape)))
    return units.first_moments().astype("float64")[:, np.cumsum(widths) - 1]


def _warn(message: str) -> None:
    warnings.warn(message, warnings.FitWarning)
