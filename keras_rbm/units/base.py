"""What a unit type has to define."""

import abc
import copy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.configurable import Configurable

Values = dict[str, NDArray[Any]]
# Leaves room for sums and differences in float32.
_LARGEST = np.float32(1e30)
#: The least probability that a state starts with, so that one never seen has a finite bias.
RAREST = 1e-4


class Weight(NamedTuple):
    start: NDArray[Any]
    trainable: bool


class Alphabet(NamedTuple):
    """A run of discrete units that have the same states."""

    states: NDArray[Any]  # One row of signals for each state.
    units: int


class Units(Configurable, abc.ABC):
    """A layer of units that are independent given their input field I.

    p(x | I) = exp(−U(x) + s(x)·I − Γ(I)), with potential U, signal s and cumulant Γ.

    An instance holds configuration alone until `bind` gives it parameters. States, signals and
    fields have the shape (..., `signals`); U and Γ have the shape (..., `width`). Classifiers trace
    `encode`, `signal`, `mean`, `expected` and `features` with symbolic tensors, which must stand
    left of an operator.
    """

    #: The values that a signal takes; none if they are continuous.
    states: ClassVar[tuple[float, ...]] = ()
    #: The bias that hidden units start from.
    hidden_start: ClassVar[float] = 0.0
    #: Signals per unit.
    pool: int = 1
    #: Whether part of a field is `idle`.
    has_gauge: bool = False

    def __init__(self) -> None:
        self.parameters: dict[str, Tensor] = {}

    def __init_subclass__(cls) -> None:
        backend.register_tree(cls)

    @abc.abstractmethod
    def potential(self, x: Tensor) -> Tensor:
        """U(x)."""

    def row_potential(self, x: Tensor) -> Tensor:
        """The sum of U(x) over each row."""
        return ops.sum(self.potential(x), axis=-1)

    def signal(self, x: Tensor) -> Tensor:
        """s(x), which the neighbouring layers see."""
        return x

    @abc.abstractmethod
    def cumulant(self, field: Tensor) -> Tensor:
        """Γ(I) = log Σₓ exp(−U(x) + s(x)·I)."""

    @abc.abstractmethod
    def mean(self, field: Tensor) -> Tensor:
        """Γ′(I), the mean signal."""

    @abc.abstractmethod
    def field_for(self, mean: Tensor) -> Tensor | None:
        """The inverse of `mean`, kept finite at the ends of the range; None if there is none."""

    @abc.abstractmethod
    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        """A draw from p(x | I)."""

    @property
    def tail(self) -> float:
        """The standard deviation of the signal's Gaussian tail; 0 if the signal is bounded."""
        return 0.0

    def log_probability(self, x: Tensor, field: Tensor) -> Tensor:
        """log p(x | I) for each row."""
        own = ops.sum(self.potential(x) + self.cumulant(field), axis=-1)
        return ops.sum(self.signal(x) * field, axis=-1) - own

    def idle(self, field: Tensor) -> Tensor:
        """The part of a field that favours no state over another."""
        return field * 0

    def alphabets(self, size: int) -> list[Alphabet]:
        """The states of a layer of `size` signals; none if any unit is continuous."""
        return [Alphabet(np.array(self.states)[:, None], size)] if self.states else []

    # Sizes. A visible layer has a unit for each column of its data.

    def signals(self, count: int) -> int:
        return count * self.pool

    def width(self, count: int) -> int:
        """The number of biases, and of features."""
        return count

    def count_for(self, width: int) -> int:
        """The inverse of `width`."""
        return width

    def repeats(self, count: int) -> NDArray[Any]:
        """The number of signals of each unit."""
        return np.full(count, self.pool)

    def grouped(self, x: Tensor) -> Tensor:
        """Signals or fields in the shape (..., units, pool)."""
        *others, size = x.shape
        return ops.reshape(x, (*[-1][: len(others)], *others[1:], size // self.pool, self.pool))

    # As a visible layer.

    @property
    def is_settled(self) -> bool:
        """Whether the sizes are known without data."""
        return True

    def settled(self, largest: NDArray[Any]) -> Self:
        """The units for data whose columns have these largest values."""
        return self

    def encode(self, x: Tensor) -> Tensor:
        """The states for rows of data. A gap becomes NaN in all of its signals."""
        return x

    def decode(self, x: Tensor) -> Tensor:
        """Rows of data for states, or for the values of `expected`."""
        return x

    def data_dtype(self, dtype: Any) -> Any:
        """The dtype in which users get decoded rows of this one."""
        return dtype

    def of_column(self, column: int) -> "Units":
        """The type that models one column."""
        return self

    def expected(self, field: Tensor) -> Tensor:
        """The mean of x."""
        return self.mean(field)

    def accepts(self, x: Tensor) -> Tensor:
        """Which entries of a tensor or NumPy array are valid data. NaN never is."""
        return (x > -_LARGEST) & (x < _LARGEST)

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        """Which entries of accepted data are states, and not means between them."""
        return np.isin(x, self.states) if self.states else np.ones(x.shape, bool)

    def refusal(self, values: NDArray[Any]) -> str:
        """The message, with a remedy, for finite values of which some are not accepted."""
        return (
            f"Inputs must be smaller than {_LARGEST:g} in size; received values from "
            f"{values.min():g} to {values.max():g}. Rescale them, or drop those rows."
        )

    def adapted(self, mean: NDArray[Any], spread: NDArray[Any]) -> Values:
        """The weights that follow from each data column's mean and standard deviation."""
        return {}

    # As a hidden layer.

    def features(self, field: Tensor) -> Tensor:
        """What the layer outputs, `width` values."""
        return self.mean(field)

    def sample_features(self, field: Tensor, key: Tensor) -> Tensor:
        """A draw whose mean is `features`."""
        return self.signal(self.sample(field, key))

    def as_input(self) -> "Units":
        """The visible units of a machine that models these features."""
        return self

    @property
    def features_are_signals(self) -> bool:
        """Whether features can be passed back down."""
        return True

    def for_rows(self, rows: int | Tensor, key: Tensor) -> "Units":
        """The units with whatever each row draws once and keeps along its chain."""
        return self

    # Parameters.

    def check_place(self, visible: bool) -> None:
        """Raises if these units cannot be a visible, or a hidden, layer."""

    def weights(self, count: int, visible: bool) -> dict[str, Weight]:
        """The parameters of `count` units, other than `bias`."""
        return {}

    @property
    def bias(self) -> Tensor:
        return self.parameters["bias"]

    def bind(self, **parameters: Tensor) -> Self:
        """A copy that has these parameters in place of, or beside, its own."""
        bound = copy.copy(self)
        bound.parameters = {**self.parameters, **parameters}
        return bound

    def shifted(self, field: Tensor) -> Self:
        """The same units with a constant field taken into their parameters."""
        return self.bind(bias=self.bias + field)

    def tempered(self, beta: Tensor, base: Tensor) -> "Units":
        """The units at inverse temperature β, which at β = 0 feel the constant field `base`.

        Their potential must be linear in β, up to a constant.
        """
        return self.shifted((1 - beta) * base)

    def split_bias(self) -> tuple[Self, Tensor]:
        """Other units, and the constant field that shifts them into these."""
        return self.bind(bias=0.0), self.bias

    def described(self) -> tuple[Values, NDArray[Any] | float]:
        """The parameters as users see them, and how far users' signals lie above ours."""
        return dict(self.parameters), 0.0

    def from_described(self, values: Values) -> Self:
        """The inverse of `described`."""
        return self.bind(**values)

    def get_config(self) -> dict[str, Any]:
        return {}

    def __tf_flatten__(self) -> tuple[Any, tuple[dict[str, Tensor]]]:
        return tuple(self.get_config().items()), (self.parameters,)

    @classmethod
    def __tf_unflatten__(cls, config: Any, children: tuple[dict[str, Tensor]]) -> Self:
        return cls.from_config(dict(config)).bind(**children[0])


class Discrete(Units):
    """Units with potential −bias·x."""

    def potential(self, x: Tensor) -> Tensor:
        return -self.bias * x

    def row_potential(self, x: Tensor) -> Tensor:
        # As a product, it and its gradient each take one pass over the rows instead of three.
        return -ops.matmul(x, self.bias) if len(self.bias.shape) == 1 else super().row_potential(x)
