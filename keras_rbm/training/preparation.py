"""From the arguments of `fit` to a model and data that are ready for the first step."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras

from keras_rbm import backend, data
from keras_rbm._utils import arguments, interrupts
from keras_rbm.data.adapter import Adapter, Epochs
from keras_rbm.data.arrays import BATCH_SIZE
from keras_rbm.layers import initialisation
from keras_rbm.training.fit import Fit
from keras_rbm.training.trainer import Trainer

_TABLE_EPOCHS = 10


def require_compiled(model: keras.Model, method: str, class_weight: Any = None) -> None:
    if not model.compiled:
        raise ValueError(f"Call `compile()` before `{method}`; it needs no arguments.")
    if class_weight is not None:
        raise ValueError("The model takes no `class_weight`. Pass `sample_weight`.")


def adapter_for_steps(trainer: Trainer, x: Any, y: Any, sample_weight: Any) -> Adapter:
    labelled = trainer.is_customised() or bool(trainer.learner.settings.classes)
    return trainer.stores[0].adapter(x, y, sample_weight, weighted=True, labelled=labelled)


def evaluation_epochs(adapter: Adapter, batch_size: int | None, steps: int | None) -> Epochs:
    size = arguments.optional_integer("batch_size", batch_size) or BATCH_SIZE
    return adapter.for_evaluation(size, arguments.optional_integer("steps", steps))


def fit(
    trainer: Trainer,
    adapter: Adapter,
    *,
    batch_size: int | None,
    epochs: int | None,
    epochs_per_layer: Sequence[int] | None,
    steps_per_epoch: int | None,
    shuffle: bool,
    validation_data: Any,
    validation_split: float,
    validation_steps: int | None,
    validation_batch_size: int | None,
    validation_freq: int | Sequence[int],
) -> Fit:
    """Nothing changes until the arguments, and the data read so far, have passed."""
    batch_size = arguments.optional_integer("batch_size", batch_size) or BATCH_SIZE
    steps = arguments.optional_integer("steps_per_epoch", steps_per_epoch)
    if epochs is None and trainer.stores[0].settings.has_table:
        epochs, steps = _TABLE_EPOCHS, steps or _updates(adapter.rows or 0) // _TABLE_EPOCHS
    epochs = arguments.integer("epochs", 1 if epochs is None else epochs, least=0)
    if not isinstance(validation_freq, list):
        validation_freq = arguments.integer("validation_freq", validation_freq)
    if not adapter.repeatable and epochs > 1 and not steps:
        raise ValueError(
            "A generator can be read only once, and each epoch or layer needs a pass. Give "
            "`steps_per_epoch` for an endless one, or use a tf.data.Dataset or a PyDataset."
        )
    held_out = None
    if validation_data is not None:
        schema = dataclasses.replace(adapter.schema, row_shape=adapter.row_shape, weighted=True)
        held_out = data.adapter_for(validation_data, schema)
    elif validation_split:
        adapter, held_out = adapter.split(validation_split)
    size = arguments.optional_integer("validation_batch_size", validation_batch_size) or batch_size
    most = arguments.optional_integer("validation_steps", validation_steps)
    validation = held_out.for_evaluation(size, most) if held_out else None
    prepare(trainer, adapter)
    return Fit(
        trainer,
        adapter,
        adapter.for_training(batch_size, steps),
        validation,
        validation_freq,
        epochs=epochs_per_layer or [epochs],
        restarts=epochs_per_layer is not None,
        shuffle=shuffle,
    )


def _updates(rows: int) -> int:
    """The default for a table. It is at least two passes in batches of the default size."""
    return max(min(round(60 * rows**0.5), 10_000), 1000, 2 * rows // BATCH_SIZE)


def prepare(trainer: Trainer, adapter: Adapter, one_batch: bool = False) -> None:
    """Initialises the bottom layer from the data, and builds whatever else training needs."""
    bottom = trainer.layers[0]
    if not all(store.has_seen_data() for store in trainer.stores):
        adapter.statistics_pass()  # A generator's first batches have to be kept before it is read.
    restarts = not bottom.store.has_seen_data()
    # A loop over batches is checked after 1, 2, 4, … updates, which keeps it fast and quiet.
    checks = restarts or not one_batch or int(backend.to_numpy(bottom.store.step)).bit_count() < 2
    initialisation.meet(bottom, adapter, restarts, checks)
    _build(trainer, adapter)


@interrupts.held()
def _build(trainer: Trainer, adapter: Adapter) -> None:
    model = trainer.model
    if not model.built:
        model.build((None, *adapter.row_shape))
    if not all(layer.built for layer in model.layers):  # A subclass's, which a first call builds.
        x, y, weights = backend.map_tree(keras.ops.convert_to_tensor, adapter.first_batch())
        trainer.forward(x, y, weights, training=False)
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
