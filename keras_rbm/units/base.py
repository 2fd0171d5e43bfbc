"""What a unit type has to define."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm._utils.overrides import overrides
from keras_rbm.backend import Tensor
from keras_rbm.backend.bindable import Bindable
from keras_rbm.units.encoding import Encoding

Values = dict[str, NDArray[Any]]
#: By name, a parameter's initial values and whether it is trained.
Weights = dict[str, tuple[NDArray[Any], bool]]
#: The least probability that a state starts with, so that one never seen has a finite bias.
RAREST = 1e-4
# The search for a field halves the range from sinh(−10) to sinh(10) this often.
_BISECTIONS = 28


class Units(Bindable, abc.ABC):
    """A layer of units that are independent given their input field I.

    p(x | I) = exp(−U(x) + s(x)·I − Γ(I)), with potential U, signal s and cumulant Γ.

    A new type defines `potential`, `cumulant`, `mean` and `sample` with `keras.ops`, and declares
    its `states` or its `support`. The formulas work entry by entry on tensors of shape
    (..., units). They find the biases in `self.bias`, which must act as a field does, and any
    further weights in `self.parameters`. Test a new type with `keras_rbm.testing.check_units`.

    A classifier traces `signal`, `mean` and `features` with symbolic tensors, so in those a field
    or a state must stand on the left of an operator: write `field + self.bias`.

    Attributes:
        states: The values that a discrete unit takes, in increasing order.
        initial_bias: The bias that hidden units start from.
    """

    states: tuple[float, ...] = ()
    initial_bias: float = 0.0

    @abc.abstractmethod
    def potential(self, x: Tensor) -> Tensor:
        """U(x), which includes −bias·s(x)."""

    @abc.abstractmethod
    def cumulant(self, field: Tensor) -> Tensor:
        """Γ(I) = log Σₓ exp(−U(x) + s(x)·I), or the log of that integral."""

    @abc.abstractmethod
    def mean(self, field: Tensor) -> Tensor:
        """Γ′(I), the mean signal."""

    @abc.abstractmethod
    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        """A draw from p(x | I), made with `keras_rbm.random`."""

    def signal(self, x: Tensor) -> Tensor:
        """s(x), which the neighbouring layers see. By default it is x."""
        return x

    def expected(self, field: Tensor) -> Tensor:
        """The mean of x. A type with a `signal` of its own has to define it."""
        return self.mean(field)

    def field_for(self, mean: Tensor) -> Tensor | None:
        """The inverse of `mean`, kept finite at the ends of the range. By default it is searched.

        None says that there is no inverse.
        """
        low, high = self.support
        if math.isfinite(high - low) and not overrides(self, Units, ["signal"]):
            mean = ops.clip(mean, low + RAREST * (high - low), high - RAREST * (high - low))

        def halve(turn: Tensor, middle: Tensor) -> Tensor:
            step = 5 * 0.5 ** ops.cast(turn, mean.dtype)
            return middle + ops.where(self.mean(ops.sinh(middle)) < mean, step, -step)

        start = ops.zeros_like(mean + self.bias)
        return ops.stop_gradient(ops.sinh(ops.fori_loop(0, _BISECTIONS, halve, start)))

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value of x. By default the `states` give it, or it is ±∞."""
        return (min(self.states), max(self.states)) if self.states else (-math.inf, math.inf)

    @property
    def tail(self) -> float:
        """The standard deviation of the signal's Gaussian tail: 0 if bounded, else by default 1.

        It sets the limit on a kernel between two unbounded layers, so it must be a constant that
        holds for any values of the `weights`. To train a width, divide the `signal` by it.
        """
        return 0.0 if all(map(math.isfinite, self.support)) else 1.0

    @property
    def bias(self) -> Tensor:
        """The biases, once the units are bound."""
        return self.parameters["bias"]

    def weights(self, count: int, visible: bool) -> Weights:
        """For each parameter but the bias, `count` initial values and whether they are trained.

        For example, `{"log_scale": (np.zeros(count), True)}`.
        """
        return {}

    # The members below are not public. Their defaults suit any type that has one signal for each
    # unit and a bias that acts as a field; `check_units` verifies both.

    signals_per_unit: int = 1
    #: Whether part of a field is a `gauge_component`.
    has_gauge: bool = False
    #: Whether features can be passed back down.
    features_are_signals: bool = True
    #: Whether the layer is a class label, which inference sums over.
    is_label: bool = False

    @property
    def encoding(self) -> Encoding:
        return Encoding(type(self).__name__, self.states, self.support, self.signals_per_unit)

    def sized_for(self, largest: NDArray[Any]) -> Self:
        """The visible units for data whose columns have these largest values."""
        return self

    def width(self, count: int) -> int:
        """The number of biases, and of features. U and Γ have this many entries in a row."""
        return self.encoding.signals(count)

    def check_place(self, visible: bool) -> None:
        """Raises if these units cannot be a visible, or a hidden, layer."""

    def checked_weights(self, count: int, visible: bool) -> Weights:
        weights = self.weights(count, visible)
        for name, pair in weights.items():
            if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], bool)):
                raise ValueError(
                    f"{type(self).__name__}.weights must give a pair for {name!r}: the initial "
                    "values, and True or False for whether they are trained."
                )
        return weights

    def has_known_tail(self, visible: bool) -> bool:
        """Whether `tail` is declared, or there are no trained weights that could change it."""
        trained = (trained for _, trained in self.checked_weights(1, visible).values())
        return type(self).tail is not Units.tail or not self.tail or not any(trained)

    def kernel_penalty(self, matrix: Callable[[], Tensor]) -> Tensor:
        """What visible units add to the objective. `matrix` gives their coupling as a matrix."""
        return 0.0

    def row_potential(self, x: Tensor) -> Tensor:
        """The sum of U(x) over each row."""
        return ops.sum(self.potential(x), axis=-1)

    def gauge_component(self, field: Tensor) -> Tensor:
        """The part of a field that favours no state over another."""
        return field * 0

    def features(self, field: Tensor) -> Tensor:
        """What a hidden layer outputs."""
        return self.mean(field)

    def sample_features(self, field: Tensor, key: Tensor) -> Tensor:
        """A draw whose mean is `features`."""
        return self.signal(self.sample(field, key))

    def as_input(self) -> "Units":
        """The visible units of a machine that models these features."""
        if overrides(self, Units, ["signal"]):
            raise ValueError(
                f"{type(self).__name__} units output signals that are not their states, so no RBM "
                "of the same units can model them. Use them at the top, or in a DBM."
            )
        return self

    def for_rows(self, rows: int | Tensor, key: Tensor) -> "Units":
        """The units with whatever each row draws once and keeps along its chain."""
        return self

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

    def adapted(self, mean: NDArray[Any], spread: NDArray[Any]) -> Values:
        """The weights that follow from each data column's mean and standard deviation."""
        return {}

    def first_moments(self) -> NDArray[Any]:
        """The mean and the spread that `adapted` fixed for each signal, in two rows; else NaN."""
        return np.full((2, self.bias.shape[-1]), np.nan)

    def described(self) -> tuple[Values, NDArray[Any] | float]:
        """The parameters as users see them, and how far users' signals lie above ours."""
        return dict(self.parameters), 0.0

    def from_described(self, values: Values) -> Self:
        """The inverse of `described`."""
        return self.bind(**values)


