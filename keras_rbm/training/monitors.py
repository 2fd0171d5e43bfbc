"""The measures of quality that `fit` and `evaluate` log beside the loss."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import network, noise, weighting
from keras_rbm.backend import Logs, Tensor
from keras_rbm.data.checks import Batch
from keras_rbm.likelihood import pseudo
from keras_rbm.network import Stage

# Measuring costs half of a large model's step, so training does it on one batch in this many.
_TRAINING_PERIOD = 32
_LARGE_KERNEL = 10_000
# Evaluation scores as many visible units of a row as this many hidden activations pay for.
_PSEUDO_LIKELIHOOD_BUDGET = 8192


class Monitors:
    """Running means of the reconstruction error, a sampler's logs and the pseudo-likelihood."""

    def __init__(self, sampler_logs: Sequence[str], with_pseudo_likelihood: bool) -> None:
        self._measured = ["pseudo_likelihood"] * with_pseudo_likelihood + ["reconstruction_error"]
        self.metrics = {name: _Mean(name=name) for name in (*self._measured, *sampler_logs)}

    def watch_training(self, stage: Stage, batch: Batch, step: Tensor, key: Tensor) -> None:
        """Measures cheaply: one visible unit of each row, and not every batch of a large model."""

        def measure() -> Logs:
            return self._measure(stage, batch, 1, noise.fold(key, step))

        total = weighting.total(*batch)
        if stage.machine.sizes[0] * stage.machine.sizes[1] < _LARGE_KERNEL:
            self.record(measure(), total)
            return
        first = ops.equal(self.metrics["reconstruction_error"].count, 0)
        due = first | ops.equal(ops.mod(step, _TRAINING_PERIOD), 0)
        logs = ops.cond(due, measure, lambda: dict.fromkeys(self._measured, 0 * total))
        self.record(logs, total * ops.cast(due, total.dtype))

    def watch_evaluation(self, stage: Stage, batch: Batch, key: Tensor) -> None:
        """Scores the same units in every epoch, so that noise does not mask the change."""
        scored = max(1, _PSEUDO_LIKELIHOOD_BUDGET // stage.machine.sizes[1])
        self.record(
            self._measure(stage, batch, scored, noise.fold(key, 0)), weighting.total(*batch)
        )

    def record(self, logs: Logs, weight: int | Tensor) -> None:
        for name, value in logs.items():
            self.metrics[name].update_state(value, sample_weight=weight)

    def _measure(self, stage: Stage, batch: Batch, scored_units: int, key: Tensor) -> Logs:
        x, weights = batch
        squares = ops.square(x - network.reconstruct((stage,), x))
        if stage.inference.gap_steps:  # The mean is over the observed values.
            seen = weighting.mean(ops.mean(ops.cast(~ops.isnan(x), x.dtype), axis=-1), weights)
            squares = ops.where(ops.isnan(x), 0, squares / ops.where(seen > 0, seen, 1))
        logs = {"reconstruction_error": ops.mean(squares, axis=-1)}
        if "pseudo_likelihood" in self._measured:
            logs["pseudo_likelihood"] = pseudo.estimate(stage.machine, x, scored_units, key)
        return {name: weighting.mean(values, weights) for name, values in logs.items()}


class _Mean(keras.metrics.Mean):
    """A running mean that is left out of saved files, so that logs can be added."""

    def save_own_variables(self, store: Any) -> None:
        pass

    def load_own_variables(self, store: Any) -> None:
        pass
