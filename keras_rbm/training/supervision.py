"""What surrounds a model's `train_step` or `test_step`, a subclass's own included."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm._utils import interrupts
from keras_rbm.backend import Logs, Tensor, compiling, loop, replicas, steps
from keras_rbm.backend.loop import Run
from keras_rbm.layers import scales
from keras_rbm.training import monitors
from keras_rbm.training import trainer as training
from keras_rbm.training.trainer import Trainer


def function(trainer: Trainer, is_training: bool) -> Callable[[Run], dict[str, Any]]:
    """A model's `train_function` or `test_function`, with a loop for each layer that learns."""
    model, body = trainer.model, _Training if is_training else _Evaluation
    options = model.jit_compile, model.run_eagerly
    loops = functools.cache(lambda learner: loop.make(body(trainer), *options))
    # Under a strategy each replica has its own part of every running mean.
    joined = compiling.in_graph(model.get_metrics_result) if replicas.under_strategy() else dict

    @interrupts.held()
    def execute(run: Run) -> dict[str, Any]:
        logs, sound = loops(trainer.current)(run)
        if not sound:
            trainer.fault.assign(np.zeros(trainer.fault.shape))
            remedy = scales.beyond_float32(trainer.stores[0])
            raise FloatingPointError(
                "The model diverged: the loss or the weights stopped being finite. The last finite "
                f"weights are kept. {remedy or 'Train a new model with a lower learning rate.'}"
            )
        logs |= {name: backend.to_numpy(value) for name, value in joined().items() if name in logs}
        return dict(backend.map_tree(lambda each: each if each.ndim else float(each), logs))

    return execute


class _Evaluation:
    """Measures each batch, and calls `test_step`."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self.groups = trainer, trainer.groups(training=False)

    def begin(self, batch: Any, length: Tensor, mean_weight: Tensor) -> None:
        pass

    def step(self, batch: Any, mean_weight: Tensor) -> tuple[Logs, Tensor]:
        trainer = self._trainer
        with training.stepping(mean_weight):
            trainer.monitors.watch_evaluation(trainer.learner, *_inputs(trainer, batch, False))
            _watch_labels(trainer, batch)
            logs = _joined(steps.call(trainer.model.test_step, self.groups, batch))
        return logs, ops.isfinite(logs.get("loss", 0.0))


class _Training:
    """Measures, calls `train_step`, counts the step, and keeps divergence out of the weights.

    A step that diverges, and every step after it, leaves the weights as they were.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self.groups = trainer, trainer.groups(training=True)
        self._large = monitors.is_large(trainer.learner)
        self._guarded = [*trainer.variables(), *trainer.model.optimizer.variables]

    def begin(self, batch: Any, length: Tensor, mean_weight: Tensor) -> None:
        trainer = self._trainer
        if self._large:
            with training.stepping(mean_weight):
                inputs = _inputs(trainer, batch, True)
                trainer.monitors.watch_if_due(trainer.learner, *inputs, length)

    def step(self, batch: Any, mean_weight: Tensor) -> tuple[Logs, Tensor]:
        trainer, learner = self._trainer, self._trainer.learner
        before, count = list(map(backend.read, self._guarded)), backend.read(learner.step)
        with training.stepping(mean_weight):
            if not self._large:
                trainer.monitors.watch_training(learner, *_inputs(trainer, batch, True))
            _watch_labels(trainer, batch)
            logs = _joined(steps.call(trainer.model.train_step, self.groups, batch))
        learner.step.assign(count + 1)  # A step with an objective of its own has not counted.
        sums = [ops.sum(variable.value) for variable in self._guarded if variable.trainable]
        sound = ops.all(ops.equal(trainer.fault, 0))
        for total in [*sums, logs.get("loss", 0.0)]:
            sound &= ops.isfinite(total)
        for variable, value in zip(self._guarded, before, strict=True):
            variable.assign(ops.where(sound, variable.value, value))
        trainer.fault.assign(ops.where(sound, trainer.fault.value, 1))
        return logs, sound


def _inputs(trainer: Trainer, batch: Any, is_training: bool) -> tuple[Tensor, Tensor]:
    x, _, sample_weight = batch
    return trainer.inputs(x, is_training), trainer.relative(x, sample_weight)


def _watch_labels(trainer: Trainer, batch: Any) -> None:
    if (y := trainer.labels(batch[1])) is not None:
        x, weights = _inputs(trainer, batch, False)
        trainer.monitors.watch_labels(trainer.learner, x, y, weights)


def _joined(logs: Logs) -> Logs:
    """The logs as tensors, which are means over the replicas if there are several."""
    logs = backend.map_tree(ops.convert_to_tensor, logs)
    if replicas.index() is None:
        return logs
    return backend.map_tree(
        lambda each: replicas.total(ops.cast(each, "float32")) / replicas.count(), logs
    )
