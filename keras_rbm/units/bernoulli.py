from typing import Any

import keras
from keras import ops
from numpy.typing import NDArray

from keras_rbm import noise, special
from keras_rbm.backend import Tensor
from keras_rbm.units.base import RAREST, Discrete

# Scaling data to [0, 1] in floating point can overshoot by a rounding error.
_SLACK = 1e-5


@keras.saving.register_keras_serializable(package="keras_rbm")
class Bernoulli(Discrete):
    """Units in {0, 1} with potential −bias·x. Data between 0 and 1 is read as probabilities."""

    states = (0.0, 1.0)
    # Mostly off: sparse codes mix better and end at a higher likelihood.
    hidden_start = -2.0

    def cumulant(self, field: Tensor) -> Tensor:
        return special.softplus(field + self.bias)

    def mean(self, field: Tensor) -> Tensor:
        return ops.sigmoid(field + self.bias)

    def field_for(self, mean: Tensor) -> Tensor:
        mean = ops.clip(mean, RAREST, 1 - RAREST)
        return ops.log(mean / (1 - mean)) - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        return noise.bernoulli(key, self.mean(field))

    def accepts(self, x: Tensor) -> Tensor:
        return (x >= -_SLACK) & (x <= 1 + _SLACK)

    def refusal(self, values: NDArray[Any]) -> str:
        low, high = float(values.min()), float(values.max())
        if (low, high) == (-1, 1):
            remedy = "Map them with (x + 1) / 2,"
        elif low >= 0 and high <= 255:
            remedy = "Divide by the largest possible value (255 for 8-bit images), binarise,"
        else:
            remedy = "Rescale them to [0, 1], binarise,"
        return (
            f"Bernoulli units need inputs in [0, 1]; received values from {low:g} to {high:g}. "
            f'{remedy} or pass visible="gaussian".'
        )
