import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike, NDArray

from keras_rbm._utils import arguments
from keras_rbm._utils.configurable import Configurable
from keras_rbm.backend import Tensor, probability
from keras_rbm.couplings import priors


@keras.saving.register_keras_serializable(package="keras_rbm")
class WeightUncertainty(Configurable):
    """Random kernels, W = μ + softplus(ρ)·ε with ε ~ N(0, 1), whose μ and ρ are trained.

    Each update draws one W for both directions and both phases. Without a prior the scales drift
    towards zero: they are fading noise, not a posterior. With one, the loss gains
    KL(W ‖ prior) / rows, and the result is a variational posterior. `prior_scale=0.3` suits binary
    or standardised data.

    Args:
        scale: The standard deviation that every weight starts with. The default is 0.05, or less
            for a kernel between two layers of unbounded units, whose norm is limited.
        prior_scale: Gives every weight the prior N(0, prior_scale²).
        prior: Instead of that, a TensorFlow Probability distribution of a real number, such as a
            `Laplace` or a `MixtureSameFamily` of normals. Its batch shape must broadcast to the
            kernel's. Where TFP has no formula for the KL divergence, each update estimates it from
            its own draw. The prior is kept and saved as its class names and numbers.
        rows: Size of the training set. The first `fit` counts it, except in a long stream.

    Ding et al. (2016), equations 28 and 29; Blundell et al. (2015), Weight uncertainty in neural
    networks.
    """

    # Pickles of the first release lack it.
    prior: priors.Description | None = None

    def __init__(
        self,
        scale: float | None = None,
        *,
        prior_scale: float | None = None,
        prior: Any = None,
        rows: int | None = None,
    ) -> None:
        probability.library()
        if prior is not None and prior_scale is not None:
            raise ValueError("`prior_scale` stands for a normal `prior`. Pass one of the two.")
        self.scale = None if scale is None else arguments.positive("scale", scale)
        self.prior_scale = (
            None if prior_scale is None else arguments.positive("prior_scale", prior_scale)
        )
        self.prior = None if prior is None else priors.described(prior)
        self.rows = arguments.optional_integer("rows", rows)
        if rows and not self.has_prior:
            raise ValueError(
                "`rows` only weighs a prior. Pass `prior_scale` or `prior` too, or leave it out."
            )

    @property
    def has_prior(self) -> bool:
        return bool(self.prior or self.prior_scale)

    def initial_rho(
        self, shape: tuple[int, ...], sizes: tuple[int, int], limit: float | None
    ) -> Any:
        """ρ for a new kernel. Unit noise has a spectral norm of about √rows + √columns."""
        batch = tuple(self._prior("float32").batch_shape) if self.prior else ()
        if len(batch) > len(shape) or any(
            ours not in (1, theirs) for ours, theirs in zip(batch[::-1], shape[::-1], strict=False)
        ):
            raise ValueError(
                f"The prior has the batch shape {batch}, which does not broadcast to a kernel of "
                f"shape {shape}. Pass a scalar prior, or wrap several in a `MixtureSameFamily`."
            )
        tolerable = math.inf if limit is None else 0.1 * limit / sum(map(math.sqrt, sizes))
        return np.full(shape, rho_for(self.scale or min(0.05, tolerable)))

    def posterior(self, mean: Tensor, rho: Tensor) -> probability.Normal:
        return probability.normal(mean, ops.softplus(rho))

    def divergence(self, posterior: probability.Normal, draw: Tensor) -> Tensor:
        """The KL divergence from the prior, summed over the weights, or an unbiased estimate."""
        prior = self._prior(keras.backend.standardize_dtype(draw.dtype))
        try:
            return ops.sum(posterior.kl_divergence(prior))
        except NotImplementedError:
            return -ops.sum(posterior.entropy() + prior.log_prob(draw))

    def _prior(self, dtype: str) -> probability.Distribution:
        if self.prior:
            return priors.built(self.prior, dtype)
        return probability.normal(ops.zeros((), dtype), self.prior_scale)


def rho_for(scale: ArrayLike) -> NDArray[Any]:
    """The inverse of softplus."""
    scale = np.asarray(scale, "float64")
    if not np.all(scale > 0):
        raise ValueError(f"A scale must be positive; received {scale.min():g}.")
    return np.asarray(scale + np.log(-np.expm1(-scale)))
