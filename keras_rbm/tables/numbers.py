"""A column of numbers: its levels, which the machine models, and the law within each level."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[Any]
# Levels are cut at equal steps of a normal law this much wider than the data, so tails get more.
_WIDENING = 1.4
_ROWS_PER_LEVEL = 8
_PIECES, _MOST_ATOMS = 128, 2000
# A value that occurs this often is an atom. So are all values, if so few of the rows are unique.
_OFTEN, _UNIQUE = 10, 0.02
_MOST_DECIMALS = 9
# Values stand apart from the rest if they are this many spreads from the median, and this many
# times as far from it as the next one.
_FAR, _LEAP = 30, 5
# Student's t law, with these degrees of freedom, stands for values that no row has shown.
_DEGREES = 3


@dataclasses.dataclass(frozen=True)
class Numbers:
    """A histogram of pieces, which are grouped into levels.

    A piece is an interval, over which its rows are spread evenly, or an *atom*: a single value.

    Attributes:
        left: Where each piece begins. On a grid that is half a step before its first value.
        right: Where it ends.
        counts: Its training rows.
        level: Its level.
        step: The spacing of the grid that all values lie on, or 0.
        decimals: Those of the values on that grid.
        middle: The 10th, 50th and 90th percentile of the distinct values.
        usual: The least and the greatest value that does not stand apart, as a slip or a code for
            "unknown" does. Rare values beyond them have no piece.
    """

    left: Array
    right: Array
    counts: Array
    level: Array
    step: float
    decimals: int
    middle: Array
    usual: Array

    ordered = True

    @classmethod
    def of(cls, x: Array, bins: int, on_grid: bool = True) -> Self:
        """From the finite values among `x`."""
        values, counts = np.unique(x[np.isfinite(x)], return_counts=True)
        usual = _usual(values)
        kept = (counts >= _OFTEN) | (values == values.clip(*usual))
        x = np.repeat(values[kept], counts[kept])
        step, decimals = _grid(values[kept]) if on_grid else (0.0, 0)
        usual = usual.round(decimals) if step else usual
        values, counts = np.unique(x.round(decimals) if step else x, return_counts=True)
        few = len(values) <= min(bins, max(len(x) / 3, 2))
        apart = values != values.clip(*usual)
        alone = few | apart | (counts >= max(len(x) / bins, _OFTEN))
        repeats = np.sum(counts == 1) <= _UNIQUE * counts[~alone].sum()
        atom = alone | (counts >= max(_OFTEN, len(x) / _MOST_ATOMS))
        atom |= repeats and len(values) <= _MOST_ATOMS

        levels = min(max(bins - alone.sum(), bins // 2), counts[~alone].sum() // _ROWS_PER_LEVEL)
        place = special.ndtr(special.ndtri(_ranks(counts, ~alone)[0]) / _WIDENING)
        new_level = _starts(alone, np.floor(max(levels, 2) * place))
        # Pieces shrink towards the ends, so that an outlier stretches few rows' worth.
        place, depth = _ranks(counts, ~atom)
        fine = np.floor(_PIECES * place), np.floor(np.log2(depth))
        first = np.flatnonzero(new_level | _starts(atom, *fine))

        between = (values[1:] + values[:-1]) / 2
        if step:
            between = values[0] + step * (np.floor((between - values[0]) / step + 0.25) + 0.5)
        edges = np.r_[values[0] - step / 2, between, values[-1] + step / 2]
        left = np.where(atom | (values == usual[0]), values - step / 2, edges[:-1])
        right = np.where(atom | (values == usual[1]), values + step / 2, edges[1:])
        return cls(
            left[first],
            right[np.r_[first[1:], len(values)] - 1],
            np.add.reduceat(counts, first),
            np.cumsum(new_level)[first] - 1,
            step,
            decimals,
            np.quantile(values, [0.1, 0.5, 0.9]),
            usual,
        )

    @functools.cached_property
    def level_counts(self) -> Array:
        return np.bincount(self.level, self.counts)

    @property
    def shares(self) -> Array:
        """The fraction of the training rows at each level."""
        return np.asarray(self.level_counts / self.counts.sum())

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest training value."""
        return float(self.left[0] + self.step / 2), float(self.right[-1] - self.step / 2)

    def levels(self, x: Array) -> Array:
        """The level of each value, or NaN."""
        return np.where(np.isnan(x), np.nan, np.searchsorted(self._cuts, x))

    def moments(self, shares: Array, scale: Callable[[Array], Array] = np.asarray) -> Array:
        """The mean and the variance of `scale(x)`, for rows of the levels' probabilities."""
        origin, half = scale(self.middle[1]), self.step / 2
        low, high = np.nan_to_num(scale(np.array([self.left + half, self.right - half])) - origin)
        terms = (low + high) / 2, (low**2 + low * high + high**2) / 3
        mean, square = (
            shares @ (np.bincount(self.level, self.counts * term) / self.level_counts)
            for term in terms
        )
        return np.array([origin + mean, np.maximum(square - mean**2, 0)])

    def best(self, shares: Array) -> Array:
        """The valid value nearest to the mean of the usual ones, unless the others are likelier."""
        means = self.moments(np.eye(len(self.level_counts)))[0]
        apart = abs(means - means.clip(*self.usual)) > self.middle[2] - self.middle[0] + self.step
        usual = shares * ~apart
        mean = self.moments(usual / np.maximum(usual.sum(axis=1, keepdims=True), 1e-30))[0]
        return self.valid(
            np.where(shares @ apart > 0.5, means[(shares * apart).argmax(axis=1)], mean)
        )

    def draw(self, levels: Array, rng: np.random.Generator) -> Array:
        piece = draw_within(self.level, self.counts, levels, rng)
        return self.rounded(rng.uniform(self.left[piece], self.right[piece]))

    def valid(self, x: Array) -> Array:
        """The nearest values within the training range: on the grid, or atoms if all are."""
        if not self._atom.all():
            return self.rounded(np.clip(x, *self.bounds))
        return self.rounded((self.left + self.step / 2)[self._pieces(x)])

    def rounded(self, x: Array) -> Array:
        if not self.step:
            return x
        origin = self.bounds[0]
        # Adding 0 turns −0 into 0.
        return np.round(origin + self.step * np.rint((x - origin) / self.step), self.decimals) + 0.0

    def within(self, low: float, high: float) -> Self:
        """The law with only its rows from `low` to `high`."""
        if self.step:
            origin, slack = self.left[0], 1e-6
            low = origin + self.step * np.ceil((low - origin) / self.step - 0.5 - slack)
            high = origin + self.step * np.floor((high - origin) / self.step + 0.5 + slack)
        left, right = np.clip([self.left, self.right], low, max(low, high))
        width = self.right - self.left
        inside = (low <= self.left) & (self.left <= high)
        kept = np.divide(right - left, width, out=inside * 1.0, where=width > 0)
        counts = self.counts * np.where(kept > 1e-6, kept, 0)
        whole = counts == 0  # These are never drawn, and keep the grid's origin in place.
        left, right = np.where(whole, self.left, left), np.where(whole, self.right, right)
        return dataclasses.replace(self, left=left, right=right, counts=counts)

    def log_probability(self, x: Array, stretch: Array | None = None) -> Array:
        """log p(x | its level): of a mass at an atom or on a grid, and otherwise of a density.

        One further row's worth is spread over all numbers, so that no value is impossible. A
        density is multiplied by `stretch`.
        """
        x = self.rounded(x)
        piece, atom = self._pieces(x), self._is_atom(x)
        left, right, half = self.left[piece], self.right[piece], self.step / 2
        inside = (left <= x) & (x <= right) & ~self._atom[piece]
        density = np.divide(self.counts[piece], right - left, out=np.zeros(len(x)), where=inside)
        if self.step:
            # By symmetry, in the tail where the distribution function has its digits.
            side = np.where(x > self.middle[1], -1, 1)
            ends = special.stdtr(_DEGREES, side * self._standard(np.array([x - half, x + half])))
            mass = density * self.step + abs(ends[1] - ends[0])
        else:
            peak = 1 / (math.sqrt(_DEGREES) * special.beta(0.5, _DEGREES / 2))
            mass = density + peak * np.exp(-self._falloff(x)) / self._scales(x)
            mass = mass * ~atom * (1 if stretch is None else stretch)
        mass = np.maximum(mass + atom * self.counts[piece], np.finfo(float).tiny)
        further = np.diff(np.r_[0, special.stdtr(_DEGREES, self._standard(self._cuts)), 1])
        total = (self.level_counts + further)[np.searchsorted(self._cuts, x)]
        return np.where(np.isnan(x), 0, np.log(mass / total))

    def remoteness(self, x: Array) -> Array:
        """The nats of surprise that a value adds to its level's, whatever its unit."""
        new = np.log1p(self.counts.sum()) * self._atom.all()
        return np.where(np.isnan(x) | self._is_atom(x), 0, self._falloff(x) + new)

    @functools.cached_property
    def _atom(self) -> Array:
        return np.asarray(self.right - self.left <= 1.5 * self.step)

    @functools.cached_property
    def _cuts(self) -> Array:
        """Between the levels."""
        cuts: Array = self._borders[np.diff(self.level) > 0]
        return cuts

    @functools.cached_property
    def _borders(self) -> Array:
        """Between the pieces. On a grid, no value lies on one."""
        middle = (self.right[:-1] + self.left[1:]) / 2
        return self.rounded(middle - self.step / 4) + self.step / 2

    def _pieces(self, x: Array) -> Array:
        return np.searchsorted(self._borders, x)

    def _is_atom(self, x: Array) -> Array:
        piece = self._pieces(x)
        return np.asarray(self._atom[piece] & (self.left[piece] <= x) & (x <= self.right[piece]))

    def _scales(self, x: Array) -> Array:
        """The spread on each value's side of the median. A constant's is nominal."""
        low, median, high = self.middle
        scale = np.where(x > median, high - median, median - low) / special.ndtri(0.9)
        return np.where(scale > 0, scale, self.step or 1.0)

    def _standard(self, x: Array) -> Array:
        return np.asarray(np.clip((x - self.middle[1]) / self._scales(x), -1e100, 1e100))

    def _falloff(self, x: Array) -> Array:
        return np.asarray((_DEGREES + 1) / 2 * np.log1p(self._standard(x) ** 2 / _DEGREES))


