"""Ways to draw the negative phase of training, for the `sampler` slot."""

from keras_rbm.samplers.base import Sampler
from keras_rbm.samplers.contrastive import ContrastiveDivergence
from keras_rbm.samplers.fast import FastPersistentCD
from keras_rbm.samplers.persistent import PersistentCD
from keras_rbm.samplers.tempering import ParallelTempering
from keras_rbm.samplers.trajectory import TrajectoryTempering

__all__ = [
    "ContrastiveDivergence",
    "FastPersistentCD",
    "ParallelTempering",
    "PersistentCD",
    "Sampler",
    "TrajectoryTempering",
]

BY_NAME: dict[str, type[Sampler]] = {
    "cd": ContrastiveDivergence,
    "pcd": PersistentCD,
    "fpcd": FastPersistentCD,
    "pt": ParallelTempering,
    "trajectory": TrajectoryTempering,
}
