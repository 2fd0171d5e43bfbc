import math

import keras
from keras import ops

from keras_rbm import backend, random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.core import jumps
from keras_rbm.core.machine import Machine, State, joined, rows_of
from keras_rbm.samplers.base import (
    Arrays,
    Positive,
    SamplerState,
    Transition,
    blank_chains,
    listed,
    names,
    numbered,
)
from keras_rbm.samplers.ladder import Ladder

# The fraction of the way to an even ladder that each update goes.
_LADDER_RATE = 0.01
# This many chains of the hotter rungs suggest jumps.
_SCOUTS = 30


@keras.saving.register_keras_serializable(package="keras_rbm")
class ParallelTempering(Ladder):
    """Persistent chains on a ladder from β = 0 to β = 1, whose neighbours swap states.

    At β = 0 the units are independent, with the data's means; truncated Gaussian visible units
    have higher ones, since they widen. After the Gibbs sweeps, neighbours swap with probability
    min(1, exp((βᵢ − βⱼ)(Δᵢ − Δⱼ))), where Δ = E₁ − E₀; even and odd pairs take turns. The chains
    at β = 1 give the negative phase.

    `fit` logs `swap_rate`, the mean acceptance of a swap, and `round_trip_rate`, the journeys
    from β = 0 to 1 and back that one ladder completes in an update.

    Args:
        temperatures: Rungs of the ladder, both ends included.
        steps: Gibbs sweeps for each update.
        chains: Chains at each temperature.
        adaptive: Whether the rungs move to make the swap rates equal. They start evenly spaced.
        jumps: As for `PersistentCD`, but every chain at β = 1 is offered one in each update.
        visible_transform: "relu" or "softplus", to apply to every draw of Gaussian visible units.

    Desjardins et al. (2010), Tempered Markov chain Monte Carlo for training of restricted
    Boltzmann machines; Syed et al. (2022), Non-reversible parallel tempering.
    """

    def __init__(
        self,
        temperatures: int = 10,
        *,
        steps: int = 1,
        chains: int = 100,
        adaptive: bool = True,
        jumps: bool = False,
        visible_transform: str | None = None,
    ) -> None:
        super().__init__(steps, chains, visible_transform, jumps)
        self.temperatures = arguments.integer("temperatures", temperatures, least=2)
        self.adaptive = arguments.flag("adaptive", adaptive)

    @property
    def rungs(self) -> int:
        return self.temperatures

    def initial_state(self, machine: Machine) -> Arrays:
        return {**blank_chains(self.rungs * self.chains, machine.sizes), **self._initial_ladder()}

    def chain_names(self, layers: int) -> list[str]:
        return names("chains", layers)

    def model_chains(self, state: SamplerState, layers: int) -> State:
        return tuple(x[-self.chains :] for x in listed(state, "chains", layers))

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        ladder, chains = state["ladder"], listed(state, "chains", len(machine.layers))
        if self.jumps:
            cold = self.model_chains(state, len(machine.layers))
            hot = rows_of(chains, slice(-self.chains))
            scouts = rows_of(hot, slice(None, None, math.ceil(hot[0].shape[0] / _SCOUTS)))
            anchors = jumps.for_training(machine, positive.state, positive.weights, scouts)
            chains = joined(
                hot, jumps.offer(machine, cold, anchors, random.fold(key, 2)).applied(cold)
            )
        chains = machine.tempered(ops.repeat(ladder, self.chains)[:, None]).gibbs(
            chains, random.fold(key, 0), self.steps
        )
        delta = machine.energy(chains) - machine.tempered(0.0).energy(chains)
        delta = ops.reshape(delta, (self.temperatures, self.chains))
        log_ratio = (ladder[1:] - ladder[:-1])[:, None] * (delta[1:] - delta[:-1])
        acceptance = ops.exp(ops.minimum(log_ratio, 0))

        swaps = self._swap(acceptance, state, random.fold(key, 1))
        chains = tuple(ops.take(x, swaps.source, axis=0) for x in chains)
        if self.adaptive:
            ladder += _LADDER_RATE * (even_ladder(ladder, 1 - ops.mean(acceptance, 1)) - ladder)
        return (
            tuple(x[-self.chains :] for x in chains),
            {**numbered("chains", chains), **swaps.state, "ladder": ladder},
            {"swap_rate": ops.mean(acceptance), "round_trip_rate": swaps.round_trip_rate},
        )

    def generate(
        self, machine: Machine, state: SamplerState, rows: int, steps: int, key: Tensor
    ) -> State:
        """Gives each annealed draw a ladder of its own, which corrects the modes' proportions."""
        start = super().generate(machine, state, rows, steps, random.fold(key, 0))
        chains = [ops.tile(x, (self.rungs, 1)) for x in start]
        state = state | numbered("chains", chains) | {"journeys": ops.zeros_like(chains[0][:, 0])}
        return _exchange(machine, state, ops.convert_to_tensor(steps), random.fold(key, 1))


@backend.jit
def _exchange(machine: Machine, state: SamplerState, steps: Tensor, key: Tensor) -> State:
    """The chains at β = 1 after more steps on a fixed ladder."""
    rungs = state["ladder"].shape[0]
    sampler = ParallelTempering(rungs, chains=state["journeys"].shape[0] // rungs, adaptive=False)

    def step(index: Tensor, state: SamplerState) -> SamplerState:
        return sampler.step(machine, state, Positive(()), random.fold(key, index))[1]

    return sampler.model_chains(backend.repeat(steps, step, state), len(machine.layers))


def even_ladder(ladder: Tensor, rejection: Tensor) -> Tensor:
    """The ladder with the same ends whose rungs lie at equal steps of cumulative rejection."""
    spacings = ladder[1:] - ladder[:-1]
    # A little rejection in proportion to each spacing keeps the rungs even if nothing is rejected.
    rejection = rejection + 1e-3 * spacings + 1e-9
    ends = ops.cumsum(rejection)
    targets = ends[-1] * ops.arange(1, spacings.shape[0], dtype=spacings.dtype) / spacings.shape[0]
    covered = ops.clip((targets[:, None] - (ends - rejection)) / rejection, 0, 1)
    return ops.concatenate([ladder[:1], ops.sum(covered * spacings, axis=1), ladder[-1:]])
