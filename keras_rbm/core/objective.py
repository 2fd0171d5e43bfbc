"""The terms of the training objective."""

from typing import NamedTuple

from keras import ops
from scipy.special import entr

from keras_rbm import random
from keras_rbm.backend import Tensor
from keras_rbm.core import labels, mean_field, weighting
from keras_rbm.core.machine import EVEN, Machine, State, only

# Keeps the logarithms finite for a unit that is always off or always on.
_MARGIN = 1e-6


class Phases(NamedTuple):
    """What a training step contrasts. No gradient flows through any of it."""

    x: Tensor  # With any missing values drawn.
    weights: Tensor | None
    posterior: mean_field.Posterior
    negative: State
    negative_weights: Tensor | None
    labels: Tensor | None = None

    def difference(self, data: Tensor, negative: Tensor) -> Tensor:
        """The mean of a value over the rows, less its mean over the negative rows."""
        return weighting.mean(data, self.weights) - weighting.mean(negative, self.negative_weights)


def contrast(machine: Machine, phases: Phases) -> Tensor:
    """⟨F(data)⟩ − ⟨F(negative)⟩, whose gradient estimates that of −log-likelihood."""
    data = mean_field.free_energy(
        labels.clamped(machine, phases.labels), phases.x, phases.posterior
    )
    return phases.difference(data, machine.energy(only(EVEN, phases.negative)))


def dependence(machine: Machine, phases: Phases, key: Tensor) -> Tensor:
    """What the bound gains if each hidden layer follows draws of the one below, not its means.

    With two hidden layers, that sums the top one out. Mean field alone leaves this part of the
    likelihood out, and so weakens the couplings between hidden layers until the upper ones idle.
    """
    (fields, means), gain = phases.posterior, 0.0
    for index in range(1, len(fields)):
        lower, upper = machine.layers[index : index + 2]
        drawn = ops.stop_gradient(lower.sample(fields[index - 1], random.fold(key, index)))
        up, field = machine.couplings[index].up, fields[index]
        change = up(lower.signal(drawn)) - ops.stop_gradient(up(means[index - 1]))
        rise = ops.sum(upper.cumulant(field + change) - upper.cumulant(field), axis=-1)
        gain += rise - ops.sum(means[index] * change, axis=-1)
    return weighting.mean(gain, phases.weights)


def sparsity(machine: Machine, phases: Phases, target: float) -> Tensor:
    """Σ KL(target ‖ a unit's mean in this batch), with its gradient through one sweep.

    Lee, Ekanadham and Ng (2008).
    """
    drive = mean_field.bottom_up(machine, phases.x)
    given = labels.clamped(machine, phases.labels)
    fields = mean_field.sweep(given, drive, phases.posterior.means).fields
    pairs = [pair for pair in zip(machine.layers[1:], fields, strict=True) if not pair[0].is_label]
    on = ops.concatenate([weighting.mean(units.features(f), phases.weights) for units, f in pairs])
    cross = -target * ops.log(on + _MARGIN) - (1 - target) * ops.log(1 - on + _MARGIN)
    return ops.sum(cross - float(entr(target) + entr(1 - target)))
