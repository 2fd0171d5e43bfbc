"""Runs the steps of an execution, as one XLA program where it can.

The number of steps is an input of that program, so an epoch's short last execution compiles nothing
new. Keras's own loop would compile a second program for it on JAX, and launch each step apart on
TensorFlow.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from keras import ops

from keras_rbm.backend import compiling, control_flow, replicas, steps
from keras_rbm.backend.tensors import IS_JAX, Tensor, leaves, map_tree, to_numpy

# Where a processor has such vectors, they make a step 7% faster than XLA's usual 256 bits.
_JAX_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


class Run(NamedTuple):
    """Batches of one shape, stacked. Only the first `length` count, so that the shapes stay."""

    length: Tensor
    batches: Any
    #: A number that every step is given.
    constant: Tensor

    @property
    def height(self) -> int:
        return int(leaves(self.batches)[0].shape[0])

    def batch(self, index: Tensor) -> Any:
        return map_tree(lambda stacked: stacked[index], self.batches)


class Body(Protocol):
    """What a loop runs. Both methods may assign to the variables in `groups`."""

    @property
    def groups(self) -> steps.Groups: ...

    def begin(self, batch: Any, length: Tensor, constant: Tensor) -> None:
        """Comes before the steps of a run, with its first batch."""

    def step(self, batch: Any, constant: Tensor) -> Any:
        """Returns a tree of tensors, which must be the same on all replicas."""


def make(body: Body, xla: bool, eager: bool) -> Callable[[Run], Any]:
    """A function that carries out a run, and returns its last step's results as arrays."""
    if IS_JAX:
        execute = _on_jax(body) if xla and not eager else _eagerly_on_jax(body)
    elif xla and not eager and not replicas.under_strategy():
        execute = _on_tensorflow(body)
    else:
        execute = _step_by_step(body, eager)
    return lambda run: map_tree(to_numpy, execute(run))


def _on_jax(body: Body) -> Callable[[Run], Any]:
    import jax

    def pure(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda state, *given: steps.serve(lambda _: method(*given), groups, state, None)

    groups, step = body.groups, jax.jit(pure(body.step))

    def looped(state: Any, run: Run) -> Any:
        _, state = pure(body.begin)(state, run.batch(0), run.length, run.constant)
        shapes, _ = jax.eval_shape(step, state, run.batch(0), run.constant)
        return control_flow.repeat(
            run.length,
            lambda index, last: step(last[1], run.batch(index), run.constant),
            (_zeros(shapes), state),
            run.height,
        )

    @functools.cache
    def compiled(tree: Any, shardings: tuple[Any, ...] | None) -> Any:
        kept = shardings and (None, jax.tree.unflatten(tree, shardings))
        return jax.jit(looped, out_shardings=kept, compiler_options=_JAX_OPTIONS)

    def execute(run: Run) -> Any:
        # The state is not donated: users may hold it, in a machine.
        state = steps.values(groups)
        values, tree = jax.tree.flatten(state)
        shardings = tuple(value.sharding for value in values) if replicas.count() > 1 else None
        results, state = compiled(tree, shardings)(state, _on_devices(run))
        steps.assign(groups, state)
        return results

    return execute


def _eagerly_on_jax(body: Body) -> Callable[[Run], Any]:
    def execute(run: Run) -> Any:
        run = _on_devices(map_tree(ops.convert_to_tensor, run))
        body.begin(run.batch(0), run.length, run.constant)
        for index in range(int(run.length)):
            results = body.step(run.batch(index), run.constant)
        return results

    return execute


def _on_tensorflow(body: Body) -> Callable[[Run], Any]:
    import tensorflow as tf

    from keras_rbm.backend import sharing

    def looped(run: Run) -> Any:
        body.begin(run.batch(0), run.length, run.constant)
        step = tf.function(body.step, autograph=False).get_concrete_function(
            run.batch(0), run.constant
        )
        return control_flow.repeat(
            run.length,
            lambda index, _: step(run.batch(index), run.constant),
            _zeros(step.structured_outputs),
            run.height,
        )

    programs: dict[str, Callable[[Run], Any]] = {}

    def execute(run: Run) -> Any:
        specs = map_tree(lambda each: tf.TensorSpec(each.shape, each.dtype), run)
        if (key := repr(specs)) not in programs:
            function = tf.function(looped, autograph=False, jit_compile=True)
            programs[key] = sharing.shared(function.get_concrete_function(specs))
        return programs[key](run)

    return execute


def _step_by_step(body: Body, eager: bool) -> Callable[[Run], Any]:
    """A strategy's replicas cannot meet inside a loop of the graph."""
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()

    def on_replicas(method: Callable[..., Any]) -> Callable[..., Any]:
        def run(batch: Any, *numbers: Tensor) -> Any:
            results = strategy.run(lambda: method(map_tree(replicas.shard, batch), *numbers))
            return strategy.experimental_local_results(results)[0]

        return run if eager else compiling.in_graph(run)

    begin, step = on_replicas(body.begin), on_replicas(body.step)

    def execute(run: Run) -> Any:
        length, constant = tf.constant(run.length), tf.constant(run.constant)
        begin(map_tree(tf.constant, run.batch(0)), length, constant)
        for index in range(run.length):
            results = step(map_tree(tf.constant, run.batch(index)), constant)
        return results

    return execute


def _on_devices(run: Run) -> Run:
    batches = map_tree(lambda stacked: replicas.divided(stacked, 1), run.batches)
    return Run(np.int32(run.length), batches, run.constant)


def _zeros(like: Any) -> Any:
    return map_tree(lambda each: ops.zeros(tuple(each.shape), each.dtype), like)
