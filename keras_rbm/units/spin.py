from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm.backend import Tensor, special
from keras_rbm.units.base import RAREST, Discrete
from keras_rbm.units.encoding import Encoding


@keras.saving.register_keras_serializable(package="keras_rbm")
class Spin(Discrete):
    """Units in {−1, +1} with potential −bias·x. Data between the two is read as means.

    A value of exactly 0 is refused, since it marks binary data or a missing value far more often
    than a mean.
    """

    states = (-1.0, 1.0)

    def cumulant(self, field: Tensor) -> Tensor:
        total = field + self.bias
        return special.softplus(total * 2) - total

    def mean(self, field: Tensor) -> Tensor:
        return ops.tanh(field + self.bias)

    def field_for(self, mean: Tensor) -> Tensor:
        return ops.arctanh(ops.clip(mean, 2 * RAREST - 1, 1 - 2 * RAREST)) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        return 2 * random.bernoulli(key, ops.sigmoid(2 * (field + self.bias))) - 1

    @property
    def encoding(self) -> Encoding:
        return _Signs(type(self).__name__, self.states, self.support)


class _Signs(Encoding):
    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(super().accepts(x) & ((x != 0) | (0 in self.states)))

    def error_message(self, values: NDArray[Any]) -> str:
        return (
            f"Spin units need inputs in [-1, 1], other than 0; received values from "
            f"{values.min():g} to {values.max():g}. Map binary data with 2 * x - 1, and mark a "
            "missing value with NaN."
        )
