from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy.special import erfc

from keras_rbm import arguments, backend, cautions, noise
from keras_rbm.backend import Tensor
from keras_rbm.machine import EVEN, ODD, Machine, State, only
from keras_rbm.samplers import snapshots
from keras_rbm.samplers.base import Layout, Memory, Positive, Transition
from keras_rbm.samplers.ladder import Ladder

# The share of the way to its latest measurement that a pair's distance goes.
_DISTANCE_RATE = 0.1
_LEAST_SWAP_RATE = 0.01


class Round(NamedTuple):
    """What a round of sweeps and swaps gives. Only the pairs that were due have been measured."""

    memory: Memory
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

    Every snapshot has to give each cluster a fair share, so `compile()` chooses `RotatedRMSprop`.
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

    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        return {
            **_odd(tuple(np.zeros((self.rungs, self.chains, size)) for size in layout.sizes)),
            **self._initial_ladder(),
            **snapshots.blank(self.snapshots, layout),
            "has_snapshots": np.zeros(()),
            # For each pair of neighbours; both add up along the ladder.
            "distances": np.zeros(self.snapshots),
            "log_ratios": np.zeros(self.snapshots),
        }

    def model_chains(self, memory: Memory, layers: int) -> State:
        return tuple(memory[f"chains_{i}"][-1] if i % 2 == ODD else None for i in range(layers))

    def step(self, machine: Machine, memory: Memory, positive: Positive, key: Tensor) -> Transition:
        values = _values(machine, memory)
        machines = _tempered(machine, values, memory)
        found = self.exchange(machines, memory, key)
        up, down = (ops.logsumexp(found.bridge[side], axis=-1) for side in (0, 1))
        log_ratios = ops.where(found.due, up - down, memory["log_ratios"])
        # If the energy differences are Gaussian, this is in proportion to their spread.
        measured, distances = (
            ops.erfinv(1 - ops.maximum(found.acceptance, 1e-4)),
            memory["distances"],
        )
        moved = ops.where(
            distances > 0, distances + _DISTANCE_RATE * (measured - distances), measured
        )
        distances = ops.where(found.due, moved, distances)

        kept, after = _kept(distances), found.memory
        by_rung = ops.reshape(after["journeys"], (self.rungs, self.chains))
        for name in ("ladder", *(name for name in after if name.startswith("chains"))):
            after[name] = ops.take(after[name], kept, axis=0)
        after |= {name: ops.take(value, kept[:-1], axis=0) for name, value in values.items()}
        after |= {
            "journeys": ops.ravel(ops.take(by_rung, kept, axis=0)),
            "has_snapshots": ops.ones_like(memory["has_snapshots"]),
            "distances": _between(distances, kept),
            "log_ratios": _between(log_ratios, kept),
        }
        due = ops.cast(found.due, distances.dtype)
        logs = {
            "swap_rate": ops.sum(found.acceptance * due) / ops.sum(due),
            "round_trip_rate": found.round_trip_rate,
            "log_partition": base_log_partition(machines) + ops.sum(log_ratios),
        }
        return Transition(found.top, after, logs)

    def exchange(self, machines: Machine, memory: Memory, key: Tensor) -> Round:
        """Sweeps and swaps on fixed rungs. Swaps sum out the odd layers, and so succeed oftener."""
        state: State = tuple(memory.get(f"chains_{i}") for i in range(len(machines.layers)))
        if self.steps > 1:
            state = machines.draw(EVEN, state, noise.fold(key, 2))
            state = machines.gibbs(state, noise.fold(key, 3), self.steps - 1)
        own, due = only(EVEN, machines.draw(EVEN, state, noise.fold(key, 0))), self._due(memory)
        steps = ops.cast(due, "int32")
        partners = ops.arange(self.rungs) + ops.pad(steps, [[0, 1]]) - ops.pad(steps, [[1, 0]])
        offered = backend.map_tree(lambda x: ops.take(x, partners, axis=0), own)

        staying, moving = machines.energy(own), machines.energy(offered)
        at_lower, at_upper = staying[:-1] - moving[1:], moving[:-1] - staying[1:]
        acceptance = ops.exp(ops.minimum(at_lower - at_upper, 0))
        swaps = self._swap(acceptance, memory, noise.fold(key, 1))
        # Both energies have made their odd layers' fields, so drawing from both takes no product.
        drawn = (machines.draw(ODD, each, noise.fold(key, 0)) for each in (offered, own))
        state = tuple(ops.where(swaps.moved[..., None], *pair) for pair in zip(*drawn, strict=True))
        return Round(
            memory | _odd(state) | swaps.memory,
            tuple(x[-1] for x in state),
            due,
            ops.mean(acceptance, axis=1),
            swaps.round_trip_rate,
            ops.stack([at_lower, -at_upper]) / 2,
        )

    def generate(
        self, machine: Machine, memory: Memory, rows: int, steps: int, key: Tensor
    ) -> State:
        """Gives each draw a ladder of its own, which starts from independent units."""
        warn_if_broken(memory)
        noisy = machine.draw_base(self.rungs * rows, noise.fold(key, 0))
        start = _odd(tuple(ops.reshape(x, (self.rungs, rows, -1)) for x in noisy))
        start["journeys"] = ops.zeros_like(noisy[0][:, 0])
        sweeps = ops.convert_to_tensor(steps)
        return _run(machines_of(machine, memory), memory | start, sweeps, noise.fold(key, 1))

    def get_config(self) -> dict[str, Any]:
        return {"snapshots": self.snapshots, "steps": self.steps, "chains": self.chains}


def machines_of(machine: Machine, memory: Memory) -> Machine:
    """The machines of all rungs, stacked."""
    return _tempered(machine, _values(machine, memory), memory)


def sampler_for(memory: Memory) -> TrajectoryTempering:
    rungs, chains, _ = memory["chains_1"].shape
    return TrajectoryTempering(rungs - 1, chains=chains)


def base_log_partition(machines: Machine) -> Tensor:
    """log Z of the first rung."""
    layers = zip(machines.layers, machines.base, strict=True)
    return sum(ops.sum(units.cumulant(ops.zeros_like(field))[0]) for units, field in layers)


def warn_if_broken(memory: Memory) -> None:
    if (rate := erfc(backend.to_numpy(memory["distances"]).max())) < _LEAST_SWAP_RATE:
        cautions.warn(
            f"Two neighbouring snapshots accept only {rate:.2%} of swaps, so the ladder gives "
            "neither the clusters' shares nor log Z reliably. Train a new model with more "
            "`snapshots`, or with `keras_rbm.optimizers.RotatedRMSprop` at a lower rate."
        )


def _odd(state: State) -> Memory:
    return {f"chains_{index}": state[index] for index in range(ODD, len(state), 2)}


def _values(machine: Machine, memory: Memory) -> Memory:
    return {
        name: ops.concatenate(
            [ops.where(memory["has_snapshots"] > 0, memory[name], now), now[None]]
        )
        for name, now in snapshots.taken(machine).items()
    }


def _tempered(machine: Machine, values: Memory, memory: Memory) -> Machine:
    return snapshots.stacked(machine, values).tempered(memory["ladder"][:, None, None])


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
def _run(machines: Machine, memory: Memory, steps: Tensor, key: Tensor) -> State:
    sampler = sampler_for(memory)

    def step(index: Tensor, memory: Memory) -> Memory:
        return sampler.exchange(machines, memory, noise.fold(key, index)).memory

    memory = ops.fori_loop(1, steps, step, memory)
    return sampler.exchange(machines, memory, noise.fold(key, 0)).top
