"""The unit types that have a name."""

from typing import Any

from keras_rbm._utils import arguments
from keras_rbm.units.base import Units
from keras_rbm.units.bernoulli import Bernoulli
from keras_rbm.units.categorical import Categorical
from keras_rbm.units.gaussian import Gaussian
from keras_rbm.units.spike_slab import SpikeSlab
from keras_rbm.units.spin import Spin
from keras_rbm.units.table import Table
from keras_rbm.units.truncated import TruncatedGaussian

BY_NAME: dict[str, type[Units]] = {
    "bernoulli": Bernoulli,
    "spin": Spin,
    "categorical": Categorical,
    "gaussian": Gaussian,
    "truncated_gaussian": TruncatedGaussian,
    "spike_slab": SpikeSlab,
    "table": Table,
}


def units_from(slot: str, value: Any) -> Units:
    return arguments.slot(slot, value, Units, BY_NAME)
