import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm._utils import keras_internals
from keras_rbm.backend import Tensor, Variable
from keras_rbm.layers.multipliers import boost, gain, multiplier
from keras_rbm.optimizers.planned import Planned

_FLOOR = 1e-3
_OPEN_ENDED_STEPS = 100
_BOOSTED_STEPS = 2000


class Decaying(Planned):
    """`DecayingRMSprop`'s schedule and multipliers. A subclass has a mean square's `rho`."""

    def __init__(self, learning_rate: Any, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self._start, self._horizon = (
            self.add_variable((), dtype="int", aggregation="only_first_replica", name=name)
            for name in ("start", "horizon")
        )

    def build(self, variables: Sequence[Variable]) -> None:
        super().build(variables)
        self._multipliers = np.array([multiplier(variable) for variable in variables])

    def plan(self, steps: int, done: int, left: int) -> None:
        now, per_update = int(ops.convert_to_numpy(self.iterations)), self._steps_per_update
        self._start.assign(max(now - math.ceil(done * steps / per_update), 0))
        self._horizon.assign(now + math.ceil(left * steps / per_update))

    def _decay(self) -> Tensor:
        """The factor on `learning_rate` for the next update."""
        now, start, horizon = (
            ops.cast(count, "float32") for count in (self.iterations, self._start, self._horizon)
        )
        length = ops.maximum(horizon - start, 1)
        planned = ops.sqrt(length / ops.maximum(horizon, 1)) * ops.square((horizon - now) / length)
        return ops.where(now < horizon, planned + _FLOOR, ops.rsqrt(1 + now / _OPEN_ENDED_STEPS))

    def _rate(self, variable: Variable, learning_rate: Tensor) -> Tensor:
        # Adam's correction for a mean square that starts at zero.
        correction = ops.sqrt(1 - ops.power(self.rho, ops.cast(self.iterations + 1, "float32")))
        own = float(self._multipliers[keras_internals.variable_index(self, variable)])
        return ops.cast(learning_rate, "float32") * self._decay() * correction * own


@keras.saving.register_keras_serializable(package="keras_rbm")
class DecayingRMSprop(Decaying, keras.optimizers.RMSprop):
    """The default optimiser: Adam without momentum, at a rate that decays over each `fit`.

    Momentum would let the model outrun its chains. With t updates made, in a fit that runs from
    update `start` to `horizon`, the rate is `learning_rate` times

        √((horizon − start) / horizon) · ((horizon − t) / (horizon − start))² + 0.001.

    The first factor is 1 in a first fit, and keeps a short further fit from undoing a long one.
    Where the end is not known the factor is 1 / √(1 + t / 100).

    Large binary RBMs use that rate as it is. In other models each weight has a multiple of it: more
    for real-valued units, less for a large kernel that touches them or joins two hidden layers.
    If the chains jump, a small discrete RBM gets up to 12 times as much at first, and a discrete
    DBM of whole rows 2.5 times. That boost falls as 1 / √(1 + t / 2000), down to 1.

    `learning_rate` stays a plain variable, so that callbacks can set it.
    """

    def __init__(
        self, learning_rate: Any = 0.01, rho: float = 0.999, epsilon: float = 1e-6, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, rho=rho, epsilon=epsilon, **kwargs)

    def build(self, variables: Sequence[Variable]) -> None:
        super().build(variables)
        self._boosts = np.array([boost(variable) for variable in variables])
        self._gains = np.array([gain(variable) for variable in variables])

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        rate, index = (
            self._rate(variable, learning_rate),
            keras_internals.variable_index(self, variable),
        )
        if (first := float(self._boosts[index])) > 1:
            fading = ops.rsqrt(1 + ops.cast(self.iterations, "float32") / _BOOSTED_STEPS)
            rate *= ops.maximum(first * fading, 1)
        super().update_step(float(self._gains[index]) * gradient, variable, rate)
