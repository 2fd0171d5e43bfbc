"""From measurements to sentences that name a fault and its remedy.

The limits were chosen on `benchmarks/health.py`, and checked on images and genomes.
"""

import math
from collections.abc import Iterator
from itertools import starmap
from typing import Literal, NamedTuple

import numpy as np

from keras_rbm import backend
from keras_rbm.health import statistics
from keras_rbm.health.probe import Rows
from keras_rbm.health.statistics import Difference
from keras_rbm.layers.settings import Settings

# A smaller loss of likelihood is no fault.
_NATS = 2.0
# The principal axes on which samples are compared with data, and the range of the divergence that
# is allowed there: a tenth of the gain over independent columns.
_AXES, _MOST_DIVERGENCE = 7, (1.25, 4.0)
# Fractions of the gain over independent columns: by which samples may be likelier than the data,
# and by which they may be less likely.
_SHARPER, _FLATTER = 0.05, 0.2
# The best penalty's slope equals the optimism. Each further this much costs new rows about a nat.
_SLOPE_PER_NAT = 2.5
_FEWER = (
    "Use fewer epochs or units, or a `kernel_regularizer`; for an RBM, "
    "`keras_rbm.tune` chooses them."
)


class Evidence(NamedTuple):
    """The measurements of one machine."""

    data: Rows
    draws: Rows
    base: Rows
    log_z: float
    chains: Rows | None
    #: Whether the model was trained on `data`, and if so any rows that it has not seen.
    is_training: bool
    held_out: Rows | None
    #: The size of the training set, if that is known.
    rows: int | None
    #: Whether to estimate from `rows` if the weights are too large or too small.
    judges_weights: bool
    #: The weights for each signal of the first hidden layer.
    inputs: int
    #: The derivative of the kernels' penalty by the logarithm of a common factor on them.
    penalty_slope: float

    @property
    def gain(self) -> Difference:
        """The data's log-likelihood above that of independent columns. It tends to be too high."""
        return Difference.of(-self.data.free_energy - self.log_z - self.data.independent)

    @property
    def gap(self) -> Difference:
        """How much likelier the model's samples are than the data."""
        return Difference.of(self.data.free_energy, self.draws.free_energy)


def of_machine(found: Evidence, settings: Settings) -> Iterator[str]:
    if not all(np.isfinite(each).all() for each in backend.leaves(found)):
        yield (
            "The check has failed: the model gives energies or samples that are not finite. Train "
            "a new one at a lower rate."
        )
        return
    gain, mismatch = found.gain, _mismatch(found)
    overfitting = _overfitting(found, mismatch)
    if mismatch == "lost":
        chains = found.chains and Difference.of(found.chains.free_energy, found.draws.free_energy)
        frozen = bool(chains and chains.is_above(_NATS))
        yield (
            "A lost mode: the model's samples miss part of the data, or gather where there is "
            "little of it. "
            + "The training chains are frozen, and did not follow the model there. " * frozen
            + _better_chains(settings)
        )
    if overfitting:
        yield f"{overfitting} {_FEWER}"
    elif (
        found.is_training
        and found.judges_weights
        and found.penalty_slope - _optimism(found) > _SLOPE_PER_NAT * _NATS
    ):
        yield (
            "Underfitting: the penalty holds the weights well below what the data supports. Use a "
            "weaker `kernel_regularizer`; for an RBM, `keras_rbm.tune` chooses one."
        )
    elif mismatch == "vague":
        yield (
            "Underfitting: the model's samples lack clusters or correlations that the data has. "
            "Train for longer, with more units or with a weaker penalty"
            + (
                "."
                if settings.sampler.jumps or settings.sampler.tempers
                else ", or leave out `sampler`."
            )
        )
    if -gain.value - 3 * gain.stderr > _NATS / 2:
        yield (
            f"Worse than independent columns: the rows' log-likelihood is about {-gain.value:.3g} "
            "nats below that of a model with no hidden units. "
            + (_FEWER if overfitting else _better_chains(settings))
        )
    # A sound model may leave units unused, and all of them if the data has no structure.
    if mismatch or gain.value > _NATS:
        yield from of_units(found.data, 0.5 if mismatch else 1.0)


