"""Everything that differs between the TensorFlow and JAX backends."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import keras
import numpy as np
from numpy.typing import NDArray

Tensor: TypeAlias = Any
Variable: TypeAlias = Any
Logs: TypeAlias = dict[str, Tensor]

_Function = TypeVar("_Function", bound=Callable[..., Any])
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


def jit(function: _Function) -> _Function:
    """Compiles a pure function of tensors, or of trees of them, with XLA."""
    compiled: Any = jax.jit(function) if IS_JAX else in_graph(function, jit_compile=True)
    return compiled  # type: ignore[no-any-return]


def traced_once(function: _Function) -> _Function:
    """Reuses one trace of a function that is called many times. It does not ask for XLA."""
    traced: Any = jax.jit(function) if IS_JAX else tf.function(function, autograph=False)
    return traced  # type: ignore[no-any-return]


def as_whole(function: _Function) -> _Function:
    """For a pure function that runs outside a step, where JAX would compile each operation apart.

    TensorFlow runs single operations at once, and so starts sooner as it is.
    """
    return jit(function) if IS_JAX else function


def in_graph(function: Callable[..., Any], jit_compile: bool = False) -> Callable[..., Any]:
    """A TensorFlow graph for each signature, which the function is called through."""
    traces = tf.function(function, jit_compile=jit_compile, autograph=False)
    # Called directly, it would warn of retracing once it had met a few models.
    return lambda *arguments: traces.get_concrete_function(*arguments)(*arguments)


def read(variable: Variable) -> Tensor:
    """The variable's value now. On TensorFlow, `variable.value` would follow later assignments."""
    return variable.value if IS_JAX else tf.convert_to_tensor(variable.value)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """A copy. On JAX the buffer of a weight is given up at the next update, with all its views."""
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


def differentiate(
    function: Callable[[list[Tensor]], Tensor], values: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """The value of a pure function, and its gradient."""
    if IS_JAX:
        value, gradients = jax.value_and_grad(function)(values)
        return value, gradients
    with tf.GradientTape() as tape:
        tape.watch(values)
        value = function(values)
    return value, tape.gradient(value, values, unconnected_gradients="zero")


def with_slope(value: Tensor, slope: Tensor, x: Tensor) -> Tensor:
    """`value`, with `slope` as its derivative by `x`, whatever the two were computed from."""
    value, slope = keras.ops.stop_gradient(value), keras.ops.stop_gradient(slope)
    if not IS_JAX:  # A SavedModel with a custom gradient would warn when it is loaded.
        return value + slope * (x - tf.stop_gradient(x))
    given = jax.custom_jvp(lambda value, slope, x: value)
    given.defjvp(lambda inputs, changes: (inputs[0], inputs[1] * changes[2]))
    return given(value, slope, x)


def value_and_grad(
    function: Callable[[], Tensor], model: keras.Model, variables: Sequence[Variable]
) -> tuple[Tensor, list[Tensor]]:
    """The value of `function` and its gradient with respect to some of the model's variables."""
    if not IS_JAX:
        return differentiate(lambda _: function(), [variable.value for variable in variables])
    current = [(variable, variable.value) for variable in model.variables]

    def pure(values: Sequence[Tensor]) -> Tensor:
        with keras.StatelessScope([*current, *zip(variables, values, strict=True)]):
            return function()

    return differentiate(pure, [variable.value for variable in variables])


def run_step(
    step: Callable[[Any], Logs], groups: Sequence[Sequence[Variable]], *arguments: Any
) -> Any:
    """Runs a step that assigns to variables, under the backend's calling convention.

    On TensorFlow Keras passes `(data,)` and expects logs. On JAX it passes `(state, data)`, where
    `state` holds the values of `groups`, and expects `(logs, state)`.
    """
    if not IS_JAX:
        return step(*arguments)
    state, data = arguments
    mapping = [
        pair
        for group, values in zip(groups, state, strict=True)
        for pair in zip(group, values, strict=True)
    ]
    with keras.StatelessScope(mapping) as scope:
        logs = step(data)
    return logs, tuple([scope.get_current_value(v) for v in group] for group in groups)


def rounded_product(left: Tensor, right: Tensor, dtype: Any) -> Tensor:
    """The matrix product of factors rounded to `dtype`, summed in float32. It has no gradient."""
    left, right = keras.ops.cast(left, dtype), keras.ops.cast(right, dtype)
    if IS_JAX:
        return jax.numpy.matmul(left, right, preferred_element_type="float32")
    return _widening_product(tf.stop_gradient(left), tf.stop_gradient(right))


if not IS_JAX:
    # Only XLA has a kernel for it.
    _widening_product: Any = jit(lambda x, y: tf.raw_ops.BatchMatMulV3(x=x, y=y, Tout="float32"))


def import_probability() -> Any:
    """TensorFlow Probability, built on this backend."""
    if not IS_JAX:
        return importlib.import_module("tensorflow_probability")
    # TFP 0.25 looks for this table where JAX used to keep it.
    vars(importlib.import_module("jax.interpreters.xla")).setdefault(
        "pytype_aval_mappings", jax.core.pytype_aval_mappings
    )
    return importlib.import_module("tensorflow_probability.substrates.jax")
