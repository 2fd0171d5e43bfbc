from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.core import normalisable, weighting
from keras_rbm.core.machine import ODD, Machine, input_fields
from keras_rbm.couplings.base import Coupling
from keras_rbm.samplers.base import (
    Arrays,
    Positive,
    SamplerState,
    Transition,
    listed,
    numbered,
)
from keras_rbm.samplers.persistent import PersistentCD
from keras_rbm.units.base import Units


@keras.saving.register_keras_serializable(package="keras_rbm")
class FastPersistentCD(PersistentCD):
    """PCD whose chains run on θ + θ_fast, where θ_fast ← decay · θ_fast + rate · gradient.

    The fast weights raise the energy where the chains have just been, which keeps them moving
    when the learning rate is small. Nothing but the chains sees them. They follow the centered
    gradient, with the batch means as offsets.

    Args:
        steps: Gibbs sweeps for each update.
        chains: Number of chains, whatever the batch size.
        rate: Learning rate of the fast weights.
        decay: Fraction of the fast weights that survives each update.
        visible_transform: "relu" or "softplus", to apply to every draw of Gaussian visible units.

    Tieleman and Hinton (2009), Using fast weights to improve persistent contrastive divergence.
    """

    def __init__(
        self,
        steps: int = 1,
        *,
        chains: int = 100,
        rate: float = 0.02,
        decay: float = 0.95,
        visible_transform: str | None = None,
    ) -> None:
        super().__init__(steps, chains=chains, visible_transform=visible_transform)
        self.rate = arguments.number("rate", rate)
        self.decay = arguments.number("decay", decay, most=1)

    def check_layers(self, layers: Sequence[Units]) -> None:
        if any(normalisable.limits(layers)):
            raise ValueError(
                "Fast weights between two layers of unbounded units could leave the chains with "
                'no distribution to sample. Pass sampler="pcd" or "pt".'
            )

    def check_mask(self) -> None:
        raise ValueError('Fast weights ignore a `kernel_mask`. Pass sampler="pcd" or "pt".')

    def initial_state(self, machine: Machine) -> Arrays:
        return {
            **super().initial_state(machine),
            **numbered("fast_field", [np.zeros(size) for size in machine.sizes]),
            **numbered("fast_kernel", [np.zeros(c.kernel_shape()) for c in machine.couplings]),
        }

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        kernels = listed(state, "fast_kernel", len(machine.couplings))
        couplings = (c.plus(kernel) for c, kernel in zip(machine.couplings, kernels, strict=True))
        fast = machine.shifted(listed(state, "fast_field", len(machine.layers)))
        fast = fast.replace(couplings=tuple(couplings))
        chains, updated, _ = super().step(fast, state, positive, key)
        data = (machine.layers[0].signal(positive.state[0]), *positive.state[1:])
        model = [
            fast.mean(index, chains) if index % 2 == ODD else units.signal(chains[index])
            for index, units in enumerate(machine.layers)
        ]
        for name, ascent in _centered_ascent(machine, data, positive.weights, model).items():
            updated[name] = self.decay * state[name] + self.rate * ascent
        return (chains, updated, {})


def _centered_ascent(
    machine: Machine, data: Sequence[Tensor], weights: Tensor | None, model: Sequence[Tensor]
) -> SamplerState:
    """The centered likelihood gradient, as a step in the uncentered kernels and fields."""
    offsets = [weighting.mean(signal, weights) for signal in data]
    data, model = ([s - o for s, o in zip(p, offsets, strict=True)] for p in (data, model))
    kernels = [
        _mean_correlation(coupling, data[i], data[i + 1], weights)
        - _mean_correlation(coupling, model[i], model[i + 1], None)
        for i, coupling in enumerate(machine.couplings)
    ]
    steps = [c.bind(kernel=kernel) for c, kernel in zip(machine.couplings, kernels, strict=True)]
    pairs = zip(model, input_fields(steps, offsets), strict=True)
    fields = [-ops.mean(signal, axis=0) - field for signal, field in pairs]
    return {**numbered("fast_field", fields), **numbered("fast_kernel", kernels)}


def _mean_correlation(
    coupling: Coupling, lower: Tensor, upper: Tensor, weights: Tensor | None
) -> Tensor:
    if weights is None:
        return coupling.correlation(lower, upper / weighting.total(upper, None))
    return coupling.correlation(lower, upper * weighting.normalised(weights)[:, None])
