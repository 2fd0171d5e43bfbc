"""Runs the steps of an execution, as one XLA program where it can.

The number of steps is an input of that program, so an epoch's short last execution compiles nothing
new. Keras would compile a second program for it on JAX, and launch each step apart on TensorFlow.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from keras_rbm import backend, replicas
from keras_rbm.backend import Logs, Tensor
from keras_rbm.data.checks import Batch
from keras_rbm.training.runs import Run

#: Takes the runs of an execution, on JAX after the state, and returns what a step does.
Loop = Callable[..., Any]
# Where a processor has such vectors, they make a step 7% faster than XLA's usual 256 bits.
_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


class Mode(NamedTuple):
    xla: bool
    eager: bool


def make(step: Callable[..., Any], logs: Callable[[], Logs], mode: Mode) -> Loop:
    """A loop over `train_step` or `test_step`."""
    if backend.IS_JAX:
        return _on_jax(step, mode.xla and not mode.eager)
    if mode.xla and not mode.eager and not replicas.under_strategy():
        return _in_xla(step, logs)
    return _step_by_step(step, logs, mode.eager)


def _on_jax(step: Callable[..., Any], xla: bool) -> Loop:
    import jax

    # JAX keeps its traces by function, and a bound method is always the same one.
    traced = jax.jit(lambda state, batch: step(state, batch))

    def looped(state: Any, run: Run) -> Any:
        shapes, _ = jax.eval_shape(traced, state, run.batch(0))
        start = jax.tree.map(lambda each: ops.zeros(each.shape, each.dtype), shapes), state
        return ops.fori_loop(0, run.length, lambda i, last: traced(last[1], run.batch(i)), start)

    @functools.cache
    def compiled(tree: Any, shardings: tuple[Any, ...] | None) -> Any:
        kept = shardings and (None, jax.tree.unflatten(tree, shardings))
        return jax.jit(looped, donate_argnums=0, out_shardings=kept, compiler_options=_OPTIONS)

    def execute(state: Any, runs: list[Run]) -> Any:
        for length, *parts in runs:
            run = Run(length, *(replicas.divided(part, 1) for part in parts))
            if xla:
                values, tree = jax.tree.flatten(state)
                shardings = tuple(v.sharding for v in values) if replicas.count() > 1 else None
                logs, state = compiled(tree, shardings)(state, run)
            else:
                for index in range(length):
                    logs, state = step(state, run.batch(index))
        return logs, state

    return execute


def _in_xla(step: Callable[..., Any], logs: Callable[[], Logs]) -> Loop:
    import tensorflow as tf

    def looped(run: Run) -> Logs:
        def body(index: Tensor) -> tuple[Tensor]:
            step(run.batch(index))
            return (index + 1,)

        tf.while_loop(lambda index: index < run.length, body, (0,))
        return logs()

    @functools.cache
    def compiled(width: int, dtype: Any) -> Any:
        parts = (tf.TensorSpec(shape, dtype) for shape in ((None, None, width), (None, None)))
        function = tf.function(looped, autograph=False, jit_compile=True)
        return function.get_concrete_function(Run(tf.TensorSpec((), "int32"), *parts))

    def execute(runs: list[Run]) -> Logs:
        for run in runs:
            result: Logs = compiled(run.x.shape[2], run.x.dtype)(Run(*map(tf.constant, run)))
        return result

    return execute


def _step_by_step(step: Callable[..., Any], logs: Callable[[], Logs], eager: bool) -> Loop:
    """A strategy's replicas cannot meet inside a loop of the graph."""
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()

    def one_step(x: Tensor, weights: Tensor) -> Logs:
        strategy.run(lambda: step(Batch(replicas.share(x), replicas.share(weights)).for_keras()))
        return logs()

    @functools.cache
    def traced(shape: tuple[int, ...], dtype: Any) -> Any:
        specs = (tf.TensorSpec(each, dtype) for each in (shape, shape[:1]))
        return tf.function(one_step, autograph=False).get_concrete_function(*specs)

    def execute(runs: list[Run]) -> Logs:
        for length, x, weights in runs:
            function = one_step if eager else traced(x.shape[1:], x.dtype)
            for index in range(length):
                result: Logs = function(tf.constant(x[index]), tf.constant(weights[index]))
        return result

    return execute
