"""Machines of one shape, stacked along a first axis so that they run as one."""

import numpy as np
from keras import ops

from keras_rbm.backend import Tensor
from keras_rbm.core.machine import Machine
from keras_rbm.samplers.base import Arrays, SamplerState


def blank(count: int, machine: Machine) -> Arrays:
    """A sampler's state for `count` snapshots."""
    return {name: np.zeros((count, *value.shape)) for name, value in taken(machine).items()}


def taken(machine: Machine) -> SamplerState:
    """The machine's values by name. A coupling has the number of the layer above it."""
    values: SamplerState = {}
    for index, (units, base) in enumerate(zip(machine.layers, machine.base, strict=True)):
        below = machine.couplings[index - 1].parameters if index else {}
        own = {**units.parameters, "base": base, **below}
        values |= {f"snapshot_{index}_{name}": value for name, value in own.items()}
    return values


def stacked(like: Machine, values: SamplerState) -> Machine:
    """A machine for states of shape (snapshots, rows, units)."""

    def value(index: int, name: str) -> Tensor:
        return ops.expand_dims(values[f"snapshot_{index}_{name}"], 1)

    return Machine(
        tuple(u.bind(**{k: value(i, k) for k in u.parameters}) for i, u in enumerate(like.layers)),
        tuple(
            coupling.stacked({k: values[f"snapshot_{index}_{k}"] for k in coupling.parameters})
            for index, coupling in enumerate(like.couplings, 1)
        ),
        tuple(value(index, "base") for index in range(len(like.base))),
    )
