from typing import Self

from keras_rbm.backend import Tensor
from keras_rbm.units.base import Units
from keras_rbm.units.encoding import Encoding


class Wrapper(Units):
    """Behaves as the bound units in its parameter `inner`, except where a subclass differs."""

    @property
    def inner(self) -> Units:
        inner: Units = self.parameters["inner"]
        return inner

    @property
    def encoding(self) -> Encoding:
        return self.inner.encoding

    @property
    def tail(self) -> float:
        return self.inner.tail

    def potential(self, x: Tensor) -> Tensor:
        return self.inner.potential(x)

    def signal(self, x: Tensor) -> Tensor:
        return self.inner.signal(x)

    def cumulant(self, field: Tensor) -> Tensor:
        return self.inner.cumulant(field)

    def mean(self, field: Tensor) -> Tensor:
        return self.inner.mean(field)

    def field_for(self, mean: Tensor) -> Tensor | None:
        return self.inner.field_for(mean)

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        return self.inner.sample(field, key)

    def shifted(self, field: Tensor) -> Self:
        return self.bind(inner=self.inner.shifted(field))

    def tempered(self, beta: Tensor, base: Tensor) -> Units:
        return self.bind(inner=self.inner.tempered(beta, base))

    def split_bias(self) -> tuple[Self, Tensor]:
        inner, field = self.inner.split_bias()
        return self.bind(inner=inner), field
