import math
from typing import Self

import keras
import numpy as np
from keras import ops

from keras_rbm import random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor, probability, special
from keras_rbm.units.base import Units, Weights, grouped
from keras_rbm.units.bernoulli import Bernoulli


@keras.saving.register_keras_serializable(package="keras_rbm")
class SpikeSlab(Units):
    """Hidden units in which a binary spike h gates `pool` real slabs y. The signals are h·y.

    U = Σₖ ½α(yₖ − hμₖ)² − bias·h. A unit adds variance along its filters when it is on, and it
    outputs the probability of its spike. Unit j has the kernel's columns from j × pool on.

    Args:
        pool: Slabs for each spike.
        precision: α.
        learn_mean: Whether the slab means μ are trained.
        initial_mean: Where μ starts. At 0 a spike answers to the size of its input alone. As μ√α
            grows it answers to the sign, like a binary unit whose weights are μ times as large.

    Courville, Bergstra and Bengio (2011), A spike and slab restricted Boltzmann machine.
    """

    initial_bias = -2.0
    features_are_signals = False

    def __init__(
        self,
        pool: int = 1,
        *,
        precision: float = 1.0,
        learn_mean: bool = True,
        initial_mean: float = 0.0,
    ) -> None:
        self.pool = arguments.integer("pool", pool)
        self.precision = arguments.positive("precision", precision)
        self.learn_mean = arguments.flag("learn_mean", learn_mean)
        self.initial_mean = arguments.number("initial_mean", initial_mean)
        probability.library()

    # A state is the signals. Slabs whose spike is off affect nothing, and are integrated out.

    @property
    def tail(self) -> float:
        return 1 / math.sqrt(self.precision)

    def slab(self, field: Tensor) -> probability.Normal:
        """p(y | I, h = 1)."""
        return probability.normal(self._slab_mean(field), self.tail)

    def potential(self, x: Tensor) -> Tensor:
        on = self._pooled(ops.abs(x)) > 0
        log_weight = self._pooled(self.slab(0.0).log_prob(x)) + self.bias
        return -ops.where(on, log_weight, 0.0) - self._log_volume()

    def cumulant(self, field: Tensor) -> Tensor:
        return special.softplus(self._logit(field)) + self._log_volume()

    def features(self, field: Tensor) -> Tensor:
        return ops.sigmoid(self._logit(field))

    def mean(self, field: Tensor) -> Tensor:
        return ops.repeat(self.features(field), self.pool, axis=-1) * self._slab_mean(field)

    def field_for(self, mean: Tensor) -> None:
        return None

    def sample_features(self, field: Tensor, key: Tensor) -> Tensor:
        return random.bernoulli(key, self.features(field))

    def sample(self, field: Tensor, key: Tensor) -> Tensor:
        spikes = ops.repeat(self.sample_features(field, random.fold(key, 0)), self.pool, axis=-1)
        standard = random.normal(random.fold(key, 1), ops.shape(field), field.dtype)
        # The field shifts the draw afterwards, since a TFP distribution cannot have the symbolic
        # batch size of a JAX export.
        return spikes * (probability.draw(self.slab(0.0), standard) + field / self.precision)

    @property
    def signals_per_unit(self) -> int:  # type: ignore[override]
        return self.pool

    def width(self, count: int) -> int:
        return count

    def as_input(self) -> Units:
        return Bernoulli()

    def check_place(self, visible: bool) -> None:
        if visible:
            raise ValueError(
                'Spike-and-slab units are hidden units. For real data pass visible="gaussian".'
            )

    def weights(self, count: int, visible: bool) -> Weights:
        return {"slab_mean": (np.full(count * self.pool, self.initial_mean), self.learn_mean)}

    def shifted(self, field: Tensor) -> Self:
        return self.bind(bias=self._logit(field), slab_mean=self._slab_mean(field))

    def split_bias(self) -> tuple[Self, Tensor]:
        return self, 0 * self.parameters["slab_mean"]

    def _slab_mean(self, field: Tensor) -> Tensor:
        return field / self.precision + self.parameters["slab_mean"]

    def _logit(self, field: Tensor) -> Tensor:
        return self._pooled(field * self._slab_mean(field / 2)) + self.bias

    def _log_volume(self) -> float:
        return self.pool * math.log(2 * math.pi / self.precision) / 2

    def _pooled(self, x: Tensor) -> Tensor:
        return x if self.pool == 1 else ops.sum(grouped(x, self.pool), axis=-1)
