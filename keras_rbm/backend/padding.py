"""Few distinct numbers of rows, since XLA compiles a program for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm.backend.tensors import Tensor, map_tree, to_numpy

_FEWEST = 8
# Up to here a size may double. Above, the padding adds a quarter at most.
_SMALL = 64


def size(rows: int) -> int:
    """The rows to compute with, of which there are about 20 sizes to a decade. 100 stays 100."""
    bits = (rows - 1).bit_length()
    if rows <= _SMALL:
        return max(_FEWEST, 1 << bits)
    return min(multiple(rows, 1 << (bits - 3)), multiple(rows, 10 ** (len(str(rows)) - 1)))


def multiple(rows: int, unit: int) -> int:
    """Rounds up."""
    return -(-rows // unit) * unit


def repeated(x: NDArray[Any], rows: int | None = None) -> NDArray[Any]:
    """`x` continued with its own rows, by default up to its `size`."""
    rows = size(len(x)) if rows is None else rows
    return x if rows == len(x) else x[np.arange(rows) % len(x)]


def apply(function: Callable[[Tensor], Any], x: NDArray[Any]) -> Any:
    """The result of a function that treats each row alone."""
    result = function(ops.convert_to_tensor(repeated(x)))
    return map_tree(lambda rows: to_numpy(rows)[: len(x)], result)
