"""A DBM's layer-wise start (Salakhutdinov and Hinton 2009).

An inner layer has two neighbours in the DBM and one in an RBM. To make up for that, the bottom RBM
doubles its kernel upwards, the top one doubles it downwards, and those between are halved
afterwards.
"""

from typing import Any

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.couplings.dense import Dense
from keras_rbm.layers.base import BoltzmannLayer, Phases
from keras_rbm.layers.rbm import RBMLayer
from keras_rbm.machine import Machine
from keras_rbm.models.stack import Stack
from keras_rbm.samplers import ContrastiveDivergence


class _DoubledUp(Dense):
    def up(self, lower: Tensor) -> Tensor:
        return 2 * super().up(lower)


class _DoubledDown(Dense):
    def down(self, upper: Tensor) -> Tensor:
        return 2 * super().down(upper)

    def pull(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        return super().pull(lower, 2 * upper)


class _End(RBMLayer):
    """An RBM with two tied copies of one layer, whose potential therefore counts twice."""

    _visible_per_hidden: float

    def _objective(self, phases: Phases) -> Tensor:
        visible = self._machine().layers[0]
        data, model = (
            ops.sum(visible.potential(x), axis=-1)
            for x in (phases.x, phases.transition.negative[0])
        )
        copies = self._visible_per_hidden - 1
        return super()._objective(phases) + copies * self._difference(phases, data, model)


class _Bottom(_End):
    _coupling, _visible_per_hidden = _DoubledUp, 2.0


class _Top(_End):
    _coupling, _visible_per_hidden = _DoubledDown, 0.5


class _Pretraining(Stack):
    """Its end RBMs are no ordinary RBMs, so callbacks can neither score nor save it."""

    def get_config(self) -> dict[str, Any]:
        raise ValueError("The RBMs of `pretrain` cannot be saved. Save the DBM afterwards.")

    def _require_likelihood(self) -> None:
        raise ValueError("The RBMs of `pretrain` have no likelihood. Score the DBM afterwards.")


def stack_for(layer: BoltzmannLayer) -> Stack:
    """RBMs of the layer's sizes and types, which learn by CD-1."""
    settings = layer._settings
    if not all(units.features_are_signals for units in settings.types[1:-1]):
        raise ValueError(
            "An RBM cannot model the slabs of the layer below, so pretraining allows "
            "spike-and-slab units at the top only. Call `fit` without it."
        )
    depth = len(settings.counts)
    kinds = [_Bottom, *[RBMLayer] * (depth - 2), _Top] if depth > 1 else [RBMLayer]
    sampler = ContrastiveDivergence(visible_transform=settings.sampler.visible_transform)
    options: dict[str, Any] = {**settings.as_arguments(), "sampler": sampler}
    stages = []
    for index, (kind, count) in enumerate(zip(kinds, settings.counts, strict=True)):
        options |= {"hidden": settings.types[index + 1], "kernel_mask": settings.masks[index]}
        stages.append(kind(count, **options, dtype=layer.dtype_policy))
        options = stages[-1]._settings.above()
    return _Pretraining(stages, dtype=layer.dtype_policy)


def transfer(stack: Stack, layer: BoltzmannLayer) -> None:
    """Gives the built layer the stack's parameters. A shared layer's two biases are averaged."""
    stores = [stage._store for stage in stack.stages]
    machines = [store.machine() for store in stores]
    gains = [0.5 if 0 < index < len(stores) - 1 else 1.0 for index in range(len(stores))]
    layers = [machines[0].layers[0], *(machine.layers[1] for machine in machines)]
    for index, above in enumerate(machines[1:], 1):
        layers[index] = layers[index].bind(bias=(layers[index].bias + above.layers[0].bias) / 2)
    couplings = []
    for machine, gain, weight in zip(machines, gains, layer._store.kernels, strict=True):
        kernel = gain * machine.couplings[0].kernel
        couplings.append(Dense(weight.constraint(kernel) if weight.constraint else kernel))
    means = [stores[0].offsets.means[0], *(store.offsets.means[1] for store in stores)]
    joined = Machine(tuple(layers), tuple(couplings), ())
    layer._restart(joined, means, stack.stages[0]._counted_rows)
    layer._store.assign_scales(
        [
            gain * backend.to_numpy(distribution.stddev())
            for store, gain in zip(stores, gains, strict=True)
            for distribution in store.distributions()
        ]
    )
