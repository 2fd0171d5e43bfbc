from typing import Self

import keras

from keras_rbm.backend import Tensor
from keras_rbm.units.categorical import Categorical


@keras.saving.register_keras_serializable(package="keras_rbm")
class Label(Categorical):
    """The class of a row: one categorical unit above an RBM's hidden layer. It is not public."""

    is_label = True

    def split_bias(self) -> tuple[Self, Tensor]:
        # Its field is no product with a kernel, so no layer of a classifier could hold its bias.
        return self, 0 * self.bias
