from typing import Any, NamedTuple

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor


class Dense(NamedTuple):
    """Couples every unit of a layer to every unit of the next: E = −gain · lowerᵀ kernel upper.

    The gain multiplies the product, not the kernel, so rows at different temperatures share one
    matrix product.
    """

    kernel: Tensor  # (..., lower signals, upper signals)
    gain: Tensor | None = None  # a scalar, or (rows, 1)
    #: Any scalar of a half-precision dtype, to which `up` and `down` then round their factors.
    half: Tensor | None = None

    def up(self, lower: Tensor) -> Tensor:
        """The field on the upper layer."""
        return self._gained(self._product(lower, self.kernel))

    def down(self, upper: Tensor) -> Tensor:
        """The field on the lower layer."""
        return self._gained(self._product(upper, ops.swapaxes(self.kernel, -1, -2)))

    def pull(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        """The fields on the lower and upper layers from one vector of signals in each."""
        # Written as `down` of a single row, XLA would transpose the whole kernel.
        down = ops.matmul(self.kernel, upper[:, None])[:, 0]
        return self._gained(down), self.up(lower[None])[0]

    def up_from(self, index: Tensor) -> Tensor:
        """For each index, the field on the upper layer when that lower signal alone is 1."""
        return self._gained(ops.take(self.kernel, index, axis=0))

    def scaled(self, gain: Tensor) -> "Dense":
        return self._replace(gain=self._gained(gain))

    def _gained(self, field: Tensor) -> Tensor:
        return field if self.gain is None else self.gain * field

    def _product(self, signals: Tensor, kernel: Tensor) -> Tensor:
        if self.half is None:
            return ops.matmul(signals, kernel)
        return _in_half(signals, kernel, self.half.dtype)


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
