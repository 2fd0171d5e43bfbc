"""TensorFlow Probability, on either backend. It is slow to import, so only on demand."""

import functools
import importlib
import warnings
from typing import Any, TypeAlias

from keras import ops

from keras_rbm.backend.tensors import IS_JAX, Tensor

Distribution: TypeAlias = Any
Normal: TypeAlias = Any


@functools.cache
def library() -> Any:
    """`tfp`, built on this backend. Whoever will need it in a compiled step calls this before."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It uses deprecated parts of distutils and of JAX.
        if IS_JAX:
            # TFP 0.25 looks for this table where JAX used to keep it.
            table = importlib.import_module("jax._src.core").pytype_aval_mappings
            old_place = vars(importlib.import_module("jax.interpreters.xla"))
            old_place.setdefault("pytype_aval_mappings", table)
        tfp = importlib.import_module("tensorflow_probability" + ".substrates.jax" * IS_JAX)
        # Its modules load at their first use.
        tfp.distributions.Normal(0.0, 1.0)
        tfp.bijectors.Shift(0.0)
    return tfp


def normal(mean: Tensor, scale: Tensor) -> Normal:
    mean = ops.convert_to_tensor(mean)
    return library().distributions.Normal(mean, ops.convert_to_tensor(scale, mean.dtype))


def draw(distribution: Normal, standard: Tensor) -> Tensor:
    """The differentiable draw that these standard normal numbers stand for.

    TFP's own `sample` is several times slower under XLA, and differs between the backends.
    """
    bijectors, standard = library().bijectors, ops.cast(standard, distribution.loc.dtype)
    return bijectors.Shift(distribution.loc)(bijectors.Scale(distribution.scale)(standard))
