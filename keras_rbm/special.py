"""Special functions, in forms that are fast and stable under XLA."""

import math

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor

LOG_SQRT_2PI = math.log(2 * math.pi) / 2


def softplus(x: Tensor) -> Tensor:
    """log(1 + eˣ) of a finite x, to a small absolute error, which is all that an energy needs.

    Both it and its derivative come from the sigmoid, which a step computes anyway.
    """
    slope = ops.sigmoid(x)
    return backend.with_slope(ops.maximum(x, 0) - ops.log(ops.maximum(slope, 1 - slope)), slope, x)


def normal_cdf(x: Tensor) -> Tensor:
    return ops.erfc(x * -math.sqrt(0.5)) / 2


def normal_quantile(probability: Tensor) -> Tensor:
    return ops.erfinv(2 * probability - 1) * math.sqrt(2)
