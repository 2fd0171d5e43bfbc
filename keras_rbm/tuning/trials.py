"""Trains and scores RBMs, with one compiled step for all those of a size and a sampler."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm._utils.warnings import FitWarning
from keras_rbm.backend import Tensor, Variable
from keras_rbm.data.batch import Batch
from keras_rbm.likelihood import exact
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models.rbm import RBM
from keras_rbm.samplers import ParallelTempering, PersistentCD, Sampler
from keras_rbm.tuning.space import Point

_SAMPLERS: dict[str, Callable[[], Sampler]] = {
    "pcd+jumps": lambda: PersistentCD(jumps=True),
    "pcd5+jumps": lambda: PersistentCD(5, jumps=True),
    "pt+jumps": lambda: ParallelTempering(jumps=True),
}
# Enumeration of more states than 2 to this power would cost more.
_EXACT_BITS = 16


class Trials:
    """Runs the trials of one search.

    Attributes:
        overhead: The seconds that the last new size or sampler took to compile.
    """

    def __init__(self, training: Batch, held_out: Batch, fixed: dict[str, Any]) -> None:
        self._training, self._held_out, self._fixed = training, held_out, fixed
        self._engines: dict[tuple[int, str], tuple[RBM, _Penalty]] = {}
        self.overhead = 0.0

    def is_ready(self, point: Point) -> bool:
        return (point.units, point.sampler) in self._engines

    def started(self, point: Point) -> RBM:
        """An ordinary RBM with these settings, which has met the data but made no update."""
        return self._start(RBM(**self._arguments(point)), point)

    def trained(self, point: Point) -> tuple[RBM | None, float]:
        """The model, or None if it diverged, and the seconds that its updates took."""
        model, (engine, penalty) = self.started(point), self._engine(point)
        _copy(model.layer.weights, engine.layer.weights)
        _copy(model.optimizer.variables, engine.optimizer.variables)
        penalty.factors.assign([point.l1, point.l2])
        start = time.monotonic()
        try:
            self._fit(engine, steps_per_epoch=point.updates)
        except FloatingPointError:
            return None, time.monotonic() - start
        _copy(engine.layer.weights, model.layer.weights)
        _copy(engine.optimizer.variables, model.optimizer.variables)
        return model, time.monotonic() - start

    def score(self, model: RBM | None, steps: int) -> Estimate:
        """The held-out likelihood. One that cannot be trusted has an error of 1 or more."""
        if model is None:
            return Estimate(-math.inf, 0.0, "none")
        x, _, weights = self._held_out
        method = "auto" if exact.bits(model.machine()) <= _EXACT_BITS else "ais"
        with warnings.catch_warnings(record=True, action="always", category=FitWarning) as caught:
            found = model.log_likelihood(
                x, method, steps=steps, seed=0, verbose=0, sample_weight=weights
            )
        value = found.value if math.isfinite(found.value) else -math.inf
        return Estimate(value, max(found.stderr, float(bool(caught))), found.method)

    def _arguments(self, point: Point) -> dict[str, Any]:
        chosen: dict[str, Any] = {"units": point.units}
        if point.sampler in _SAMPLERS:
            chosen["sampler"] = _SAMPLERS[point.sampler]()
        if point.l1:
            chosen["kernel_regularizer"] = keras.regularizers.L1L2(point.l1, point.l2)
        elif point.l2:
            chosen["kernel_regularizer"] = keras.regularizers.L2(point.l2)
        return chosen | self._fixed

    def _engine(self, point: Point) -> "tuple[RBM, _Penalty]":
        """The RBM that makes the updates for all points of this size and sampler."""
        if not self.is_ready(point):
            start = time.monotonic()
            penalty, plain = _Penalty(), self._arguments(point._replace(l1=0.0, l2=0.0))
            own: dict[str, Any] = {"kernel_regularizer": penalty}
            engine = RBM(**own | plain)
            penalty.factors = engine.add_weight(shape=(2,), initializer="zeros", trainable=False)
            engine.layer.store.checks_health = False
            self._fit(self._start(engine, point), steps_per_epoch=1)
            self._engines[point.units, point.sampler] = engine, penalty
            self.overhead = time.monotonic() - start
        return self._engines[point.units, point.sampler]

    def _start(self, model: RBM, point: Point) -> RBM:
        model.compile()
        model.optimizer.learning_rate = point.learning_rate
        self._fit(model, epochs=0)
        return model

    def _fit(self, model: RBM, **options: Any) -> None:
        x, _, weights = self._training
        # What is wrong with the data has been said once, before the search.
        with warnings.catch_warnings(action="ignore"):
            model.fit(x, sample_weight=weights, verbose=0, **options)


class _Penalty(keras.regularizers.Regularizer):
    """L1 and L2, whose factors are a weight, so that they change with no new compilation."""

    factors: Variable

    def __call__(self, kernel: Tensor) -> Tensor:
        l1, l2 = ops.unstack(ops.cast(self.factors, kernel.dtype))
        return l1 * ops.sum(ops.abs(kernel)) + l2 * ops.sum(ops.square(kernel))


def _copy(sources: Sequence[Variable], targets: Sequence[Variable]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.assign(source)
