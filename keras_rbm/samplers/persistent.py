import keras
from keras import ops

from keras_rbm import random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.core import weighting
from keras_rbm.core.machine import ODD, Machine, State, only
from keras_rbm.samplers.base import (
    Arrays,
    Gibbs,
    Positive,
    SamplerState,
    Transition,
    blank_chains,
    listed,
    names,
    numbered,
)

# For a restart, rows have to be likelier than the chains by this many standard errors, and nats.
_CLEARLY = 3.0


@keras.saving.register_keras_serializable(package="keras_rbm")
class PersistentCD(Gibbs):
    """PCD-k: chains carry on from one update to the next.

    The gradient is unbiased as long as the chains mix faster than the model changes. If rows
    with missing values come out clearly likelier than the chains, some chains restart from them.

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

    def initial_state(self, machine: Machine) -> Arrays:
        return blank_chains(self.chains, machine.sizes)

    def chain_names(self, layers: int) -> list[str]:
        return names("chains", layers)

    def model_chains(self, state: SamplerState, layers: int) -> State:
        return listed(state, "chains", layers)

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        chains = self.model_chains(state, len(machine.layers))
        if positive.missing is not None:
            chains = _restarted(machine, chains, positive, random.fold(key, self.steps))
        chains = machine.gibbs(chains, key, self.steps)
        return (chains, numbered("chains", chains), {})


def _restarted(machine: Machine, chains: State, positive: Positive, key: Tensor) -> State:
    """Pairs the chains with rows, in proportion to the rows' weights, and moves some there.

    The draws that fill missing values can fall into a mode that the chains have not found. Each
    update would then deepen that mode, until it held every row. Restarts have to stay rare, since
    chains that follow the rows say nothing about the odds between modes.
    """
    count, dtype = chains[0].shape[0], chains[0].dtype
    weights = ops.ones_like(positive.missing) if positive.weights is None else positive.weights
    ends, draws = ops.cumsum(weights), random.uniform(random.fold(key, 0), (count + 1,), dtype)
    places = (ops.arange(1, count + 1, dtype=dtype) - draws[-1]) / count
    rows = ops.searchsorted(ends, places * ends[-1])
    starts = machine.draw(ODD, positive.state, random.fold(key, 1))
    theirs, ours = (machine.energy(only(ODD, state)) for state in (starts, chains))
    lead = ops.mean(ours) - weighting.mean(theirs, weights)
    stderr = ops.std(ours) * ops.sqrt(1 / count + ops.sum(weighting.normalised(weights) ** 2))
    moves = (lead > _CLEARLY * ops.maximum(stderr, 1)) & (
        draws[:-1] < ops.take(positive.missing, rows)
    )
    return tuple(
        ops.where(moves[:, None], ops.take(start, rows, axis=0), chain)
        for start, chain in zip(starts, chains, strict=True)
    )
