from typing import NamedTuple

import keras
import numpy as np
from keras import ops
from scipy.special import erfc

from keras_rbm import backend, random
from keras_rbm._utils import arguments, warnings
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import EVEN, ODD, Machine, State, only
from keras_rbm.samplers import snapshots
from keras_rbm.samplers.base import Arrays, Positive, SamplerState, Transition, names, numbered
from keras_rbm.samplers.ladder import Ladder

# The fraction of the way to its latest measurement that a pair's distance goes.
_DISTANCE_RATE = 0.1
_LEAST_SWAP_RATE = 0.01


class Round(NamedTuple):
    """What a round of sweeps and swaps gives. Only the pairs that were due have been measured."""

    state: SamplerState
    top: State  # The model's own chains.
    due: Tensor  # (pairs,)
    acceptance: Tensor  # (pairs,)
    round_trip_rate: Tensor
    #: Logs of the terms of a geometric bridge. The ratio of the two sums is Z above / Z below.
    bridge: Tensor  # (2, pairs, chains)


@keras.saving.register_keras_serializable(package="keras_rbm")
class TrajectoryTempering(Ladder):
    """Persistent chains that swap states between the model and its own earlier snapshots.

    Clusters part gently as a model learns, and abruptly as it cools, so these chains pass between
    clusters that a ladder of temperatures does not join. The first rung has independent units.
    When the model has moved further from its newest snapshot than some older one's neighbours are
    from each other, a new snapshot replaces that one. The ladder thus stays evenly spaced.

    Every snapshot has to give each cluster a fair weight, so `compile()` chooses `RotatedRMSprop`.
    `fit` logs `swap_rate` and `round_trip_rate` as for `ParallelTempering`, and `log_partition`,
    the estimate of log Z that the ladder gives at each update.

    Args:
        snapshots: Earlier machines, each with a copy of the parameters.
        steps: Gibbs sweeps for each update.
        chains: Chains on each machine.

    Béreux, Decelle, Furtlehner, Rosset and Seoane (2025), Fast training and sampling of restricted
    Boltzmann machines.
    """

    # Each rung also has a β. Before the first update the snapshots are the model itself, and the
    # rungs are temperatures, which serves a model that was trained in some other way.
    # Only the odd layers are remembered, since a round starts by drawing the others.

    log_names = (*Ladder.log_names, "log_partition")
    needs_steady_odds = True

    def __init__(self, snapshots: int = 15, *, steps: int = 1, chains: int = 100) -> None:
        super().__init__(steps, chains, None)
        self.snapshots = arguments.integer("snapshots", snapshots, least=2)

    @property
    def rungs(self) -> int:
        return self.snapshots + 1

    def initial_state(self, machine: Machine) -> Arrays:
        return {
            **_odd(tuple(np.zeros((self.rungs, self.chains, size)) for size in machine.sizes)),
            **self._initial_ladder(),
            **snapshots.blank(self.snapshots, machine),
            "has_snapshots": np.zeros(()),
            # For each pair of neighbours; both add up along the ladder.
            "distances": np.zeros(self.snapshots),
            "log_ratios": np.zeros(self.snapshots),
        }

    def chain_names(self, layers: int) -> list[str]:
        return names("chains", layers)[ODD::2]

    def model_chains(self, state: SamplerState, layers: int) -> State:
        return tuple(state[f"chains_{i}"][-1] if i % 2 == ODD else None for i in range(layers))

    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        values = _values(machine, state)
        machines = _tempered(machine, values, state)
        found = self.exchange(machines, state, key)
        up, down = (ops.logsumexp(found.bridge[side], axis=-1) for side in (0, 1))
        log_ratios = ops.where(found.due, up - down, state["log_ratios"])
        # If the energy differences are Gaussian, this is in proportion to their spread.
        measured, distances = (
            ops.erfinv(1 - ops.maximum(found.acceptance, 1e-4)),
            state["distances"],
        )
        moved = ops.where(
            distances > 0, distances + _DISTANCE_RATE * (measured - distances), measured
        )
        distances = ops.where(found.due, moved, distances)

        kept, after = _kept(distances), found.state
        by_rung = ops.reshape(after["journeys"], (self.rungs, self.chains))
        for name in ("ladder", *self.chain_names(len(machine.layers))):
            after[name] = ops.take(after[name], kept, axis=0)
        after |= {name: ops.take(value, kept[:-1], axis=0) for name, value in values.items()}
        after |= {
            "journeys": ops.ravel(ops.take(by_rung, kept, axis=0)),
            "has_snapshots": ops.ones_like(state["has_snapshots"]),
            "distances": _between(distances, kept),
            "log_ratios": _between(log_ratios, kept),
        }
        due = ops.cast(found.due, distances.dtype)
        logs = {
            "swap_rate": ops.sum(found.acceptance * due) / ops.sum(due),
            "round_trip_rate": found.round_trip_rate,
            "log_partition": base_log_partition(machines) + ops.sum(log_ratios),
        }
        return (found.top, after, logs)

    def exchange(self, machines: Machine, state: SamplerState, key: Tensor) -> Round:
        """Sweeps and swaps on fixed rungs. Swaps sum out the odd layers, and so succeed oftener."""
        chains: State = tuple(state.get(f"chains_{i}") for i in range(len(machines.layers)))
        if self.steps > 1:
            chains = machines.draw(EVEN, chains, random.fold(key, 2))
            chains = machines.gibbs(chains, random.fold(key, 3), self.steps - 1)
        own, due = only(EVEN, machines.draw(EVEN, chains, random.fold(key, 0))), self._due(state)
        steps = ops.cast(due, "int32")
        partners = ops.arange(self.rungs) + ops.pad(steps, [[0, 1]]) - ops.pad(steps, [[1, 0]])
        offered = backend.map_tree(lambda x: ops.take(x, partners, axis=0), own)

        staying, moving = machines.energy(own), machines.energy(offered)
        at_lower, at_upper = staying[:-1] - moving[1:], moving[:-1] - staying[1:]
        acceptance = ops.exp(ops.minimum(at_lower - at_upper, 0))
        swaps = self._swap(acceptance, state, random.fold(key, 1))
        # Both energies have made their odd layers' fields, so drawing from both takes no product.
        drawn = (machines.draw(ODD, each, random.fold(key, 0)) for each in (offered, own))
        chains = tuple(
            ops.where(swaps.moved[..., None], *pair) for pair in zip(*drawn, strict=True)
        )
        return Round(
            state | _odd(chains) | swaps.state,
            tuple(x[-1] for x in chains),
            due,
            ops.mean(acceptance, axis=1),
            swaps.round_trip_rate,
            ops.stack([at_lower, -at_upper]) / 2,
        )

    def generate(
        self, machine: Machine, state: SamplerState, rows: int, steps: int, key: Tensor
    ) -> State:
        """Gives each draw a ladder of its own, which starts from independent units."""
        warn_if_broken(state)
        noisy = machine.draw_base(self.rungs * rows, random.fold(key, 0))
        start = _odd(tuple(ops.reshape(x, (self.rungs, rows, -1)) for x in noisy))
        start["journeys"] = ops.zeros_like(noisy[0][:, 0])
        sweeps = ops.convert_to_tensor(steps)
        return _run(machines_of(machine, state), state | start, sweeps, random.fold(key, 1))


