"""Special functions, in forms that are fast and stable under XLA."""

import math

import keras
import numpy as np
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
    if not keras.backend.is_keras_tensor(x):
        return ops.erfc(x * -math.sqrt(0.5)) / 2
    # A classifier may go to ONNX or LiteRT, which have no erfc. This is the Fourier series of the
    # density, integrated; its period leaves out less of the tails than float64 can hold.
    reach, counts = 8.5, np.arange(1, 24, dtype=x.dtype)
    x, waves = ops.clip(x, -reach, reach), counts * (math.pi / reach)
    heights = np.exp(-(waves**2) / 2) / (math.pi * counts)
    return ops.sum(ops.sin(ops.expand_dims(x, -1) * waves) * heights, -1) + x / (2 * reach) + 0.5


def normal_quantile(probability: Tensor) -> Tensor:
    return ops.erfinv(2 * probability - 1) * math.sqrt(2)
