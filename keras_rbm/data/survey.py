"""The size of each column's values, with and without those far from the rest."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data.batch import Batch
from keras_rbm.data.moments import Moments

# The sample has this many values, within these numbers of rows.
_SAMPLED_VALUES, _SAMPLED_ROWS = 2**22, (50, 1000)
# An outlier lies this many times the range of the middle 80% outside that range.
_FAR = 10
# More far values than this fraction are a cluster of their own.
_RARE = 0.05


class Survey(NamedTuple):
    """Each entry has a value for each column. All but `whole` and `farthest` come from a sample."""

    whole: Moments
    #: The moments without the outliers.
    usual: Moments
    #: The 10th and the 90th percentile.
    middle: NDArray[np.float64]
    #: The value farthest from the middle if that is an outlier, and otherwise NaN.
    farthest: NDArray[np.float64]
    #: The number of observed values.
    observed: NDArray[np.int64]

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> "Survey":
        sample = _Sample()
        whole = Moments.of(sample.drawn_from(batches))
        x, weights = sample.rows[:, :-1], sample.rows[:, -1]
        observed = np.sum(~np.isnan(x), axis=0)
        places = np.round(np.outer([0.1, 0.9], np.maximum(observed - 1, 0))).astype(int)
        low, high = middle = np.take_along_axis(np.sort(x, axis=0), places, axis=0)

        def is_far(values: NDArray[Any]) -> Any:
            # In a column that is nearly constant, the few other values are its content.
            return (np.maximum(low - values, values - high) > _FAR * (high - low)) & (high > low)

        far = is_far(x)
        rare = far.sum(axis=0) <= np.maximum(_RARE * observed, 1)
        usual = Moments.of([Batch(np.where(far & rare, np.nan, x), None, weights)])
        farthest = np.where(low - sample.least > sample.most - high, sample.least, sample.most)
        farthest = np.where(is_far(farthest) & rare, farthest, np.nan)
        return cls(whole, usual, middle, farthest, observed)


class _Sample:
    """Random rows, each with its weight appended, and the extremes of all rows."""

    def __init__(self) -> None:
        self.least: Any = np.nan
        self.most: Any = np.nan

    def drawn_from(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Passes the batches on. The rows that draw the lowest numbers are kept."""
        rng, numbers = np.random.default_rng(0), np.zeros(0)
        for batch in batches:
            x, _, weights = batch
            self.least = np.fmin(self.least, np.fmin.reduce(x))
            self.most = np.fmax(self.most, np.fmax.reduce(x))
            size = np.clip(_SAMPLED_VALUES // x.shape[1], *_SAMPLED_ROWS)
            own = rng.random(len(x))
            new = own < (numbers[-1] if len(numbers) == size else 1)
            if new.any():
                rows = np.c_[x[new], np.ones(new.sum()) if weights is None else weights[new]]
                rows = np.vstack([self.rows, rows]) if len(numbers) else rows
                numbers = np.append(numbers, own[new])
                kept = np.argsort(numbers)[:size]
                self.rows: NDArray[np.float64] = rows[kept]
                numbers = numbers[kept]
            yield batch
