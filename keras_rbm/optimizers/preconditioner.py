"""Coordinates for a matrix in which a few directions on each side have entries of their own.

With orthonormal directions Q, one side maps x to (Qᵀx, x − QQᵀx). That keeps lengths, and its
transpose undoes it.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_rbm.backend import Tensor

_TINY = 1e-30


def rotated(matrix: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """`bases` has the directions for the first side, and perhaps the second, as rows."""
    for basis in bases:
        along = ops.matmul(basis, matrix)
        rest = matrix - ops.matmul(ops.transpose(basis), along)
        matrix = ops.transpose(ops.concatenate([along, rest]))
    return matrix


def restored(matrix: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """The transpose of `rotated`."""
    for basis in reversed(bases):
        along, rest = ops.split(ops.transpose(matrix), [basis.shape[0]])
        matrix = rest + ops.matmul(ops.transpose(basis), along - ops.matmul(basis, rest))
    return matrix


def orthonormal(rows: Tensor) -> Tensor:
    """Gram–Schmidt. Rows of zeros give cosines.

    JAX's QR calls LAPACK, whose threads all but stall a step when another process is busy.
    """
    count, size = rows.shape
    cosines = np.cos(np.pi * np.outer(np.arange(count), np.arange(size) + 0.5) / size)
    largest = ops.max(ops.abs(rows), axis=1, keepdims=True)
    fallback = ops.convert_to_tensor(cosines, rows.dtype)
    rows = ops.where(largest > _TINY, rows / ops.maximum(largest, _TINY), fallback)

    def add(index: Tensor, basis: Tensor) -> Tensor:
        row = ops.take(rows, index, axis=0)
        # Once leaves mostly rounding error, of a row that depends on the others.
        for _ in range(2):
            row -= ops.sum(ops.sum(basis * row, axis=1, keepdims=True) * basis, axis=0)
            row *= ops.rsqrt(ops.sum(row * row) + _TINY)
        return ops.where(ops.arange(count, dtype="int32")[:, None] == index, row, basis)

    return ops.fori_loop(0, count, add, ops.zeros_like(rows))
