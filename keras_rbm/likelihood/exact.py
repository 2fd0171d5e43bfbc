"""log Z by enumerating one parity of layers and summing out the other."""

import math

import keras
import numpy as np
from keras import ops
from scipy.special import logsumexp

from keras_rbm import backend
from keras_rbm.core.machine import EVEN, ODD, Machine
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.units.base import Units
from keras_rbm.units.side_by_side import SideBySide

#: Enumeration is refused past 2 ** MAX_BITS states.
MAX_BITS = 25
_VALUES_PER_BLOCK = 2**21

_energy = backend.jit(Machine.energy)


def bits(machine: Machine) -> float:
    """log₂ of the number of states to enumerate."""
    return min(_bits(machine, parity) for parity in (EVEN, ODD))


def log_partition(machine: Machine, verbose: bool = False) -> Estimate:
    if bits(machine) == math.inf:
        raise ValueError(
            "The exact partition function needs every second layer to be discrete, in order to "
            'enumerate it. Use method="ais".'
        )
    if bits(machine) > MAX_BITS:
        raise ValueError(
            f"The exact partition function is limited to 2^{MAX_BITS} states ({MAX_BITS} binary "
            f"units in the smaller discrete side); this model has 2^{bits(machine):g}. "
            'Use method="ais".'
        )
    parity = min((EVEN, ODD), key=lambda parity: _bits(machine, parity))
    for units, size in zip(machine.layers[parity::2], machine.sizes[parity::2], strict=True):
        _require_states(units, size)
    total = round(2 ** _bits(machine, parity))
    # A power of two, so that every block of binary states has the same shape.
    block = 2 ** max(0, int(math.log2(_VALUES_PER_BLOCK / sum(machine.sizes))))
    progress = keras.utils.Progbar(total, verbose=int(verbose), unit_name="state")
    sums = []
    for first in range(0, total, block):
        last = min(first + block, total)
        energy = ops.convert_to_numpy(_energy(machine, _states(machine, parity, first, last)))
        sums.append(logsumexp(-energy.astype("float64")))
        progress.update(last)
    return Estimate(float(logsumexp(sums)), 0.0, "exact")


def _require_states(units: Units, size: int) -> None:
    """Raises unless a user's units sum over their declared states to their own cumulant."""
    for part in units.parts if isinstance(units, SideBySide) else ():
        _require_states(part, part.bias.shape[-1])
    if type(units).__module__.startswith("keras_rbm.") or units.signals_per_unit > 1:
        return
    zeros = ops.zeros((1, size), units.bias.dtype)
    terms = [-backend.to_numpy(units.potential(zeros + state)) for state in units.states]
    cumulant = backend.to_numpy(units.cumulant(zeros))
    if not np.allclose(logsumexp(terms, axis=0), cumulant, rtol=1e-3, atol=1e-3):
        raise ValueError(
            f"The `states` {units.states} and the `potential` of {type(units).__name__} do not add "
            "up to its `cumulant`, so there is no log Z. See `keras_rbm.testing.check_units`."
        )


def _bits(machine: Machine, parity: int) -> float:
    layers = zip(machine.layers[parity::2], machine.sizes[parity::2], strict=True)
    return sum(
        sum(count * math.log2(len(states)) for states, count in units.encoding.alphabets(size))
        or math.inf
        for units, size in layers
    )


def _states(machine: Machine, parity: int, first: int, last: int) -> tuple[backend.Tensor, ...]:
    """States number `first` to `last`, each unit being one digit of the number."""
    number = np.arange(first, last, dtype="int32")[:, None]
    dtype = keras.backend.standardize_dtype(machine.base[0].dtype)
    state: list[backend.Tensor] = [None] * len(machine.layers)
    for index in range(parity, len(state), 2):
        runs = []
        for states, count in machine.layers[index].encoding.alphabets(machine.sizes[index]):
            digits = number // len(states) ** np.arange(count, dtype="int32") % len(states)
            runs.append(states.astype(dtype)[digits].reshape(len(number), -1))
            number = number // len(states) ** count
        state[index] = ops.convert_to_tensor(np.hstack(runs))
    return tuple(state)
