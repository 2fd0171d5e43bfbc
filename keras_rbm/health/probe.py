"""What a health check measures on a machine, in two short programs."""

import math
from typing import NamedTuple

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import generation, jumps, mean_field
from keras_rbm.core.machine import EVEN, ODD, Machine, State, joined, only, rows_of
from keras_rbm.core.network import Stage
from keras_rbm.units.base import log_probability

# How many anchors come from the data, and from each other source.
_ANCHORS = 100
# For each round of jumps, the anchors first anneal for this many sweeps.
_SWEEPS_PER_ROUND = 3


class Rows(NamedTuple):
    """What a machine makes of each of some visible states."""

    signals: Tensor
    drive: Tensor  # Their field on the first hidden layer.
    means: tuple[Tensor, ...]  # Of each hidden layer.
    outputs: tuple[Tensor, ...]
    free_energy: Tensor
    independent: Tensor  # The log-probability under the machine's base.


class Draws(NamedTuple):
    of_model: Tensor
    of_base: Tensor
    log_z: Tensor  # Low on average.


@backend.jit
def measure(stage: Stage, x: Tensor) -> Rows:
    machine, base = stage.machine, stage.machine.tempered(0.0).layers[0]
    posterior = stage.inference.infer(machine, x, early_exit=True)
    hidden = zip(machine.layers[1:], posterior.fields, strict=True)
    return Rows(
        machine.layers[0].signal(x),
        mean_field.bottom_up(machine, x),
        posterior.means,
        tuple(units.features(field) for units, field in hidden),
        mean_field.free_energy(machine, x, posterior),
        log_probability(base, x, ops.zeros_like(x)),
    )


@backend.jit
def draw(machine: Machine, data: State, chains: State | None, sweeps: Tensor, key: Tensor) -> Draws:
    """Where chains that start from the `data` go to. A machine that fits leaves their law as it is.

    They make Gibbs sweeps, and jump among the modes of the data, of the training `chains`, of
    annealed chains and of chains that are quenched from random states.
    """
    dtype = data[0].dtype
    base = machine.draw_base(data[0].shape[0], random.fold(key, 0))
    hot = generation.random_states(machine, _ANCHORS, random.fold(key, 1))
    least = ops.cast(ops.arange(2 * _ANCHORS) >= _ANCHORS, dtype)[:, None]

    def tempered(step: Tensor) -> Machine:
        return machine.tempered(ops.maximum(generation.beta(step - 1, sweeps - 1, dtype), least))

    def anneal(step: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
        (state, gain), before, after = carried, tempered(step), tempered(step + 1)
        gain += before.energy(only(EVEN, state)) - after.energy(only(EVEN, state))
        return after.sweep(state, random.fold(random.fold(key, 2), step), first=ODD), gain

    start = joined(rows_of(base, slice(_ANCHORS)), hot), ops.zeros_like(least[:, 0])
    ends, gain = backend.repeat(sweeps, anneal, start)
    log_z = ops.logsumexp(gain[:_ANCHORS]) - math.log(_ANCHORS) + machine.base_log_partition()
    known = [rows_of(each, slice(_ANCHORS)) for each in (data, chains) if each is not None]
    state, rounds = machine.draw(ODD, data, random.fold(key, 3)), sweeps // _SWEEPS_PER_ROUND
    state, other = jumps.settle(machine, state, joined(ends, *known), rounds, random.fold(key, 4))
    return Draws(state[0], base[0], ops.maximum(log_z, other))
