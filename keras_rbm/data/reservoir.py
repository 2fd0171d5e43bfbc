"""A random sample of the rows that pass by, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data.batch import Batch


class Reservoir:
    """Draws `size` rows with replacement, each in proportion to its weight.

    The rows lie end to end, as long as their weights, and a Poisson process picks points on that
    line. Its rate halves whenever there are too many, so that most batches cost little.

    Attributes:
        seen: The rows of positive weight that have passed.
        counted: The same, with a row below `mean_weight` counting as its fraction of that.
    """

    def __init__(self, size: int, seed: Any, mean_weight: float = 1.0) -> None:
        self._mean_weight, self.counted = mean_weight, 0.0
        self._size, self._rng, self.seen = size, np.random.default_rng(seed), 0
        self._kept: list[NDArray[Any]] = []
        self._rate = self._next = 0.0

    def watching(
        self, batches: Iterable[Batch], view: Callable[[Batch], Batch] = lambda batch: batch
    ) -> Iterator[Batch]:
        """The batches, of which it samples what the `view` shows."""
        for batch in batches:
            x, _, weights = view(batch)
            self._add(x, np.ones(len(x)) if weights is None else weights)
            yield batch

    def rows(self) -> NDArray[Any]:
        """Flat rows, in a random order."""
        chosen = self._rng.permutation(len(self._kept))[: self._size]
        return np.array([self._kept[index].ravel() for index in chosen])

    def _add(self, x: NDArray[Any], weights: NDArray[Any]) -> None:
        total, rng = float(weights.sum()), self._rng
        self.seen += int(np.count_nonzero(weights))
        self.counted += float(np.minimum(weights / self._mean_weight, 1).sum())
        self._next -= total
        if self._next > 0 or not total:
            return
        fresh, self._rate = not self._rate, self._rate or 2 * self._size / total
        # The point that is due lies in this batch, and the rest of the batch may have more.
        count = int(not fresh)
        while len(self._kept) + count + self._rate * -self._next > 3 * self._size:
            self._rate /= 2
            self._kept = [row for row in self._kept if rng.random() < 0.5]
            count = rng.binomial(count, 0.5)
        count += rng.poisson(self._rate * -self._next)
        ends = np.cumsum(weights, dtype="float64")
        self._kept += [x[i].copy() for i in np.searchsorted(ends, rng.random(count) * ends[-1])]
        self._next = rng.exponential(1 / self._rate)


def drawn(batches: Iterable[Batch], size: int, seed: Any) -> NDArray[Any]:
    reservoir = Reservoir(size, seed)
    for _ in reservoir.watching(batches):
        pass
    return reservoir.rows()


def effective_rows(rows: Batch) -> int:
    """Their number, with a row below the mean weight counting as its fraction of that."""
    if rows.weights is None:
        return len(rows.x)
    return round(float(np.minimum(rows.weights / rows.weights.mean(), 1).sum()))
