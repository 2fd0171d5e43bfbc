"""log Z from the ladder that trajectory tempering has built."""

import numpy as np
from keras import ops
from scipy.special import logsumexp

from keras_rbm import backend, noise
from keras_rbm.backend import Tensor
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.machine import Machine
from keras_rbm.samplers import trajectory
from keras_rbm.samplers.base import Memory


def log_partition(machine: Machine, memory: Memory, steps: int, key: Tensor) -> Estimate:
    """Runs copies of the training chains on, and bridges each pair over the second half.

    The ladders are independent, so leaving each out in turn gives the standard error.
    """
    # Chains that have never run are far from equilibrium, which the standard error cannot show.
    if "has_snapshots" not in memory or not backend.to_numpy(memory["has_snapshots"]):
        raise ValueError(
            'The method "trajectory" needs the snapshots of a model that was trained with '
            'sampler="trajectory". Use method="ais".'
        )
    trajectory.warn_if_broken(memory)
    machines = trajectory.machines_of(machine, memory)
    sums = _log_sums(machines, memory, ops.convert_to_tensor(steps), key)
    up, down = backend.to_numpy(sums).astype("float64")
    chains = up.shape[1]

    def bridged(counts: Tensor) -> float:
        return float(np.sum(logsumexp(up, 1, b=counts) - logsumexp(down, 1, b=counts)))

    left_out = [bridged(np.arange(chains) != i) for i in range(chains)] if chains > 1 else [np.nan]
    base = float(backend.to_numpy(trajectory.base_log_partition(machines)))
    stderr = float(np.sqrt((chains - 1) * np.var(left_out)))
    return Estimate(base + bridged(np.ones(chains)), stderr, "trajectory")


@backend.jit
def _log_sums(machines: Machine, memory: Memory, steps: Tensor, key: Tensor) -> Tensor:
    sampler = trajectory.sampler_for(memory)

    def step(index: Tensor, carried: tuple[Memory, Tensor]) -> tuple[Memory, Tensor]:
        found = sampler.exchange(machines, carried[0], noise.fold(key, index))
        sums = ops.where(
            index > steps // 2 + 1, ops.logaddexp(carried[1], found.bridge), found.bridge
        )
        return found.memory, ops.where(found.due[:, None], sums, carried[1])

    zeros = ops.zeros((2, sampler.snapshots, sampler.chains), memory["ladder"].dtype)
    # A pair is measured in every second round, hence the two more.
    return ops.fori_loop(0, steps + 2, step, (memory, zeros))[1]
