"""Keras optimisers whose rate follows the epochs of a `fit`."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm import arguments, backend, rotation
from keras_rbm.backend import Tensor, Variable

__all__ = ["DecayingRMSprop", "ImprovedCD", "RotatedRMSprop"]

_FLOOR = 1e-3
_OPEN_ENDED_STEPS = 100
# Keeps the rate of a tiny model at 0.05 or less.
_FEWEST_ENTRIES = 400


class _Decaying(keras.optimizers.Optimizer):
    """The schedule and the paces of `DecayingRMSprop`. A subclass has a mean square's `rho`."""

    def __init__(self, learning_rate: Any, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self._start, self._horizon = (
            self.add_variable((), dtype="int", aggregation="only_first_replica", name=name)
            for name in ("start", "horizon")
        )

    def build(self, variables: Sequence[Variable]) -> None:
        super().build(variables)
        self._paces = np.array([getattr(variable, "_pace", 1.0) for variable in variables])

    def _plan(self, steps: int, done: int, left: int) -> None:
        """Says that a fit has `done` epochs of `steps` updates behind it, and `left` ahead."""
        now = int(ops.convert_to_numpy(self.iterations))
        self._start.assign(max(now - done * steps, 0))
        self._horizon.assign(now + left * steps)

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
        pace = float(self._paces[self._get_variable_index(variable)])
        return ops.cast(learning_rate, "float32") * self._decay() * correction * pace


@keras.saving.register_keras_serializable(package="keras_rbm")
class DecayingRMSprop(_Decaying, keras.optimizers.RMSprop):
    """The default optimiser: Adam without momentum, at a rate that decays over each `fit`.

    Momentum would let the model outrun its chains. With t updates made, in a fit that runs from
    update `start` to `horizon`, the rate is `learning_rate` times

        √((horizon − start) / horizon) · ((horizon − t) / (horizon − start))² + 0.001.

    The first factor is 1 in a first fit, and keeps a short further fit from undoing a long one.
    Where the end is not known the factor is 1 / √(1 + t / 100).

    Binary RBMs use that rate as it is. In other models each weight has a fixed multiple of it: more
    for real-valued units, less for a large kernel that touches them or joins two hidden layers.

    `learning_rate` stays a plain variable, so that callbacks can set it.
    """

    def __init__(
        self, learning_rate: Any = 0.01, rho: float = 0.999, epsilon: float = 1e-6, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, rho=rho, epsilon=epsilon, **kwargs)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        super().update_step(gradient, variable, self._rate(variable, learning_rate))


@keras.saving.register_keras_serializable(package="keras_rbm")
class RotatedRMSprop(_Decaying):
    """`DecayingRMSprop` in coordinates that give the gradient's largest directions their own.

    RMSprop moves every entry by about the rate. On clustered data all entries move together, and
    one update changes the clusters' odds by tens of nats. Here such a direction moves as one entry
    would, so chains that pass between the clusters can hold their shares steady. It is the default
    with trajectory tempering.

    Args:
        learning_rate: About the length of the first updates, all weights together: the rate of an
            entry is this over √(400 + entries). It decays as in `DecayingRMSprop`.
        rank: The directions that are followed on each side of a weight.
        rho: The decay of the mean squares, and of the estimates of those directions.
        epsilon: Added to the mean squares.

    A low-rank form, without momentum, of SOAP (Vyas et al. 2024).
    """

    def __init__(
        self,
        learning_rate: Any = 1.0,
        rank: int = 8,
        rho: float = 0.99,
        epsilon: float = 1e-6,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rank = arguments.integer("rank", rank)
        self.rho, self.epsilon = arguments.share("rho", rho), arguments.number("epsilon", epsilon)

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._paces /= math.sqrt(_FEWEST_ENTRIES + sum(math.prod(v.shape) for v in variables))
        self._sketches, self._squares = [], []
        for variable in variables:
            shape, dtype = tuple(variable.shape), variable.dtype
            sides = (math.prod(shape[:-1]), shape[-1]) if shape[1:] else (math.prod(shape),)
            shapes = [(min(self.rank, side), side) for side in sides]
            self._sketches.append(
                [self.add_variable(s, dtype=dtype, name="sketch") for s in shapes]
            )
            self._squares.append(
                self.add_variable(list(map(sum, shapes)), dtype=dtype, name="squares")
            )

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        sketches, squares = self._sketches[index], self._squares[index]
        matrix = ops.reshape(ops.cast(gradient, variable.dtype), (sketches[0].shape[1], -1))
        bases = [rotation.orthonormal(backend.read(sketch)) for sketch in sketches]
        # One step of subspace iteration on the running mean of GGᵀ, and of GᵀG.
        for sketch, basis, own in zip(
            sketches, bases, (matrix, ops.transpose(matrix)), strict=False
        ):
            self._follow(sketch, ops.matmul(ops.matmul(basis, own), ops.transpose(own)))
        turned = rotation.rotated(matrix, bases)
        scales = ops.rsqrt(self._follow(squares, ops.square(turned)) + self.epsilon)
        step = rotation.restored(turned * ops.reshape(scales, turned.shape), bases)
        rate = ops.cast(self._rate(variable, learning_rate), variable.dtype)
        self.assign_sub(variable, rate * ops.reshape(step, variable.shape))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rank": self.rank, "rho": self.rho, "epsilon": self.epsilon}

    def _follow(self, mean: Variable, value: Tensor) -> Tensor:
        moved = self.rho * backend.read(mean) + (1 - self.rho) * ops.reshape(value, mean.shape)
        self.assign(mean, moved)
        return moved


@keras.saving.register_keras_serializable(package="keras_rbm")
class ImprovedCD(keras.optimizers.SGD):
    """The update of Niu et al.: a gradient step to θ̃, then θ ← (2θ̃ + (n − 1)θ) / (n + 1).

    That is SGD at 2 / (n + 1) times `learning_rate`. Here n is the epoch, counted from 1 and on
    through further fits. The paper leaves n undefined; counting batches would soon stop learning.
    """

    def __init__(self, learning_rate: Any = 0.01, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self._epoch_steps = self.add_variable(
            (), dtype="int", aggregation="only_first_replica", name="epoch_steps"
        )

    def _plan(self, steps: int, done: int, left: int) -> None:
        self._epoch_steps.assign(steps)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        steps = ops.convert_to_tensor(self._epoch_steps)
        done = ops.where(steps > 0, ops.floor_divide(self.iterations, ops.maximum(steps, 1)), 0)
        rate = ops.cast(learning_rate, "float32") * 2 / ops.cast(done + 2, "float32")
        super().update_step(gradient, variable, rate)
