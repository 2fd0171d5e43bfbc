"""Data-parallel training.

Under a tf.distribute strategy each replica runs the step on its share of a batch, and these
functions join the results. On JAX one program sees whole arrays and XLA divides the work, so there
is nothing to join.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import keras
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor, Variable

if not backend.IS_JAX:
    import tensorflow as tf

_Result = TypeVar("_Result")


class WholeBatches:
    """A strategy as Keras's loop sees it, which leaves the dividing of batches to ours.

    The strategy's own iterators take a third of a second each to start, and leave replicas empty.
    """

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def strategy() -> Any:
    """The strategy whose scope is open; None on JAX."""
    return None if backend.IS_JAX else tf.distribute.get_strategy()


def scope(chosen: Any) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if chosen is strategy() else chosen.scope()


def count() -> int:
    """Among how many replicas or devices a batch is divided."""
    if not backend.IS_JAX:
        return int(strategy().num_replicas_in_sync)
    distribution = keras.distribution.distribution()
    return 1 if distribution is None else int(distribution.num_model_replicas)


def index() -> Tensor | None:
    """The number of the replica that runs this code, if it is one of several."""
    context = _context()
    return None if context is None else context.replica_id_in_sync_group


def share(x: Tensor) -> Tensor:
    """This replica's rows of a batch."""
    if (own := index()) is None:
        return x
    return ops.take(ops.reshape(x, (count(), x.shape[0] // count(), *x.shape[1:])), own, axis=0)


def total(values: Tensor) -> Tensor:
    """The sum over the replicas, of a tensor or of each in a list of one dtype."""
    context = _context()
    return values if context is None else context.all_reduce("SUM", values)


def gathered(value: Tensor) -> Tensor:
    """Every replica's vector, as the rows of a matrix."""
    if (own := index()) is None:
        return value[None]
    return total(ops.where(ops.arange(count())[:, None] == own, value, 0))


def alone(function: Callable[[], _Result], xla: bool) -> _Result:
    """Runs a part of the step that joins nothing, which is all that XLA can compile there."""
    return (backend.jit(function) if xla and _context() else function)()


def agree(variables: Sequence[Variable]) -> None:
    """Gives all replicas the first one's values."""

    def copy() -> None:
        for variable in variables:
            variable.assign(total(ops.where(index() == 0, variable, ops.zeros_like(variable))))

    if not backend.IS_JAX and count() > 1:
        backend.in_graph(lambda: strategy().run(copy))()


def divided(x: Tensor, axis: int) -> Tensor:
    """On JAX, has each device hold and compute its own part of this axis."""
    if not backend.IS_JAX or count() == 1:
        return x
    distribution, axes = keras.distribution.distribution(), [None] * x.ndim
    axes[axis] = distribution.batch_dim_name
    layout = keras.distribution.TensorLayout(axes, distribution.device_mesh)
    return keras.distribution.distribute_tensor(x, layout)


def _context() -> Any:
    return None if backend.IS_JAX or count() == 1 else tf.distribute.get_replica_context()
