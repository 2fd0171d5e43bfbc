"""Random numbers for unit types, samplers and steps.

A key is two 32-bit words, and draw number i is a hash of the key and i. The libraries' generators
give different numbers on TensorFlow, under XLA and on JAX; this one gives the same everywhere, so
an exported sampler repeats the model's own draws. It also fuses into the comparison that uses it.

Use a key once: either draw from it or derive further keys with `fold`. The functions take tensors,
and work inside compiled code.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor, special

__all__ = ["bernoulli", "fold", "key", "normal", "uniform"]

_ROOT = np.array([0x243F6A88, 0x85A308D3], "uint32")  # Any constant will do; this is from π.


def key(seed: int | Tensor) -> Tensor:
    """The key for a seed, of which the low 32 bits count."""
    return fold(ops.convert_to_tensor(_ROOT), seed)


def fold(key: Tensor, index: int | Tensor) -> Tensor:
    """An independent key for each `index`."""
    word = np.uint32(index % 2**32) if isinstance(index, int) else index
    return _fold(key, ops.cast(word, "uint32"))


@backend.traced_once
def _fold(parent: Tensor, word: Tensor) -> Tensor:
    return _hash(parent, ops.stack([word, ops.bitwise_invert(word)]))


def uniform(key: Tensor, shape: Sequence[int | Tensor], dtype: str = "float32") -> Tensor:
    """Uniform numbers strictly between 0 and 1, on a grid of 2²³ points."""
    size = 1
    for length in shape:
        size = size * length
    counter = ops.cast(ops.reshape(ops.arange(size, dtype="int32"), shape), "uint32")
    top = ops.cast(ops.right_shift(_hash(key, counter), 9), "int32")
    return (ops.cast(top, dtype) + 0.5) * 2.0**-23


def normal(key: Tensor, shape: Sequence[int | Tensor], dtype: str = "float32") -> Tensor:
    """Standard normal numbers. The grid of `uniform` ends them at ±5.3."""
    return _once(special.normal_quantile(uniform(key, shape, dtype)))


def bernoulli(key: Tensor, probability: Tensor) -> Tensor:
    """Ones with these probabilities, and zeros."""
    dtype = probability.dtype
    return _once(ops.cast(uniform(key, ops.shape(probability), dtype) < probability, dtype))


def _once(x: Tensor) -> Tensor:
    """Finite `x`. XLA repeats cheap operations, as the hash, for each use, but not a division."""
    return x / (0 * x + 1)


def _hash(source: Tensor, counter: Tensor) -> Tensor:
    return _mix(ops.bitwise_xor(_mix(counter + source[0]), source[1]))


def _mix(word: Tensor) -> Tensor:
    """A permutation of 32-bit words with full avalanche: Chris Wellons's lowbias32 constants."""
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        word = ops.bitwise_xor(word, ops.right_shift(word, shift)) * np.uint32(multiplier)
    return ops.bitwise_xor(word, ops.right_shift(word, 16))
