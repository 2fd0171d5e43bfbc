from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_rbm import random
from keras_rbm.backend import Tensor
from keras_rbm.units.base import Units


class SideBySide(Units):
    """One layer made of the bound units in its parameter `parts`, which have `sizes` signals."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = tuple(sizes)

    @property
    def parts(self) -> Sequence[Units]:
        parts: Sequence[Units] = self.parameters["parts"]
        return parts

    @property
    def tail(self) -> float:
        return max(units.tail for units in self.parts)

    def potential(self, x: Tensor) -> Tensor:
        return self._joined("potential", x)

    def signal(self, x: Tensor) -> Tensor:
        return self._joined("signal", x)

    def cumulant(self, field: Tensor) -> Tensor:
        return self._joined("cumulant", field)

    def mean(self, field: Tensor) -> Tensor:
        return self._joined("mean", field)

    def expected(self, field: Tensor) -> Tensor:
        return self._joined("expected", field)

    def field_for(self, mean: Tensor) -> Tensor:
        return self._joined("field_for", mean)

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        pairs = enumerate(zip(self.parts, cut(field, self.sizes), strict=True))
        return ops.concatenate([u.sample(f, random.fold(key, i)) for i, (u, f) in pairs], axis=-1)

    def tempered(self, beta: Tensor, base: Tensor) -> Units:
        pairs = zip(self.parts, cut(base, self.sizes), strict=True)
        return SideBySide(self.sizes).bind(parts=tuple(u.tempered(beta, f) for u, f in pairs))

    def _joined(self, formula: str, x: Tensor) -> Tensor:
        pairs = zip(self.parts, cut(x, self.sizes), strict=True)
        return ops.concatenate([getattr(units, formula)(own) for units, own in pairs], axis=-1)


def cut(x: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """The last axis in pieces of these sizes. A number stands for every piece."""
    if isinstance(x, float):
        return [x] * len(sizes)
    ends = np.cumsum(sizes).tolist()
    return [x[..., end - size : end] for size, end in zip(sizes, ends, strict=True)]
