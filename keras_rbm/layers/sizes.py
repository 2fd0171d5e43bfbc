"""The limits on a layer's size, and on the chains that run in it."""

import math
from collections.abc import Sequence

from keras_rbm._utils import limits
from keras_rbm.couplings.base import Coupling
from keras_rbm.data.arrays import BATCH_SIZE
from keras_rbm.samplers import ParallelTempering, PersistentCD, TrajectoryTempering
from keras_rbm.samplers.base import Sampler


def check_layer(sizes: Sequence[int], couplings: Sequence[Coupling], sampler: Sampler) -> None:
    """Raises if layers of these sizes, their kernels or the sampler's state would be too large."""
    kernels = [math.prod(coupling.kernel_shape()) for coupling in couplings]
    for size, kernel in zip(sizes[1:], kernels, strict=True):
        limits.require("hidden units", size, kernel // size, "Lower `units`.")
    if isinstance(sampler, TrajectoryTempering):
        limits.require("snapshots", sampler.snapshots, sum(kernels), "Lower `snapshots`.")
    if isinstance(sampler, PersistentCD | ParallelTempering | TrajectoryTempering):
        remedy = "Lower `units`, or the sampler's `chains` or its number of rungs."
        limits.require("chains", sampler.chains * rungs(sampler), sum(sizes), remedy)
    else:
        limits.require("rows", BATCH_SIZE, sum(sizes), "Lower `units`.")


def rungs(sampler: Sampler) -> int:
    """The chains that the sampler runs for each one on the model itself."""
    return sampler.rungs if isinstance(sampler, ParallelTempering | TrajectoryTempering) else 1
