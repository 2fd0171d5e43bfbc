"""Pseudo-likelihood, Σᵢ log p(vᵢ | the other visible units), of a two-layer machine.

It needs no partition function. A value between the states of a unit scores the cross-entropy.
"""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm._utils.overrides import overrides
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import Machine
from keras_rbm.units.base import Units, grouped
from keras_rbm.units.encoding import Alphabet


def suits(visible: Units) -> bool:
    """Whether the units are discrete, of one type, and send their states as their signals."""
    return bool(visible.states) and not overrides(visible, Units, ["signal"])


def pseudo_likelihood(machine: Machine, x: Tensor) -> Tensor:
    """The exact value for each row."""
    first = ops.zeros(ops.shape(x)[:1], "int32")
    return _sum_over_units(machine, x, first, _alphabet(machine).units)


def estimate(machine: Machine, x: Tensor, count: int, key: Tensor) -> Tensor:
    """An unbiased estimate for each row from `count` evenly spaced units; exact if that is all.

    The units depend on the key and on the row's contents, not on its place in a batch.
    """
    size = _alphabet(machine).units
    codes = ops.cast(random.uniform(random.fold(key, 0), machine.sizes[:1]) * size, "int32")
    shift = ops.cast(random.uniform(random.fold(key, 1), ()) * size, "int32")
    first = (ops.sum(ops.cast(x > 0.5, "int32") * codes, axis=-1) + shift) % size
    return _sum_over_units(machine, x, first, min(count, size))


def _alphabet(machine: Machine) -> Alphabet:
    (alphabet,) = machine.layers[0].encoding.alphabets(machine.sizes[0])
    return alphabet


def _sum_over_units(machine: Machine, x: Tensor, first: Tensor, count: int) -> Tensor:
    (visible, hidden), (coupling,) = machine.layers, machine.couplings
    table, size = _alphabet(machine)
    width = visible.signals_per_unit
    dtype, field = keras.backend.standardize_dtype(x.dtype), machine.field(1, (x, None))
    states = ops.convert_to_tensor(table.astype(dtype))
    potentials = visible.potential(ops.tile(states, (1, size)))
    potentials = ops.sum(grouped(potentials, width), axis=-1)

    def add_unit(turn: int | Tensor, total: Tensor) -> Tensor:
        unit = (first + ops.cast(ops.cast(turn, "float32") * (size / count) + 0.5, "int32")) % size
        index = unit[:, None] * width + ops.arange(width, dtype="int32")
        value = ops.take_along_axis(x, index, axis=1)
        changes = ops.matmul(states - value[:, None], coupling.up_from(index))
        gains = hidden.cumulant(field[:, None] + changes)
        # Differences first: the sums themselves are too large for float32 to tell apart.
        logits = ops.sum(gains - gains[:, :1], axis=-1)
        logits -= ops.take(ops.transpose(potentials), unit, axis=0)
        return total + ops.sum(
            _probabilities(value, table.astype(dtype)) * ops.log_softmax(logits), axis=-1
        )

    total = add_unit(0, 0.0)
    if count > 1:
        total = ops.fori_loop(1, count, add_unit, total)
    return total * (size / count)


def _probabilities(value: Tensor, table: NDArray[Any]) -> Tensor:
    """How much of each state a unit's value stands for. A number lies between two of them."""
    if table.shape[1] > 1:
        return value
    passed = ops.clip((value - table[:-1, 0]) / np.diff(table[:, 0]), 0, 1)
    ones = ops.ones_like(value)
    return ops.concatenate([ones, passed], axis=1) - ops.concatenate([passed, 0 * ones], axis=1)
