"""What a sampler has to define."""

import abc
import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_rbm._utils import arguments
from keras_rbm._utils.configurable import Configurable
from keras_rbm.backend import Logs, Tensor
from keras_rbm.core import generation
from keras_rbm.core.machine import Machine, State
from keras_rbm.units.base import Units

#: What a sampler keeps between steps. The keys are the weights' names in saved models.
SamplerState: TypeAlias = dict[str, Tensor]
Arrays: TypeAlias = dict[str, NDArray[Any]]


class Positive(NamedTuple):
    state: State  # The batch, and its hidden means.
    weights: Tensor | None = None
    missing: Tensor | None = None  # The fraction of each row that was missing, and has been drawn.


Transition: TypeAlias = tuple[State, SamplerState, Logs]


class Sampler(Configurable, abc.ABC):
    """A pure transition that yields the negative phase of a training step.

    A new sampler defines `step`, and `initial_state` if it keeps anything between steps. That state
    is held in the model's weights, so it is saved and resumed with them.

    Attributes:
        log_names: The names of the logs that `step` returns. `fit` averages them over each epoch.
        persistent: Whether its chains outlive a step. It is True by default if there is an
            `initial_state`. Set it to False if the chains start from the batch all the same, so
            that each counts with the weight of its row.
    """

    log_names: tuple[str, ...] = ()
    persistent: bool = False

    def initial_state(self, machine: Machine) -> Arrays:
        """The state before the first step, as NumPy arrays by name.

        Only the machine's shapes count, such as `machine.sizes`: its parameters are not set yet.
        """
        return {}

    @abc.abstractmethod
    def step(
        self, machine: Machine, state: SamplerState, positive: Positive, key: Tensor
    ) -> Transition:
        """Advances by one training step.

        Args:
            machine: The model as it is now.
            state: What the last step returned, as tensors in the model's dtype.
            positive: The batch. `positive.state` holds its visible states and the hidden means,
                and `positive.weights` the rows' weights, of which some may be 0.
            key: A new key from `keras_rbm.random`.

        Returns:
            The negative rows as a state of the machine, the sampler's new state, and its logs.
        """

    # The members below are not public.

    #: The layer applies it to the machine that it hands to `step`.
    visible_transform: str | None = None
    #: Whether it needs updates that barely change the odds between modes.
    needs_steady_odds = False
    #: Whether `generate` passes between modes that Gibbs chains do not leave.
    tempers = False
    #: Whether its chains jump to states that the batch suggests, and so keep up with larger steps.
    jumps = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "initial_state" in vars(cls) and "persistent" not in vars(cls):
            cls.persistent = True

    def check_layers(self, layers: Sequence[Units]) -> None:
        """Raises if this sampler cannot train layers of these types."""

    def check_mask(self) -> None:
        """Raises if its chains would not keep to a `kernel_mask`."""

    def check_step(
        self,
        machine: Machine,
        before: SamplerState,
        negative: State,
        after: SamplerState,
        logs: Logs,
    ) -> None:
        """Raises unless `step` has returned rows, and the state and logs that it declares."""
        if not isinstance(negative, tuple | list) or len(negative) != len(machine.layers):
            raise ValueError(
                f"{type(self).__name__}.step must return its negative rows as `machine.gibbs` "
                f"does: a tuple with an entry for each of the {len(machine.layers)} layers."
            )
        ours, theirs = ({k: tuple(v.shape) for k, v in each.items()} for each in (before, after))
        if ours != theirs or set(logs) != set(self.log_names):
            raise ValueError(
                f"{type(self).__name__}.step must return a state like that of `initial_state`, "
                f"{ours}, and the logs in `log_names`, {list(self.log_names)}; received {theirs} "
                f"and {list(logs)}."
            )

    def chain_names(self, layers: int) -> list[str]:
        """The entries of the state whose last axis but one has the chains, which devices divide."""
        return []

    def model_chains(self, state: SamplerState, layers: int) -> State | None:
        """The chains that it keeps on the model itself, if any. Even layers may be None."""
        return None

    def negative_weights(self) -> NDArray[Any] | None:
        """How much each negative row of persistent chains counts, unless all count alike."""
        return None

    def generate(
        self, machine: Machine, state: SamplerState, rows: int, steps: int, key: Tensor
    ) -> State:
        """New, independent draws from a machine that this sampler has trained."""
        return generation.generate(machine, rows, steps, key)

    def without_jumps(self) -> Self:
        if not self.jumps:
            return self
        plain = copy.copy(self)
        plain.jumps = False
        return plain

    def without_transform(self) -> Self:
        plain = copy.copy(self)
        plain.visible_transform = None
        return plain


class Gibbs(Sampler):
    """A sampler that makes `steps` Gibbs sweeps for each update."""

    def __init__(self, steps: int, visible_transform: str | None, jumps: bool = False) -> None:
        self.steps = arguments.integer("steps", steps)
        arguments.choice("visible_transform", visible_transform, (None, "relu", "softplus"))
        self.visible_transform = visible_transform
        if arguments.flag("jumps", jumps):
            self.jumps = True
        if jumps and visible_transform:
            raise ValueError(
                "Jumps follow the model's energy, which chains with a `visible_transform` do not. "
                "Leave one of them out."
            )


def names(name: str, count: int) -> list[str]:
    """The entries of a state that has one value for each layer or coupling."""
    return [f"{name}_{index}" for index in range(count)]


def numbered(name: str, values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names(name, len(values)), values, strict=True))


def listed(state: SamplerState, name: str, count: int) -> tuple[Tensor, ...]:
    """The inverse of `numbered`."""
    return tuple(state[key] for key in names(name, count))


def blank_chains(rows: int, sizes: Sequence[int]) -> Arrays:
    """Chains at zero, whose first sweep draws the visible units from their biases."""
    return numbered("chains", [np.zeros((rows, size)) for size in sizes])
