"""Figures that compare sets of rows. Their limits are in `findings`."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Array = NDArray[np.float64]
#: An output whose standard deviation over the data is below this belongs to a dead unit.
DEAD_SPREAD = 0.01
# This many rows at each end of an axis are pulled in, since so few may be chance.
_RARE = 10
# The part of the pooled variance that both sets get, which keeps a collapsed one's figure finite.
_FLOOR = 0.02


class Difference(NamedTuple):
    """Between the means of two sets of values."""

    value: float
    stderr: float

    @classmethod
    def of(cls, first: Array, second: Array | float = 0.0) -> "Difference":
        variance = np.var(first) / np.size(first) + np.var(second) / np.size(second)
        return cls(float(np.mean(first) - np.mean(second)), float(np.sqrt(variance)))

    def is_above(self, limit: float, errors: float = 3) -> bool:
        return self.value - errors * self.stderr > limit


def projected(first: Array, second: Array, axes: int) -> list[Array]:
    """Two sets on their joint principal axes, each of which has a variance of 1 or is left out."""
    both = np.vstack([first, second]).astype("float64")
    both -= both.mean(axis=0)
    wide = both.shape[1] > len(both)
    gram = both @ both.T if wide else both.T @ both
    top = [max(len(gram) - axes, 0), len(gram) - 1]
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=top)
    places = (vectors if wide else both @ vectors)[:, values > 1e-9 * values[-1]]
    places = np.clip(places, *np.sort(places, axis=0)[[_RARE, -1 - _RARE]])
    spread = places.std(axis=0)
    varies = spread > 1e-6 * abs(places).max(axis=0)
    return np.split(places[:, varies] / spread[varies], [len(first)])


def divergence(data: Array, draws: Array, axes: int) -> float:
    """KL(data ‖ draws) in nats, between Gaussians that are fitted on the principal axes."""
    sets = projected(data, draws, axes)
    count, shift = sets[0].shape[1], sets[0].mean(axis=0) - sets[1].mean(axis=0)
    centered = (x - x.mean(axis=0) for x in sets)
    ours, theirs = (x.T @ x / len(x) + _FLOOR * np.eye(count) for x in centered)
    ratio = np.linalg.solve(theirs, ours)
    distance = shift @ np.linalg.solve(theirs, shift)
    return float(np.trace(ratio) + distance - count - np.linalg.slogdet(ratio)[1]) / 2


def optimism(hidden: Array, noise: Array, inputs: int, rows: int) -> float:
    """Roughly the nats by which `rows` training rows score above new ones.

    Akaike's figure is the number of weights over `rows`. Here each direction of the hidden layer
    counts for its `inputs` weights only as far as they have outgrown their own standard errors.
    The form of that factor was fitted to the gaps that were measured on tables and images.

    Args:
        hidden: The hidden means of training rows.
        noise: The hidden layer's field from rows of independent columns.
        inputs: The weights for each hidden signal.
        rows: The size of the training set.
    """
    first, second = (
        scipy.linalg.qr(x - x.mean(axis=0), mode="economic")[1] for x in (hidden, noise)
    )
    strengths = scipy.linalg.svdvals(first @ second.T) / np.sqrt(len(hidden) * len(noise))
    return float(inputs / rows * np.log1p(strengths * np.sqrt(rows / inputs)).sum())


def dead(outputs: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(outputs.std(axis=0) < DEAD_SPREAD)
