"""The batches between two returns to Python, stacked for a loop."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import keras_internals, prefetch
from keras_rbm._utils.overrides import overrides
from keras_rbm.backend.loop import Run
from keras_rbm.data.adapter import joined
from keras_rbm.data.batch import Batch

#: What `steps_per_execution="auto"` runs at most.
MOST_STEPS = 32
# An execution holds all its batches in memory.
_MOST_VALUES = 2**22
_BATCH_HOOKS = {
    True: ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"),
    False: ("on_test_batch_begin", "on_test_batch_end"),
}


def automatic_steps(values: int, callbacks: Sequence[Any], training: bool) -> int:
    """As many steps as change nothing that the callbacks see, for batches of this many numbers."""
    if any(_needs_every_batch(callback, training) for callback in callbacks):
        return 1
    return _within_memory(MOST_STEPS, values)


def runs(batches: Iterator[Batch], steps: int, mean_weight: float) -> Iterator[Run]:
    """Up to `steps` batches at a time. If one is refused, those before it still come first."""
    return prefetch.one_ahead(_run(group, steps, mean_weight) for group in _groups(batches, steps))


def _groups(batches: Iterator[Batch], steps: int) -> Iterator[list[Batch]]:
    group: list[Batch] = []
    try:
        for batch in batches:
            if group and _form(batch) != _form(group[0]):
                yield group
                group = []
            group.append(batch)
            if len(group) == _within_memory(steps, batch.x.size):
                yield group
                group = []
    except Exception:
        if group:
            yield group
        raise
    if group:
        yield group


def _run(group: list[Batch], steps: int, mean_weight: float) -> Run:
    stack = functools.partial(_stacked, height=_within_memory(steps, group[0].x.size))
    constant = np.asarray(mean_weight, group[0].x.dtype)
    return Run(np.asarray(len(group), "int32"), tuple(joined(group, stack)), constant)


def _stacked(parts: list[NDArray[Any]], height: int) -> NDArray[Any]:
    stacked = np.zeros((height, *parts[0].shape), parts[0].dtype)
    np.stack(parts, out=stacked[: len(parts)])
    return stacked


def _form(batch: Batch) -> list[Any]:
    return [(part.shape, part.dtype) for part in backend.leaves(batch)]


def _within_memory(steps: int, values: int) -> int:
    return max(1, min(steps, _MOST_VALUES // values))


def _needs_every_batch(callback: Any, training: bool) -> bool:
    """Keras's own callbacks have batch hooks that do nothing unless they are asked to."""
    callbacks, base = keras.callbacks, keras.callbacks.Callback
    if isinstance(callback, callbacks.ProgbarLogger):
        base = callbacks.ProgbarLogger
    elif isinstance(callback, callbacks.TensorBoard):
        by_batch = keras_internals.profiles(callback) or callback.write_steps_per_second
        base = base if by_batch or callback.update_freq != "epoch" else callbacks.TensorBoard
    for saver in (callbacks.ModelCheckpoint, callbacks.BackupAndRestore):
        if isinstance(callback, saver) and callback.save_freq == "epoch":
            base = saver
    return overrides(callback, base, _BATCH_HOOKS[training])
