"""Averages over rows that may have weights. None stands for a weight of 1 on every row."""

from collections.abc import Sequence

from keras import ops

from keras_rbm.backend import Tensor, replicas


def mean(values: Tensor, weights: Tensor | None) -> Tensor:
    """The mean over the first axis; 0 if no row has any weight."""
    if weights is None:
        return ops.mean(values, axis=0)
    return ops.tensordot(normalised(weights), values, 1)


def normalised(weights: Tensor) -> Tensor:
    total = ops.sum(weights)
    return weights / ops.where(total > 0, total, 1)


def total(x: Tensor, weights: Tensor | None) -> Tensor:
    """How much the batch `x` counts in a mean over batches."""
    return ops.cast(ops.shape(x)[0], x.dtype) if weights is None else ops.sum(weights)


def joint_means(values: Sequence[Tensor], weights: Tensor | None) -> list[Tensor]:
    """The `mean` of each tensor over the rows of all replicas."""
    own = portion(values[0], weights)
    means: list[Tensor] = replicas.total([own * mean(each, weights) for each in values])
    return means


def portion(x: Tensor, weights: Tensor | None) -> Tensor:
    """How much this replica's rows `x` count in the whole batch."""
    own = total(x, weights)
    whole = replicas.total(own)
    return own / ops.where(whole > 0, whole, 1)


def mass(weights: Tensor) -> Tensor:
    """The mean of the positive weights of all replicas, which over a whole data set is 1.

    Each batch counts by its mass. Left to count alike, batches would favour their light rows.
    """
    weight, rows = replicas.total([ops.sum(weights), ops.sum(ops.sign(weights))])
    return weight / ops.maximum(rows, 1)
