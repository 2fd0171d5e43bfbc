"""Data that arrives a batch at a time."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np

from keras_rbm._utils import limits, prefetch, warnings
from keras_rbm.backend import padding, replicas
from keras_rbm.data.adapter import Adapter, Epochs, Seed
from keras_rbm.data.arrays import in_memory
from keras_rbm.data.batch import Batch
from keras_rbm.data.schema import Schema

_MAKE_FINITE = (
    "Pass a finite stream, as `.take(n)` or `itertools.islice` gives, or set `validation_steps` "
    "in `fit`, or `steps` in `evaluate` and `predict`."
)


class _Stream(Adapter):
    """Each batch is checked as it arrives, so a bad one stops a fit before it has any effect."""

    def for_training(self, batch_size: int, steps: int | None) -> Epochs:
        if steps is None:
            return self._of_passes(None)
        rest: Iterator[Any] = iter(())

        def batches(step: int, seed: Seed) -> Iterator[Batch]:
            nonlocal rest
            first = list(itertools.islice(rest, 1))
            if not first:
                rest = self._pass(step, seed)
            count = 0
            for batch in itertools.islice(itertools.chain(first, rest), steps):
                count += 1
                yield self._checked(batch)
            if count < steps:
                warnings.warn(
                    f"The data ran out after {count} of the epoch's {steps} steps. Lower "
                    "`steps_per_epoch`, or make the stream endless, as `.repeat()` does."
                )

        return self._padded(batches, steps)

    def for_evaluation(self, batch_size: int, steps: int | None) -> Epochs:
        self._require_end(steps)
        return self._of_passes(steps)

    def _is_endless(self) -> bool:
        """Whether the stream says so."""
        return False

    def _require_end(self, steps: int | None) -> None:
        if steps is None and self._is_endless():
            raise ValueError(
                f"The stream never ends, and this call reads all of it. {_MAKE_FINITE}"
            )

    def _to_the_end(self, steps: int | None, kept: int) -> Iterator[Batch]:
        self._require_end(steps)
        unknown, values = not (steps or self._count()), 0
        for count, batch in enumerate(map(self._checked, itertools.islice(self._last(), steps))):
            values += len(batch.x) * kept
            if unknown and (count >= limits.STREAM_BATCHES or values > limits.STREAM_VALUES):
                raise ValueError(
                    f"The stream has not ended after {count:,} batches, and may never. Of a stream "
                    f"of unknown length, a call reads up to {limits.STREAM_BATCHES:,} batches and "
                    f"keeps up to {limits.STREAM_VALUES:,} values. {_MAKE_FINITE} If it does end, "
                    "pass it in parts, or as a PyDataset."
                )
            yield batch

    def _last(self) -> Iterator[Any]:
        """The raw batches, for the last time that they are read."""
        return self._raw()

    def _count(self) -> int | None:
        """The batches in a pass, if the stream tells."""
        return None

    def _pass(self, step: int, seed: Seed) -> Iterator[Any]:
        """The raw batches of one pass, as training reads them."""
        return self._raw()

    def _of_passes(self, most: int | None) -> Epochs:
        def batches(step: int, seed: Seed) -> Iterator[Batch]:
            return map(self._checked, itertools.islice(self._pass(step, seed), most))

        known = filter(None, (self._count() or self.length, most))
        return self._padded(batches, min(known, default=None))

    def _padded(self, batches: Any, steps: int | None) -> Epochs:
        """A batch is padded to the first one's length, doubled if need be, to spare compiling."""
        usual = padding.multiple(self.first_shape[0], replicas.count())
        return self._epochs(
            batches, steps, lambda rows: usual << ((rows - 1) // usual).bit_length()
        )


class DatasetAdapter(_Stream):
    """A batched tf.data.Dataset."""

    def __init__(self, data: Any, schema: Schema) -> None:
        import tensorflow as tf

        spec = Batch.of(data.element_spec).x
        if isinstance(spec, tf.RaggedTensorSpec | tf.SparseTensorSpec):
            raise ValueError(
                f"Expected a dataset of dense tensors; received {type(spec).__name__}. Pad or crop "
                "ragged rows to one length, and map sparse ones through `tf.sparse.to_dense`."
            )
        shape = spec.shape
        # Only the shapes can tell: a batch axis of fixed length looks like any other axis.
        fixed = shape.rank and shape[0] is not None
        scalar_label = any(spec.shape.rank == 0 for spec in keras.tree.flatten(data.element_spec))
        square = fixed and shape.rank > 1 and shape[0] == shape[1]
        if fixed and (scalar_label or (square and schema.row_shape is None)):
            raise ValueError(
                f"Expected a dataset of batches; its elements of shape {shape} look like single "
                "examples. Call `.batch(100)` on it. If they are batches, leave out "
                "`drop_remainder=True` or build the model first."
            )
        super().__init__(data, schema)

    def _raw(self) -> Iterator[Any]:
        yield from self.data.as_numpy_iterator()

    def _count(self) -> int | None:
        count = int(self.data.cardinality())
        return count if count > 0 else None

    def _is_endless(self) -> bool:
        import tensorflow as tf

        return bool(self.data.cardinality() == tf.data.INFINITE_CARDINALITY)


class PyDatasetAdapter(_Stream):
    """A keras.utils.PyDataset, whose batches come in a new order in each pass."""

    def _raw(self) -> Iterator[Any]:
        return map(self.data.__getitem__, self._in_order())

    def _count(self) -> int | None:
        count: int | None = self.data.num_batches
        return count

    def _is_endless(self) -> bool:
        return self._count() is None

    def _pass(self, step: int, seed: Seed) -> Iterator[Any]:
        data, indices = self.data, self._in_order()
        if seed and (count := self._count()):
            indices = np.random.default_rng([*seed, step]).permutation(count).tolist()
        if data.workers > 1 or (data.workers and data.use_multiprocessing):
            options = data.workers, data.use_multiprocessing, data.max_queue_size
            return prefetch.items(data, indices, *options)
        return map(data.__getitem__, indices)

    def _padded(self, batches: Any, steps: int | None) -> Epochs:
        def announced(step: int, seed: Seed) -> Iterator[Batch]:
            self.data.on_epoch_begin()
            yield from batches(step, seed)
            self.data.on_epoch_end()

        return super()._padded(announced, steps)

    def _in_order(self) -> Iterable[int]:
        return itertools.islice(itertools.count(), self._count())


class GeneratorAdapter(_Stream):
    """An iterator of batches, which can be read once. What is read ahead is kept in memory."""

    statistics_rows = 10_000
    repeatable = False
    _first_batches: list[Batch] | None = None

    def __init__(self, data: Any, schema: Schema) -> None:
        # A generator may fill the same arrays again for its next batch.
        super().__init__(map(_copied, data), schema)
        rows, first, *others = self.first_shape
        if schema.row_shape is None and rows == first and others in ([], [1], [3]):
            warnings.warn(
                f"The generator's first item, of shape {self.first_shape}, is read as a "
                "batch. If it is one image, yield batches; if not, build the model first."
            )

    def statistics_pass(self) -> Iterator[Batch]:
        if self._first_batches is None:
            self._first_batches = list(super().statistics_pass())
        return iter(self._first_batches)

    def for_evaluation(self, batch_size: int, steps: int | None) -> Epochs:
        return in_memory(self, steps).for_evaluation(batch_size, None)

    def _raw(self) -> Iterator[Any]:
        self.data, ahead = itertools.tee(self.data)
        return ahead

    def _pass(self, step: int, seed: Seed) -> Iterator[Any]:
        return self._last()

    def _last(self) -> Iterator[Any]:
        batches: Iterator[Any] = self.data
        return batches


def _copied(batch: Any) -> Batch:
    parts = Batch.of(batch)
    return Batch(*(part.copy() if hasattr(part, "copy") else part for part in parts))
