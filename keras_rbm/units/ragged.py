"""Categorical units with differing numbers of categories, as one block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm.backend import Tensor
from keras_rbm.units.base import RAREST, Discrete
from keras_rbm.units.encoding import Alphabet, Encoding


class Ragged(Discrete):
    """`Categorical` units of which each has its own size.

    The formulas reduce over segments, so a compiled program is the same for any sizes and order.
    """

    has_gauge = True
    support = (0.0, 1.0)

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = tuple(sizes)

    def cumulant(self, field: Tensor) -> Tensor:
        logits = _by_category(field + self.bias)
        peak, odds = self._odds(logits)
        each = (peak + ops.log(self.totals(odds))) / self._counts(logits)
        return _like(self.repeated(each), field + self.bias)

    def mean(self, field: Tensor) -> Tensor:
        _, odds = self._odds(_by_category(field + self.bias))
        return _like(odds / self.repeated(self.totals(odds)), field + self.bias)

    def field_for(self, mean: Tensor) -> Tensor:
        logits = ops.log(ops.maximum(mean, RAREST / 10))
        return logits - self.gauge_component(logits) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        logits = _by_category(field + self.bias)
        gumbel = -ops.log(-ops.log(random.uniform(key, ops.shape(logits), logits.dtype)))
        return _like(self._winners(logits + gumbel), field + self.bias)

    def gauge_component(self, field: Tensor) -> Tensor:
        rows = _by_category(field)
        return _like(self.repeated(self.totals(rows) / self._counts(rows)), field)

    @property
    def encoding(self) -> Encoding:
        return _Codes(self)

    # The members below take tensors whose first axis has the categories, or the units.

    @property
    def owners(self) -> NDArray[np.int32]:
        """The unit of each category."""
        return np.repeat(np.arange(len(self.sizes), dtype="int32"), self.sizes)

    @property
    def codes(self) -> NDArray[Any]:
        """The number of each category within its unit."""
        return np.concatenate([np.arange(size) for size in self.sizes])

    def totals(self, x: Tensor) -> Tensor:
        """The sum over each unit's categories."""
        return ops.segment_sum(x, self.owners, len(self.sizes))

    def repeated(self, x: Tensor) -> Tensor:
        """Each unit's value for each of its categories."""
        return ops.take(x, self.owners, axis=0)

    def peaks(self, x: Tensor) -> Tensor:
        """The largest among each unit's categories."""
        return ops.segment_max(x, self.owners, len(self.sizes))

    def likeliest(self, x: Tensor) -> Tensor:
        """The code of each unit's largest entry. Of equals it is the last."""
        codes = ops.convert_to_tensor(self.codes[:, None], x.dtype)
        return self.peaks(ops.where(x >= self.repeated(self.peaks(x)), codes, 0))

    def _winners(self, scores: Tensor) -> Tensor:
        codes = ops.convert_to_tensor(self.codes[:, None], scores.dtype)
        return ops.cast(ops.equal(self.repeated(self.likeliest(scores)), codes), scores.dtype)

    def _odds(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        peak = self.peaks(ops.stop_gradient(logits))
        return peak, ops.exp(logits - self.repeated(peak))

    def _counts(self, like: Tensor) -> Tensor:
        return ops.convert_to_tensor(np.array(self.sizes)[:, None], like.dtype)


class _Codes(Encoding):
    """A column of the codes 0, 1, … for each unit."""

    def __init__(self, units: Ragged) -> None:
        super().__init__(type(units).__name__, (0.0, 1.0), (0, max(units.sizes, default=1) - 1))
        self._units, self.columns = units, len(units.sizes)
        self.has_sizes = bool(units.sizes)

    def signals(self, count: int) -> int:
        return sum(self._units.sizes)

    def repeats(self, count: int) -> NDArray[Any]:
        return np.array(self._units.sizes)

    def alphabets(self, signals: int) -> list[Alphabet]:
        return [Alphabet(np.eye(size), 1) for size in self._units.sizes]

    def encode(self, x: Tensor) -> Tensor:
        given = ops.take(x, self._units.owners, axis=-1)
        matches = ops.equal(given, ops.convert_to_tensor(self._units.codes, given.dtype))
        return ops.where(ops.isnan(given), given, ops.cast(matches, given.dtype))

    def decode(self, x: Tensor) -> Tensor:
        return ops.transpose(self._units.likeliest(ops.transpose(x)))

    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray((x >= 0) & (x < np.array(self._units.sizes)) & (x == np.floor(x)))

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(x.shape, bool)


def _by_category(x: Tensor) -> Tensor:
    """A matrix with a row for each category, as Keras's segment operations need."""
    return ops.transpose(ops.reshape(x, (-1, x.shape[-1])))


def _like(by_category: Tensor, original: Tensor) -> Tensor:
    return ops.reshape(ops.transpose(by_category), ops.shape(original))
