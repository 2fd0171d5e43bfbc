from typing import Any

import keras
from numpy.typing import NDArray

from keras_rbm import arguments
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine, State
from keras_rbm.samplers.base import (
    Layout,
    Memory,
    Positive,
    Sampler,
    Transition,
    blank_chains,
    numbered,
    recall,
)


@keras.saving.register_keras_serializable(package="keras_rbm")
class PersistentCD(Sampler):
    """PCD-k: chains carry on from one update to the next.

    The gradient is unbiased as long as the chains mix faster than the model changes.

    Args:
        steps: Gibbs sweeps for each update, k.
        chains: Number of chains, whatever the batch size.
        visible_transform: "relu" or "softplus", to apply to every draw of Gaussian visible units.

    Tieleman (2008), Training restricted Boltzmann machines using approximations to the likelihood
    gradient.
    """

    def __init__(
        self, steps: int = 1, *, chains: int = 100, visible_transform: str | None = None
    ) -> None:
        super().__init__(steps, visible_transform)
        self.chains = arguments.integer("chains", chains)

    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        return blank_chains(self.chains, layout.sizes)

    def model_chains(self, memory: Memory, layers: int) -> State:
        return recall(memory, "chains", layers)

    def step(self, machine: Machine, memory: Memory, positive: Positive, key: Tensor) -> Transition:
        chains = machine.gibbs(self.model_chains(memory, len(machine.layers)), key, self.steps)
        return Transition(chains, numbered("chains", chains), {})
