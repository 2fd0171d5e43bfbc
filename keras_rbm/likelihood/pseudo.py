"""Pseudo-likelihood, Σᵢ log p(vᵢ | the other visible units), of a two-layer machine.

It needs no partition function. A value between the states of a unit scores the cross-entropy.
"""

import keras
import numpy as np
from keras import ops

from keras_rbm import noise
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine
from keras_rbm.units.base import Alphabet


def pseudo_likelihood(machine: Machine, x: Tensor) -> Tensor:
    """The exact value for each row."""
    first = ops.zeros(ops.shape(x)[:1], "int32")
    return _sum_over_units(machine, x, first, _alphabet(machine).units)


def estimate(machine: Machine, x: Tensor, count: int, key: Tensor) -> Tensor:
    """An unbiased estimate for each row from `count` evenly spaced units; exact if that is all.

    The units depend on the key and on the row's contents, not on its place in a batch.
    """
    size = _alphabet(machine).units
    codes = ops.cast(noise.uniform(noise.fold(key, 0), machine.sizes[:1]) * size, "int32")
    shift = ops.cast(noise.uniform(noise.fold(key, 1), ()) * size, "int32")
    first = (ops.sum(ops.cast(x > 0.5, "int32") * codes, axis=-1) + shift) % size
    return _sum_over_units(machine, x, first, min(count, size))


def _alphabet(machine: Machine) -> Alphabet:
    (alphabet,) = machine.layers[0].alphabets(machine.sizes[0])
    return alphabet


def _sum_over_units(machine: Machine, x: Tensor, first: Tensor, count: int) -> Tensor:
    (visible, hidden), (coupling,) = machine.layers, machine.couplings
    table, size = _alphabet(machine)
    dtype, field = keras.backend.standardize_dtype(x.dtype), machine.field(1, (x, None))
    # The affine map from a unit's signals to the probabilities of its states.
    to_shares = np.linalg.pinv(np.c_[table, np.ones(len(table))]).astype(dtype)
    states = ops.convert_to_tensor(table.astype(dtype))
    potentials = ops.sum(visible.grouped(visible.potential(ops.tile(states, (1, size)))), axis=-1)

    def add_unit(turn: int | Tensor, total: Tensor) -> Tensor:
        unit = (first + ops.cast(ops.cast(turn, "float32") * (size / count) + 0.5, "int32")) % size
        index = unit[:, None] * visible.pool + ops.arange(visible.pool, dtype="int32")
        value = ops.take_along_axis(x, index, axis=1)
        changes = ops.matmul(states - value[:, None], coupling.up_from(index))
        gains = hidden.cumulant(field[:, None] + changes)
        # Differences first: the sums themselves are too large for float32 to tell apart.
        logits = ops.sum(gains - gains[:, :1], axis=-1)
        logits -= ops.take(ops.transpose(potentials), unit, axis=0)
        shares = ops.matmul(value, to_shares[:-1]) + to_shares[-1]
        return total + ops.sum(shares * ops.log_softmax(logits), axis=-1)

    total = add_unit(0, 0.0)
    if count > 1:
        total = ops.fori_loop(1, count, add_unit, total)
    return total * (size / count)