def of_units(data: Rows, fraction: float = 1.0) -> Iterator[str]:
    """Names the lowest layer in which this fraction of the units is dead."""
    for number, outputs in enumerate(data.outputs, 1):
        count, size = statistics.dead(outputs).sum(), outputs.shape[1]
        if count >= fraction * size:
            yield (
                f"{'A dead layer' if count == size else 'Dead units'}: {count} of the {size} units "
                f"of hidden layer {number} give the same output for every row. "
                + (
                    "Train for longer with the default optimiser, or call `pretrain` before `fit`."
                    if number > 1
                    else "Train for longer, with a weaker penalty or at another rate."
                )
            )
            return


def shares_differ(first: statistics.Array, second: statistics.Array) -> bool:
    """Whether two sets' means on a main axis are half a standard deviation apart, beyond doubt."""
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return True
    pairs = zip(*(x.T for x in statistics.projected(first, second, 2)), strict=True)
    return any(abs(gap) > 0.5 + 3 * stderr for gap, stderr in starmap(Difference.of, pairs))


def _mismatch(found: Evidence) -> Literal["lost", "vague"] | None:
    """How the model's samples differ from the rows, if they clearly do."""
    data, draws, gap, gain = found.data, found.draws, found.gap, max(found.gain.value, 0)
    # A model that has learnt its rows by heart finds new ones unlikely too.
    if gap.is_above(_NATS + _SHARPER * gain) and found.is_training:
        return "lost"
    axes = int(np.clip(data.drive.shape[1] // 2, 1, _AXES))  # A few units cannot fit many.
    divergence = statistics.divergence(data.signals, draws.signals, axes)
    if divergence > np.clip(gain / 10, *_MOST_DIVERGENCE):
        # Samples that are merely vague have the data's mean, and are no worse than the base's.
        worse = divergence > statistics.divergence(data.signals, found.base.signals, axes) + _NATS
        return "lost" if worse or shares_differ(data.signals, draws.signals) else "vague"
    excess = -gap.value - 3 * gap.stderr - max(_NATS, _FLATTER * gain)
    return "vague" if excess > 0 and excess > _optimism(found) else None


def _overfitting(found: Evidence, mismatch: str | None) -> str | None:
    """Speaks if smaller weights would be clearly better on new rows.

    Where the likelihood is quadratic in the weights, the best common factor on them wins d² / 4g.
    Here g is the training rows' gain, and d is how far new rows score below the model's samples.
    """
    gap = found.gap
    # What the model gains on the rows that it was trained on, had it lost no mode.
    gain = max(found.gain.value + max(gap.value, 0), 0)
    limit = max(_NATS, math.sqrt(4 * gain * _NATS))
    if not found.is_training:
        if mismatch == "lost" or not gap.is_above(limit):
            return None
        return f"Overfitting: the rows score about {gap.value:.3g} nats below the model's samples."
    # A penalty or an early stop keeps the samples below the training rows, as new rows will be.
    limit += max(-gap.value, 0)
    if found.held_out is None:
        if not found.judges_weights or _optimism(found) <= limit:
            return None
        return (
            f"Overfitting is likely: {found.rows} rows are too few for weights this large, so much "
            "of the fit may be to their noise. Check with `validation_data`."
        )
    loss = Difference.of(found.held_out.free_energy, found.data.free_energy)
    if loss.value <= limit or not loss.is_above(0):
        return None
    return f"Overfitting: the validation rows score {loss.value:.3g} nats below the training rows."


def _optimism(found: Evidence) -> float:
    if not found.rows:
        return 0.0
    return statistics.optimism(found.data.means[0], found.base.drive, found.inputs, found.rows)


def _better_chains(settings: Settings) -> str:
    if settings.sampler.jumps:
        return (
            'Train a new model at a lower rate, with an L2 penalty, or with sampler="trajectory".'
        )
    return "Train a new model with `sampler` and the optimiser left out, or at a lower rate."
