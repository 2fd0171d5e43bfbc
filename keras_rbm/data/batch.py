"""Rows with their labels and weights."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import warnings
from keras_rbm.backend import padding
from keras_rbm.data import checks

_INPUT_KEYS = ("image", "features", "x")
_LABEL_KEYS = ("label", "y")
_WEIGHT_KEY = "sample_weight"


class Batch(NamedTuple):
    """In Keras's order. The labels may be arrays in a tuple or a dictionary."""

    x: Any
    y: Any = None
    weights: Any = None

    @classmethod
    def of(cls, batch: Any) -> "Batch":
        """The parts of `x`, `(x,)`, `(x, label)`, `(x, label, weights)` or a dictionary."""
        if isinstance(batch, Mapping):
            y = next((batch[key] for key in _LABEL_KEYS if key in batch), None)
            return cls(_inputs_of(batch), y, batch.get(_WEIGHT_KEY))
        if isinstance(batch, tuple) and 1 <= len(batch) <= 3:
            return cls(_inputs_of(batch[0]), *batch[1:])
        return cls(batch)

    def rows(self, chosen: Any) -> "Batch":
        """The rows that a slice, an array of numbers or a mask picks."""
        return backend.map_tree(lambda part: part[chosen], self)

    def padded(self, rows: int) -> "Batch":
        """A dense batch with weights, continued to this length by copies of weight 0."""
        weights = np.zeros(rows, self.x.dtype)
        weights[: len(self.x)] = 1 if self.weights is None else self.weights
        x, y = backend.map_tree(lambda part: padding.repeated(part, rows), (self.x, self.y))
        return Batch(x, y, weights)


def numeric_labels(y: Any, rows: int) -> Any:
    """The labels as arrays, with None for those that cannot be a tensor with these rows."""
    if isinstance(y, Mapping):
        return {key: numeric_labels(each, rows) for key, each in y.items()}
    several = isinstance(y, list) and len(y) != rows and not all(map(np.isscalar, y))
    if isinstance(y, tuple) or several:
        return tuple(numeric_labels(each, rows) for each in y)
    try:
        array: NDArray[Any] = checks.dense(y)
    except ValueError:  # They are ragged.
        return None
    if array.dtype.kind not in "biuf" or not array.ndim:
        return None
    if len(array) != rows:
        warnings.warn(f"There are {len(array)} labels for {rows} rows, so they are ignored.")
        return None
    floating = array.dtype.kind == "f"
    return array.astype(keras.config.floatx() if floating else array.dtype.name, copy=False)


def _inputs_of(x: Any) -> Any:
    if not isinstance(x, Mapping):
        return x
    keys = [key for key in x if key in _INPUT_KEYS]
    keys = keys or [key for key in x if key not in (*_LABEL_KEYS, _WEIGHT_KEY)]
    if len(keys) != 1:
        raise ValueError(
            f"Cannot tell which of the features {list(x)} to model. Pass that one alone, or "
            f"name it one of {list(_INPUT_KEYS)}."
        )
    return x[keys[0]]
