"""What `fit` needs to know of an optimiser."""

import keras


class Planned(keras.optimizers.Optimizer):
    """An optimiser that `fit` tells where in the fit it is, before each epoch."""

    def plan(self, steps: int, done: int, left: int) -> None:
        """Says that a fit has `done` epochs of `steps` batches behind it, and `left` ahead."""
        raise NotImplementedError

    @property
    def _steps_per_update(self) -> int:
        """`iterations` counts updates, not batches."""
        return self.gradient_accumulation_steps or 1


def innermost(optimizer: keras.Optimizer) -> keras.Optimizer:
    """The optimiser without a `LossScaleOptimizer`: no gradient here is in half precision."""
    scaled = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
    return optimizer.inner_optimizer if scaled else optimizer
