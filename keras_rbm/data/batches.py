"""Labelled batches for Keras's own `fit`, in an order that follows from a seed."""

import itertools
from typing import Any

import keras
from numpy.typing import NDArray

from keras_rbm.backend import padding
from keras_rbm.data import arrays, checks
from keras_rbm.data.batch import Batch


class Batches(keras.utils.PyDataset):
    """All the batches of a fit on the numbered `rows`, made dense a batch at a time."""

    def __init__(
        self,
        x: Any,
        y: NDArray[Any],
        rows: NDArray[Any],
        size: int,
        updates: int,
        seed: int,
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        self._x, self._y, self._dtype = x, y, dtype
        self._length = min(size, padding.size(max(len(rows), arrays.BATCH_SIZE)))
        order = itertools.islice(arrays.order(len(rows), size, 0, [seed]), updates)
        self._numbers = [rows[chosen] for chosen in order]

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        rows = self._numbers[index]
        x = checks.dense(self._x[rows]).astype(self._dtype)
        return tuple(Batch(x, self._y[rows]).padded(self._length))
