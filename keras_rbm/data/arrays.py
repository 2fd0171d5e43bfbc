"""Data that is held in memory, dense or sparse."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data import checks
from keras_rbm.data.checks import Batch
from keras_rbm.data.feeds import ArrayFeed
from keras_rbm.data.schema import Schema
from keras_rbm.data.sources import NO_WEIGHT, Source

_SIGNALS_PER_CHUNK = 2**21


class ArraySource(Source):
    """An array, which stays as it is and is converted a batch at a time.

    Rows of weight 0 are dropped, so that they take no place in a batch or in the shuffle.
    """

    survey_rows = math.inf

    def __init__(self, data: Batch, schema: Schema) -> None:
        x, weights = checks.as_array(data.x), None
        if schema.weighted and data.weights is not None:
            weights = checks.sample_weights(data.weights, x.shape[0])
            if not weights.any():
                raise ValueError(NO_WEIGHT)
            if not weights.all():
                x, weights = x[weights > 0], weights[weights > 0]
            weights = weights / weights.max() if np.ptp(weights) else None
        self.schema = schema
        super().__init__(Batch(x, weights), schema)
        for chunk in self._raw():
            self._checked(chunk)

    def _raw(self, rows: int | None = None) -> Iterator[Any]:
        x = self.data.x
        signals = self.schema.units.signals(math.prod(x.shape[1:]))
        rows = rows or max(1, _SIGNALS_PER_CHUNK // signals)
        for first in range(0, x.shape[0], rows):
            yield self._part(slice(first, first + rows)).for_keras()

    def batches(self, batch_size: int | None = None) -> Iterator[NDArray[Any]]:
        return (self._flat(batch, self.schema.dtype).x for batch in self._raw(batch_size))

    def values_per_batch(self, batch_size: int) -> int:
        return int(min(batch_size, self.data.x.shape[0])) * self.width

    def for_training(self, batch_size: int, steps: int | None) -> tuple[Any, int | None]:
        return self._feed(self.data, batch_size, steps), None

    def for_evaluation(self, batch_size: int, steps: int | None) -> Any:
        rows = self._part(slice(steps * batch_size)) if steps else self.data
        return self._feed(rows, batch_size, None).for_keras()

    def split(self, share: float) -> tuple["ArraySource", "ArraySource"]:
        """The first rows and the last `share` of them, as Keras splits."""
        rows = self.data.x.shape[0]
        cut = math.floor(rows * (1 - share))
        if not 0 < cut < rows:
            raise ValueError(
                f"`validation_split={share}` leaves no rows on one side of {rows}. "
                "Pass a share between 0 and 1, or more rows."
            )
        first, last = (self._part(part) for part in (slice(cut), slice(cut, None)))
        return ArraySource(first, self.schema), ArraySource(last, self.schema)

    def _part(self, rows: slice) -> Batch:
        return Batch(*(None if part is None else part[rows] for part in self.data))

    def _feed(self, data: Batch, batch_size: int, steps: int | None) -> ArrayFeed:
        x, weights = data
        flat = Batch(
            x.reshape(-1, self.width), None if weights is None else weights / weights.mean()
        )
        return ArrayFeed(flat, self.schema.dtype, batch_size, steps)
