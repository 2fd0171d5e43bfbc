"""The zero-sum gauge: of the parameters that give one distribution, those with no idle part."""

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine
from keras_rbm.units.base import Units


def of_field(units: Units, field: Tensor) -> Tensor:
    return field - units.idle(field) if units.has_gauge else field


def of_kernel(lower: Units, upper: Units, kernel: Tensor) -> Tensor:
    if lower.has_gauge:
        kernel = kernel - ops.transpose(lower.idle(ops.transpose(kernel)))
    return of_field(upper, kernel)


@backend.as_whole
def fixed(machine: Machine) -> Machine:
    """The same distribution in the gauge. What a kernel loses, the biases gain."""
    layers, couplings = list(machine.layers), list(machine.couplings)
    for index, coupling in enumerate(couplings):
        lower, upper = layers[index : index + 2]
        if not (lower.has_gauge or upper.has_gauge):
            continue
        kernel = of_kernel(lower, upper, coupling.kernel)
        # Every state of a layer puts the same field through the idle part of a kernel.
        evens = [_even(machine, side) for side in (index, index + 1)]
        down, up = coupling._replace(kernel=coupling.kernel - kernel).pull(*evens)
        layers[index] = lower.shifted(down) if upper.has_gauge else lower
        layers[index + 1] = upper.shifted(up) if lower.has_gauge else upper
        couplings[index] = coupling._replace(kernel=kernel)
    layers = [units.bind(bias=of_field(units, units.bias)) for units in layers]
    return machine._replace(layers=tuple(layers), couplings=tuple(couplings))


def _even(machine: Machine, index: int) -> Tensor:
    """Signals that are spread evenly over each unit's categories, and 0 in other units."""
    units, kernel = machine.layers[index], machine.couplings[max(index - 1, 0)].kernel
    zeros = ops.zeros(kernel.shape[min(index, 1)], kernel.dtype)
    return units.idle(units.bind(bias=0.0).mean(zeros)) if units.has_gauge else zeros
