import copy
import functools
from typing import Any, Self

import keras
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils.overrides import overrides
from keras_rbm.backend import Tensor
from keras_rbm.couplings import spectral
from keras_rbm.couplings.base import Coupling, Map
from keras_rbm.units.base import Units


@keras.saving.register_keras_serializable(package="keras_rbm")
class Dense(Coupling):
    """Couples every unit of a layer to every unit of the next. The kernel is W itself."""

    #: The dtype to which `up` and `down` round their factors, if any.
    factor_dtype: str | None = None

    def kernel_shape(self) -> tuple[int, ...]:
        return self.sizes

    def up(self, lower: Tensor) -> Tensor:
        return self._product(lower, self.kernel)

    def down(self, upper: Tensor) -> Tensor:
        return self._product(upper, ops.swapaxes(self.kernel, -1, -2))

    def require_transpose(self) -> None:
        if overrides(self, Dense, ["kernel_shape", "up", "down"]):
            raise ValueError(
                f"{type(self).__name__} changes the map of `Dense`, whose other methods take the "
                "kernel for W. Subclass `keras_rbm.couplings.Coupling` instead."
            )

    def matrix(self) -> Tensor:
        return self.kernel

    def fields(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        # Written as `down` of a single row, XLA would transpose the whole kernel.
        return ops.matmul(self.kernel, upper[:, None])[:, 0], self.up(lower[None])[0]

    def correlation(self, lower: Tensor, upper: Tensor) -> Tensor:
        return ops.matmul(ops.transpose(lower), upper)

    def stacked(self, parameters: dict[str, Tensor]) -> Self:
        return self.bind(**parameters)

    def in_half_precision(self, dtype: str) -> Self:
        rounding = copy.copy(self)
        rounding.factor_dtype = dtype
        return rounding

    def in_gauge(self, lower: Units, upper: Units) -> Self:
        kernel = self.kernel
        if lower.has_gauge:
            kernel = kernel - ops.transpose(lower.gauge_component(ops.transpose(kernel)))
        if upper.has_gauge:
            kernel = kernel - upper.gauge_component(kernel)
        return self.bind(kernel=kernel)

    def constraint(self, limit: float | None, mask: NDArray[Any] | None) -> Map | None:
        if mask is not None:
            return lambda kernel: ops.where(mask, kernel, 0)
        return None if limit is None else functools.partial(spectral.limited, limit=limit)

    def _product(self, signals: Tensor, kernel: Tensor) -> Tensor:
        if self.factor_dtype is None:
            return ops.matmul(signals, kernel)
        return _in_half(signals, kernel, self.factor_dtype)


def _in_half(signals: Tensor, kernel: Tensor, dtype: Any) -> Tensor:
    @ops.custom_gradient
    def product(left: Tensor, right: Tensor) -> tuple[Tensor, Any]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            # Brought up to 1, since float16 would lose the small values of a mean over many rows.
            size = ops.maximum(ops.max(ops.abs(upstream)), 1e-30)
            scaled = upstream / size
            return (
                size * backend.rounded_product(scaled, ops.transpose(right), dtype),
                size * backend.rounded_product(ops.transpose(left), scaled, dtype),
            )

        return backend.rounded_product(left, right, dtype), gradients

    return product(signals, kernel)
