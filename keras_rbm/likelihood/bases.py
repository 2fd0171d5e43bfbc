"""Bases for annealing: the independent units that its runs start from.

No one base suits every machine. Runs lose a mode that holds no mass at the temperature where chains
stop moving between modes, and the base decides which modes those are.
"""

from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import generation
from keras_rbm.core.machine import ODD, Machine, State, only

_CHAINS, _SWEEPS = 200, 100
# A chain within this many nats of the lowest free energy counts as lying in the deepest mode.
_DEPTH = 1.0


def candidates(machine: Machine, key: Tensor, rows: NDArray[Any] | None = None) -> list[Machine]:
    """The machine on several bases, with the most dependable one first.

    They have the means of chains that are quenched from random states, of those in the deepest
    mode, of units that feel no bias or field, and of chains from any given visible `rows`.
    """
    even, start = _even_start(machine, random.fold(key, 0))
    ends = generation.advance(machine, start, _SWEEPS, random.fold(key, 1))
    energies = backend.to_numpy(_energy(machine, only(ODD, ends)))
    deepest = energies <= energies.min() + _DEPTH
    everyone = np.ones_like(energies)
    found = [_based_on(machine, ends, each.astype(energies.dtype)) for each in (everyone, deepest)]
    found.append(even)
    if rows is not None:
        chosen = np.random.default_rng(backend.to_numpy(key)).integers(len(rows), size=_CHAINS)
        start = ops.convert_to_tensor(rows[chosen]), *start[1:]
        from_rows = generation.advance(machine, start, 1, random.fold(key, 2))
        found.append(_based_on(machine, from_rows, everyone))
    return found


_energy = backend.as_whole(Machine.energy)


@backend.as_whole
def _even_start(machine: Machine, key: Tensor) -> tuple[Machine, State]:
    even = machine.based_on(generation.neutral_means(machine))
    return even, generation.random_states(machine, _CHAINS, key)


@backend.as_whole
def _based_on(machine: Machine, state: State, weights: Tensor) -> Machine:
    means = []
    for index, neutral in enumerate(generation.neutral_means(machine)):
        mean = ops.matmul(weights[None], machine.mean(index, state))[0] / ops.sum(weights)
        # A small part of the most even spread keeps unseen states in reach.
        means.append(mean if machine.layers[index].tail else mean + (neutral - mean) / 100)
    return machine.based_on(means)
