"""Runs the steps of an execution, as one XLA program where it can.

The number of steps is an input of that program, so an epoch's short last execution compiles nothing
new. Keras would compile a second program for it on JAX, and launch each step apart on TensorFlow.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_rbm import backend, replicas
from keras_rbm.backend import Logs, Tensor
from keras_rbm.data.checks import Batch

#: Takes the most steps to run, then Keras's arguments: on JAX the state, and always an iterator of
#: flat, weighted batches.
Loop = Callable[..., Any]


class Run(NamedTuple):
    """Batches of one size, stacked. Only the first `length` of them count."""

    length: Tensor
    x: Tensor
    weights: Tensor

    def batch(self, index: Tensor) -> tuple[Tensor, ...]:
        return Batch(self.x[index], self.weights[index]).for_keras()


class Mode(NamedTuple):
    xla: bool
    eager: bool


def make(step: Callable[..., Any], logs: Callable[[], Logs], mode: Mode) -> Loop:
    """A loop over `train_step` or `test_step`."""
    if backend.IS_JAX:
        return _on_jax(step, mode.xla and not mode.eager)
    if mode.xla and not mode.eager and replicas.count() == 1:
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
        return jax.jit(looped, donate_argnums=0, out_shardings=kept)

    def execute(steps: int, state: Any, batches: Iterator[Any]) -> Any:
        for length, *parts in _runs(batches, steps):
            run = Run(length, *(replicas.divided(ops.convert_to_tensor(p), 1) for p in parts))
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

    def execute(steps: int, batches: Iterator[Any]) -> Logs:
        for run in _runs(batches, steps):
            result: Logs = compiled(run.x.shape[2], run.x.dtype)(Run(*map(tf.constant, run)))
        return result

    return execute


def _step_by_step(step: Callable[..., Any], logs: Callable[[], Logs], eager: bool) -> Loop:
    """A strategy's replicas cannot meet inside a loop of the graph."""
    import tensorflow as tf

    strategy = replicas.strategy()

    def one_step(x: Tensor, weights: Tensor) -> Logs:
        strategy.run(lambda: step(Batch(replicas.share(x), replicas.share(weights)).for_keras()))
        return logs()

    @functools.cache
    def traced(shape: tuple[int, ...], dtype: Any) -> Any:
        specs = (tf.TensorSpec(each, dtype) for each in (shape, shape[:1]))
        return tf.function(one_step, autograph=False).get_concrete_function(*specs)

    def execute(steps: int, batches: Iterator[Any]) -> Logs:
        for batch in itertools.chain([next(batches)], itertools.islice(batches, steps - 1)):
            x, weights = map(tf.convert_to_tensor, Batch.of(batch))
            result: Logs = (one_step if eager else traced(tuple(x.shape), x.dtype))(x, weights)
        return result

    return execute


def _runs(batches: Iterator[Any], steps: int) -> Iterator[Run]:
    """The next `steps` batches, in stacks of that height."""
    first = next(batches)
    # On JAX Keras hands over a whole execution: stacked, or in a list if it is short or uneven.
    if isinstance(first, list):
        return _stacked(first, steps)
    if first[0].ndim == 3:
        return iter([Run(np.int32(len(first[0])), *Batch.of(first))])
    return _stacked([first, *itertools.islice(batches, steps - 1)], steps)


def _stacked(batches: list[Any], steps: int) -> Iterator[Run]:
    for _, alike in itertools.groupby(map(Batch.of, batches), lambda batch: len(batch.x)):
        group = list(alike)
        padded = zip(*group, *group[:1] * (steps - len(group)), strict=True)
        yield Run(np.int32(len(group)), *map(np.stack, padded))
