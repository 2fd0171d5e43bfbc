"""The measures of quality that `fit` and `evaluate` log beside the loss."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import random
from keras_rbm.backend import Logs, Tensor
from keras_rbm.core import labels, network, weighting
from keras_rbm.core.network import Stage
from keras_rbm.layers.store import Store
from keras_rbm.likelihood import pseudo

# Measuring costs half of a large model's step, so training does it on one batch in this many.
_TRAINING_PERIOD = 32
_LARGE_KERNEL = 10_000
# Evaluation scores as many visible units of a row as this many hidden activations pay for.
_PSEUDO_LIKELIHOOD_BUDGET = 8192
_OF_LABELS = {"accuracy": labels.accuracy, "cross_entropy": labels.cross_entropy}


class Monitors:
    """Running means of measures of the rows and of their labels, and of a sampler's logs."""

    def __init__(
        self, sampler_logs: Sequence[str], with_pseudo_likelihood: bool, with_labels: bool
    ) -> None:
        self._measured = ["pseudo_likelihood"] * with_pseudo_likelihood + ["reconstruction_error"]
        self.sampler_logs = tuple(sampler_logs)
        names = [*_OF_LABELS] * with_labels + [*self._measured, *sampler_logs]
        self.metrics = {name: _Mean(name=name) for name in names}

    def direct(self, callbacks: Sequence[Any]) -> None:
        """Tells callbacks which way a log of the labels improves, as Keras would for its own."""
        for callback in callbacks:
            name = str(getattr(callback, "monitor", "")).removeprefix("val_")
            if name in _OF_LABELS.keys() & self.metrics and getattr(callback, "mode", "") == "auto":
                callback.mode = "max" if name == "accuracy" else "min"

    def watch_labels(self, store: Store, x: Tensor, y: Tensor, weights: Tensor) -> None:
        """Measures the rows that have a label."""
        stage = store.stage()
        x = stage.completed(x)
        logs = {name: measure(stage.machine, x, y, weights) for name, measure in _OF_LABELS.items()}
        self.record(logs, ops.sum(labels.of_labelled(y, weights)))

    def watch_training(self, store: Store, x: Tensor, weights: Tensor) -> None:
        """Measures a batch cheaply, on one visible unit of each row."""
        self.record(self._measure_cheaply(store, x, weights), ops.sum(weights))

    def watch_if_due(self, store: Store, x: Tensor, weights: Tensor, steps: Tensor) -> None:
        """The same for the first of several steps, if a period begins within them."""
        total, first = ops.sum(weights), ops.equal(self.metrics[self._measured[0]].count, 0)
        due = first | (ops.cast(ops.mod(-store.step, _TRAINING_PERIOD), steps.dtype) < steps)
        logs = ops.cond(
            due,
            lambda: self._measure_cheaply(store, x, weights),
            lambda: dict.fromkeys(self._measured, 0 * total),
        )
        self.record(logs, total * ops.cast(due, total.dtype))

    def watch_evaluation(self, store: Store, x: Tensor, weights: Tensor) -> None:
        """Scores the same units in every epoch, so that noise does not mask the change."""
        scored = max(1, _PSEUDO_LIKELIHOOD_BUDGET // store.weights.sizes[1])
        key = random.fold(store.key("monitor"), 0)
        self.record(self._measure(store.stage(), x, weights, scored, key), ops.sum(weights))

    def record(self, logs: Logs, weight: int | Tensor) -> None:
        for name, value in logs.items():
            self.metrics[name].update_state(value, sample_weight=weight)

    def _measure_cheaply(self, store: Store, x: Tensor, weights: Tensor) -> Logs:
        key = random.fold(store.key("monitor"), store.step)
        return self._measure(store.stage(), x, weights, 1, key)

    def _measure(self, stage: Stage, x: Tensor, weights: Tensor, scored: int, key: Tensor) -> Logs:
        squares = ops.square(x - network.reconstruct((stage,), x))
        if stage.inference.missing_steps:  # The mean is over the observed values.
            seen = weighting.mean(ops.mean(ops.cast(~ops.isnan(x), x.dtype), axis=-1), weights)
            squares = ops.where(ops.isnan(x), 0, squares / ops.where(seen > 0, seen, 1))
        logs = {"reconstruction_error": ops.mean(squares, axis=-1)}
        if "pseudo_likelihood" in self._measured:
            logs["pseudo_likelihood"] = pseudo.estimate(stage.machine, x, scored, key)
        return {name: weighting.mean(values, weights) for name, values in logs.items()}


def is_large(store: Store) -> bool:
    """Whether training measures only some of this layer's batches."""
    return store.weights.sizes[0] * store.weights.sizes[1] >= _LARGE_KERNEL


class _Mean(keras.metrics.Mean):
    """A running mean that is left out of saved files, so that logs can be added."""

    def save_own_variables(self, store: Any) -> None:
        pass

    def load_own_variables(self, store: Any) -> None:
        pass
