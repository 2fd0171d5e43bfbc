"""On TensorFlow, runs all the steps of an execution as one XLA program.

Keras does so on JAX. On TensorFlow it launches each step apart, and for a step of a few
milliseconds the launches are a fifth of the time.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_rbm.backend import Logs, Tensor
from keras_rbm.data.checks import Batch


def make(
    step: Callable[[Tensor], Any], logs: Callable[[], Logs], steps: int, width: int, dtype: str
) -> Callable[[Iterator[Any]], Logs]:
    """A function for Keras's loop, which applies `step` to the iterator's next `steps` batches."""
    import tensorflow as tf

    def body(batches: Batch, index: Tensor) -> tuple[Tensor]:
        step(Batch(*(part[index] for part in batches if part is not None)).for_keras())
        return (index + 1,)

    def run(count: Tensor, *parts: Tensor) -> Logs:
        tf.while_loop(lambda index: index < count, lambda index: body(Batch(*parts), index), (0,))
        return logs()

    # Called as a tf.function, it would warn of retracing once a few models had been made.
    @functools.cache
    def compiled(parts: int) -> Any:
        specs = [tf.TensorSpec(shape, dtype) for shape in ((steps, None, width), (steps, None))]
        function = tf.function(run, autograph=False, jit_compile=True)
        return function.get_concrete_function(tf.TensorSpec((), "int32"), *specs[:parts])

    def execute(iterator: Iterator[Any]) -> Logs:
        batches = [Batch.of(batch) for batch in itertools.islice(iterator, steps)]
        if not batches:
            raise StopIteration
        for _, alike in itertools.groupby(batches, lambda batch: len(batch.x)):
            group = list(alike)
            # Padded to one length, so that XLA compiles once for each batch size.
            padded = zip(*group, *group[:1] * (steps - len(group)), strict=True)
            parts = [tf.constant(np.stack(part), dtype) for part in padded if part[0] is not None]
            result: Logs = compiled(len(parts))(tf.constant(len(group)), *parts)
        return result

    return execute
