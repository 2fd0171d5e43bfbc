"""Everything that differs between the TensorFlow and JAX backends."""

from keras_rbm.backend.compiling import as_whole, jit, traced_once
from keras_rbm.backend.control_flow import converge, repeat, skippable
from keras_rbm.backend.gradients import differentiate, value_and_grad, with_slope
from keras_rbm.backend.precision import full_precision, rounded_product
from keras_rbm.backend.tensors import (
    IS_JAX,
    Logs,
    Tensor,
    Variable,
    leaves,
    map_tree,
    read,
    register_tree,
    to_numpy,
)

__all__ = [
    "IS_JAX",
    "Logs",
    "Tensor",
    "Variable",
    "as_whole",
    "converge",
    "differentiate",
    "full_precision",
    "jit",
    "leaves",
    "map_tree",
    "read",
    "register_tree",
    "repeat",
    "rounded_product",
    "skippable",
    "to_numpy",
    "traced_once",
    "value_and_grad",
    "with_slope",
]
