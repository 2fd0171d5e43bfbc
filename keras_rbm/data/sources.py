"""One interface over arrays and the kinds of stream."""

import abc
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data import checks
from keras_rbm.data.checks import Batch
from keras_rbm.data.schema import Schema

NO_WEIGHT = "Expected some rows with a sample weight above 0; received none."


class Source(abc.ABC):
    """Data whose rows have the shape `row_shape`, handed out flat and in the model's dtype."""

    #: `survey` reads about this many rows at most, since a stream may never end.
    survey_rows: float = 100_000

    def __init__(self, data: Any, schema: Schema) -> None:
        self.data = data
        first = next(self._raw(), None)
        if first is None:
            raise ValueError(checks.NO_ROWS)
        x, weights = Batch.of(first)
        array = checks.as_array(x)
        self.first_shape: tuple[int, ...] = array.shape
        self.given_dtype = array.dtype
        self.row_shape = self.first_shape[1:]
        checks.row_shape(self.row_shape, schema.row_shape or self.row_shape)
        schema.units.signals(self.width)  # Refuses a width that the units do not have.
        self.schema = schema._replace(weighted=schema.weighted and weights is not None)
        #: The numbers of batches and of rows in a pass, once `survey` has come to the end.
        self.length: int | None = None
        self.rows: int | None = None
        self._checked(first)
        if not schema.units.is_settled:
            largest = (np.fmax.reduce(batch.x, initial=0) for batch in self.survey())
            units = schema.units.settled(functools.reduce(np.maximum, largest))
            self.schema = self.schema._replace(units=units)

    @property
    def width(self) -> int:
        return math.prod(self.row_shape)

    @abc.abstractmethod
    def _raw(self) -> Iterator[Any]:
        """The batches as the user gave them, from the start."""

    @abc.abstractmethod
    def for_training(self, batch_size: int, steps: int | None) -> tuple[Any, int | None]:
        """`x` and `steps_per_epoch` for Keras's `fit`. The positive weights have a mean of 1."""

    @abc.abstractmethod
    def for_evaluation(self, batch_size: int, steps: int | None) -> Any:
        """`x` for Keras's `evaluate`, which ends by itself after `steps` batches."""

    def batches(self, batch_size: int | None = None) -> Iterator[NDArray[Any]]:
        """Checked rows. A stream keeps the batch size that it has."""
        return (self._checked(batch).x for batch in self._raw())

    def states(self) -> Iterator[NDArray[Any]]:
        """Batches in which every value is a state of the units, as a probability requires."""
        for batch in self.batches():
            self.schema.check_states(batch)
            yield batch

    def whole(self, steps: int | None = None) -> Batch:
        """All the batches, or the first `steps`, as one."""
        batches = list(map(self._checked, itertools.islice(self._raw(), steps)))
        x, weights = zip(*batches, strict=True)
        if not self.schema.weighted:
            return Batch(np.concatenate(x))
        return Batch(np.concatenate(x), np.concatenate(weights) / self._mean_weight)

    def values_per_batch(self, batch_size: int) -> int:
        return math.prod(self.first_shape)

    def survey(self) -> Iterator[Batch]:
        """Checked batches from the start, which can be read again, even while Keras is reading."""
        rows = 0
        for count, batch in enumerate(map(self._checked, self._raw()), 1):  # noqa: B007
            if len(batch.x):
                yield batch
            rows += len(batch.x)
            if rows > self.survey_rows:
                return
        if not rows:
            raise ValueError(NO_WEIGHT)
        self.length, self.rows = count, rows

    @functools.cached_property
    def _mean_weight(self) -> float:
        if not self.schema.weighted:
            return 1.0
        return float(np.concatenate([batch.weights for batch in self.survey()]).mean())

    def _flat(self, batch: Any, dtype: Any) -> Batch:
        x, weights = Batch.of(batch)
        array = checks.dense(checks.as_array(x))
        checks.row_shape(array.shape[1:], self.row_shape)
        flat = np.ascontiguousarray(array, dtype).reshape(len(array), -1)
        return Batch(
            flat, checks.sample_weights(weights, len(flat)) if self.schema.weighted else None
        )

    def _checked(self, batch: Any) -> Batch:
        """The batch without its rows of weight 0, whose values may be anything."""
        x, weights = self._flat(batch, None)
        if weights is not None:
            x, weights = x[weights > 0], weights[weights > 0]
        self.schema.check(x)
        return Batch(x.astype(self.schema.dtype, copy=False), weights)