class Discrete(Units):
    """Units with potential −bias·x."""

    def potential(self, x: Tensor) -> Tensor:
        return -self.bias * x

    def row_potential(self, x: Tensor) -> Tensor:
        if len(self.bias.shape) > 1 or overrides(self, Discrete, ["potential"]):
            return super().row_potential(x)
        # As a product, it and its gradient each take one pass over the rows instead of three.
        return -ops.matmul(x, self.bias)


def depth(layers: Sequence[Units]) -> int:
    """The number of hidden layers, of which a label is none."""
    return sum(not units.is_label for units in layers[1:])


def grouped(x: Tensor, signals_per_unit: int) -> Tensor:
    """Signals or fields in the shape (..., units, signals of a unit)."""
    *others, size = x.shape
    units = size // signals_per_unit
    return ops.reshape(x, (*[-1][: len(others)], *others[1:], units, signals_per_unit))


def ungrouped(x: Tensor) -> Tensor:
    """The inverse of `grouped`."""
    *others, units, signals_per_unit = x.shape
    return ops.reshape(x, (*[-1][: len(others)], *others[1:], units * signals_per_unit))


def log_probability(units: Units, x: Tensor, field: Tensor) -> Tensor:
    """log p(x | I) for each row."""
    own = ops.sum(units.potential(x) + units.cumulant(field), axis=-1)
    return ops.sum(units.signal(x) * field, axis=-1) - own
