from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data.batch import Batch


class Moments(NamedTuple):
    """The weighted mean and standard deviation of each column's observed values.

    A column with none has a mean of NaN and a spread of 0.
    """

    mean: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> "Moments":
        origin: Any = np.nan
        sums: Any = 0.0
        for x, _, given in batches:
            weights = np.ones(len(x)) if given is None else given.astype("float64")
            # Measured from its first value, a large mean does not swamp a small spread.
            if np.isnan(origin).any():
                first = x[np.isnan(x).argmin(axis=0), np.arange(x.shape[1])].astype("float64")
                origin = np.where(np.isnan(origin), first, origin)
            offsets = x - origin
            counts = np.full(x.shape[1], weights.sum())
            if (missing := np.isnan(offsets)).any():
                offsets[missing], counts = 0, weights @ ~missing
            sums += np.array([counts, weights @ offsets, weights @ np.square(offsets)])
        mean, square = sums[1:] / np.where(sums[0] > 0, sums[0], 1)
        return cls(origin + mean, np.sqrt(np.maximum(square - mean**2, 0)))
