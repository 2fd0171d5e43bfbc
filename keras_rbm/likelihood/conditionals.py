"""The law of each categorical unit given the other visible units, in an RBM."""

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.core.network import Network
from keras_rbm.units.ragged import Ragged


@backend.jit
def log_probabilities(network: Network, x: Tensor) -> Tensor:
    """For each row and category. They are exact for whole rows; missing values take their means."""
    (stage,) = network
    (visible, hidden), (coupling,) = stage.machine.layers, stage.machine.couplings
    assert isinstance(visible, Ragged)
    x = stage.completed(x)
    drive = coupling.up(x)
    # These have the shape (categories, rows, hidden signals).
    matrix = coupling.matrix()[:, None]
    own = visible.repeated(visible.totals(ops.transpose(x)[..., None] * matrix))
    gains = hidden.cumulant(drive - own + matrix) - hidden.cumulant(drive)
    field = ops.transpose(ops.sum(gains, axis=-1))
    sizes = ops.convert_to_tensor(np.take(visible.sizes, visible.owners), x.dtype)
    return field + visible.bias - sizes * visible.cumulant(field)
