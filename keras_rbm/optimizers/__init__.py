"""Keras optimisers whose rate follows the epochs of a `fit`."""

from keras_rbm.optimizers.decaying import DecayingRMSprop
from keras_rbm.optimizers.improved_cd import ImprovedCD
from keras_rbm.optimizers.rotated import RotatedRMSprop

__all__ = ["DecayingRMSprop", "ImprovedCD", "RotatedRMSprop"]
