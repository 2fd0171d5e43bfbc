"""Keeping Z finite. Two unbounded layers that are coupled too strongly drive each other away."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
import scipy.linalg
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine
from keras_rbm.units.base import Units

_MARGIN = 0.99
_SQUARINGS = 3
# Steps x ← ax − bx³ that take [0.1, 1] to 1, and so give the sign of a matrix. What they miss
# nearer to 0 lets a singular value pass the limit by 0.3%, which the margin covers.
_SIGN_STEPS = ((3.9634, 3.5706), (1.8497, 0.5491), (1.584, 0.5119), (1.5, 0.5), (1.5, 0.5))


def limits(layers: Sequence[Units]) -> list[float | None]:
    """For each coupling a spectral norm that is safe, or None if any is."""
    gains = [lower.tail * upper.tail for lower, upper in itertools.pairwise(layers)]
    padded = [0.0, *gains, 0.0]
    # A layer between two unbounded ones shares its allowance between them.
    return [
        _MARGIN / gain / (2 if padded[i] or padded[i + 2] else 1) if gain else None
        for i, gain in enumerate(gains)
    ]


class SpectralLimit(keras.constraints.Constraint):
    """Keeps every singular value under `limit`.

    It lowers the values that are too large and spares the rest: scaling the whole kernel would let
    one strong filter starve all others. It uses matrix products alone, which XLA runs everywhere,
    and is accurate for the small excess of a training step. A large one ends well below the limit,
    and past √2 times it the whole kernel shrinks.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit

    def __call__(self, kernel: Tensor) -> Tensor:
        return _limited(ops.convert_to_tensor(kernel), self.limit)


@backend.as_whole
def _limited(kernel: Tensor, limit: float) -> Tensor:
    wide = kernel.shape[0] < kernel.shape[1]
    tall = ops.transpose(kernel) if wide else kernel
    gram = ops.matmul(ops.transpose(tall), tall) / limit**2
    # A training step stays within this bound, which the polynomials below need.
    shrink = ops.minimum(2 / _largest_eigenvalue_bound(gram), 1.0)
    excess = shrink * gram - ops.eye(gram.shape[0], dtype=gram.dtype)
    sign = excess
    for a, b in _SIGN_STEPS:
        sign = a * sign - b * ops.matmul(sign, ops.matmul(sign, sign))
    # Twice the excess of each squared singular value, where it is positive.
    over = excess + ops.matmul(excess, sign)
    tall = (tall - ops.matmul(tall, over) / 4) * ops.sqrt(shrink)
    return ops.transpose(tall) if wide else tall


def _largest_eigenvalue_bound(power: Tensor) -> Tensor:
    """The Frobenius norm of a high power, where power iteration would give a lower bound."""
    log_bound = 0.0
    for level in range(_SQUARINGS + 1):
        if level:
            power = ops.matmul(power, power)
        size = ops.maximum(ops.sqrt(ops.sum(ops.square(power))), 1e-30)
        power, log_bound = power / size, log_bound + ops.log(size) / 2**level
    return ops.exp(log_bound)


def require(machine: Machine) -> None:
    """Raises unless the energy's quadratic part is positive definite, with every spike on."""
    if not any(limits(machine.layers)):
        return
    sizes, tails = machine.sizes, [units.tail for units in machine.layers]
    starts = np.cumsum([0, *sizes])
    coupled = np.zeros((starts[-1], starts[-1]))
    for i, coupling in enumerate(machine.couplings):
        block = tails[i] * tails[i + 1] * backend.to_numpy(coupling.kernel)
        coupled[starts[i] : starts[i + 1], starts[i + 1] : starts[i + 2]] = block
    last = [len(coupled) - 1] * 2
    (gain,) = scipy.linalg.eigvalsh(coupled, lower=False, subset_by_index=last)
    if gain >= 1:
        raise ValueError(
            f"The model is not normalisable: its unbounded layers are coupled with a gain of "
            f"{gain:.4g}, and Z is sure to be finite only below 1. Scale the kernel down."
        )
