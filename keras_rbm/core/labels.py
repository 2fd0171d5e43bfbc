"""A machine whose top layer is a label, and rows whose class may be known."""

from typing import NamedTuple

from keras import ops

from keras_rbm.backend import Tensor
from keras_rbm.core import mean_field, weighting
from keras_rbm.core.machine import Machine

# The field that rules a class out. An infinite one would give NaN in a product with 0.
_NEVER = -1e9


class Objective(NamedTuple):
    """The factors on −log p(x, y) and on −log p(y | x)."""

    generative: float = 1.0
    discriminative: float = 0.0


def clamped(machine: Machine, labels: Tensor | None) -> Machine:
    """The machine given one class, or given a class for each row. −1 leaves a label free."""
    if labels is None:
        return machine
    *below, label = machine.layers
    allowed = _is_class(machine, labels) | ops.expand_dims(labels < 0, -1)
    field = ops.cast(ops.where(allowed, 0.0, _NEVER), label.bias.dtype)
    return machine.replace(layers=(*below, label.shifted(field)))


def log_probabilities(machine: Machine, x: Tensor) -> Tensor:
    """log p(y | x) for each row and class."""
    field = mean_field.sweep(machine, mean_field.bottom_up(machine, x), ()).fields[-1]
    return ops.log_softmax(field + machine.layers[-1].bias)


def cross_entropy(machine: Machine, x: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The mean of −log p(y | x) over the rows that have a label; 0 if none has."""
    own = ops.where(_is_class(machine, labels), log_probabilities(machine, x), 0)
    return -weighting.mean(ops.sum(own, axis=-1), of_labelled(labels, weights))


def accuracy(machine: Machine, x: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The fraction of those rows whose label is their likeliest class."""
    likeliest = ops.cast(ops.argmax(log_probabilities(machine, x), axis=-1), labels.dtype)
    hits = ops.cast(ops.equal(likeliest, labels), x.dtype)
    return weighting.mean(hits, of_labelled(labels, weights))


def of_labelled(labels: Tensor, weights: Tensor) -> Tensor:
    """The weights, with 0 for each row that has no label."""
    return ops.where(labels < 0, 0, weights)


def _is_class(machine: Machine, labels: Tensor) -> Tensor:
    return ops.equal(ops.expand_dims(labels, -1), ops.arange(machine.sizes[-1], dtype=labels.dtype))
