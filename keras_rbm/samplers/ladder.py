"""What tempering samplers share: chains on rungs, whose neighbours swap states."""

import abc
from typing import Any, ClassVar

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import arguments, noise
from keras_rbm.backend import Logs, Tensor
from keras_rbm.machine import State
from keras_rbm.samplers.base import Layout, Memory, Sampler, blank_chains, numbered

# A replica's progress on a round trip from the first rung to the last and back.
_UNSTARTED, _RISING, _FALLING = 0.0, 1.0, 2.0


class Ladder(Sampler):
    """Its rows lie rung by rung. The first rung has independent units, and the last the model."""

    log_names: ClassVar[tuple[str, ...]] = ("swap_rate", "round_trip_rate")

    def __init__(self, steps: int, chains: int, visible_transform: str | None) -> None:
        super().__init__(steps, visible_transform)
        self.chains = arguments.integer("chains", chains)

    @property
    @abc.abstractmethod
    def rungs(self) -> int: ...

    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        rows = self.rungs * self.chains
        return {
            **blank_chains(rows, layout.sizes),
            "ladder": np.linspace(0, 1, self.rungs),
            "journeys": np.full(rows, _UNSTARTED),
            "swap_parity": np.zeros(()),
        }

    def sources(self, acceptance: Tensor, parity: Tensor, key: Tensor) -> Tensor:
        """For each row, the row whose state it takes. Even and odd pairs take turns."""
        due = ops.arange(self.rungs - 1) % 2 == ops.cast(parity, "int32")
        accepted = noise.uniform(key, acceptance.shape, acceptance.dtype) < acceptance
        swaps = ops.cast(accepted & due[:, None], "int32")
        rungs = ops.pad(swaps, [[0, 1], [0, 0]]) - ops.pad(swaps, [[1, 0], [0, 0]])
        return ops.arange(self.rungs * self.chains) + self.chains * ops.ravel(rungs)

    def _swapped(
        self, chains: State, acceptance: Tensor, memory: Memory, key: Tensor
    ) -> tuple[Memory, Logs]:
        """The chains and their journeys after a round of swaps."""
        source = self.sources(acceptance, memory["swap_parity"], key)
        journeys, trips = self._travel(ops.take(memory["journeys"], source))
        changed = {
            **numbered("chains", [ops.take(x, source, axis=0) for x in chains]),
            "journeys": journeys,
            "swap_parity": 1 - memory["swap_parity"],
        }
        return changed, {"swap_rate": ops.mean(acceptance), "round_trip_rate": trips}

    def _travel(self, journeys: Tensor) -> tuple[Tensor, Tensor]:
        """Turns round the replicas at both ends; also gives the share that has just come home."""
        hot, middle, cold = ops.split(journeys, [self.chains, journeys.shape[0] - self.chains])
        trips = ops.mean(ops.cast(hot == _FALLING, hot.dtype))
        cold = ops.where(cold == _RISING, ops.full_like(cold, _FALLING), cold)
        return ops.concatenate([ops.full_like(hot, _RISING), middle, cold]), trips

    def _started(self, memory: Memory, start: State) -> Memory:
        """The memory with a new ladder for each row of `start`."""
        chains = [ops.tile(x, (self.rungs, 1)) for x in start]
        return {**memory, **numbered("chains", chains), "journeys": ops.zeros_like(chains[0][:, 0])}

    def _top(self, memory: Memory, depth: int) -> State:
        return tuple(memory[f"chains_{index}"][-self.chains :] for index in range(depth))
