"""Special functions, in forms that are fast and stable under XLA."""

import functools
import math

import keras
from keras import ops
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from keras_rbm.backend.gradients import with_slope
from keras_rbm.backend.tensors import Tensor

LOG_SQRT_2PI = math.log(2 * math.pi) / 2
# Beyond this the normal tail is under 10⁻¹⁸.
_REACH, _POLE = 9.0, 4.0


def softplus(x: Tensor) -> Tensor:
    """log(1 + eˣ) of a finite x, to a small absolute error, which is all that an energy needs.

    Both it and its derivative come from the sigmoid, which a step computes anyway.
    """
    if keras.backend.is_keras_tensor(x):
        return ops.softplus(x)
    slope = ops.sigmoid(x)
    return with_slope(ops.maximum(x, 0) - ops.log(ops.maximum(slope, 1 - slope)), slope, x)


def normal_cdf(x: Tensor) -> Tensor:
    if not keras.backend.is_keras_tensor(x):
        return ops.erfc(x * -math.sqrt(0.5)) / 2
    # A classifier may go to ONNX or LiteRT, which have no erfc.
    size = ops.minimum(ops.where(x < 0, -x, x), _REACH)  # `abs` would have no slope at 0.
    polynomial = _scaled_tail(18 if x.dtype == "float64" else 9)
    offset, scale = map(float, polynomial.mapparms())
    u = ops.reciprocal(size + _POLE) * scale + offset
    ratio = functools.reduce(lambda total, term: u * total + term, polynomial.coef[::-1].tolist())
    tail = ops.exp(ops.square(size) * -0.5) * ratio
    return ops.where(x < 0, tail, -tail + 1)


def normal_quantile(probability: Tensor) -> Tensor:
    return ops.erfinv(2 * probability - 1) * math.sqrt(2)


def _scaled_tail(degree: int) -> Polynomial:
    """Φ(−z) exp(z² / 2) from 0 to `_REACH`, as a polynomial in 1 / (z + `_POLE`)."""
    domain = [1 / (_REACH + _POLE), 1 / _POLE]
    series = Chebyshev.interpolate(lambda t: erfcx((1 / t - _POLE) / 2**0.5) / 2, degree, domain)
    return series.convert(domain, Polynomial)
