"""Which backend runs, and its tensors, variables and trees of them."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import keras
import numpy as np
from numpy.typing import NDArray

Tensor: TypeAlias = Any
Variable: TypeAlias = Any
Logs: TypeAlias = dict[str, Tensor]

_Tree = TypeVar("_Tree")

IS_JAX: bool = keras.config.backend() == "jax"

if IS_JAX:
    import jax
elif keras.config.backend() == "tensorflow":
    import tensorflow as tf
else:
    raise ImportError(
        f"keras_rbm runs on TensorFlow or JAX; the Keras backend is {keras.config.backend()!r}. "
        'Set KERAS_BACKEND to "tensorflow" or "jax".'
    )


def read(variable: Variable) -> Tensor:
    """The variable's value now. On TensorFlow, `variable.value` would follow later assignments."""
    return variable.value if IS_JAX else tf.convert_to_tensor(variable.value)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """A copy. On JAX, Keras gives up a weight's buffer at its next update, with all its views."""
    return np.array(keras.ops.convert_to_numpy(tensor))


def register_tree(cls: Any) -> None:
    """Lets instances pass through `jit`. TensorFlow finds the same two methods by their names."""
    if IS_JAX:
        jax.tree_util.register_pytree_node(
            cls, lambda node: node.__tf_flatten__()[::-1], cls.__tf_unflatten__
        )


def map_tree(function: Callable[[Any], Any], tree: _Tree) -> _Tree:
    """Applies `function` to every tensor in nested tuples, dictionaries and registered classes."""
    mapped: _Tree
    if IS_JAX:
        mapped = jax.tree.map(function, tree)
    else:
        mapped = tf.nest.map_structure(lambda leaf: leaf if leaf is None else function(leaf), tree)
    return mapped


def leaves(tree: Any) -> list[Tensor]:
    """The tensors that `map_tree` visits, in its order."""
    found: list[Tensor] = []
    map_tree(found.append, tree)
    return found
