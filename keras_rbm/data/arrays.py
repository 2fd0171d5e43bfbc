"""Data that is held in memory, dense or sparse."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.backend import padding, replicas
from keras_rbm.data import checks, columns
from keras_rbm.data.adapter import NO_WEIGHT, Adapter, Epochs, Seed, positive
from keras_rbm.data.batch import Batch
from keras_rbm.data.schema import Schema

BATCH_SIZE = 100
_SIGNALS_PER_CHUNK = 2**21


class ArrayAdapter(Adapter):
    """An array, which stays as it is and is converted a batch at a time.

    Rows of weight 0 are dropped, so that they take no place in a batch or in the shuffle.
    """

    statistics_rows = math.inf

    def __init__(self, data: Batch, schema: Schema) -> None:
        x, weights = columns.matched(data.x, schema.names), None
        if schema.weighted and data.weights is not None:
            weights = checks.sample_weights(data.weights, x.shape[0])
            if not weights.any():
                raise ValueError(NO_WEIGHT)
        y = schema.labels(data.y, x.shape[0])
        self.schema = schema
        super().__init__(positive(Batch(x, y, weights)), schema, columns.names(data.x))
        self.rows = self.data.x.shape[0]
        for chunk in self._raw():
            self._checked(chunk)

    def _raw(self, rows: int | None = None) -> Iterator[Batch]:
        x = self.data.x
        signals = self.schema.units.encoding.signals(math.prod(x.shape[1:]))
        rows = rows or max(1, _SIGNALS_PER_CHUNK // max(signals, self.schema.footprint))
        return (self.data.rows(slice(first, first + rows)) for first in range(0, x.shape[0], rows))

    def batches(
        self, batch_size: int | None = None, steps: int | None = None, kept: int | None = None
    ) -> Iterator[NDArray[Any]]:
        return (self._flat(batch.x) for batch in itertools.islice(self._raw(batch_size), steps))

    def at_hand(self) -> Iterator[Batch]:
        return self.statistics_pass()

    def for_training(self, batch_size: int, steps: int | None) -> Epochs:
        rows = self.data.x.shape[0]
        per_pass = math.ceil(rows / batch_size)

        def batches(step: int, seed: Seed) -> Iterator[Batch]:
            # An epoch is one whole pass, unless its length was given.
            first = step if steps else step - step % per_pass
            for chosen in itertools.islice(order(rows, batch_size, first, seed), steps or per_pass):
                x, y, weights = self.data.rows(chosen)
                yield Batch(self._flat(x), y, weights)

        # All batches get one length, so that one program serves them.
        length = min(batch_size, padding.size(max(rows, BATCH_SIZE)))
        length = padding.multiple(length, replicas.count())
        return self._epochs(batches, steps or per_pass, lambda _: length)

    def for_evaluation(self, batch_size: int, steps: int | None) -> Epochs:
        first = (
            ArrayAdapter(self.data.rows(slice(steps * batch_size)), self.schema) if steps else self
        )
        return first.for_training(batch_size, None)

    def split(self, fraction: float) -> tuple[Adapter, Adapter]:
        rows = self.data.x.shape[0]
        cut = math.floor(rows * (1 - fraction))
        if not 0 < cut < rows:
            raise ValueError(
                f"`validation_split={fraction}` leaves no rows on one side of {rows}. "
                "Pass a fraction between 0 and 1, or more rows."
            )
        first, last = (self.data.rows(part) for part in (slice(cut), slice(cut, None)))
        return ArrayAdapter(first, self.schema), ArrayAdapter(last, self.schema)

    def _flat(self, x: Any) -> NDArray[Any]:
        return np.ascontiguousarray(checks.dense(x), self.schema.dtype).reshape(-1, self.width)


def in_memory(adapter: Adapter, steps: int | None = None) -> ArrayAdapter:
    """All the batches of any adapter, or its first `steps`, as one dense array."""
    x, y, weights = adapter.whole(steps)
    return ArrayAdapter(Batch(x.reshape(-1, *adapter.row_shape), y, weights), adapter.schema)


def order(rows: int, batch_size: int, step: int, seed: Seed) -> Iterator[NDArray[np.int64]]:
    """The rows of each batch from this step on, without end. They follow from the seed alone.

    Keras's own shuffle cannot be resumed, and on TensorFlow repeats one order in every epoch.
    """
    first_turn, skipped = divmod(step, math.ceil(rows / batch_size))
    for turn in itertools.count(first_turn):
        shuffled = (
            np.random.default_rng([*seed, turn]).permutation(rows) if seed else np.arange(rows)
        )
        for first in range(skipped * batch_size, rows, batch_size):
            yield shuffled[first : first + batch_size]
        skipped = 0
