from collections.abc import Sequence

import keras

from keras_rbm import random
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import ODD, Machine
from keras_rbm.samplers.base import (
    Gibbs,
    Positive,
    SamplerState,
    Transition,
)
from keras_rbm.units.base import Units, depth


@keras.saving.register_keras_serializable(package="keras_rbm")
class ContrastiveDivergence(Gibbs):
    """CD-k: each step runs k Gibbs sweeps from the batch itself.

    The gradient is biased, less so as k grows. It learns good features and reconstructions, but
    leaves the model free to put mass far from the data.

    Args:
        steps: Gibbs sweeps for each update, k.
        visible_transform: "relu" or "softplus", to apply to every draw of Gaussian visible units.

    Hinton (2002), Training products of experts by minimizing contrastive divergence.
    """

    def __init__(self, steps: int = 1, *, visible_transform: str | None = None) -> None:
        super().__init__(steps, visible_transform)

    def check_layers(self, layers: Sequence[Units]) -> None:
        if depth(layers) > 1:
            raise ValueError(
                "Contrastive divergence starts its chains from exact draws of the hidden units, "
                'which a DBM does not have. Pass sampler="pcd" or "pt".'
            )

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        start = machine.draw(ODD, positive.state, random.fold(key, 0))
        return (machine.gibbs(start, random.fold(key, 1), self.steps), {}, {})
