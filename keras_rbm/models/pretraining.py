"""A DBM's layer-wise initialisation (Salakhutdinov and Hinton 2009).

An inner layer has two neighbours in the DBM and one in an RBM. To make up for that, the bottom RBM
doubles its kernel upwards, the top one doubles it downwards, and those between are halved
afterwards.
"""

from collections.abc import Sequence
from typing import Any

from keras_rbm import backend
from keras_rbm._utils import interrupts
from keras_rbm.core.machine import Machine
from keras_rbm.layers import initialisation
from keras_rbm.layers.rbm import RBMLayer
from keras_rbm.layers.store import Store
from keras_rbm.models.stack import Stack
from keras_rbm.samplers import ContrastiveDivergence

_NO_LIKELIHOOD = "The RBMs of `pretrain` have no likelihood. Score the DBM afterwards."


class _Pretraining(Stack):
    """Its end RBMs are no ordinary RBMs, so callbacks can neither score nor save it."""

    def get_config(self) -> dict[str, Any]:
        raise ValueError("The RBMs of `pretrain` cannot be saved. Save the DBM afterwards.")


def stack_for(dbm: Store) -> Stack:
    """RBMs of the DBM's sizes and types, which learn by CD-1."""
    settings = dbm.settings
    if not all(units.features_are_signals for units in settings.types[1:-1]):
        raise ValueError(
            "An RBM cannot model the slabs of the layer below, so pretraining allows "
            "spike-and-slab units at the top only. Call `fit` without it."
        )
    sampler = ContrastiveDivergence(visible_transform=settings.sampler.visible_transform)
    bottom: dict[str, Any] = {**settings.as_arguments(), "sampler": sampler}
    stages: list[RBMLayer] = []
    for index, count in enumerate(settings.counts):
        own: dict[str, Any] = {
            "hidden": settings.types[index + 1],
            "coupling": settings.couplings[index],
            "kernel_mask": settings.masks[index],
        }
        inherited = stages[-1].store.settings.above() if stages else bottom
        stages.append(RBMLayer(count, **inherited | own, dtype=dbm.policy))
    if len(stages) > 1:
        stages[0].store.gains, stages[-1].store.gains = (2.0, 1.0), (1.0, 2.0)
    stages[0].store.no_likelihood = _NO_LIKELIHOOD
    stages[0].store.column_names = dbm.column_names
    return _Pretraining(stages, dtype=dbm.policy)


@interrupts.held()
def transfer(rbms: Sequence[Store], dbm: Store) -> None:
    """Gives the built DBM the RBMs' parameters. A shared layer's two biases are averaged."""
    weights = [store.weights for store in rbms]
    machines = [own.machine() for own in weights]
    gains = [0.5 if 0 < index < len(rbms) - 1 else 1.0 for index in range(len(rbms))]
    layers = [machines[0].layers[0], *(machine.layers[1] for machine in machines)]
    for index, above in enumerate(machines[1:], 1):
        layers[index] = layers[index].bind(bias=(layers[index].bias + above.layers[0].bias) / 2)
    kernels = [gain * own.kernels()[0] for own, gain in zip(weights, gains, strict=True)]
    joined = Machine(tuple(layers), dbm.weights.constrained(kernels), dbm.weights.machine().base)
    means = [weights[0].offsets.means[0], *(own.offsets.means[1] for own in weights)]
    initialisation.restart(dbm, joined, means, rbms[0].counted_rows)
    dbm.column_names = rbms[0].column_names
    dbm.weights.assign_scales(
        [
            gain * backend.to_numpy(posterior.stddev())
            for own, gain in zip(weights, gains, strict=True)
            for posterior in own.posteriors()
        ]
    )
