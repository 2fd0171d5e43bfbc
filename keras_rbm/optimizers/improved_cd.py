from typing import Any

import keras
from keras import ops

from keras_rbm.backend import Tensor, Variable
from keras_rbm.optimizers.planned import Planned


@keras.saving.register_keras_serializable(package="keras_rbm")
class ImprovedCD(Planned, keras.optimizers.SGD):
    """The update of Niu et al.: a gradient step to θ̃, then θ ← (2θ̃ + (n − 1)θ) / (n + 1).

    That is SGD at 2 / (n + 1) times `learning_rate`. Here n is the epoch, counted from 1 and on
    through further fits. The paper leaves n undefined; counting batches would soon stop learning.
    """

    def __init__(self, learning_rate: Any = 0.01, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self._epoch_steps = self.add_variable(
            (), dtype="int", aggregation="only_first_replica", name="epoch_steps"
        )

    def plan(self, steps: int, done: int, left: int) -> None:
        self._epoch_steps.assign(steps)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        steps = ops.convert_to_tensor(self._epoch_steps)
        taken = ops.multiply(self.iterations, self._steps_per_update)
        done = ops.where(steps > 0, ops.floor_divide(taken, ops.maximum(steps, 1)), 0)
        rate = ops.cast(learning_rate, "float32") * 2 / ops.cast(done + 2, "float32")
        super().update_step(gradient, variable, rate)
