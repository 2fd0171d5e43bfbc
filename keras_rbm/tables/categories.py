"""A column of categories: its levels, which the machine models, and the law within each level."""

import dataclasses
import functools
from typing import Self

import numpy as np

from keras_rbm._utils import limits
from keras_rbm.tables.numbers import Array, draw_within


@dataclasses.dataclass(frozen=True)
class Categories:
    """Categories that are numbered from 0. The next number stands for any that training lacked.

    Attributes:
        counts: The training rows of each.
        level: Its level. Rare ones come last, and share one.
        ordered: Whether neighbouring levels are alike.
    """

    counts: Array
    level: Array
    ordered: bool

    @classmethod
    def of(cls, counts: Array, ordered: bool) -> Self:
        """Unless they are `ordered`, the categories are sorted from the commonest."""
        numbers = np.arange(len(counts))
        if ordered:
            return cls(counts, numbers * min(len(counts), limits.LEVELS) // len(counts), True)
        own = min(max(int(np.sum(counts > 1)), 1), limits.LEVELS)
        return cls(counts, np.minimum(numbers, own), False)

    @functools.cached_property
    def level_counts(self) -> Array:
        return np.bincount(self.level, self.counts)

    def levels(self, x: Array) -> Array:
        """The level of each category. A new one has NaN, as a missing one has."""
        return self._looked_up(self.level, x, np.nan, np.nan)

    def probabilities(self, shares: Array) -> Array:
        """Those of the categories, for rows of the levels' probabilities."""
        return np.asarray(shares[:, self.level] * self._fractions)

    def best(self, shares: Array) -> Array:
        """The likeliest category."""
        order = np.lexsort((-self.counts, self.level))
        leaders = order[np.unique(self.level, return_index=True)[1]]
        return np.asarray(leaders[np.argmax(shares * self._fractions[leaders], axis=1)], float)

    def draw(self, levels: Array, rng: np.random.Generator) -> Array:
        return draw_within(self.level, self.counts, levels, rng).astype(float)

    def among(self, chosen: Array) -> Self:
        """The law with only the rows of these categories."""
        kept = np.isin(np.arange(len(self.counts)), chosen)
        return dataclasses.replace(self, counts=self.counts * kept)

    def log_probability(self, x: Array) -> Array:
        """log p(x | its level). New categories together have one further row's worth."""
        new = 1 / (self.counts.sum() + 1)
        return self._looked_up(np.log((1 - new) * self._fractions), x, np.log(new), 0)

    def remoteness(self, x: Array) -> Array:
        """The nats of surprise that a category adds to its level's."""
        return self._looked_up(0 * self.counts, x, np.log1p(self.counts.sum()), 0)

    @functools.cached_property
    def _fractions(self) -> Array:
        return np.asarray(self.counts / self.level_counts[self.level])

    def _looked_up(self, known: Array, x: Array, new: float, missing: float) -> Array:
        return np.asarray(np.r_[known, new, missing][np.nan_to_num(x, nan=-1).astype(int)])
