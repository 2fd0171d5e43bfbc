from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import arguments, noise
from keras_rbm.backend import Tensor
from keras_rbm.units.base import RAREST, Alphabet, Discrete, Units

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

    # A state is the one-hot signals, and each of them has an equal share of its unit's cumulant.

    states = (0.0, 1.0)
    has_gauge = True

    def __init__(self, categories: int | None = None) -> None:
        super().__init__()
        self.categories = categories
        if categories is not None:
            self.pool = self.categories = arguments.integer("categories", categories, least=2)

    def cumulant(self, field: Tensor) -> Tensor:
        return self._spread(ops.logsumexp(self.grouped(field + self.bias), axis=-1))

    def mean(self, field: Tensor) -> Tensor:
        return _flat(ops.softmax(self.grouped(field + self.bias)))

    def field_for(self, mean: Tensor) -> Tensor:
        logits = ops.log(ops.maximum(mean, RAREST))
        return logits - self.idle(logits) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        # With the categories first, each operation runs along a long axis, which halves the time.
        logits = ops.transpose(ops.reshape(field + self.bias, (-1, self.pool)))
        odds = ops.exp(logits - ops.max(logits, axis=0))
        # XLA's own cumulative sum is several times slower than this product.
        below = ops.matmul(ops.tri(self.pool, dtype=odds.dtype), odds)
        level = noise.uniform(key, ops.shape(below)[1:], odds.dtype) * below[-1]
        codes = ops.sum(ops.cast(below[:-1] < level, odds.dtype), axis=0)
        return ops.reshape(self._one_hot(codes), ops.shape(field + self.bias))

    def idle(self, field: Tensor) -> Tensor:
        return self._spread(ops.sum(self.grouped(field), axis=-1))

    def alphabets(self, size: int) -> list[Alphabet]:
        return [Alphabet(np.eye(self.pool), size // self.pool)]

    def width(self, count: int) -> int:
        return count * self.pool

    def count_for(self, width: int) -> int:
        return width // self.pool

    @property
    def is_settled(self) -> bool:
        return self.categories is not None

    def settled(self, largest: NDArray[Any]) -> Self:
        return self if self.is_settled else type(self)(int(largest.max(initial=1)) + 1)

    def encode(self, x: Tensor) -> Tensor:
        codes = ops.expand_dims(x, -1)
        return _flat(ops.where(ops.isnan(codes), codes, self._one_hot(x)))

    def decode(self, x: Tensor) -> Tensor:
        return ops.cast(ops.argmax(self.grouped(x), axis=-1), x.dtype)

    def data_dtype(self, dtype: Any) -> Any:
        return np.dtype("int32")

    def accepts(self, x: Tensor) -> Tensor:
        return (x >= 0) & (x < (self.categories or _MOST_COUNTED)) & (x % 1 == 0)

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(x.shape, bool)

    def refusal(self, values: NDArray[Any]) -> str:
        return (
            f"Categorical units need whole codes from 0 to "
            f"{(self.categories or _MOST_COUNTED) - 1}; received "
            f"{values[~self.accepts(values)][0]:.8g}. Number the categories from 0, and mark a gap "
            "with NaN. For more of them, make a model with `keras_rbm.units.Categorical(count)`."
        )

    def as_input(self) -> Units:
        return OneHot(self.categories)

    def check_place(self, visible: bool) -> None:
        if not (visible or self.is_settled):
            raise ValueError(
                "No data says how many categories a hidden unit has. Pass, for example, "
                "hidden=keras_rbm.units.Categorical(4)."
            )

    def get_config(self) -> dict[str, Any]:
        return {"categories": self.categories}

    def _one_hot(self, codes: Tensor) -> Tensor:
        matches = ops.equal(ops.expand_dims(codes, -1), np.arange(self.pool, dtype="float32"))
        return ops.cast(matches, codes.dtype)

    def _spread(self, totals: Tensor) -> Tensor:
        return ops.repeat(totals / self.pool, self.pool, axis=-1)


@keras.saving.register_keras_serializable(package="keras_rbm")
class OneHot(Categorical):
    """Categorical units whose data is the output of a categorical hidden layer."""

    def signals(self, count: int) -> int:
        return count

    width = signals

    def count_for(self, width: int) -> int:
        return width

    def encode(self, x: Tensor) -> Tensor:
        return x

    decode = encode

    def repeats(self, count: int) -> NDArray[Any]:
        return np.full(count // self.pool, self.pool)


def _flat(x: Tensor) -> Tensor:
    """The inverse of `Units.grouped`."""
    *others, count, pool = x.shape
    return ops.reshape(x, (*[-1][: len(others)], *others[1:], count * pool))
