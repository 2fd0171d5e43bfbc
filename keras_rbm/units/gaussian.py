import math
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.backend.special import LOG_SQRT_2PI
from keras_rbm.units.base import Units, Values, Weights
from keras_rbm.units.rescaled import Rescaled

# A learned σ stays above this fraction of its start, so that a constant column has a finite
# density. It is part of what saved weights mean.
_FLOOR = 0.01
# A learned σ starts at this fraction of the data's spread. At the whole of it the hidden units have
# no variance to explain, and training can stall there.
_START = 0.5
# Given means further than this many σ from 0 become the origin, to spare float32's digits.
_FAR = 100


@keras.saving.register_keras_serializable(package="keras_rbm")
class Gaussian(Units):
    """Real units with potential (x − a)² / 2σ² and signal x / σ, so that x ~ N(a + σI, σ²).

    Hidden units have σ = 1, since the kernel can take up any other value.

    Args:
        scale: σ, in the data's units. By default the first `fit` starts it from each column's
            standard deviation, and measures signals from the column's mean, so raw columns of any
            size train alike.
        learn_scale: Whether σ is trained, down to a hundredth of its start. By default it is,
            unless `scale` is given. If neither, σ is the column's standard deviation.
    """

    def __init__(self, scale: float | None = None, *, learn_scale: bool | None = None) -> None:
        self._start = None if scale is None else arguments.positive("scale", scale)
        self._learn = arguments.flag(
            "learn_scale", scale is None if learn_scale is None else learn_scale
        )

    # Inside, the signal is (x − location) / σ, and a = location + σ · bias.

    @property
    def tail(self) -> float:
        return 1.0

    @property
    def _is_visible(self) -> bool:
        return "initial_scale" in self.parameters

    @property
    def location(self) -> Tensor:
        return self.parameters.get("location", 0.0)

    @property
    def scale(self) -> Tensor:
        if not self._is_visible:
            return 1.0
        growth = _FLOOR + (1 - _FLOOR) * math.e ** self.parameters["log_growth"]
        return self.parameters["initial_scale"] * growth

    def signal(self, x: Tensor) -> Tensor:
        return (x - self.location) / self.scale

    def potential(self, x: Tensor) -> Tensor:
        return ops.square(self.signal(x) - self.bias) / 2

    def cumulant(self, field: Tensor) -> Tensor:
        return field * (field / 2 + self.bias) + self._log_scale() + LOG_SQRT_2PI

    def mean(self, field: Tensor) -> Tensor:
        return field + self.bias

    def field_for(self, mean: Tensor) -> Tensor:
        return mean - self.bias

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        mean = self.expected(field)
        return mean + self.scale * random.normal(key, ops.shape(mean), mean.dtype)

    def expected(self, field: Tensor) -> Tensor:
        return self.mean(field) * self.scale + self.location

    def adapted(self, mean: NDArray[Any], spread: NDArray[Any]) -> Values:
        if self._start is not None:
            return {"data_scale": spread}
        start = (_START if self._learn else 1) * np.where(spread > 0, spread, 1)
        return {"data_scale": spread, "location": mean, "initial_scale": start}

    def first_moments(self) -> NDArray[Any]:
        spread = self.parameters["initial_scale"] / (_START if self._learn else 1)
        # A scale that was given as a parameter has no data behind it. A constant column has 1.
        measured = (self._start is None) & ((self.parameters["data_scale"] > 0) | (spread == 1))
        return np.where(measured, [self.location, spread], np.nan)

    def tempered(self, beta: Tensor, base: Tensor) -> Units:
        if not self._is_visible:
            return super().tempered(beta, base)
        # At β = 0 the units are as wide as the data, so clusters merge instead of drawing together.
        hot = (1 - beta) * ops.square(
            self.scale / ops.maximum(self.scale, self.parameters["data_scale"])
        )
        gain = ops.rsqrt(beta + hot)
        bias = (beta * self.bias + hot * (self.bias + base)) * gain
        wider = self.bind(bias=bias, initial_scale=self.parameters["initial_scale"] * gain)
        return Rescaled().bind(inner=wider, gain=gain)

    def as_input(self) -> Self:
        return self.from_config(self.get_config() | {"scale": 1.0, "learn_scale": False})

    def check_place(self, visible: bool) -> None:
        if not visible and self._start not in (None, 1):
            raise ValueError(
                f"Hidden Gaussian units have a scale of 1; received {self._start:g}. Any other "
                "gives the same family of models, so leave `scale` out."
            )

    def weights(self, count: int, visible: bool) -> Weights:
        if not visible:
            return {}
        return {
            "log_growth": (np.zeros(count), self._learn),
            "data_scale": (np.zeros(count), False),
            "location": (np.zeros(count), False),
            "initial_scale": (np.full(count, self._start or 1.0), False),
        }

    def described(self) -> tuple[Values, NDArray[Any] | float]:
        if not self._is_visible:
            return super().described()
        values = {"bias": self.location + self.scale * self.bias, "scale": self.scale}
        return values, self.location / self.scale

    def from_described(self, values: Values) -> Self:
        if "scale" not in values:
            return super().from_described(values)
        if not np.all(values["scale"] > 0):
            raise ValueError(f"A scale must be positive; received {values['scale'].min():g}.")
        mean, scale = values["bias"], values["scale"]
        location = np.where(abs(mean) > _FAR * scale, mean, 0).astype("float32").astype("float64")
        return self.bind(
            bias=(mean - location) / scale,
            initial_scale=scale,
            location=location,
            log_growth=0 * mean,
        )

    def _argument(self, name: str) -> Any:
        given = {"scale": self._start, "learn_scale": self._learn}
        return given[name] if name in given else super()._argument(name)

    def _log_scale(self) -> Tensor:
        return ops.log(self.scale) if self._is_visible else 0.0
