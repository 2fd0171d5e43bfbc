"""Data-parallel training.

Under a tf.distribute strategy each replica runs the step on its shard of a batch, and these
functions join the results. On JAX one program sees whole arrays and XLA divides the work, so there
is nothing to join.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm.backend.compiling import in_graph
from keras_rbm.backend.tensors import IS_JAX, Tensor, Variable

if IS_JAX:
    import jax
else:
    import tensorflow as tf


def current() -> Any:
    """The tf.distribute strategy or the Keras distribution that holds now, or None."""
    if IS_JAX:
        return keras.distribution.distribution()
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else None


def under_strategy() -> bool:
    return not IS_JAX and current() is not None


def scope(made_in: Any) -> contextlib.AbstractContextManager[Any]:
    """Returns to what was `current` when a model was made."""
    if made_in is current():
        return contextlib.nullcontext()
    if under_strategy() or (made_in is None and count() > 1):
        raise ValueError(
            "The model was not made under this strategy or distribution. Create or load it inside "
            "`strategy.scope()`, or on JAX after `keras.distribution.set_distribution`."
        )
    return contextlib.nullcontext() if made_in is None else made_in.scope()


def count() -> int:
    """Among how many replicas or devices a batch is divided."""
    if (found := current()) is None:
        return 1
    return int(found.num_model_replicas if IS_JAX else found.num_replicas_in_sync)


def index() -> Tensor | None:
    """The number of the replica that runs this code, if it is one of several."""
    context = _context()
    return None if context is None else context.replica_id_in_sync_group


def shard(x: Tensor) -> Tensor:
    """This replica's rows of a batch, dealt in turn so that any padding is spread evenly."""
    if (own := index()) is None:
        return x
    return ops.take(ops.reshape(x, (x.shape[0] // count(), count(), *x.shape[1:])), own, axis=1)


def total(values: Tensor) -> Tensor:
    """The sum over the replicas, of a tensor or of each in a list of one dtype."""
    context = _context()
    return values if context is None else context.all_reduce("SUM", values)


def agree(variables: Sequence[Variable]) -> None:
    """Gives all replicas the first one's values."""

    def copy() -> None:
        for variable in variables:
            variable.assign(total(ops.where(index() == 0, variable, ops.zeros_like(variable))))

    if not IS_JAX and count() > 1:
        in_graph(lambda: current().run(copy))()


def divided(x: Tensor, axis: int) -> Tensor:
    """On JAX, has each device hold and compute its own part of this axis."""
    if not IS_JAX or count() == 1:
        return x
    if x.shape[axis] % count() and not isinstance(x, jax.core.Tracer):
        return x  # Only XLA can make uneven parts.
    distribution, axes = current(), [None] * x.ndim
    axes[axis] = distribution.batch_dim_name
    layout = keras.distribution.TensorLayout(axes, distribution.device_mesh)
    return keras.distribution.distribute_tensor(x, layout)


def _context() -> Any:
    return None if IS_JAX or count() == 1 else tf.distribute.get_replica_context()
