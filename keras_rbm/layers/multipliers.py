"""Learning-rate multipliers: how fast the default optimiser moves each weight.

It moves every entry by about the rate, so one step can change a kernel's spectral norm by the rate
times √entries. Binary data tolerates that. The figures below were chosen on validation data.
"""

import math
from collections.abc import Sequence

import keras

from keras_rbm.backend import Variable
from keras_rbm.units.base import Units, depth

# Real-valued units have further to go.
_REAL = 3.0
# The bias of a binary unit over real data has to offset half its filter's squared length.
_MIXING = 15.0
# The most that multiplier × √entries may be, with one layer unbounded.
_FIRM = 100.0
# The same between hidden layers, where larger steps loosen the mean-field bound.
_DEEP = 200.0
# The same between unbounded layers, whose kernel has a spectral norm below 1.
_LIMITED = 50.0
# The most that boost × hidden signals × √visible signals may be. More hidden units make more modes
# for the chains to watch.
_BRISK = 2500.0
_MOST_BOOST = 12.0
# A DBM's default chains make several sweeps for each update, and so keep up with larger steps.
_DEEP_BOOST = 2.5
#: For the spread of a weight with a prior, whose gradient is of the order of 1 / rows.
POSTERIOR_GAIN = 1e4


class Parameter(keras.Variable):
    """A weight that knows its multiplier, whichever model it is trained in."""

    multiplier = 1.0
    boost = 1.0
    #: A factor on its gradient, which lifts that above the optimiser's `epsilon`.
    gain = 1.0


def multiplier(variable: Variable) -> float:
    return variable.multiplier if isinstance(variable, Parameter) else 1.0


def boost(variable: Variable) -> float:
    return variable.boost if isinstance(variable, Parameter) else 1.0


def gain(variable: Variable) -> float:
    return variable.gain if isinstance(variable, Parameter) else 1.0


def boost_for(types: Sequence[Units], sizes: Sequence[int], jumps: bool, missing: bool) -> float:
    """A further factor, early in training, for a machine with these numbers of signals.

    Few units need large weights, which at the plain rate take tens of thousands of updates. Chains
    that cannot jump would freeze on the way. A DBM that draws `missing` values learns from its own
    errors, and at larger steps they grow.
    """
    if not jumps or any(units.tail for units in types):
        return 1.0
    if depth(types) > 1:
        return 1.0 if missing else _DEEP_BOOST
    return min(max(_BRISK / (sizes[1] * math.sqrt(sizes[0])), 1.0), _MOST_BOOST)


def of_units(types: Sequence[Units], index: int, name: str) -> float:
    if index == 1 and types[0].tail and types[1].states:
        return _MIXING / _span(types[1])
    return _of_pair(types[:2]) / _span(types[index]) if name == "bias" else 1.0


def of_kernel(types: Sequence[Units], index: int, shape: tuple[int, ...]) -> float:
    pair = types[index : index + 2]
    deep = index and not pair[1].is_label
    unbounded = sum(bool(units.tail) for units in pair)
    most = min((math.inf, _FIRM, _LIMITED)[unbounded], _DEEP if deep else math.inf)
    # Narrower signals need larger weights to the same effect.
    width = math.prod(units.tail or _span(units) for units in pair)
    return min(_of_pair(pair), most / math.sqrt(math.prod(shape))) / width


def _span(units: Units) -> float:
    return units.states[-1] - units.states[0] if units.states else 1.0


def _of_pair(pair: Sequence[Units]) -> float:
    return _REAL if any(units.tail for units in pair) else 1.0
