"""Turning one batch into numbers, and the errors for batches that will not do."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from keras import ops
from numpy.typing import NDArray

NO_ROWS = "Expected at least one row in the data and in every batch; received none."


def as_array(x: Any) -> Any:
    """A numeric array of one or more rows, copied only if need be; a sparse one stays so.

    Missing values become NaN.
    """
    if hasattr(x, "row_splits"):  # Keras would pad a tf.RaggedTensor with zeros.
        x = x.to_list()
    try:
        if scipy.sparse.issparse(x):
            array = scipy.sparse.csr_array(x)
        elif hasattr(x, "iloc") and x.ndim == 2 and "category" in map(str, x.dtypes):
            array = np.asarray(x.astype(object))  # pandas would cast its NaN to an integer.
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
        raise ValueError(
            "Sample weights must be finite and not negative. Use 0 to leave a row out."
        )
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
                "as pandas's `.cat.codes` does. Its -1 for a missing value has to become NaN."
            )
    return cells.astype("float64")
