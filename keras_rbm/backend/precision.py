"""The precision of matrix products."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from keras import ops

from keras_rbm.backend.compiling import jit
from keras_rbm.backend.tensors import IS_JAX, Tensor

if IS_JAX:
    import jax
else:
    import tensorflow as tf

    # Only XLA has a kernel for it.
    _widening_product: Any = jit(lambda x, y: tf.raw_ops.BatchMatMulV3(x=x, y=y, Tout="float32"))

# TensorFlow has one switch for the process. These are the settings that the open blocks found.
_found: list[bool] = []
_switch = threading.Lock()


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """A block, or a decorated function, whose float32 products keep all their digits.

    By default, NVIDIA's cards since Ampere round the factors to TF32, which has 11 bits. That
    does no harm to a gradient, but it moves a free energy by up to half a nat.
    """
    if IS_JAX:
        with jax.default_matmul_precision("highest"):
            yield
        return
    with _switch:
        _found.append(tf.config.experimental.tensor_float_32_execution_enabled())
        tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        with _switch:
            tf.config.experimental.enable_tensor_float_32_execution(_found.pop())


def rounded_product(left: Tensor, right: Tensor, dtype: Any) -> Tensor:
    """The matrix product of factors rounded to `dtype`, summed in float32. It has no gradient."""
    left, right = ops.cast(left, dtype), ops.cast(right, dtype)
    if IS_JAX:
        return jax.numpy.matmul(left, right, preferred_element_type="float32")
    return _widening_product(tf.stop_gradient(left), tf.stop_gradient(right))
