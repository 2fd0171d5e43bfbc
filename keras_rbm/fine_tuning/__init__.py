"""Training a classifier on labels, after `to_classifier`."""

from keras_rbm.export.uncertain import UncertainClassifier
from keras_rbm.fine_tuning.adversarial import fine_tune
from keras_rbm.fine_tuning.conjugate import conjugate_gradient

__all__ = ["UncertainClassifier", "conjugate_gradient", "fine_tune"]
