"""The zero-sum gauge: of the parameters that give one distribution, those whose entries add
up to 0 over each categorical unit.
"""

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import Machine
from keras_rbm.units.base import Units


def of_field(units: Units, field: Tensor) -> Tensor:
    return field - units.gauge_component(field) if units.has_gauge else field


@backend.as_whole
def fixed(machine: Machine) -> Machine:
    """The same distribution in the gauge. What a kernel loses, the biases gain."""
    layers, couplings = list(machine.layers), list(machine.couplings)
    for index, coupling in enumerate(couplings):
        lower, upper = layers[index : index + 2]
        if not (lower.has_gauge or upper.has_gauge):
            continue
        couplings[index] = coupling.in_gauge(lower, upper)
        # Every state of a layer puts the same field through the part that the coupling has lost.
        evens = [_even(machine, side) for side in (index, index + 1)]
        before, after = coupling.fields(*evens), couplings[index].fields(*evens)
        layers[index] = lower.shifted(before[0] - after[0]) if upper.has_gauge else lower
        layers[index + 1] = upper.shifted(before[1] - after[1]) if lower.has_gauge else upper
    layers = [units.bind(bias=of_field(units, units.bias)) for units in layers]
    return machine.replace(layers=tuple(layers), couplings=tuple(couplings))


def _even(machine: Machine, index: int) -> Tensor:
    """Signals that are spread evenly over each unit's categories, and 0 in other units."""
    units, zeros = machine.layers[index], ops.zeros_like(machine.base[index])
    return units.gauge_component(units.bind(bias=0.0).mean(zeros)) if units.has_gauge else zeros
