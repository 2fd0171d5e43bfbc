import math

import keras
from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.backend.special import LOG_SQRT_2PI, normal_cdf, normal_quantile
from keras_rbm.units.gaussian import Gaussian

# With the peak further below zero than this, the textbook formulas cancel in float32.
_TAIL = -2.0
# Keeps a column of zeros from asking for an infinite bias.
_LEAST_MEAN = 1e-3


@keras.saving.register_keras_serializable(package="keras_rbm")
class TruncatedGaussian(Gaussian):
    """Gaussian units confined to x ≥ 0: the rectifier, with an energy and so with a likelihood.

    The arguments are those of `Gaussian`.
    """

    initial_bias = -1.0
    support = (0.0, math.inf)

    def cumulant(self, field: Tensor) -> Tensor:
        peak = self._peak(field)
        body = super().cumulant(field) + ops.log(normal_cdf(_body(peak)))
        constant = self._log_scale() - ops.square(self.bias + self._edge) / 2
        tail = constant - self._edge * field - ops.log(_tail_mean(peak) - _tail(peak))
        return ops.where(peak < _TAIL, tail, body)

    def mean(self, field: Tensor) -> Tensor:
        peak = self._peak(field)
        body = super().mean(field) + _hazard(peak)
        return ops.where(peak < _TAIL, _tail_mean(peak) - self._edge, body)

    def field_for(self, mean: Tensor) -> Tensor:
        return _peak_for(ops.maximum(mean + self._edge, _LEAST_MEAN)) - self._peak(0.0)

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        peak = self._peak(field)
        above = ops.clip(random.uniform(key, ops.shape(peak), peak.dtype), 1e-6, 1 - 1e-6)
        return _upper_quantile(peak, above) * self.scale

    @property
    def _edge(self) -> Tensor:
        """How far the signal's zero lies above the truncation."""
        return self.location / self.scale

    def _peak(self, field: Tensor) -> Tensor:
        """The mean of x / σ before the truncation."""
        return field + self.bias + self._edge


# The functions below describe N(t, 1) confined to y ≥ 0. Each branch clips its own argument, since
# `where` would pass on a NaN gradient from the other.


def _body(t: Tensor) -> Tensor:
    return ops.where(t < _TAIL, _TAIL, t)


def _tail(t: Tensor) -> Tensor:
    return ops.where(t < _TAIL, t, _TAIL)


def _hazard(t: Tensor) -> Tensor:
    """The mean less t, in the body."""
    t = _body(t)
    return ops.exp(ops.square(t) * -0.5 - LOG_SQRT_2PI) / normal_cdf(t)


def _tail_mean(t: Tensor) -> Tensor:
    """The mean in the tail, by Laplace's continued fraction."""
    t, depth = _tail(t), 14
    # Starting from the fraction's own limit halves the terms that float32 needs.
    mean = (2 * depth + 1) / (ops.sqrt(ops.square(ops.maximum(t, -1e9)) + 4 * depth + 2) - t)
    for k in range(depth, 0, -1):
        mean = k / (mean - t)
    return mean


@backend.traced_once
def _peak_for(mean: Tensor) -> Tensor:
    """The t that gives this mean. mean − 1 / mean is close to t everywhere, and is corrected."""

    def correct(_: Tensor, t: Tensor) -> Tensor:
        found = ops.where(t < _TAIL, _tail_mean(t), t + _hazard(t))
        return t + (mean - 1 / mean) - (found - 1 / found)

    return ops.fori_loop(0, 6, correct, mean - 1 / mean)


def _log_mass(t: Tensor) -> Tensor:
    """log ∫ exp(ty − y² / 2) dy over y ≥ 0."""
    body = ops.square(_body(t)) / 2 + ops.log(normal_cdf(_body(t)) * math.sqrt(2 * math.pi))
    return ops.where(t < _TAIL, -ops.log(_tail_mean(t) - _tail(t)), body)


@backend.traced_once
def _upper_quantile(t: Tensor, above: Tensor) -> Tensor:
    """The y that has the probability `above` above it: directly for t ≥ 0, else by Newton."""
    direct = t - normal_quantile(above * normal_cdf(ops.maximum(t, 0.0)))
    low, depth = ops.minimum(t, 0.0), -ops.log(above)
    whole = _log_mass(low)

    def newton(_: Tensor, y: Tensor) -> Tensor:
        rest = _log_mass(low - y)
        return y - (y * (y / 2 - low) + whole - rest - depth) * ops.exp(rest)

    y = ops.fori_loop(0, 3, newton, 2 * depth / (ops.sqrt(ops.square(low) + 2 * depth) - low))
    return ops.maximum(ops.where(t < 0, y, direct), 0.0)
