"""What a sampler has to define."""

import abc
import copy
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_rbm import arguments
from keras_rbm.backend import Logs, Tensor
from keras_rbm.configurable import Configurable
from keras_rbm.machine import Machine, State
from keras_rbm.samplers import generation
from keras_rbm.units.base import Units

#: What a sampler keeps between steps. The keys are the weights' names in saved models. Those that
#: start with "chains" have a row for each chain on their last axis but one, which devices divide.
Memory: TypeAlias = dict[str, Tensor]


class Layout(NamedTuple):
    """For each layer, the number of its signals and the length of each of its parameters."""

    sizes: tuple[int, ...]
    parameters: tuple[dict[str, int], ...]


class Positive(NamedTuple):
    state: State  # The batch, and its hidden means.
    weights: Tensor | None = None
    missing: Tensor | None = None  # The share of each row that was drawn to fill its gaps.


class Transition(NamedTuple):
    negative: State  # The rows for the negative phase.
    memory: Memory
    logs: Logs


class Sampler(Configurable, abc.ABC):
    """A pure transition that yields the negative phase of a training step."""

    #: The keys of `Transition.logs`.
    log_names: ClassVar[tuple[str, ...]] = ()
    #: Whether its chains outlive a step.
    persistent: ClassVar[bool] = True
    #: Whether it needs updates that barely change the odds between modes.
    needs_steady_odds: ClassVar[bool] = False

    def __init__(self, steps: int, visible_transform: str | None) -> None:
        self.steps = arguments.integer("steps", steps)
        arguments.choice("visible_transform", visible_transform, (None, "relu", "softplus"))
        #: The layer applies it to the machine that it hands to `step`.
        self.visible_transform = visible_transform

    def check_layers(self, layers: Sequence[Units]) -> None:
        """Raises if this sampler cannot train layers of these types."""

    def check_mask(self) -> None:
        """Raises if its chains would not keep to a `kernel_mask`."""

    @abc.abstractmethod
    def initial_memory(self, layout: Layout) -> dict[str, NDArray[Any]]:
        """The memory before the first step, for such a machine."""

    @abc.abstractmethod
    def step(self, machine: Machine, memory: Memory, positive: Positive, key: Tensor) -> Transition:
        """Advances by one training step."""

    def model_chains(self, memory: Memory, layers: int) -> State | None:
        """The chains that it keeps on the model itself, if any. Even layers may be None."""
        return None

    def generate(
        self, machine: Machine, memory: Memory, rows: int, steps: int, key: Tensor
    ) -> State:
        """New, independent draws from a machine that this sampler has trained."""
        return generation.generate(machine, rows, steps, key)

    def without_transform(self) -> Self:
        plain = copy.copy(self)
        plain.visible_transform = None
        return plain


def numbered(name: str, values: Sequence[Any]) -> dict[str, Any]:
    """Memory entries for one value per layer or per coupling."""
    return {f"{name}_{index}": value for index, value in enumerate(values)}


def recall(memory: Memory, name: str, count: int) -> tuple[Tensor, ...]:
    """The inverse of `numbered`."""
    return tuple(memory[f"{name}_{index}"] for index in range(count))


def blank_chains(rows: int, sizes: Sequence[int]) -> dict[str, NDArray[Any]]:
    """Chains at zero, whose first sweep draws the visible units from their biases."""
    return numbered("chains", [np.zeros((rows, size)) for size in sizes])
