"""Every use of a private member of Keras. `tests/test_keras_internals.py` checks each one."""

from typing import Any

import keras


def own_weights(layer: keras.Layer) -> list[Any]:
    """The layer's weights without those of the layers inside it, in the order that Keras saves."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def track(layer: keras.Layer, variable: Any) -> None:
    """Makes a variable one of the layer's weights, as `add_weight` does with those it creates."""
    layer._track_variable(variable)


def take_initial_epoch(model: keras.Model) -> int | None:
    """The epoch that `BackupAndRestore` has just restored, if any. It counts for one `fit`."""
    epoch: int | None = model._initial_epoch
    model._initial_epoch = None
    return epoch


def backup_files(callback: keras.callbacks.BackupAndRestore) -> tuple[str, str]:
    """The paths of a backup's weights, and of its record of the epoch."""
    return callback._weights_path, callback._training_metadata_path


def profiles(callback: keras.callbacks.TensorBoard) -> bool:
    """Whether the callback was given a `profile_batch`."""
    return bool(callback._stop_batch)


def loss_tracker(model: keras.Model) -> keras.metrics.Mean:
    """The running mean of the loss that `compile` has made."""
    return model._loss_tracker


def variable_index(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """The variable's place among those that the optimiser was built with."""
    return int(optimizer._get_variable_index(variable))
