"""The penalty on a table's kernel, which lets one default serve a hundred rows and a million.

A hidden unit puts a field on each level of a column. The penalty is that field's variance over the
column's own frequencies. In an ordered column the field is first split into a trend, a bend and the
rest. A trend costs least, so few rows teach the model only that, and many rows teach it any shape.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy.special import ndtri

from keras_rbm.backend import Tensor
from keras_rbm.units.ragged import Ragged

# The factors on a trend, a bend, the rest, and categories. They were chosen on hidden cells of
# seven tables.
_FACTORS = 0.015, 0.18, 0.9, 0.055
# They go with the levels for each row, up to a most, and with the square of that below a knee.
_KNEE, _MOST = 0.06, 0.5
# A level counts as if it had this many more rows, which holds back the weights of rare ones.
_EXTRA_ROWS = 5


class Parts(NamedTuple):
    """Each has a column vector with an entry for each level, or for each of the table's columns."""

    shares: NDArray[Any]
    trend: NDArray[Any]
    bend: NDArray[Any]
    ordered: NDArray[Any]

    @classmethod
    def of(cls, counts: Sequence[NDArray[Any]], ordered: Sequence[bool]) -> "Parts":
        """`counts` has the rows at each level of each column."""
        columns = np.vstack([_of_column(own + _EXTRA_ROWS) for own in counts]).T[..., None]
        # Two categories are as simple as a trend.
        flags = [
            is_ordered or len(own) == 2 for own, is_ordered in zip(counts, ordered, strict=True)
        ]
        return cls(columns[0], columns[1], columns[2], np.array(flags, float)[:, None])


def factors(rows: int, levels: int) -> list[float]:
    ratio = min(levels / rows, _MOST)
    return [each * ratio**2 / (ratio + _KNEE) for each in _FACTORS]


def penalty(units: Ragged, parts: Parts, matrix: Tensor, weights: Sequence[Any]) -> Tensor:
    """For a kernel of the shape (levels, hidden signals), with the `factors` as `weights`."""
    shares, trend, bend, ordered = (ops.convert_to_tensor(x, matrix.dtype) for x in parts)
    mean, along, across = (units.totals(axis * matrix) ** 2 for axis in (shares, trend, bend))
    variance = units.totals(shares * matrix**2) - mean
    shaped = weights[0] * along + weights[1] * across + weights[2] * (variance - along - across)
    return ops.sum(ordered * shaped + (1 - ordered) * weights[3] * variance)


def _of_column(counts: NDArray[Any]) -> NDArray[Any]:
    """The shares, and their products with two orthonormal polynomials of the normal scores."""
    shares = counts / counts.sum()
    powers = np.vander(ndtri(np.cumsum(shares) - shares / 2), min(len(shares), 3), increasing=True)
    roots = np.sqrt(shares)[:, None]
    axes = np.linalg.qr(roots * powers)[0][:, 1:] * roots
    return np.column_stack([shares, axes, np.zeros((len(shares), 2 - axes.shape[1]))])
