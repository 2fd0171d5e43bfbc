from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm._utils import arguments, limits
from keras_rbm.backend import Tensor
from keras_rbm.units.base import RAREST, Discrete, Units, grouped, ungrouped
from keras_rbm.units.encoding import Alphabet, Encoding

# Past this, a column that nobody declared is more likely to hold identifiers than categories.
_MOST_COUNTED = 1000


@keras.saving.register_keras_serializable(package="keras_rbm")
class Categorical(Discrete):
    """Potts units, each in one of its categories, with p(a | I) = softmax(bias + I)ₐ.

    Visible units take and return the codes 0, 1, …; hidden ones output each category's probability.
    Biases and kernels have an entry for each category, a unit's side by side. Training keeps them
    in the zero-sum gauge: the entries of one unit add up to 0.

    Args:
        categories: How many there are. For visible units the default is one more than the largest
            code that the first `fit` finds, up to 1000.
    """

    # A state is the one-hot signals, and each of them has an equal part of its unit's cumulant.

    states = (0.0, 1.0)
    has_gauge = True

    def __init__(self, categories: int | None = None) -> None:
        self.categories = categories
        if categories is not None:
            self.categories = arguments.integer("categories", categories, 2, limits.CATEGORIES)

    def cumulant(self, field: Tensor) -> Tensor:
        return self._spread(ops.logsumexp(self._grouped(field + self.bias), axis=-1))

    def mean(self, field: Tensor) -> Tensor:
        return ungrouped(ops.softmax(self._grouped(field + self.bias)))

    def field_for(self, mean: Tensor) -> Tensor:
        logits = ops.log(ops.maximum(mean, RAREST))
        return logits - self.gauge_component(logits) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        # With the categories first, each operation runs along a long axis, which halves the time.
        logits = ops.transpose(ops.reshape(field + self.bias, (-1, self.categories)))
        odds = ops.exp(logits - ops.max(logits, axis=0))
        # XLA's own cumulative sum is several times slower than this product.
        below = ops.matmul(ops.tri(self.categories, dtype=odds.dtype), odds)
        level = random.uniform(key, ops.shape(below)[1:], odds.dtype) * below[-1]
        codes = ops.sum(ops.cast(below[:-1] < level, odds.dtype), axis=0)
        return ops.reshape(_one_hot(codes, self.signals_per_unit), ops.shape(field + self.bias))

    def gauge_component(self, field: Tensor) -> Tensor:
        return self._spread(ops.sum(self._grouped(field), axis=-1))

    @property
    def signals_per_unit(self) -> int:  # type: ignore[override]
        return self.categories or 1

    @property
    def encoding(self) -> Encoding:
        return _Codes(self.categories)

    def sized_for(self, largest: NDArray[Any]) -> Self:
        if self.categories:
            return self
        return self.from_config(self.get_config() | {"categories": int(largest.max(initial=1)) + 1})

    def as_input(self) -> Units:
        return OneHot(self.categories)

    def check_place(self, visible: bool) -> None:
        if not (visible or self.categories):
            raise ValueError(
                "No data says how many categories a hidden unit has. Pass, for example, "
                "hidden=keras_rbm.units.Categorical(4)."
            )

    def _grouped(self, x: Tensor) -> Tensor:
        return grouped(x, self.signals_per_unit)

    def _spread(self, totals: Tensor) -> Tensor:
        return ops.repeat(totals / self.signals_per_unit, self.signals_per_unit, axis=-1)


@keras.saving.register_keras_serializable(package="keras_rbm")
class OneHot(Categorical):
    """Categorical units whose data is the output of a categorical hidden layer."""

    @property
    def encoding(self) -> Encoding:
        return _Signals(self.categories)


class _Codes(Encoding):
    """A column of the codes 0, 1, … for each unit."""

    def __init__(self, categories: int | None) -> None:
        support = 0, (categories or _MOST_COUNTED) - 1
        super().__init__("Categorical", Categorical.states, support, categories or 1)
        self.has_sizes = categories is not None

    def alphabets(self, signals: int) -> list[Alphabet]:
        return [Alphabet(np.eye(self.signals_per_unit), signals // self.signals_per_unit)]

    def encode(self, x: Tensor) -> Tensor:
        codes = ops.expand_dims(x, -1)
        return ungrouped(ops.where(ops.isnan(codes), codes, _one_hot(x, self.signals_per_unit)))

    def decode(self, x: Tensor) -> Tensor:
        return ops.cast(ops.argmax(grouped(x, self.signals_per_unit), axis=-1), x.dtype)

    def data_dtype(self, dtype: Any) -> Any:
        return np.dtype("int32")

    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(super().accepts(x) & (x % 1 == 0))

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(x.shape, bool)

    def error_message(self, values: NDArray[Any]) -> str:
        return (
            f"Categorical units need whole codes from 0 to {self.support[1]}; received "
            f"{values[~self.accepts(values)][0]:.8g}. Number the categories from 0, and mark a "
            "missing value with NaN. For more of them, make a model with "
            "`keras_rbm.units.Categorical(count)`."
        )


class _Signals(_Codes):
    """A column for each category."""

    def signals(self, count: int) -> int:
        return count

    def repeats(self, count: int) -> NDArray[Any]:
        return super().repeats(count // self.signals_per_unit)

    def encode(self, x: Tensor) -> Tensor:
        return x

    decode = encode


def _one_hot(codes: Tensor, categories: int) -> Tensor:
    matches = ops.equal(ops.expand_dims(codes, -1), np.arange(categories, dtype="float32"))
    return ops.cast(matches, codes.dtype)
