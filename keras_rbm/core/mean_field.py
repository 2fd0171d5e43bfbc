"""Inference of the hidden layers. With one, and perhaps a label, a single sweep is exact."""

import dataclasses
import functools
from typing import Any, NamedTuple, Protocol, TypeAlias

import keras
import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.couplings.base import Coupling
from keras_rbm.units.base import Units

PerLayer: TypeAlias = tuple[Tensor, ...]


class Layered(Protocol):
    """What mean field reads of a `Machine`."""

    @property
    def layers(self) -> tuple[Units, ...]: ...

    @property
    def couplings(self) -> tuple[Coupling, ...]: ...

    @property
    def base(self) -> PerLayer: ...

    def energy(self, state: PerLayer) -> Tensor: ...


class Posterior(NamedTuple):
    """Independent hidden units. Both tuples have an entry for each hidden layer."""

    fields: PerLayer
    means: PerLayer


@dataclasses.dataclass(frozen=True)
class MeanField:
    """Sweeps up through the hidden layers, at most `steps` times, from their means at β = 0.

    A row stops once no mean of it moves by more than `tolerance`, and then gets one last sweep.
    Its result therefore does not depend on the other rows.
    """

    steps: int = 1
    tolerance: float = 0.0
    #: Sweeps that infer a row's missing values beforehand; 0 if none are allowed.
    missing_steps: int = 0

    def infer(self, machine: Layered, x: Tensor, early_exit: bool = False) -> Posterior:
        """The posterior. `early_exit` skips needless sweeps, but cannot be differentiated."""
        drive = bottom_up(machine, x)
        return sweep(machine, drive, self.converge(machine, drive, early_exit))

    def converge(self, machine: Layered, drive: Tensor, early_exit: bool = False) -> PerLayer:
        """The means before the last sweep."""
        means = initial_means(machine)
        if self.steps == 1 or len(means) == 1:
            return means

        def advance(means: PerLayer, moving: Tensor) -> tuple[PerLayer, Tensor]:
            pairs = list(zip(sweep(machine, drive, means).means, means, strict=True))
            changes = (ops.max(ops.abs(new - old), axis=-1, keepdims=True) for new, old in pairs)
            large = functools.reduce(ops.maximum, changes) > self.tolerance
            return tuple(ops.where(moving, *pair) for pair in pairs), ops.logical_and(moving, large)

        means = sweep(machine, drive, means).means
        carried = means, ops.ones_like(ops.max(drive, axis=-1, keepdims=True)) > 0
        if not early_exit:
            for _ in range(self.steps - 2):
                carried = advance(*carried)
            return carried[0]
        return backend.converge(
            self.steps - 2, lambda last: ops.any(last[1]), lambda last: advance(*last), carried
        )[0]

    def __tf_flatten__(self) -> tuple[Any, tuple[()]]:
        return dataclasses.astuple(self), ()

    @classmethod
    def __tf_unflatten__(cls, config: Any, children: Any) -> "MeanField":
        return cls(*config)


backend.register_tree(MeanField)
#: A DBM's default.
USUAL = MeanField(10, 1e-3)


def initial_means(machine: Layered) -> PerLayer:
    """The hidden means at β = 0, except the first layer's, which a sweep does not read."""
    above = zip(machine.layers[2:], machine.base[2:], strict=True)
    return None, *(units.mean(field[None]) for units, field in above)


def bottom_up(machine: Layered, x: Tensor) -> Tensor:
    """The field that the visible layer puts on the first hidden one."""
    return machine.couplings[0].up(machine.layers[0].signal(x))


def sweep(machine: Layered, drive: Tensor, means: PerLayer) -> Posterior:
    """Sets each hidden layer in turn to its best mean given its neighbours' means."""
    if machine.layers[-1].is_label:
        return _over_classes(machine, drive)
    fields: list[Tensor] = []
    updated: list[Tensor] = []
    for index, units in enumerate(machine.layers[1:]):
        field = machine.couplings[index].up(updated[-1]) if index else drive
        if index + 1 < len(means):
            field = field + machine.couplings[index + 1].down(means[index + 1])
        fields.append(field)
        updated.append(units.mean(field))
    return Posterior(tuple(fields), tuple(updated))


def free_energy(machine: Layered, x: Tensor, posterior: Posterior) -> Tensor:
    """An upper bound on −log p(x) − log Z for each row, and its value with one hidden layer.

    With the posterior held fixed, its gradient is that of the mean energy under the posterior.
    """
    if len(machine.couplings) == 1:
        return machine.energy((x, None))
    if (label := machine.layers[-1]).is_label:
        field = _over_classes(machine, bottom_up(machine, x)).fields[-1]
        return machine.layers[0].row_potential(x) - ops.sum(label.cumulant(field), axis=-1)
    terms, below = [machine.layers[0].potential(x)], machine.layers[0].signal(x)
    for units, coupling, field, mean in zip(
        machine.layers[1:], machine.couplings, *posterior, strict=True
    ):
        terms += [(field - coupling.up(below)) * mean, -units.cumulant(field)]
        below = mean
    return sum(ops.sum(term, axis=-1) for term in terms)


def _over_classes(machine: Layered, drive: Tensor) -> Posterior:
    """The exact means under a label. The label's field has the hidden layer summed out."""
    _, hidden, label = machine.layers
    classes = np.eye(label.signals_per_unit, dtype=keras.backend.standardize_dtype(drive.dtype))
    # The hidden layer's field for each row and class.
    given = ops.expand_dims(drive, 1) + machine.couplings[1].down(ops.convert_to_tensor(classes))
    field = ops.sum(hidden.cumulant(given), axis=-1)
    shares = label.mean(field)
    mixed, mean = (
        ops.sum(ops.expand_dims(shares, -1) * each, axis=1) for each in (given, hidden.mean(given))
    )
    return Posterior((mixed, field), (mean, shares))
