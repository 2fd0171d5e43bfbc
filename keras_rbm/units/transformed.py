from typing import cast

import numpy as np
from keras import ops

from keras_rbm.backend import Tensor
from keras_rbm.backend.special import LOG_SQRT_2PI, normal_cdf
from keras_rbm.units.gaussian import Gaussian
from keras_rbm.units.wrapper import Wrapper

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


class Transformed(Wrapper):
    """Gaussian visible units whose every draw passes through ReLU or softplus (Niu et al.).

    Their chains do not follow the energy, so no likelihood describes them.
    """

    def __init__(self, transform: str) -> None:
        self.transform = transform

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        function = ops.relu if self.transform == "relu" else ops.softplus
        return function(self.inner.sample(field, key))

    def expected(self, field: Tensor) -> Tensor:
        mean, scale = self.inner.expected(field), cast(Gaussian, self.inner).scale
        if self.transform == "relu":
            t = mean / scale
            return mean * normal_cdf(t) + scale * ops.exp(-ops.square(t) / 2 - LOG_SQRT_2PI)
        nodes, weights = (
            ops.convert_to_tensor(values, mean.dtype)
            for values in (_NODES, _WEIGHTS / _WEIGHTS.sum())
        )
        return ops.sum(ops.softplus(mean[..., None] + scale[:, None] * nodes) * weights, axis=-1)
