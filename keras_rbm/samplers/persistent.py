import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.core import jumps, weighting
from keras_rbm.core.machine import ODD, Machine, State, joined, only, rows_of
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
# One chain in this many is offered a jump in each update.
_TURNS = 5
# In a machine with more weights than this, jumps to the batch count only in an update that accepts
# this fraction. Where they are rare the data has no distant clusters, and they would only call back
# chains that are exploring.
_LARGE, _COMMON = 200_000, 0.4
# A scout makes this many updates on average before it starts again from a random state.
_CHAINS_PER_SCOUT, _SCOUT_LIFE = 10, 25


@keras.saving.register_keras_serializable(package="keras_rbm")
class PersistentCD(Gibbs):
    """PCD-k: chains carry on from one update to the next.

    The gradient is unbiased as long as the chains mix faster than the model changes. If rows
    with missing values come out clearly likelier than the chains, some chains restart from them.

    Args:
        steps: Gibbs sweeps for each update, k.
        chains: Number of chains, whatever the batch size.
        jumps: Whether chains are also offered hidden states that the batch's rows suggest, a fifth
            of them in each update. Metropolis's rule accepts or refuses, so the chains keep to the
            model's law, yet pass between clusters that Gibbs sweeps do not join. A tenth of the
            chains then act as scouts: they keep starting anew, suggest the modes that they find,
            and are left out of the gradient.
        visible_transform: "relu" or "softplus", to apply to every draw of Gaussian visible units.

    Tieleman (2008), Training restricted Boltzmann machines using approximations to the likelihood
    gradient.
    """

    def __init__(
        self,
        steps: int = 1,
        *,
        chains: int = 100,
        jumps: bool = False,
        visible_transform: str | None = None,
    ) -> None:
        super().__init__(steps, visible_transform, jumps)
        self.chains = arguments.integer("chains", chains)

    def initial_state(self, machine: Machine) -> Arrays:
        return blank_chains(self.chains, machine.sizes)

    def chain_names(self, layers: int) -> list[str]:
        return names("chains", layers)

    def model_chains(self, state: SamplerState, layers: int) -> State:
        return rows_of(listed(state, "chains", layers), slice(self._scouts, None))

    def negative_weights(self) -> NDArray[Any] | None:
        return np.arange(self.chains) >= self._scouts if self._scouts else None

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        chains = listed(state, "chains", len(machine.layers))
        if positive.missing is not None:
            chains = _restarted(machine, chains, positive, random.fold(key, self.steps))
        if self.jumps:
            chains = _jumped(machine, chains, self._scouts, positive, random.fold(key, -2))
        chains = machine.gibbs(chains, key, self.steps)
        return (chains, numbered("chains", chains), {})

    @property
    def _scouts(self) -> int:
        """How many of the chains, which come first, only suggest jumps."""
        return self.chains // _CHAINS_PER_SCOUT * self.jumps


def _jumped(machine: Machine, chains: State, scouts: int, positive: Positive, key: Tensor) -> State:
    """A few scouts start anew. The next chains are offered a jump, and then queue again."""
    end = scouts + math.ceil((chains[0].shape[0] - scouts) / _TURNS)
    ahead, due, waiting = (
        rows_of(chains, slice(*ends)) for ends in ((scouts,), (scouts, end), (end, None))
    )
    anchors = jumps.for_training(machine, positive.state, positive.weights, ahead)
    offers, allowed = jumps.offer(machine, due, anchors, random.fold(key, 0)), True
    if math.prod(machine.sizes[:2]) > _LARGE:
        common = ops.mean(ops.cast(offers.accepted, "float32")) > _COMMON
        allowed = common | (offers.anchors >= positive.state[0].shape[0])
    moved = offers.applied(due, allowed)
    if scouts:
        spent = random.uniform(random.fold(key, 1), (scouts, 1)) < 1 / _SCOUT_LIFE
        fresh = only(ODD, _random_states(machine, scouts, random.fold(key, 2)))
        pairs = zip(fresh, ahead, strict=True)
        ahead = tuple(old if new is None else ops.where(spent, new, old) for new, old in pairs)
    return joined(ahead, waiting, moved)


def _random_states(machine: Machine, count: int, key: Tensor) -> State:
    """States of units that feel no bias or field. In half, the odd layers follow from the even."""
    layers = enumerate(zip(machine.layers, machine.base, strict=True))
    drawn = tuple(
        units.bind(bias=0 * units.bias).sample(ops.tile(0 * field, (count, 1)), random.fold(key, i))
        for i, (units, field) in layers
    )
    half = math.ceil(count / 2)
    first, rest = rows_of(drawn, slice(half)), rows_of(drawn, slice(half, None))
    return joined(machine.draw(ODD, first, random.fold(key, -1)), rest)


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
