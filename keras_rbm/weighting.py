"""Averages over rows that may have weights. None stands for a weight of 1 on every row."""

from keras import ops

from keras_rbm.backend import Tensor


def mean(values: Tensor, weights: Tensor | None) -> Tensor:
    """The mean over the first axis; 0 if no row has any weight."""
    if weights is None:
        return ops.mean(values, axis=0)
    return ops.tensordot(shares(weights), values, 1)


def shares(weights: Tensor) -> Tensor:
    total = ops.sum(weights)
    return weights / ops.where(total > 0, total, 1)


def total(x: Tensor, weights: Tensor | None) -> Tensor:
    """How much the batch `x` counts in a mean over batches."""
    return ops.cast(ops.shape(x)[0], x.dtype) if weights is None else ops.sum(weights)


def mass(weights: Tensor) -> Tensor:
    """The mean of the positive weights, which over a whole data set is 1.

    Each batch counts by its mass. Left to count alike, batches would favour their light rows.
    """
    return ops.sum(weights) / ops.maximum(ops.sum(ops.sign(weights)), 1)
