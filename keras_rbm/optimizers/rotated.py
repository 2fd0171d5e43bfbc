import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import backend
from keras_rbm._utils import arguments, keras_internals
from keras_rbm.backend import Tensor, Variable
from keras_rbm.optimizers import preconditioner
from keras_rbm.optimizers.decaying import Decaying

# Keeps the rate of a tiny model at 0.05 or less.
_FEWEST_ENTRIES = 400


@keras.saving.register_keras_serializable(package="keras_rbm")
class RotatedRMSprop(Decaying):
    """`DecayingRMSprop` in coordinates that give the gradient's largest directions their own.

    RMSprop moves every entry by about the rate. On clustered data all entries move together, and
    one update changes the clusters' odds by tens of nats. Here such a direction moves as one entry
    would, so chains that pass between the clusters can hold their weights steady. It is the default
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
        self.rho, self.epsilon = (
            arguments.fraction("rho", rho),
            arguments.number("epsilon", epsilon),
        )

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._multipliers /= math.sqrt(_FEWEST_ENTRIES + sum(math.prod(v.shape) for v in variables))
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
        index = keras_internals.variable_index(self, variable)
        sketches, squares = self._sketches[index], self._squares[index]
        matrix = ops.reshape(ops.cast(gradient, variable.dtype), (sketches[0].shape[1], -1))
        bases = [preconditioner.orthonormal(backend.read(sketch)) for sketch in sketches]
        # One step of subspace iteration on the running mean of GGᵀ, and of GᵀG.
        for sketch, basis, own in zip(
            sketches, bases, (matrix, ops.transpose(matrix)), strict=False
        ):
            self._follow(sketch, ops.matmul(ops.matmul(basis, own), ops.transpose(own)))
        turned = preconditioner.rotated(matrix, bases)
        scales = ops.rsqrt(self._follow(squares, ops.square(turned)) + self.epsilon)
        step = preconditioner.restored(turned * ops.reshape(scales, turned.shape), bases)
        rate = ops.cast(self._rate(variable, learning_rate), variable.dtype)
        self.assign_sub(variable, rate * ops.reshape(step, variable.shape))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rank": self.rank, "rho": self.rho, "epsilon": self.epsilon}

    def _follow(self, mean: Variable, value: Tensor) -> Tensor:
        moved = self.rho * backend.read(mean) + (1 - self.rho) * ops.reshape(value, mean.shape)
        self.assign(mean, moved)
        return moved
