"""One interface over arrays and the kinds of stream."""

import abc
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm.data import checks, columns
from keras_rbm.data.batch import Batch
from keras_rbm.data.schema import Schema

NO_WEIGHT = "Expected some rows with a sample weight above 0; received none."
#: The words that fix the order of the rows, or None to leave it as it is.
Seed: TypeAlias = list[int] | None
# Sums and products of weights beyond this, or below its inverse, could leave float32.
_LARGEST_WEIGHT = 1e12


class Epochs(NamedTuple):
    """The data of a `fit` or an `evaluate`, as `train_step` and `test_step` take it."""

    #: An epoch's batches, padded to few lengths, given the model's step count and a seed.
    batches: Callable[[int, Seed], Iterator[Batch]]
    #: How many there are, if that is known.
    steps: int | None
    #: The numbers in one of them.
    values: int
    #: The mean of the positive weights.
    mean_weight: float


class Adapter(abc.ABC):
    """Data whose rows have the shape `row_shape`, handed out in the model's dtype."""

    #: `statistics_pass` reads about this many rows at most, since a stream may never end.
    statistics_rows: float = 100_000
    #: Whether the data can be read more than once.
    repeatable = True

    def __init__(self, data: Any, schema: Schema, names: columns.Names = None) -> None:
        self.data = data
        first = next(self._raw(), None)
        if first is None:
            raise ValueError(checks.NO_ROWS)
        x, _, weights = Batch.of(first)
        array = checks.as_array(x)
        self.first_shape: tuple[int, ...] = array.shape
        self.given_dtype = array.dtype
        self._given_names = names or columns.names(x)
        self.row_shape = self.first_shape[1:]
        checks.row_shape(self.row_shape, schema.row_shape or self.row_shape)
        schema.units.encoding.signals(self.width)  # Refuses a width that the units do not have.
        self.schema = dataclasses.replace(
            schema,
            weighted=schema.weighted and weights is not None,
            names=schema.names or self._given_names,
        )
        #: The numbers of batches and of rows in a pass, once known. `statistics_pass` counts.
        self.length: int | None = None
        self.rows: int | None = None
        self._first = self._checked(first)
        if not schema.units.encoding.has_sizes:
            largest = (np.fmax.reduce(batch.x, initial=0) for batch in self.statistics_pass())
            units = schema.units.sized_for(functools.reduce(np.maximum, largest))
            self.schema = dataclasses.replace(self.schema, units=units)

    @property
    def width(self) -> int:
        return math.prod(self.row_shape)

    @abc.abstractmethod
    def _raw(self) -> Iterator[Any]:
        """The batches as the user gave them, from the start."""

    @abc.abstractmethod
    def for_training(self, batch_size: int, steps: int | None) -> Epochs:
        """Epochs of `steps` batches, each going on from the last, or else whole passes."""

    @abc.abstractmethod
    def for_evaluation(self, batch_size: int, steps: int | None) -> Epochs:
        """Epochs that all have the first `steps` batches, or else all of them."""

    def split(self, fraction: float) -> tuple["Adapter", "Adapter"]:
        """The first rows and the last `fraction` of them, as Keras splits."""
        raise ValueError("`validation_split` needs an array. Pass `validation_data` instead.")

    def batches(
        self, batch_size: int | None = None, steps: int | None = None, kept: int | None = None
    ) -> Iterator[NDArray[Any]]:
        """Checked, flat rows, in all the batches or the first `steps`.

        A stream keeps the batch size that it has. `kept` is the number of values that the caller
        keeps for each row, by default the row's own.
        """
        return (batch.x for batch in self._to_the_end(steps, kept or self.width))

    def states(self, kept: int = 1) -> Iterator[NDArray[Any]]:
        """Batches in which every value is a state of the units, as a probability requires."""
        for batch in self.batches(kept=kept):
            self.schema.check_states(batch)
            yield batch

    def whole(self, steps: int | None = None) -> Batch:
        """All the checked, flat batches, or the first `steps`, as one."""
        return joined(list(self._to_the_end(steps, self.width)), np.concatenate)

    def in_given_order(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Results that have the model's columns, with those in the data's own order."""
        widths = self.schema.units.encoding.repeats(self.width)
        return columns.restored(rows, self.schema.names, self._given_names, widths)

    def first_batch(self) -> Batch:
        """A few rows in their own shape."""
        x, y, weights = next(self.statistics_pass()).rows(slice(2))
        return Batch(x.reshape(-1, *self.row_shape), y, weights).padded(2)

    def statistics_pass(self) -> Iterator[Batch]:
        """Checked, flat batches from the start. It may run while an epoch is being read."""
        rows = 0
        for count, batch in enumerate(map(self._checked, self._raw()), 1):  # noqa: B007
            if len(batch.x):
                yield batch
            rows += len(batch.x)
            if rows > self.statistics_rows:
                return
        if not rows:
            raise ValueError(NO_WEIGHT)
        self.length, self.rows = count, rows

    def at_hand(self) -> Iterator[Batch]:
        """The checked, flat batches that can be had without reading a stream any further."""
        return iter([self._first])

    @functools.cached_property
    def _weight_scale(self) -> tuple[float, float]:
        """What a step's weights are divided by, which is 1 if it can be, and their mean then."""
        if not self.schema.weighted:
            return 1.0, 1.0
        mean = float(np.concatenate([batch.weights for batch in self.statistics_pass()]).mean())
        return (1.0, mean) if 1 / _LARGEST_WEIGHT < mean < _LARGEST_WEIGHT else (mean, 1.0)

    def _to_the_end(self, steps: int | None, kept: int) -> Iterator[Batch]:
        """Checked batches, for a caller that keeps `kept` values for each row."""
        return map(self._checked, itertools.islice(self._raw(), steps))

    def _epochs(
        self,
        batches: Callable[[int, Seed], Iterator[Batch]],
        steps: int | None,
        length: Callable[[int], int],
    ) -> Epochs:
        """Epochs of these checked batches. `length` says how far each is padded."""
        unit, mean = self._weight_scale

        def shaped(step: int, seed: Seed) -> Iterator[Batch]:
            for x, y, weights in batches(step, seed):
                if len(x):
                    weights = None if weights is None else weights / unit
                    yield Batch(x.reshape(-1, *self.row_shape), y, weights).padded(length(len(x)))

        return Epochs(shaped, steps, length(self.first_shape[0]) * self.width, mean)

    def _checked(self, batch: Any) -> Batch:
        """The flat batch without its rows of weight 0, whose values may be anything."""
        x, y, weights = Batch.of(batch)
        array = checks.dense(columns.matched(x, self.schema.names))
        checks.row_shape(array.shape[1:], self.row_shape)
        y = self.schema.labels(y, len(array))
        weights = checks.sample_weights(weights, len(array)) if self.schema.weighted else None
        x, y, weights = positive(Batch(array.reshape(len(array), -1), y, weights))
        self.schema.check(x)
        return Batch(np.ascontiguousarray(x, self.schema.dtype), y, weights)


def positive(batch: Batch) -> Batch:
    """The rows whose weight is above 0."""
    return batch if batch.weights is None or batch.weights.all() else batch.rows(batch.weights > 0)


def joined(batches: list[Batch], join: Callable[[list[NDArray[Any]]], NDArray[Any]]) -> Batch:
    """One batch, each of whose arrays is `join` of the batches' own."""
    parts = iter(zip(*map(backend.leaves, batches), strict=True))
    return backend.map_tree(lambda _: join(list(next(parts))), batches[0])
