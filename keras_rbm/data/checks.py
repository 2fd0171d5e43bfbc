"""Turning one batch into numbers, and the errors for batches that will not do."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from keras import ops
from numpy.typing import NDArray

from keras_rbm import padding

BAD_WEIGHTS = "Sample weights must be finite and not negative. Use 0 to leave a row out."
NO_ROWS = "Expected at least one row in the data and in every batch; received none."

_INPUT_KEYS = ("image", "features", "x")
_WEIGHT_KEY = "sample_weight"
_OTHER_KEYS = ("label", "y", _WEIGHT_KEY)


class Batch(NamedTuple):
    x: Any
    weights: Any = None

    @classmethod
    def of(cls, batch: Any) -> "Batch":
        """The parts of `x`, `(x,)`, `(x, label)`, `(x, label, weights)` or a dictionary."""
        if isinstance(batch, Mapping):
            return cls(_inputs_of(batch), batch.get(_WEIGHT_KEY))
        return cls(_inputs_of(batch), batch[2] if isinstance(batch, tuple) and batch[2:] else None)

    def padded(self, rows: int) -> "Batch":
        """A dense batch with weights, continued to this length by rows of weight 0."""
        weights = np.zeros(rows, self.x.dtype)
        weights[: len(self.x)] = 1 if self.weights is None else self.weights
        return Batch(padding.repeated(self.x, rows), weights)

    def for_keras(self) -> tuple[Any, ...]:
        """The weights also stand in for the labels, which tf.data could not leave empty."""
        return (self.x,) if self.weights is None else (self.x, self.weights, self.weights)


def _inputs_of(batch: Any) -> Any:
    if isinstance(batch, tuple) and 1 <= len(batch) <= 3:
        batch = batch[0]
    if not isinstance(batch, Mapping):
        return batch
    keys = [key for key in batch if key in _INPUT_KEYS]
    keys = keys or [key for key in batch if key not in _OTHER_KEYS]
    if len(keys) != 1:
        raise ValueError(
            f"Cannot tell which of the features {list(batch)} to model. Pass that one alone, or "
            f"name it one of {list(_INPUT_KEYS)}."
        )
    return batch[keys[0]]


def as_array(x: Any) -> Any:
    """A numeric array of one or more rows, copied only if need be; a sparse one stays so.

    Gaps become NaN.
    """
    if hasattr(x, "row_splits"):  # Keras would pad a tf.RaggedTensor with zeros.
        x = x.to_list()
    try:
        if scipy.sparse.issparse(x):
            array = scipy.sparse.csr_array(x)
        else:
            array = ops.convert_to_numpy(x) if ops.is_tensor(x) else np.asarray(x)
    except ValueError as error:
        raise ValueError(
            "Expected rows that all have the same shape; received ragged data. Pad or crop the "
            "rows, and pass labels as the second item of a tuple, not of a list."
        ) from error
    if np.ma.is_masked(x):
        array = np.where(x.mask, np.nan, array)
    if array.dtype == object and array.ndim:
        array = _numbers(x.to_numpy(object, na_value=np.nan) if hasattr(x, "iloc") else array)
    if array.dtype.kind not in "biuf":
        received = "strings" if array.dtype.kind in "SUT" else f"dtype {array.dtype}"
        raise ValueError(
            f"Expected booleans or real numbers; received {type(x).__name__} with {received}. "
            "Pass an array, a DataFrame, a tf.data.Dataset, a PyDataset or a generator of batches."
        )
    if array.shape[:1] == (0,):
        raise ValueError(f"{NO_ROWS} The shape is {array.shape}.")
    if array.ndim < 2 or 0 in array.shape:
        raise ValueError(
            f"Expected shape (rows, features, ...); received {array.shape}. Use x[None] for a "
            "single row, x[:, None] for a single feature, or `.batch(n)` for a tf.data.Dataset."
        )
    return array


def row_shape(received: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Rows may be flattened, and may gain or lose axes of length 1, but not be rearranged."""
    ours, theirs = ([size for size in shape if size != 1] for shape in (expected, received))
    flat = min(len(ours), len(theirs)) <= 1
    if ours != theirs and not (flat and math.prod(ours) == math.prod(theirs)):
        raise ValueError(
            f"Expected rows of shape {expected}, as the model was built with; received rows of "
            f"shape {received}. Pass a batch of such rows (x[None] for one), or make a new model."
        )


def sample_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    """One number for each row, checked."""
    array = np.asarray(ops.convert_to_numpy(weights) if ops.is_tensor(weights) else weights)
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected one sample weight for each row, numbers of shape ({rows},); received "
            f"{array.dtype} of shape {array.shape}."
        )
    if not np.all(np.isfinite(array) & (array >= 0)):
        raise ValueError(BAD_WEIGHTS)
    return array.astype("float64").ravel()


def dense(rows: Any) -> NDArray[Any]:
    """A NumPy array, even of a sparse matrix."""
    return np.asarray(rows.toarray() if scipy.sparse.issparse(rows) else rows)


def _numbers(cells: NDArray[Any]) -> NDArray[np.float64]:
    """The floats in an array of Python objects, as a table of mixed column types gives."""
    for kind in set(map(type, cells.flat)):
        if not (kind is type(None) or hasattr(kind, "__float__")) or issubclass(kind, str):
            example = next(cell for cell in cells.flat if type(cell) is kind)
            raise ValueError(
                f"Expected booleans or real numbers; received {kind.__name__} values such as "
                f"{example!r:.40}. Drop the columns that hold them, or encode them as numbers, "
                "as pandas's `.cat.codes` does. Its -1 for a gap has to become NaN."
            )
    return cells.astype("float64")
