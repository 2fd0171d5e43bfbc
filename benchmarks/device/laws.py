"""The law of a tiny model's visible units, from its parameters, in NumPy and double precision."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from tests.tables import BIT, Table

Parameters = dict[str, np.ndarray]
_GRID_STEP = 0.05


class Law(NamedTuple):
    #: Every state, or for real units the points of a grid.
    rows: np.ndarray
    #: Of each row: a probability, or for real units a density.
    log_p: np.ndarray
    #: Of the machine, or of a DBN's top RBM.
    log_z: float | None = None

    @property
    def masses(self) -> np.ndarray:
        return np.exp(self.log_p - logsumexp(self.log_p))

    def draw(self, count: int) -> np.ndarray:
        """The numbers of rows that are drawn from the law."""
        return np.random.default_rng(0).choice(len(self.rows), count, p=self.masses)

    def distance(self, x: np.ndarray) -> float:
        """The total variation from the frequencies of these rows, once all are rounded."""
        _, cells = np.unique(np.rint(np.r_[self.rows, x]) + 0.0, axis=0, return_inverse=True)
        excess = np.bincount(cells.ravel(), np.r_[self.masses, np.full(len(x), -1 / len(x))])
        return float(abs(excess).sum() / 2)


def machine(layers: Sequence[list[Any]], parameters: Sequence[Parameters]) -> Law:
    """An RBM or a DBM of discrete units."""
    table = Table(layers, parameters)
    return Law(table.rows, np.log(table.visible), table.log_z)


def belief_network(parameters: Sequence[Parameters]) -> Law:
    """A DBN of bits."""
    *lower, top = (Table([[BIT] * n for n in own["kernel"].shape], [own]) for own in parameters)
    masses = top.visible
    for table in lower[::-1]:
        masses = table.joint / table.joint.sum(axis=0) @ masses
    return Law(lower[0].rows, np.log(masses), top.log_z)


def under_dropout(own: Parameters) -> Law:
    """An RBM of bits that drops each hidden unit half of the time."""
    layers = [[BIT] * size for size in own["kernel"].shape]
    masks = itertools.product((0, 1), repeat=len(layers[1]))
    tables = [Table(layers, [own | {"kernel": own["kernel"] * mask}]) for mask in masks]
    return Law(tables[0].rows, np.log(np.mean([table.visible for table in tables], axis=0)))


def real(own: Parameters, low: float = -15.0) -> Law:
    """Two Gaussian units above `low`, under bits or under spikes with slabs of precision 1."""
    line = np.arange(low, 20, _GRID_STEP) + _GRID_STEP / 2
    rows = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    field = rows / own["visible_scale"] @ own["kernel"]
    if "hidden_slab_mean" in own:
        field = own["hidden_slab_mean"] * field + field**2 / 2
    log_p = np.logaddexp(0, own["hidden_bias"] + field).sum(axis=1)
    log_p -= (((rows - own["visible_bias"]) / own["visible_scale"]) ** 2).sum(axis=1) / 2
    return Law(rows, log_p - logsumexp(log_p) - 2 * np.log(_GRID_STEP))