def machines_of(machine: Machine, state: SamplerState) -> Machine:
    """The machines of all rungs, stacked."""
    return _tempered(machine, _values(machine, state), state)


def sampler_for(state: SamplerState) -> TrajectoryTempering:
    rungs, chains, _ = state["chains_1"].shape
    return TrajectoryTempering(rungs - 1, chains=chains)


def base_log_partition(machines: Machine) -> Tensor:
    """log Z of the first rung."""
    layers = zip(machines.layers, machines.base, strict=True)
    return sum(ops.sum(units.cumulant(ops.zeros_like(field))[0]) for units, field in layers)


def warn_if_broken(state: SamplerState) -> None:
    if (rate := erfc(backend.to_numpy(state["distances"]).max())) < _LEAST_SWAP_RATE:
        warnings.warn(
            f"Two neighbouring snapshots accept only {rate:.2%} of swaps, so the ladder gives "
            "neither the clusters' weights nor log Z reliably. Train a new model with more "
            "`snapshots`, or with `keras_rbm.optimizers.RotatedRMSprop` at a lower rate."
        )


def _odd(chains: State) -> SamplerState:
    return dict(list(numbered("chains", chains).items())[ODD::2])


def _values(machine: Machine, state: SamplerState) -> SamplerState:
    return {
        name: ops.concatenate([ops.where(state["has_snapshots"] > 0, state[name], now), now[None]])
        for name, now in snapshots.taken(machine).items()
    }


def _tempered(machine: Machine, values: SamplerState, state: SamplerState) -> Machine:
    return snapshots.stacked(machine, values).tempered(state["ladder"][:, None, None])


def _kept(distances: Tensor) -> Tensor:
    """The rung that each rung is to be a copy of."""
    joined, last = distances[:-1] + distances[1:], distances.shape[0]
    # The newest snapshot is never dropped, since its neighbours are further apart than that.
    dropped = ops.where(distances[-1] > ops.min(joined), ops.argmin(joined) + 1, last + 1)
    rungs = ops.arange(last + 1, dtype="int32")
    return ops.minimum(rungs + ops.cast(rungs >= dropped, "int32"), last)


def _between(steps: Tensor, kept: Tensor) -> Tensor:
    """The sums of the steps that lie between kept rungs."""
    pairs = ops.arange(steps.shape[0], dtype="int32")
    inside = (pairs >= kept[:-1, None]) & (pairs < kept[1:, None])
    return ops.sum(ops.where(inside, steps, 0), axis=1)


@backend.jit
def _run(machines: Machine, state: SamplerState, steps: Tensor, key: Tensor) -> State:
    sampler = sampler_for(state)

    def step(index: Tensor, state: SamplerState) -> SamplerState:
        return sampler.exchange(machines, state, random.fold(key, index)).state

    state = backend.repeat(steps - 1, lambda index, state: step(index + 1, state), state)
    return sampler.exchange(machines, state, random.fold(key, 0)).top
