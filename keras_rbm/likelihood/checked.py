"""AIS that is checked against short runs from other bases, and says when it cannot be trusted.

An AIS estimate is rarely much too high, since that of Z is unbiased and positive. So where two of
them clearly differ, the lower one has lost a mode.
"""

import math
from collections.abc import Sequence

from keras_rbm import random
from keras_rbm._utils import warnings
from keras_rbm.backend import Tensor
from keras_rbm.core.machine import Machine
from keras_rbm.likelihood import annealing
from keras_rbm.likelihood.estimate import Estimate

# A pilot has this many times fewer steps than the estimate that it checks.
_SHORTER = 10
# The standard error is about √(1 / effective runs), so this is four of them. It cannot exceed 1.
_MOST_ERROR = 0.5
# Differences below this many nats count as none.
_NEGLIGIBLE = 0.02


def ais(bases: Sequence[Machine], steps: int, runs: int, key: Tensor, verbose: bool) -> Estimate:
    """log Z from the first base, unless a pilot shows that another does better."""
    first = found = annealing.ais(bases[0], steps, runs, key, verbose)
    pilots = enumerate(_pilots(bases[1:], steps, runs, random.fold(key, 2)), 1)
    others = [first]
    for index, pilot in sorted(pilots, key=lambda pair: -pair[1].value):
        # One standard error is doubt enough, as it costs only another run.
        if _above(pilot, found, errors=1) or (_is_thin(found) and not _above(found, pilot)):
            pilot = annealing.ais(bases[index], steps, runs, random.fold(key, 2 + index), verbose)
            # A lower value never wins: the few heavy runs may be the only ones that found a mode.
            if _above(pilot, found, errors=0 if _is_thin(found) else 3):
                found = pilot
        others.append(pilot)
    others = [each for each in others if each is not found]
    if _is_thin(found):
        warnings.warn(
            "A few of the annealing runs hold nearly all the weight, so log Z may be too low, and "
            f"a likelihood too high, by much more than the error bar. Raise `steps` above {steps} "
            f"or `runs` above {runs}.",
            warnings.FitWarning,
        )
    elif found is not first and all(_above(found, each) for each in others):
        warnings.warn(
            "Annealing finds other modes from other starts, and no second start confirms this "
            "estimate. log Z may be too low, and a likelihood too high, by more than the error "
            f"bar. Raise `steps` above {steps}.",
            warnings.FitWarning,
        )
    return found


def best_base(bases: Sequence[Machine], steps: int, runs: int, key: Tensor) -> Machine:
    """The first base whose pilot is clearly below no other's."""
    pilots = _pilots(bases, steps, runs, key) if bases[1:] else []
    sound = (i for i, own in enumerate(pilots) if not any(_above(each, own) for each in pilots))
    return bases[next(sound, 0)]


def _pilots(bases: Sequence[Machine], steps: int, runs: int, key: Tensor) -> list[Estimate]:
    short = math.ceil(steps / _SHORTER)
    return [annealing.ais(base, short, runs, random.fold(key, i)) for i, base in enumerate(bases)]


def _is_thin(estimate: Estimate) -> bool:
    return estimate.stderr > _MOST_ERROR


def _above(one: Estimate, other: Estimate, errors: float = 3) -> bool:
    return one.value - other.value > max(_NEGLIGIBLE, errors * math.hypot(one.stderr, other.stderr))
