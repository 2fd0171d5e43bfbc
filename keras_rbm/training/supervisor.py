"""The Python side of a `fit`: stages, data order, the decay's horizon, and faults."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import cautions
from keras_rbm.data.feeds import ArrayFeed
from keras_rbm.training import runs

_MOST_STEPS_PER_EXECUTION = 32
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class Supervisor(keras.callbacks.Callback):
    """Runs before the user's callbacks, so that none of them sees or saves a faulty step.

    All that it sets follows from the weights and the epoch number, so a resumed run is exact.

    Args:
        feed: The training data.
        shuffle: Whether an array gets a new order in each epoch.
        steps: The updates in an epoch, if known.
        epochs: The epochs for each stage of the model.
        enter: Prepares the model for a stage, given its index and whether this is its first epoch.
    """

    def __init__(
        self,
        feed: Any,
        shuffle: bool,
        steps: int | None,
        epochs: Sequence[int],
        enter: Callable[[int, bool], None],
    ) -> None:
        super().__init__()
        self._feed, self._shuffle, self._steps, self._enter = feed, shuffle, steps, enter
        self._stages = list(itertools.pairwise(itertools.accumulate(epochs, initial=0)))

    def on_train_begin(self, logs: Any = None) -> None:
        if self.model._learner().activity_regularizer is not None:
            cautions.warn(
                "`fit` ignores `activity_regularizer`, which acts only inside another Keras model. "
                "To keep the hidden units quiet, pass `sparsity_target`."
            )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        stage = next(index for index, (_, end) in enumerate(self._stages) if epoch < end)
        self._first_epoch, self._end = self._stages[stage]
        self._enter(stage, epoch == self._first_epoch)
        self._first_step = self._step()
        self._steps = self.params["steps"] or self._steps
        self._plan(epoch)
        if isinstance(self._feed, ArrayFeed):
            seed = ops.convert_to_numpy(self.model._learner()._key("shuffle")).tolist()
            self._feed.start_epoch(self._first_step, seed if self._shuffle else None)
            #: An array's batches, which need not pass through Keras and tf.data.
            self.executions = runs.read_ahead(iter(self._feed), self.model.steps_per_execution)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            self.model._raise_fault()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model._raise_fault()
        if self._steps is None:
            # The first epoch has measured the stream. Planning now puts that into any backup.
            self._steps = self._step() - self._first_step
            self._plan(epoch + 1)

    def _plan(self, epoch: int) -> None:
        if self._steps and hasattr(self.model.optimizer, "_plan"):
            self.model.optimizer._plan(self._steps, epoch - self._first_epoch, self._end - epoch)

    def _step(self) -> int:
        return int(ops.convert_to_numpy(self.model._learner()._step))


class Progress(keras.callbacks.ProgbarLogger):
    """Keras's progress bar, kept from counting past the end in a last, short execution."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_end(self._within_epoch(batch), logs)

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_test_batch_end(self._within_epoch(batch), logs)

    def _within_epoch(self, batch: int) -> int:
        return min(batch, self.target - 1) if self.target else batch


def with_progress(callbacks: Any, verbose: int | str) -> list[Any]:
    """The user's callbacks as a list, with the progress bar that `verbose` asks for."""
    listed: list[Any] = keras.tree.flatten(callbacks or [])
    shown = any(isinstance(callback, keras.callbacks.ProgbarLogger) for callback in listed)
    return listed if shown or verbose == 0 else [*listed, Progress()]


def judges(callbacks: Sequence[Any]) -> list[Any]:
    """The callbacks that act on whether a logged value improves."""
    return [c for c in callbacks if hasattr(c, "monitor") and getattr(c, "save_best_only", True)]


def warn_of_loss_monitors(callbacks: Sequence[Any]) -> None:
    for callback in judges(callbacks):
        if callback.monitor in ("loss", "val_loss"):
            cautions.warn(
                f"{type(callback).__name__} monitors {callback.monitor!r}, which does not measure "
                'a Boltzmann machine\'s quality. Monitor "val_log_likelihood", from '
                'keras_rbm.callbacks.LogLikelihood, or "val_pseudo_likelihood", with mode="max".'
            )


def steps_per_execution(steps: int | None, batch_values: int, callbacks: Sequence[Any]) -> int:
    """How many steps to run between returns to Python, without changing what a fit does.

    Args:
        steps: The steps in an epoch, if the data does not end there by itself. Keras would run
            past a limit that is not a whole number of executions.
        batch_values: The numbers in a batch. An execution holds all its batches in memory.
        callbacks: The user's callbacks, of which some may need every batch.
    """
    if any(map(_needs_every_batch, callbacks)):
        return 1
    most = runs.within_memory(_MOST_STEPS_PER_EXECUTION, batch_values)
    return max(n for n in range(1, most + 1) if (steps or 0) % n == 0)


def _needs_every_batch(callback: Any) -> bool:
    if isinstance(callback, keras.callbacks.ProgbarLogger):
        return False
    if "epoch" in (getattr(callback, "save_freq", None), getattr(callback, "update_freq", None)):
        return False
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )
