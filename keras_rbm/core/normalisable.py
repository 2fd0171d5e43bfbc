"""Keeping Z finite. Two unbounded layers that are coupled too strongly drive each other away."""

import itertools
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from keras_rbm import backend
from keras_rbm.core.machine import Machine
from keras_rbm.units.base import Units

_MARGIN = 0.99


def limits(layers: Sequence[Units]) -> list[float | None]:
    """For each coupling a spectral norm that is safe, or None if any is."""
    gains = [lower.tail * upper.tail for lower, upper in itertools.pairwise(layers)]
    padded = [0.0, *gains, 0.0]
    # A layer between two unbounded ones divides its allowance between them.
    return [
        _MARGIN / gain / (2 if padded[i] or padded[i + 2] else 1) if gain else None
        for i, gain in enumerate(gains)
    ]


def require_known_tails(layers: Sequence[Units]) -> None:
    """Raises if training could widen a layer that has an unbounded neighbour."""
    near = [None, *limits(layers), None]
    for index, units in enumerate(layers):
        if any(near[index : index + 2]) and not units.has_known_tail(visible=index == 0):
            raise ValueError(
                f"{units!r} has trained weights and an unbounded neighbour, so Z could become "
                "infinite. Declare a `tail` that holds for any values of those weights, or make "
                "one of the two layers discrete."
            )


def require(machine: Machine) -> None:
    """Raises unless the energy's quadratic part is positive definite, with every spike on."""
    if not any(limits(machine.layers)):
        return
    sizes, tails = machine.sizes, [units.tail for units in machine.layers]
    starts = np.cumsum([0, *sizes])
    coupled = np.zeros((starts[-1], starts[-1]))
    for i, coupling in enumerate(machine.couplings):
        block = tails[i] * tails[i + 1] * backend.to_numpy(coupling.matrix())
        coupled[starts[i] : starts[i + 1], starts[i + 1] : starts[i + 2]] = block
    last = [len(coupled) - 1] * 2
    (gain,) = scipy.linalg.eigvalsh(coupled, lower=False, subset_by_index=last)
    if gain >= 1:
        raise ValueError(
            f"The model is not normalisable: its unbounded layers are coupled with a gain of "
            f"{gain:.4g}, and Z is sure to be finite only below 1. Scale the kernel down."
        )
