"""Unit types, for the `visible` and `hidden` slots."""

from keras_rbm.units.base import Units
from keras_rbm.units.bernoulli import Bernoulli
from keras_rbm.units.categorical import Categorical
from keras_rbm.units.gaussian import Gaussian
from keras_rbm.units.mixed import Mixed
from keras_rbm.units.spike_slab import SpikeSlab
from keras_rbm.units.spin import Spin
from keras_rbm.units.table import Table
from keras_rbm.units.truncated import TruncatedGaussian

__all__ = [
    "Bernoulli",
    "Categorical",
    "Gaussian",
    "Mixed",
    "SpikeSlab",
    "Spin",
    "Table",
    "TruncatedGaussian",
    "Units",
]
