from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import arguments, backend, noise
from keras_rbm.backend import Logs, Tensor
from keras_rbm.machine import EVEN, ODD, Machine, State, only
from keras_rbm.samplers import snapshots
from keras_rbm.samplers.base import Layout, Memory, Positive, Transition, recall
from keras_rbm.samplers.ladder import Ladder

# The share of the way to its latest measurement that a pair's distance goes in an update.
_DISTANCE_RATE = 0.05


class Exchange(NamedTuple):
    """One round of sweeps and swaps."""

    memory: Memory
    logs: Logs
    acceptance: Tensor  # (pairs, chains)
    #: log of the upper machine's weight over the lower's, at the lower and the upper chains.
    log_ratios: Tensor  # (2, pairs, chains)


@keras.saving.register_keras_serializable(package="keras_rbm")
class TrajectoryTempering(Ladder):
    """Persistent chains that swap states between the model and its own earlier snapshots.

    Clusters part gently as a model learns, and abruptly as it cools, so these chains pass between
    clusters that a ladder of temperatures does not join. The first rung has independent units.
    When the model has moved further from its newest snapshot than some older one's neighbours are
    from each other, a new snapshot replaces that one. The ladder thus stays evenly spaced.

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

    log_names = (*Ladder.log_names, "log_partition")

    def __init__(self, snapshots: int = 9, *, steps: int = 1, chains: int = 100) -> None:
        super().__init__(steps, chains, None)
        self.snapshots = arguments.integer("snapshots", snapshots, least=2)

    @property
    def rungs(self) -> int:
        return self.snapshots + 1

    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        return {
            **super().initial_memory(layout),
            **snapshots.blank(self.snapshots, layout),
            "has_snapshots": np.zeros(()),
            "distances": np.zeros(self.snapshots),
        }

    def step(self, machine: Machine, memory: Memory, positive: Positive, key: Tensor) -> Transition:
        values = _values(machine, memory)
        machines = _tempered(machine, values, memory)
        after, logs, acceptance, log_ratios = self.exchange(machines, memory, key)
        logs["log_partition"] = base_log_partition(machines) + bridged(log_ratios)
        negative = self._top(after, len(machine.layers))

        # For Gaussian log ratios, this function of the rejection rate adds up along the ladder.
        measured = ops.erfinv(ops.minimum(1 - ops.mean(acceptance, axis=1), 0.9999))
        rate = ops.where(memory["has_snapshots"] > 0, _DISTANCE_RATE, 1.0)
        kept, distances = _thinned(memory["distances"] + rate * (measured - memory["distances"]))
        after |= {name: ops.take(value, kept[:-1], axis=0) for name, value in values.items()}
        rows = ops.ravel(self.chains * kept[:, None] + ops.arange(self.chains, dtype="int32"))
        for name in (name for name in after if name.startswith(("chains", "journeys"))):
            after[name] = ops.take(after[name], rows, axis=0)
        after["ladder"] = ops.take(memory["ladder"], kept)
        after |= {"distances": distances, "has_snapshots": ops.ones_like(memory["has_snapshots"])}
        return Transition(negative, after, logs)

    def exchange(self, machines: Machine, memory: Memory, key: Tensor) -> Exchange:
        """Sweeps and swaps on fixed rungs. Swaps sum out the odd layers, and so succeed oftener."""
        shape = (self.rungs, self.chains, -1)
        chains = tuple(
            ops.reshape(x, shape) for x in recall(memory, "chains", len(machines.layers))
        )
        for step in range(self.steps):
            chains = machines.sweep(chains, noise.fold(key, step + 1), first=ODD)
        own, from_below, from_above = (
            machines.energy(only(EVEN, tuple(ops.roll(x, shift, axis=0) for x in chains)))
            for shift in (0, 1, -1)
        )
        at_lower, at_upper = own[:-1] - from_below[1:], from_above[:-1] - own[1:]
        acceptance = ops.exp(ops.minimum(at_lower - at_upper, 0))
        flat = tuple(ops.reshape(x, (self.rungs * self.chains, -1)) for x in chains)
        changed, logs = self._swapped(flat, acceptance, memory, noise.fold(key, 0))
        return Exchange(memory | changed, logs, acceptance, ops.stack([at_lower, at_upper]))

    def generate(
        self, machine: Machine, memory: Memory, rows: int, steps: int, key: Tensor
    ) -> State:
        """Gives each draw a ladder of its own, which starts from independent units."""
        start = self._started(memory, machine.draw_base(rows, noise.fold(key, 0)))
        sweeps = ops.convert_to_tensor(steps)
        return _run(machines_of(machine, memory), start, sweeps, noise.fold(key, 1))

    def get_config(self) -> dict[str, Any]:
        return {"snapshots": self.snapshots, "steps": self.steps, "chains": self.chains}


def machines_of(machine: Machine, memory: Memory) -> Machine:
    """The machines of all rungs, stacked."""
    return _tempered(machine, _values(machine, memory), memory)


def sampler_for(memory: Memory) -> TrajectoryTempering:
    rungs = memory["ladder"].shape[0]
    return TrajectoryTempering(rungs - 1, chains=memory["journeys"].shape[0] // rungs)


def base_log_partition(machines: Machine) -> Tensor:
    """log Z of the first rung."""
    layers = zip(machines.layers, machines.base, strict=True)
    return sum(ops.sum(units.cumulant(ops.zeros_like(field))[0]) for units, field in layers)


def bridged(log_ratios: Tensor) -> Tensor:
    """log Z of the last rung less that of the first, by a geometric bridge between each pair."""
    up, down = (ops.logsumexp(sign * log_ratios[i] / 2, axis=-1) for i, sign in enumerate((1, -1)))
    return ops.sum(up - down)


def _values(machine: Machine, memory: Memory) -> Memory:
    return {
        name: ops.concatenate(
            [ops.where(memory["has_snapshots"] > 0, memory[name], now), now[None]]
        )
        for name, now in snapshots.taken(machine).items()
    }


def _tempered(machine: Machine, values: Memory, memory: Memory) -> Machine:
    return snapshots.stacked(machine, values).tempered(memory["ladder"][:, None, None])


def _thinned(distances: Tensor) -> tuple[Tensor, Tensor]:
    """The rung that each rung is to be a copy of, and the distances between those."""
    joined = distances[:-1] + distances[1:]
    last = distances.shape[0]
    # The newest snapshot is never dropped, since its neighbours are further apart than that.
    dropped = ops.where(distances[-1] > ops.min(joined), ops.argmin(joined) + 1, last + 1)
    rungs = ops.arange(last + 1, dtype="int32")
    kept = ops.minimum(rungs + ops.cast(rungs >= dropped, "int32"), last)
    places = ops.take(ops.pad(ops.cumsum(distances), [[1, 0]]), kept)
    return kept, places[1:] - places[:-1]


@backend.jit
def _run(machines: Machine, memory: Memory, steps: Tensor, key: Tensor) -> State:
    sampler = sampler_for(memory)

    def step(index: Tensor, memory: Memory) -> Memory:
        return sampler.exchange(machines, memory, noise.fold(key, index)).memory

    return sampler._top(ops.fori_loop(0, steps, step, memory), len(machines.layers))
