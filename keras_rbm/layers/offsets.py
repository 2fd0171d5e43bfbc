"""The running means of the signals, and the centering that uses them."""

from collections.abc import Mapping, Sequence

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.core import weighting
from keras_rbm.core.machine import Machine, input_fields
from keras_rbm.couplings.base import Coupling
from keras_rbm.layers.variables import Variables

# The running means reach back about this many batches.
_MEMORY_BATCHES = 100


class Offsets:
    """A centered layer of units feels `shift − W · mean of its neighbours` besides its bias.

    When a mean moves, the shifts make up for it, so that the model stays the same. Centered or
    not, the means set the base fields of tempering.
    """

    def __init__(self, variables: Variables, sizes: Mapping[str, int], centered: bool) -> None:
        zeros = {name: np.zeros(size) for name, size in sizes.items()}
        self._means = [variables.state(f"{name}_mean", zero) for name, zero in zeros.items()]
        self._shifts = [
            variables.state(f"{name}_shift", z) for name, z in zeros.items() if centered
        ]
        self._batches = variables.state("batches_seen", np.zeros(()))

    @property
    def means(self) -> list[Tensor]:
        return [backend.read(mean) for mean in self._means]

    def have_seen_data(self) -> bool:
        return bool(ops.convert_to_numpy(self._batches))

    def apply(self, stored: Machine) -> Machine:
        """The machine that the stored parameters stand for."""
        shifts = [backend.read(shift) for shift in self._shifts]
        return _effective(stored, self.means, shifts, backend.read(self._batches))

    def restart(self, machine: Machine, means: Sequence[Tensor] | None) -> Machine:
        """Sets the means, or forgets them. Returns the parameters to store for this machine."""
        self._batches.assign(0 if means is None else _MEMORY_BATCHES)
        for weight in (*self._means, *self._shifts):
            weight.assign(np.zeros(weight.shape))
        for weight, mean in zip(self._means, means or (), strict=False):
            weight.assign(mean)
        return _centered(machine, self.means) if self._shifts else machine

    def follow(
        self, signals: Sequence[Tensor], couplings: Sequence[Coupling], weights: Tensor | None
    ) -> None:
        """Moves the means towards those of a batch."""
        seen = ops.minimum(self._batches + 1, _MEMORY_BATCHES)
        self._batches.assign(seen)
        pairs = zip(weighting.joint_means(signals, weights), self._means, strict=True)
        if weights is not None:
            seen = ops.maximum(seen / weighting.mass(weights), 1)
        steps = [(now - mean) / seen for now, mean in pairs]
        for shift, field in zip(self._shifts, input_fields(couplings, steps), strict=False):
            shift.assign_add(field)
        for mean, step in zip(self._means, steps, strict=True):
            mean.assign_add(step)


@backend.as_whole
def _effective(
    machine: Machine, means: Sequence[Tensor], shifts: Sequence[Tensor], batches: Tensor
) -> Machine:
    if shifts:
        pairs = zip(shifts, input_fields(machine.couplings, means), strict=True)
        machine = machine.shifted([shift - field for shift, field in pairs])
    # Before any data is seen there are no means, and the base is the biases alone.
    seen = ops.minimum(batches, 1)
    return machine.replace(base=tuple(seen * f for f in machine.based_on(means).base))


@backend.as_whole
def _centered(machine: Machine, means: Sequence[Tensor]) -> Machine:
    return machine.shifted(input_fields(machine.couplings, means))
