"""What holds a kernel or a bias in its place, after each update and from the start."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm.backend import Tensor
from keras_rbm.data import checks
from keras_rbm.units.base import Units


class InTurn(keras.constraints.Constraint):
    def __init__(self, *functions: Callable[[Tensor], Tensor] | None) -> None:
        self._functions = [function for function in functions if function is not None]

    def __call__(self, value: Tensor) -> Tensor:
        value = ops.convert_to_tensor(value)
        for function in self._functions:
            value = function(value)
        return value

    def __bool__(self) -> bool:
        return bool(self._functions)


def read_masks(value: Any, count: int) -> list[NDArray[np.bool_] | None]:
    """A mask or None for each coupling, from a list of them or from the bottom one's matrix."""
    listed = isinstance(value, list | tuple) and all(m is None or np.ndim(m) == 2 for m in value)
    given = value if listed else [value, *[None] * (count - 1)]
    masks = [None if mask is None else checks.dense(mask) for mask in given]
    if len(masks) != count or any(
        m is not None and not (np.ndim(m) == 2 and np.isin(m, (0, 1)).all()) for m in masks
    ):
        raise ValueError(
            "`kernel_mask` must be a matrix of 0 and 1, or a list with a matrix or None for each "
            f"of the {count} kernels."
        )
    return [None if mask is None else np.asarray(mask, bool) for mask in masks]


def expanded(mask: NDArray[Any], types: Sequence[Units], counts: Sequence[int]) -> NDArray[Any]:
    """A mask on pairs of units, as one on pairs of their signals."""
    lower, upper = (
        units.encoding.repeats(count) for units, count in zip(types, counts, strict=True)
    )
    if mask.shape != (len(lower), len(upper)):
        raise ValueError(
            f"Expected a `kernel_mask` of shape {(len(lower), len(upper))}, with a row for each "
            f"unit below and a column for each above; received {mask.shape}."
        )
    return mask.repeat(lower, axis=0).repeat(upper, axis=1)
