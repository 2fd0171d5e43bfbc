"""log Z from the ladder that trajectory tempering has built."""

import numpy as np
from keras import ops
from scipy.special import logsumexp

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import Machine
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.samplers import trajectory
from keras_rbm.samplers.base import (
    SamplerState,
)


def log_partition(machine: Machine, state: SamplerState, steps: int, key: Tensor) -> Estimate:
    """Runs copies of the training chains on, and bridges each pair over the second half.

    The ladders are independent, so leaving each out in turn gives the standard error.
    """
    # Chains that have never run are far from equilibrium, which the standard error cannot show.
    if "has_snapshots" not in state or not backend.to_numpy(state["has_snapshots"]):
        raise ValueError(
            'The method "trajectory" needs the snapshots of a model that was trained with '
            'sampler="trajectory". Use method="ais".'
        )
    trajectory.warn_if_broken(state)
    machines = trajectory.machines_of(machine, state)
    sums = _log_sums(machines, state, ops.convert_to_tensor(steps), key)
    up, down = backend.to_numpy(sums).astype("float64")
    chains = up.shape[1]

    def bridged(counts: Tensor) -> float:
        return float(np.sum(logsumexp(up, 1, b=counts) - logsumexp(down, 1, b=counts)))

    left_out = [bridged(np.arange(chains) != i) for i in range(chains)] if chains > 1 else [np.nan]
    base = float(backend.to_numpy(trajectory.base_log_partition(machines)))
    stderr = float(np.sqrt((chains - 1) * np.var(left_out)))
    return Estimate(base + bridged(np.ones(chains)), stderr, "trajectory")


@backend.jit
def _log_sums(machines: Machine, state: SamplerState, steps: Tensor, key: Tensor) -> Tensor:
    sampler = trajectory.sampler_for(state)

    def step(index: Tensor, carried: tuple[SamplerState, Tensor]) -> tuple[SamplerState, Tensor]:
        found = sampler.exchange(machines, carried[0], random.fold(key, index))
        sums = ops.where(
            index > steps // 2 + 1, ops.logaddexp(carried[1], found.bridge), found.bridge
        )
        return found.state, ops.where(found.due[:, None], sums, carried[1])

    zeros = ops.zeros((2, sampler.snapshots, sampler.chains), state["ladder"].dtype)
    # A pair is measured in every second round, hence the two more.
    return backend.repeat(steps + 2, step, (state, zeros))[1]
