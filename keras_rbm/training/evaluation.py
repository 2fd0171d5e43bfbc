"""The Python side of `evaluate`, `predict` and the `_on_batch` methods."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_rbm._utils import interrupts
from keras_rbm.backend import padding, replicas
from keras_rbm.backend.loop import Run
from keras_rbm.data.adapter import Adapter, Epochs, joined
from keras_rbm.data.arrays import in_memory
from keras_rbm.data.batch import Batch
from keras_rbm.training import executions
from keras_rbm.training.trainer import Trainer


@interrupts.remembered()
def evaluate(trainer: Trainer, data: Epochs, callbacks: Any, verbose: int | str) -> dict[str, Any]:
    model, hooks, done, logs = trainer.model, callbacks, 0, {}
    if not isinstance(callbacks, keras.callbacks.CallbackList):  # `fit` passes on its own.
        hooks = _hooks(model, callbacks, verbose != 0, verbose, data.steps)
    steps = model.steps_per_execution
    if trainer.automatic_steps:
        steps = executions.automatic_steps(data.values, hooks.callbacks, training=False)
    model.stop_evaluating = False
    model.make_test_function()
    hooks.on_test_begin()
    model.reset_metrics()
    for run in executions.runs(data.batches(0, None), steps, data.mean_weight):
        hooks.on_test_batch_begin(done)
        logs, done = model.test_function(run), done + int(run.length)
        hooks.on_test_batch_end(done - 1, logs)
        if model.stop_evaluating:
            break
    hooks.on_test_end(logs)
    return logs


def predict(
    model: keras.Model,
    adapter: Adapter,
    batch_size: int | None,
    steps: int | None,
    callbacks: Any,
    verbose: int | str,
) -> Any:
    hooks, outputs = _hooks(model, callbacks, verbose not in (0, "auto"), verbose, steps), []
    hooks.on_predict_begin()
    features = model.stages[-1].store.settings.features
    for index, x in enumerate(adapter.batches(batch_size, steps, kept=features)):
        hooks.on_predict_batch_begin(index)
        outputs.append(Batch(padding.apply(model, x.reshape(-1, *adapter.row_shape))))
        hooks.on_predict_batch_end(index, {"outputs": outputs[-1].x})
    hooks.on_predict_end()
    return joined(outputs, np.concatenate).x


def on_batch(model: keras.Model, function: Callable[[Run], Any], adapter: Adapter) -> Any:
    """The logs of one step on all the rows."""
    held = in_memory(adapter)
    rows = padding.multiple(padding.size(held.data.x.shape[0]), replicas.count())
    data = held.for_evaluation(rows, None)
    (run,) = executions.runs(data.batches(0, None), 1, data.mean_weight)
    model.reset_metrics()
    return function(run)


def returned(model: keras.Model, logs: dict[str, Any], as_dict: bool) -> Any:
    """Logs as Keras's methods return them: by name, in the metrics' order, or a lone value."""
    if as_dict:
        return logs
    names = [name for name in model.metrics_names if name in logs]
    values = [logs[name] for name in [*names, *sorted(logs.keys() - set(names))]]
    return values[0] if len(values) == 1 else values


def _hooks(
    model: keras.Model, callbacks: Any, progress: bool, verbose: int | str, steps: int | None
) -> keras.callbacks.CallbackList:
    return keras.callbacks.CallbackList(
        callbacks, add_progbar=progress, model=model, verbose=verbose, epochs=1, steps=steps
    )
