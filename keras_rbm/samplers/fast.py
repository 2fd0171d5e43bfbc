from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import arguments, normalisable, weighting
from keras_rbm.backend import Tensor
from keras_rbm.machine import ODD, Machine
from keras_rbm.samplers.base import Layout, Memory, Positive, Transition, numbered, recall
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
        decay: Share of the fast weights that survives each update.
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

    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        return {
            **super().initial_memory(layout),
            **numbered("fast_field", [np.zeros(size) for size in layout.sizes]),
            **numbered("fast_kernel", [np.zeros(shape) for shape in pairwise(layout.sizes)]),
        }

    def step(self, machine: Machine, memory: Memory, positive: Positive, key: Tensor) -> Transition:
        kernels = recall(memory, "fast_kernel", len(machine.couplings))
        fast = machine.shifted(recall(memory, "fast_field", len(machine.layers)))._replace(
            couplings=tuple(
                coupling._replace(kernel=coupling.kernel + kernel)
                for coupling, kernel in zip(machine.couplings, kernels, strict=True)
            )
        )
        chains, updated, _ = super().step(fast, memory, positive, key)
        data = (machine.layers[0].signal(positive.state[0]), *positive.state[1:])
        model = [
            fast.mean(index, chains) if index % 2 == ODD else units.signal(chains[index])
            for index, units in enumerate(machine.layers)
        ]
        for name, ascent in _centered_ascent(data, positive.weights, model).items():
            updated[name] = self.decay * memory[name] + self.rate * ascent
        return Transition(chains, updated, {})


def _centered_ascent(
    data: Sequence[Tensor], weights: Tensor | None, model: Sequence[Tensor]
) -> Memory:
    """The centered likelihood gradient, as a step in the uncentered kernels and fields."""
    offsets = [weighting.mean(signal, weights) for signal in data]
    data, model = ([s - o for s, o in zip(p, offsets, strict=True)] for p in (data, model))
    fields = [-ops.mean(signal, axis=0) for signal in model]
    kernels = []
    for i in range(len(offsets) - 1):
        kernel = _mean_outer(data[i], data[i + 1], weights) - _mean_outer(model[i], model[i + 1])
        fields[i] -= ops.matmul(kernel, offsets[i + 1])
        fields[i + 1] -= ops.matmul(offsets[i], kernel)
        kernels.append(kernel)
    return {**numbered("fast_field", fields), **numbered("fast_kernel", kernels)}


def _mean_outer(lower: Tensor, upper: Tensor, weights: Tensor | None = None) -> Tensor:
    if weights is None:
        return ops.matmul(ops.transpose(lower), upper / weighting.total(upper, None))
    return ops.matmul(ops.transpose(lower), upper * weighting.shares(weights)[:, None])
