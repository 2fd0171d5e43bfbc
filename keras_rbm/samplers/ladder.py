"""What tempering samplers share: chains on rungs, whose neighbours swap states."""

import abc
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_rbm import random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.samplers.base import (
    Arrays,
    Gibbs,
    SamplerState,
)

# A replica's progress on a round trip from the first rung to the last and back.
_UNSTARTED, _RISING, _FALLING = 0.0, 1.0, 2.0


class Swaps(NamedTuple):
    source: Tensor  # For each row, the row whose state it takes.
    moved: Tensor  # (rungs, chains)
    state: SamplerState
    round_trip_rate: Tensor


class Ladder(Gibbs):
    """Its rows lie rung by rung. The first rung has independent units, and the last the model."""

    log_names: tuple[str, ...] = ("swap_rate", "round_trip_rate")
    tempers = True

    def __init__(
        self, steps: int, chains: int, visible_transform: str | None, jumps: bool = False
    ) -> None:
        super().__init__(steps, visible_transform, jumps)
        self.chains = arguments.integer("chains", chains)

    @property
    @abc.abstractmethod
    def rungs(self) -> int: ...

    def _initial_ladder(self) -> Arrays:
        return {
            "ladder": np.linspace(0, 1, self.rungs),
            "journeys": np.full(self.rungs * self.chains, _UNSTARTED),
            "swap_parity": np.zeros(()),
        }

    def _due(self, state: SamplerState) -> Tensor:
        """The pairs of neighbours that may swap in this round: even and odd ones take turns."""
        return ops.arange(self.rungs - 1) % 2 == ops.cast(state["swap_parity"], "int32")

    def _swap(self, acceptance: Tensor, state: SamplerState, key: Tensor) -> Swaps:
        accepted = random.uniform(key, acceptance.shape, acceptance.dtype) < acceptance
        swaps = ops.cast(accepted & self._due(state)[:, None], "int32")
        moves = ops.pad(swaps, [[0, 1], [0, 0]]) - ops.pad(swaps, [[1, 0], [0, 0]])
        source = ops.arange(self.rungs * self.chains) + self.chains * ops.ravel(moves)
        journeys, trips = self._travel(ops.take(state["journeys"], source))
        changed = {"journeys": journeys, "swap_parity": 1 - state["swap_parity"]}
        return Swaps(source, moves != 0, changed, trips)

    def _travel(self, journeys: Tensor) -> tuple[Tensor, Tensor]:
        """Turns round the replicas at both ends; also gives the fraction that has come home."""
        hot, middle, cold = ops.split(journeys, [self.chains, journeys.shape[0] - self.chains])
        trips = ops.mean(ops.cast(hot == _FALLING, hot.dtype))
        cold = ops.where(cold == _RISING, ops.full_like(cold, _FALLING), cold)
        return ops.concatenate([ops.full_like(hot, _RISING), middle, cold]), trips
