"""Machines of one shape, stacked along a first axis so that they run as one."""

from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm.machine import Machine
from keras_rbm.samplers.base import Layout, Memory


def blank(count: int, layout: Layout) -> dict[str, NDArray[Any]]:
    """Memory for `count` snapshots."""
    shapes: dict[str, tuple[int, ...]] = {}
    for index, (size, lengths) in enumerate(zip(*layout, strict=True)):
        shapes |= {f"snapshot_{index}_{k}": (n,) for k, n in {**lengths, "base": size}.items()}
        if index:
            shapes[f"snapshot_{index}_kernel"] = (layout.sizes[index - 1], size)
    return {name: np.zeros((count, *shape)) for name, shape in shapes.items()}


def taken(machine: Machine) -> Memory:
    """The machine's values, under the names of `blank`."""
    values: Memory = {}
    for index, (units, base) in enumerate(zip(machine.layers, machine.base, strict=True)):
        values |= {
            f"snapshot_{index}_{k}": v for k, v in {**units.parameters, "base": base}.items()
        }
        if index:
            values[f"snapshot_{index}_kernel"] = machine.couplings[index - 1].kernel
    return values


def stacked(like: Machine, values: Memory) -> Machine:
    """A machine for states of shape (snapshots, rows, units)."""

    def value(index: int, name: str) -> Any:
        return ops.expand_dims(values[f"snapshot_{index}_{name}"], 1)

    return Machine(
        tuple(u.bind(**{k: value(i, k) for k in u.parameters}) for i, u in enumerate(like.layers)),
        tuple(
            coupling._replace(kernel=values[f"snapshot_{index}_kernel"])
            for index, coupling in enumerate(like.couplings, 1)
        ),
        tuple(value(index, "base") for index in range(len(like.base))),
    )
