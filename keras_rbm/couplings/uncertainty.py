import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike, NDArray

from keras_rbm import arguments, distributions
from keras_rbm.backend import Tensor
from keras_rbm.configurable import Configurable


@keras.saving.register_keras_serializable(package="keras_rbm")
class WeightUncertainty(Configurable):
    """Random kernels, W = μ + softplus(ρ)·ε with ε ~ N(0, 1), whose μ and ρ are trained.

    Each update draws one W for both directions and both phases. Without a prior the scales drift
    towards zero: they are fading noise, not a posterior.

    Args:
        scale: The standard deviation that every weight starts with. The default is 0.05, or less
            for a kernel between two layers of unbounded units, whose norm is limited.
        prior_scale: If given, the loss gains KL(W ‖ N(0, prior_scale²)) / rows.
        rows: Size of the training set. The first `fit` counts it, except in a long stream.

    Ding et al. (2016), equations 28 and 29.
    """

    def __init__(
        self,
        scale: float | None = None,
        *,
        prior_scale: float | None = None,
        rows: int | None = None,
    ) -> None:
        self.scale = None if scale is None else arguments.positive("scale", scale)
        self.prior_scale = (
            None if prior_scale is None else arguments.positive("prior_scale", prior_scale)
        )
        self.rows = None if rows is None else arguments.integer("rows", rows)
        if rows and not prior_scale:
            raise ValueError("`rows` only weighs a prior. Pass `prior_scale` too, or leave it out.")
        distributions.library()

    def start(self, shape: tuple[int, int], limit: float | None) -> NDArray[Any]:
        """ρ for a new kernel. Unit noise has a spectral norm of about √rows + √columns."""
        tolerable = math.inf if limit is None else 0.1 * limit / sum(map(math.sqrt, shape))
        return np.full(shape, rho_for(self.scale or min(0.05, tolerable)))

    def distribution(self, mean: Tensor, rho: Tensor) -> distributions.Normal:
        return distributions.normal(mean, ops.softplus(rho))

    def divergence(self, distribution: distributions.Normal) -> Tensor:
        """The KL divergence from the prior, summed over the weights."""
        prior = distributions.normal(ops.zeros((), distribution.dtype), self.prior_scale)
        return ops.sum(distribution.kl_divergence(prior))


def rho_for(scale: ArrayLike) -> NDArray[Any]:
    """The inverse of softplus."""
    scale = np.asarray(scale, "float64")
    if not np.all(scale > 0):
        raise ValueError(f"A scale must be positive; received {scale.min():g}.")
    return np.asarray(scale + np.log(-np.expm1(-scale)))
