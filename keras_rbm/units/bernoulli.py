from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm.backend import Tensor, special
from keras_rbm.units.base import RAREST, Discrete
from keras_rbm.units.encoding import Encoding

# Scaling data to [0, 1] in floating point can overshoot by a rounding error.
_SLACK = 1e-5


@keras.saving.register_keras_serializable(package="keras_rbm")
class Bernoulli(Discrete):
    """Units in {0, 1} with potential −bias·x. Data between 0 and 1 is read as probabilities."""

    states = (0.0, 1.0)
    # Mostly off: sparse codes mix better and end at a higher likelihood.
    initial_bias = -2.0

    def cumulant(self, field: Tensor) -> Tensor:
        return special.softplus(field + self.bias)

    def mean(self, field: Tensor) -> Tensor:
        return ops.sigmoid(field + self.bias)

    def field_for(self, mean: Tensor) -> Tensor:
        mean = ops.clip(mean, RAREST, 1 - RAREST)
        return ops.log(mean / (1 - mean)) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        return random.bernoulli(key, self.mean(field))

    @property
    def encoding(self) -> Encoding:
        return _Probabilities(type(self).__name__, self.states, self.support)


class _Probabilities(Encoding):
    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return (x >= self.support[0] - _SLACK) & (x <= self.support[1] + _SLACK)

    def _remedy(self, values: NDArray[Any]) -> str:
        low, high = float(values.min()), float(values.max())
        if (low, high) == (-1, 1):
            return 'Map them with (x + 1) / 2, or pass visible="spin".'
        if low >= 0 and high <= 255:
            remedy = "Divide by the largest possible value (255 for 8-bit images)"
        else:
            remedy = "Rescale them to [0, 1]"
        return f'{remedy}, binarise, or pass visible="gaussian".'
