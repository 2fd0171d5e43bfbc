"""The batches of one execution, stacked for a loop."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from keras_rbm.backend import Tensor
from keras_rbm.data.checks import Batch

_MOST_VALUES = 2**22


class Run(NamedTuple):
    """Flat batches of one size. Only the first `length` count, so that the shapes stay the same."""

    length: Tensor
    x: Tensor
    weights: Tensor

    def batch(self, index: Tensor) -> tuple[Tensor, ...]:
        return Batch(self.x[index], self.weights[index]).for_keras()


def within_memory(steps: int, batch_values: int) -> int:
    """How many of these steps to stack, given the numbers in a batch."""
    return max(1, min(steps, _MOST_VALUES // max(batch_values, 1)))


def take(batches: Iterator[Any], steps: int) -> list[Run]:
    """The next `steps` batches, or as many as are left."""
    first = next(batches, None)
    if first is None:
        return []
    # On JAX Keras hands over a whole execution: stacked, or in a list if it is short or uneven.
    if isinstance(first, list):
        return _stacked(first, steps)
    if first[0].ndim == 3:
        return [Run(np.int32(len(first[0])), *Batch.of(first))]
    return _stacked([first, *itertools.islice(batches, steps - 1)], steps)


def read_ahead(batches: Iterator[Any], steps: int) -> Iterator[list[Run]]:
    """Every execution in turn. A thread gathers the next one while the last is computed."""
    with ThreadPoolExecutor(1) as thread:
        ready = take(batches, steps)
        while ready:
            coming = thread.submit(take, batches, steps)
            yield ready
            ready = coming.result()


def _stacked(batches: list[Any], steps: int) -> list[Run]:
    found = []
    for _, alike in itertools.groupby(map(Batch.of, batches), lambda batch: len(batch.x)):
        group = list(alike)
        height = within_memory(steps, math.prod(group[0].x.shape))
        for first in range(0, len(group), height):
            own = group[first : first + height]
            padded = zip(*own, *own[:1] * (height - len(own)), strict=True)
            found.append(Run(np.int32(len(own)), *map(np.stack, padded)))
    return found
