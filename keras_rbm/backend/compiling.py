"""Compiling pure functions."""

from collections.abc import Callable
from typing import Any, TypeVar

from keras_rbm.backend.tensors import IS_JAX

if IS_JAX:
    import jax
else:
    import tensorflow as tf

_Function = TypeVar("_Function", bound=Callable[..., Any])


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
