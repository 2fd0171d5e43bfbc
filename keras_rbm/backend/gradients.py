"""Derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from keras_rbm.backend.tensors import IS_JAX, Tensor, Variable

if IS_JAX:
    import jax
else:
    import tensorflow as tf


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


def value_and_grad(
    function: Callable[[], tuple[Tensor, Any]],
    variables: Sequence[Variable],
    state: Sequence[Variable],
) -> tuple[tuple[Tensor, Any], list[Tensor]]:
    """What `function` returns, and the gradient of its first part with respect to `variables`.

    It may read those and `state`, assign to the others in `state`, and add losses to layers.
    """
    values = [variable.value for variable in variables]
    if not IS_JAX:
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = function()
        return result, tape.gradient(result[0], values, unconnected_gradients="zero")
    differentiated = set(map(id, variables))
    others = [variable for variable in state if id(variable) not in differentiated]
    current = [(variable, variable.value) for variable in others]

    def pure(values: Sequence[Tensor]) -> tuple[Tensor, Any]:
        mapping = [*current, *zip(variables, values, strict=True)]
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            value, extra = function()
        return value, (extra, list(map(scope.get_current_value, others)))

    (value, (extra, after)), gradients = jax.value_and_grad(pure, has_aux=True)(values)
    for variable, new in zip(others, after, strict=True):
        variable.assign(new)
    return (value, extra), gradients


def with_slope(value: Tensor, slope: Tensor, x: Tensor) -> Tensor:
    """`value`, with `slope` as its derivative by `x`, whatever the two were computed from."""
    value, slope = keras.ops.stop_gradient(value), keras.ops.stop_gradient(slope)
    if not IS_JAX:  # A SavedModel with a custom gradient would warn when it is loaded.
        return value + slope * (x - tf.stop_gradient(x))
    given = jax.custom_jvp(lambda value, slope, x: value)
    given.defjvp(lambda inputs, changes: (inputs[0], inputs[1] * changes[2]))
    return given(value, slope, x)
