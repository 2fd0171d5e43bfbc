"""Linear maps between neighbouring layers, for the `coupling` slot."""

from keras_rbm.couplings.base import Coupling
from keras_rbm.couplings.dense import Dense

__all__ = ["Coupling", "Dense"]

BY_NAME = {"dense": Dense}
