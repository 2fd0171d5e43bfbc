"""What a coupling has to define."""

import abc
import copy
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.backend.bindable import Bindable
from keras_rbm.units.base import Units

Map: TypeAlias = Callable[[Tensor], Tensor]


class Coupling(Bindable, abc.ABC):
    """A linear map W between two layers' signals, which adds −lowerᵀ W upper to the energy.

    A new coupling defines `kernel_shape`, `up` and `down` with `keras.ops`. Its weights are one
    tensor, `self.kernel`, whose form no other code knows: initialisers, penalties and weight
    uncertainty treat it entry by entry. W must be linear in the kernel, and `down` must be the
    transpose of `up`. A model checks the latter when it is built.

    Attributes:
        sizes: The numbers of signals in the lower and the upper layer, which the model sets.
    """

    sizes: tuple[int, int]

    @abc.abstractmethod
    def kernel_shape(self) -> tuple[int, ...]:
        """The shape of the kernel between layers of these `sizes`."""

    @abc.abstractmethod
    def up(self, lower: Tensor) -> Tensor:
        """Wᵀ lower: the field on the upper layer, from signals of shape (rows, lower signals)."""

    @abc.abstractmethod
    def down(self, upper: Tensor) -> Tensor:
        """W upper: the field on the lower layer, from signals of shape (rows, upper signals)."""

    @property
    def kernel(self) -> Tensor:
        """The weights, once the coupling is bound."""
        return self.parameters["kernel"]

    # The members below are not public. Each default follows from `up` and `down`, or refuses.

    def between(self, lower: int, upper: int) -> Self:
        """A copy for layers with these numbers of signals."""
        placed = copy.copy(self)
        placed.sizes = lower, upper
        return placed

    def require_transpose(self) -> None:
        """Raises unless `up` and `down` of a placed coupling describe one energy."""
        shapes = self.kernel_shape(), *((2, size) for size in self.sizes)
        kernel, lower, upper = (keras.random.normal(s, seed=i) for i, s in enumerate(shapes))
        with backend.full_precision():
            bound = self.bind(kernel=kernel)
            terms = [
                backend.to_numpy(t) for t in (bound.up(lower) * upper, bound.down(upper) * lower)
            ]
        if not abs(terms[0].sum() - terms[1].sum()) <= 1e-4 * sum(abs(t).sum() for t in terms):
            raise ValueError(
                f"{type(self).__name__}.down is not the transpose of its `up`, so the two describe "
                "no single energy. Make Σ up(x) · y equal Σ x · down(y)."
            )

    def matrix(self) -> Tensor:
        """W, of shape (lower signals, upper signals)."""
        dtype = keras.backend.standardize_dtype(self.kernel.dtype)
        return self.up(ops.convert_to_tensor(np.eye(self.sizes[0], dtype=dtype)))

    def fields(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        """The fields on the lower and the upper layer from one vector of signals in each."""
        return self.down(upper[None])[0], self.up(lower[None])[0]

    def up_from(self, index: Tensor) -> Tensor:
        """For each index, the field on the upper layer when that lower signal alone is 1."""
        return ops.take(self.matrix(), index, axis=0)

    def correlation(self, lower: Tensor, upper: Tensor) -> Tensor:
        """The gradient of Σ lowerᵀ W upper over the rows, in the form of the kernel."""

        def total(kernel: list[Tensor]) -> Tensor:
            return ops.sum(self.bind(kernel=kernel[0]).up(lower) * upper)

        return backend.differentiate(total, [self.kernel])[1][0]

    def plus(self, change: Tensor) -> Self:
        """The coupling with something in the form of the kernel added to it."""
        return self.bind(kernel=self.kernel + change)

    def scaled(self, gain: Tensor) -> "Coupling":
        """W times a scalar, or times a gain for each row, of shape (rows, 1)."""
        return Scaled().bind(inner=self, up=gain, down=gain)

    def stacked(self, parameters: dict[str, Tensor]) -> "Coupling":
        """Several couplings like this one, for signals of shape (couplings, rows, signals)."""
        count = parameters["kernel"].shape[0]
        each = (self.bind(**{k: v[i] for k, v in parameters.items()}) for i in range(count))
        return _Stacked().bind(parts=tuple(each))

    def in_half_precision(self, dtype: str) -> Self:
        """The coupling with the factors of its products rounded, if it can do that."""
        return self

    def in_gauge(self, lower: Units, upper: Units) -> Self:
        """The coupling less any part that favours no state of a unit, if it can drop that."""
        return self

    def constraint(self, limit: float | None, mask: NDArray[Any] | None) -> Map | None:
        """What keeps a kernel's W under a spectral `limit`, or at 0 outside a `mask` of signals."""
        if mask is not None:
            raise ValueError(f"{type(self).__name__} takes no `kernel_mask`. Leave it out.")
        if limit is not None:
            raise ValueError(
                f"{type(self).__name__} cannot limit its norm, which Z needs between two layers of "
                "unbounded units. Make one of the layers discrete."
            )
        return None

    def as_layers(self, bias: Tensor, name: str, trainable: bool) -> tuple[Map, Map]:
        """Stock Keras layers for `up`, with the upper units' bias added, and for `down`."""
        matrix = backend.to_numpy(self.matrix())
        return _dense(name, [matrix, bias], trainable), _dense(
            f"{name}_down", [matrix.T], trainable
        )


class Scaled(Coupling):
    """The coupling `inner`, with its fields multiplied by the parameters `up` and `down`.

    The gains multiply the products, not the kernel, so rows at different temperatures share one
    matrix product.
    """

    @property
    def inner(self) -> Coupling:
        inner: Coupling = self.parameters["inner"]
        return inner

    @property
    def kernel(self) -> Tensor:
        return self.inner.kernel

    def kernel_shape(self) -> tuple[int, ...]:
        return self.inner.kernel_shape()

    def up(self, lower: Tensor) -> Tensor:
        return self.parameters["up"] * self.inner.up(lower)

    def down(self, upper: Tensor) -> Tensor:
        return self.parameters["down"] * self.inner.down(upper)

    def matrix(self) -> Tensor:
        return self.parameters["up"] * self.inner.matrix()

    def fields(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        down, up = self.inner.fields(lower, upper)
        return self.parameters["down"] * down, self.parameters["up"] * up

    def plus(self, change: Tensor) -> Self:
        return self.bind(inner=self.inner.plus(change))

    def in_half_precision(self, dtype: str) -> Self:
        return self.bind(inner=self.inner.in_half_precision(dtype))


class _Stacked(Coupling):
    """The couplings in the parameter `parts`, each for one slice of the signals."""

    def kernel_shape(self) -> tuple[int, ...]:
        parts = self.parameters["parts"]
        return len(parts), *parts[0].kernel_shape()

    def up(self, lower: Tensor) -> Tensor:
        return ops.stack([part.up(lower[i]) for i, part in enumerate(self.parameters["parts"])])

    def down(self, upper: Tensor) -> Tensor:
        return ops.stack([part.down(upper[i]) for i, part in enumerate(self.parameters["parts"])])


def _dense(name: str, weights: Sequence[NDArray[Any]], trainable: bool) -> Map:
    (inputs, outputs), dtype = weights[0].shape, weights[0].dtype.name
    layer = keras.layers.Dense(
        outputs,
        use_bias=len(weights) > 1,
        kernel_initializer="zeros",
        trainable=trainable,
        dtype=dtype,
        name=name,
    )
    layer.build((None, inputs))
    layer.set_weights(list(map(backend.to_numpy, weights)))
    return layer  # type: ignore[no-any-return]
