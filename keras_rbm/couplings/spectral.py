"""A limit on the spectral norm of a matrix."""

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor

_SQUARINGS = 3
# Steps x ← ax − bx³ that take [0.1, 1] to 1, and so give the sign of a matrix. What they miss
# nearer to 0 lets a singular value pass the limit by 0.3%, which the limit's own margin covers.
_SIGN_STEPS = ((3.9634, 3.5706), (1.8497, 0.5491), (1.584, 0.5119), (1.5, 0.5), (1.5, 0.5))


@backend.as_whole
def limited(kernel: Tensor, limit: float) -> Tensor:
    """The matrix with every singular value under `limit`.

    It lowers the values that are too large and spares the rest: scaling the whole kernel would let
    one strong filter starve all others. It uses matrix products alone, which XLA runs everywhere,
    and is accurate for the small excess of a training step. A large one ends well below the limit,
    and past √2 times it the whole kernel shrinks.
    """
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