def draw_within(level: Array, counts: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """For each wanted level one of its items, by their counts. `level` does not decrease."""
    ends, totals = np.cumsum(counts), np.bincount(level, counts)
    chosen = wanted.astype(int)
    places = np.cumsum(totals)[chosen] - totals[chosen] * rng.uniform(1e-9, 1 - 1e-9, len(chosen))
    return np.asarray(np.searchsorted(ends, places))


def _grid(values: Array) -> tuple[float, int]:
    """The widest step between round numbers that passes through all the sorted values."""
    for decimals in range(_MOST_DECIMALS + 1):
        if abs(values).max() * 10**decimals > 1e15:
            break
        scaled = values * 10**decimals
        # The slack is for float32, and for sums such as 0.1 + 0.2.
        slack = np.maximum(1e-7 * abs(scaled), 1e-14 * abs(scaled).max())
        whole = np.rint(scaled).astype("int64")
        if (abs(scaled - whole) <= np.minimum(slack, 1e-3)).all():
            return float(np.gcd.reduce(whole - whole[0]) or 1) / 10**decimals, decimals
    return 0.0, 0


def _usual(values: Array) -> Array:
    """The ends of the sorted values, without those that stand apart."""
    ends = values[[0, -1]]
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    for side, (outwards, edge) in enumerate([(values[::-1], low), (values, high)]):
        far = (outwards - median) / (edge - median or np.inf) * special.ndtri(0.9)
        leaps = (far[1:] > _FAR) & (far[1:] > _LEAP * far[:-1])
        if len(values) >= _OFTEN and leaps.any():
            ends[side] = outwards[leaps.argmax()]
    return ends


def _ranks(counts: Array, chosen: Array) -> tuple[Array, Array]:
    """Each value's place in (0, 1) among the chosen rows, and the rows to the nearer end."""
    own = counts * chosen
    below, total = np.cumsum(own) - own / 2, own.sum()
    return (below + 0.5) / (total + 1), np.minimum(below, total - below) + 1


def _starts(alone: Array, *groups: Array) -> Array:
    """Where a run begins: at and after a value that stands alone, or where a group changes."""
    return np.asarray(np.r_[True, alone[1:] | alone[:-1] | np.diff(groups).any(axis=0)])
