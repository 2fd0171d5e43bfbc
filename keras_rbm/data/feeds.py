"""The `PyDataset`s through which Keras reads data that is not a tf.data.Dataset."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend, padding, replicas
from keras_rbm.data import checks
from keras_rbm.data.checks import Batch

BATCH_SIZE = 100


class ArrayFeed(keras.utils.PyDataset):
    """Batches of an array, in an order that follows from the model's seed and step count alone.

    Keras's own shuffle cannot be resumed, and on TensorFlow repeats one order in every epoch.
    All batches are padded to one length, so that one program serves them.
    """

    def __init__(self, data: Batch, dtype: str, batch_size: int, steps: int | None) -> None:
        super().__init__()
        self._rows, self._weights = data
        self._dtype, self._batch_size, self._steps = dtype, batch_size, steps
        self._batches_per_pass = math.ceil(self._rows.shape[0] / batch_size)
        rows = min(batch_size, padding.size(max(self._rows.shape[0], BATCH_SIZE)))
        self._length = padding.multiple(rows, replicas.count())
        self._first = 0
        self._seed: list[int] | None = None
        self._order: tuple[int, NDArray[Any]] | None = None

    def start_epoch(self, step: int, seed: list[int] | None) -> None:
        """Positions the feed for a model that has made `step` updates. No seed, no shuffle."""
        # An epoch is one whole pass, unless its length was given; then it carries on from the last.
        self._first = step if self._steps else step - step % self._batches_per_pass
        self._seed, self._order = seed, None

    def __len__(self) -> int:
        return self._steps or self._batches_per_pass

    def __getitem__(self, index: int) -> tuple[NDArray[Any], ...]:
        turn, batch = divmod(self._first + index, self._batches_per_pass)
        chosen: Any = slice(batch * self._batch_size, (batch + 1) * self._batch_size)
        if self._seed is not None:
            if self._order is None or self._order[0] != turn:
                rng = np.random.default_rng([*self._seed, turn])
                self._order = turn, rng.permutation(self._rows.shape[0])
            chosen = self._order[1][chosen]
        x = np.ascontiguousarray(checks.dense(self._rows[chosen]), self._dtype)
        weights = None if self._weights is None else self._weights[chosen]
        return Batch(x, weights).padded(self._length).for_keras()

    def stand_in(self) -> Any:
        """As many items, for Keras to count while the loop reads the feed itself.

        Keras opens its data twice in each epoch, which takes tf.data 25 ms if it has a `map`.
        """
        if backend.IS_JAX:
            return self
        import tensorflow as tf

        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        return tf.data.Dataset.range(len(self)).with_options(options)

    def for_keras(self) -> Any:
        """The feed in the form that the backend reads fastest."""
        if backend.IS_JAX:
            return self
        import tensorflow as tf

        width = self._rows.shape[1]
        shapes = Batch((self._length, width), (self._length,)).for_keras()

        @tf.autograph.experimental.do_not_convert
        def batch(index: Any) -> Any:
            dtypes = [self._dtype] * len(shapes)
            parts = tf.numpy_function(lambda index: self[int(index)], [index], dtypes)
            return tuple(map(tf.ensure_shape, tf.nest.flatten(parts), shapes))

        options = tf.data.Options()
        # An epoch cannot end until the autotuner wakes, and it doubles the length of each sleep.
        options.autotune.enabled = False
        ahead = max(1, min(32, 2**22 // (self._batch_size * width)))
        return tf.data.Dataset.range(len(self)).map(batch).prefetch(ahead).with_options(options)


class ConvertedFeed(keras.utils.PyDataset):
    """The batches of another `PyDataset`, or the first `steps` of them, after a conversion."""

    def __init__(
        self,
        batches: keras.utils.PyDataset,
        convert: Callable[[Any], tuple[Any, ...]],
        steps: int | None = None,
    ) -> None:
        super().__init__(batches.workers, batches.use_multiprocessing, batches.max_queue_size)
        self._batches, self._convert, self._steps = batches, convert, steps

    @property
    def num_batches(self) -> int | None:
        return min(filter(None, (self._batches.num_batches, self._steps)), default=None)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self._convert(self._batches[index])

    def on_epoch_begin(self) -> None:
        self._batches.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self._batches.on_epoch_end()
