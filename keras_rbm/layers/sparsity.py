"""The penalty that holds hidden units near a target rate (Lee, Ekanadham and Ng 2008)."""

from keras import ops
from scipy.special import entr

from keras_rbm import mean_field, weighting
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine

# Keeps the logarithms finite for a unit that is always off or always on.
_MARGIN = 1e-6


def penalty(
    machine: Machine,
    x: Tensor,
    posterior: mean_field.Posterior,
    weights: Tensor | None,
    target: float,
) -> Tensor:
    """Σ KL(target ‖ a unit's mean in this batch), with its gradient through one sweep."""
    fields = mean_field.sweep(machine, mean_field.bottom_up(machine, x), posterior.means).fields
    pairs = zip(machine.layers[1:], fields, strict=True)
    on = ops.concatenate([weighting.mean(units.features(f), weights) for units, f in pairs])
    cross = -target * ops.log(on + _MARGIN) - (1 - target) * ops.log(1 - on + _MARGIN)
    return ops.sum(cross - float(entr(target) + entr(1 - target)))
