"""Data that arrives a batch at a time."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import cautions, padding, replicas
from keras_rbm.data.checks import Batch
from keras_rbm.data.feeds import ArrayFeed, ConvertedFeed
from keras_rbm.data.schema import Schema
from keras_rbm.data.sources import Source


class _Stream(Source):
    def _lengths(self) -> NDArray[np.int64]:
        """A batch is padded to the first of these that holds it, to spare compiling.

        An empty batch stays so, for the step to refuse it.
        """
        usual = padding.multiple(self.first_shape[0], replicas.count())
        return np.array([0, *(usual << doublings for doublings in range(32))], "int64")


class DatasetSource(_Stream):
    """A batched tf.data.Dataset, which stays in TensorFlow while the model trains."""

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

    def for_training(self, batch_size: int, steps: int | None) -> tuple[Any, int | None]:
        import tensorflow as tf

        dtype, scale, lengths = self.schema.dtype, self._mean_weight, self._lengths()

        @tf.autograph.experimental.do_not_convert
        def flatten(*batch: Any) -> Any:
            x, weights = Batch.of(batch)
            rows = tf.shape(x, "int64")[0]
            x = tf.reshape(tf.cast(x, dtype), (rows, self.width))
            weights = tf.ones(rows) if weights is None else tf.cast(weights, "float64") / scale
            weights = tf.reshape(tf.cast(weights, dtype), (rows,))
            added = [0, tf.gather(lengths, tf.searchsorted(lengths, [rows])[0]) - rows]
            return Batch(tf.pad(x, [added, [0, 0]]), tf.pad(weights, [added])).for_keras()

        return self.data.map(flatten), steps

    def for_evaluation(self, batch_size: int, steps: int | None) -> Any:
        return self.for_training(batch_size, None)[0].take(steps or -1)


class _PythonSource(_Stream):
    def _conversion(self) -> Callable[[Any], tuple[Any, ...]]:
        return functools.partial(self._converted, self._mean_weight, self._lengths())

    def _converted(self, scale: float, lengths: NDArray[np.int64], batch: Any) -> tuple[Any, ...]:
        x, weights = self._flat(batch, self.schema.dtype)
        length = int(lengths[np.searchsorted(lengths, len(x))])
        return Batch(x, None if weights is None else weights / scale).padded(length).for_keras()


class PyDatasetSource(_PythonSource):
    """A keras.utils.PyDataset."""

    def _raw(self) -> Iterator[Any]:
        return (self.data[i] for i in itertools.islice(itertools.count(), self.data.num_batches))

    def for_training(self, batch_size: int, steps: int | None) -> tuple[Any, int | None]:
        return ConvertedFeed(self.data, self._conversion()), steps

    def for_evaluation(self, batch_size: int, steps: int | None) -> Any:
        return ConvertedFeed(self.data, self._conversion(), steps)


class GeneratorSource(_PythonSource):
    """An iterator of batches, which can be read once. What is read ahead is kept in memory."""

    survey_rows = 10_000
    _surveyed: list[Batch] | None = None

    def __init__(self, data: Any, schema: Schema) -> None:
        super().__init__(data, schema)
        rows, first, *others = self.first_shape
        if schema.row_shape is None and rows == first and others in ([], [1], [3]):
            cautions.warn(
                f"The generator's first item, of shape {self.first_shape}, is read as a "
                "batch. If it is one image, yield batches; if not, build the model first."
            )

    def survey(self) -> Iterator[Batch]:
        if self._surveyed is None:
            self._surveyed = list(super().survey())
        return iter(self._surveyed)

    def _raw(self) -> Iterator[Any]:
        self.data, ahead = itertools.tee(self.data)
        return ahead

    def batches(self, batch_size: int | None = None) -> Iterator[NDArray[Any]]:
        return (self._checked(batch).x for batch in self.data)

    def for_training(self, batch_size: int, steps: int | None) -> tuple[Any, int | None]:
        convert = self._conversion()
        return (convert(batch) for batch in self.data), steps

    def for_evaluation(self, batch_size: int, steps: int | None) -> Any:
        return ArrayFeed(self.whole(steps), self.schema.dtype, batch_size, None).for_keras()
