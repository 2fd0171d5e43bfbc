from keras import ops

from keras_rbm import random
from keras_rbm.backend import Tensor
from keras_rbm.units.base import Units
from keras_rbm.units.wrapper import Wrapper


class Dropout(Wrapper):
    """Hidden units of which each row keeps a random fraction (Srivastava et al. 2014).

    Until `for_rows` draws the masks, every formula is its average over them.
    """

    def __init__(self, keep: float, count: int) -> None:
        self.keep, self.count = keep, count

    def for_rows(self, rows: int | Tensor, key: Tensor) -> Units:
        keep = ops.full((rows, self.count), self.keep, self.inner.bias.dtype)
        return self.bind(mask=random.bernoulli(key, keep))

    def potential(self, x: Tensor) -> Tensor:
        return self._masked(self.inner.potential(x))

    def signal(self, x: Tensor) -> Tensor:
        return self._masked(self.inner.signal(x), self.inner.signals_per_unit)

    def cumulant(self, field: Tensor) -> Tensor:
        return self._masked(self.inner.cumulant(field))

    def mean(self, field: Tensor) -> Tensor:
        return self._masked(self.inner.mean(field), self.inner.signals_per_unit)

    def features(self, field: Tensor) -> Tensor:
        return self._masked(self.inner.features(field))

    def sample_features(self, field: Tensor, key: Tensor) -> Tensor:
        return self._masked(self.inner.sample_features(field, key))

    def _masked(self, values: Tensor, repeats: int = 1) -> Tensor:
        if "mask" not in self.parameters:
            return values * self.keep
        return values * ops.repeat(self.parameters["mask"], repeats, axis=-1)
